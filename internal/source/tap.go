package source

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"unsafe"

	"github.com/nats-io/nats.go"
)

const (
	tapBuffer = 256 << 10
	// maxFrame is past the largest payload that a server can be set to take.
	maxFrame = 128 << 20
	// arenaBytes is the memory that neighbouring messages share.
	arenaBytes = 64 << 10
)

// Tap takes the messages of chosen consumers off a connection before the client
// library parses them, which costs it four allocations and more time than decoding
// their payloads takes. All else passes through. So does all of a connection with TLS
// or WebSockets, whose messages then arrive by their subscription.
type Tap struct {
	receivers sync.Map // by the name of the consumer
}

// Receiver takes a consumer's message, its number among those, and the size that the
// server charges to the request for it. It holds up the connection, so it must not wait.
type Receiver func(m Message, number uint64, size int)

// Divert sends a consumer's messages to a receiver, which may get a few more after Forget.
func (t *Tap) Divert(consumer string, to Receiver) { t.receivers.Store(consumer, to) }

// Forget undoes Divert.
func (t *Tap) Forget(consumer string) { t.receivers.Delete(consumer) }

// Option puts the tap on a connection. It must follow the options that say how to connect.
func (t *Tap) Option(options *nats.Options) error {
	if server := options.InProcessServer; server != nil {
		options.InProcessServer = tappedDialer{tap: t, server: server}
	} else if options.CustomDialer == nil {
		options.CustomDialer = tappedDialer{tap: t, dialer: &net.Dialer{Timeout: options.Timeout}}
	}
	return nil
}

type tappedDialer struct {
	tap    *Tap
	server nats.InProcessConnProvider
	dialer *net.Dialer
}

func (d tappedDialer) InProcessConn() (net.Conn, error) { return d.tap.wrap(d.server.InProcessConn()) }

func (d tappedDialer) Dial(network, address string) (net.Conn, error) {
	return d.tap.wrap(d.dialer.Dial(network, address))
}

func (t *Tap) wrap(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return &tappedConn{Conn: conn, tap: t, buffer: make([]byte, tapBuffer)}, nil
}

// tappedConn splits what a server sends into frames: a line and, after MSG or HMSG, a payload.
type tappedConn struct {
	net.Conn
	tap *Tap

	buffer     []byte
	start, end int  // of what is yet to be used
	passing    int  // bytes that go to the library before the next frame starts
	greeted    bool // INFO has come
	opaque     bool // it is not the plain protocol
	arena      []byte

	// The last consumer that was looked up, and how its reply subjects begin.
	receiver    Receiver
	replyPrefix string
}

func (c *tappedConn) Read(out []byte) (int, error) {
	for c.passing == 0 && !c.opaque {
		if needed := c.frame(); needed > 0 {
			if err := c.fill(needed); err != nil {
				return 0, err
			}
		}
	}
	if !c.opaque {
		out = out[:min(len(out), c.passing)]
	}
	n, err := copy(out, c.buffer[c.start:c.end]), error(nil)
	if c.start += n; n == 0 {
		n, err = c.Conn.Read(out)
	}
	c.passing -= n
	return n, err
}

// fill reads more, into a buffer that has room for a frame of this size.
func (c *tappedConn) fill(needed int) error {
	if unused := c.buffer[c.start:c.end]; c.start > 0 || needed > len(c.buffer) {
		if needed > len(c.buffer) {
			c.buffer = make([]byte, needed+tapBuffer)
		}
		c.start, c.end = 0, copy(c.buffer, unused)
	}
	n, err := c.Conn.Read(c.buffer[c.end:])
	if c.end += n; n > 0 {
		return nil
	}
	return err
}

// frame takes the next frame or marks it to be passed on. If more must be read first, it returns how much the buffer must hold.
func (c *tappedConn) frame() (needed int) {
	data := c.buffer[c.start:c.end]
	if len(data) == 0 {
		return 1
	}
	// TLS begins with a control character, before or after INFO, and WebSockets with HTTP.
	if c.opaque = data[0] < ' ' || !c.greeted && data[0] != 'I' || len(data) > maxFrame; c.opaque {
		return 0
	}
	lineEnd := bytes.IndexByte(data, '\n') + 1
	if lineEnd == 0 {
		return len(data) + 1
	}
	c.greeted = true
	h, isMessage := parseHead(unsafe.String(&data[0], max(lineEnd-len("\r\n"), 0)))
	if !isMessage {
		c.passing = lineEnd
		return 0
	}
	size := lineEnd + h.size + len("\r\n")
	if !c.findReceiver(h.reply) {
		c.passing = size
		return 0
	}
	if size > len(data) {
		return size
	}
	m, number := stamped(h.reply[len(c.replyPrefix):])
	payload := data[lineEnd : lineEnd+h.size]
	if h.headerSize > 0 {
		m.Header, _ = nats.DecodeHeadersMsg(payload[:h.headerSize]) // the library, too, gives none if they are malformed
	}
	if length := len(h.subject) + h.size - h.headerSize; length > cap(c.arena)-len(c.arena) {
		c.arena = make([]byte, 0, max(length, arenaBytes))
	}
	subjectAt, dataAt := len(c.arena), len(c.arena)+len(h.subject)
	c.arena = append(append(c.arena, h.subject...), payload[h.headerSize:]...)
	m.Subject, m.Data = unsafe.String(&c.arena[subjectAt], len(h.subject)), c.arena[dataAt:len(c.arena):len(c.arena)]
	c.receiver(m, number, len(h.subject)+len(h.reply)+h.size)
	c.start += size
	return 0
}

// findReceiver reports whether a reply subject is that of a consumer that is diverted.
func (c *tappedConn) findReceiver(reply string) bool {
	if c.receiver != nil && strings.HasPrefix(reply, c.replyPrefix) {
		return true
	}
	consumer, rest := splitReply(reply)
	if consumer == "" {
		return false
	}
	to, found := c.tap.receivers.Load(consumer)
	if found {
		c.receiver, c.replyPrefix = to.(Receiver), strings.Clone(reply[:len(reply)-len(rest)])
	}
	return found
}

// head is the line MSG SUBJECT SID [REPLY] SIZE, or HMSG SUBJECT SID [REPLY] HEADER-SIZE SIZE.
type head struct {
	subject, reply   string
	headerSize, size int
}

func parseHead(line string) (h head, ok bool) {
	rest, ok := strings.CutPrefix(strings.TrimPrefix(line, "H"), "MSG ")
	if !ok {
		return h, false
	}
	if rest, h.size = cutNumber(rest); line[0] == 'H' {
		rest, h.headerSize = cutNumber(rest)
	}
	h.subject, rest, _ = strings.Cut(rest, " ")
	_, h.reply, _ = strings.Cut(rest, " ")
	return h, h.subject != "" && h.headerSize >= 0 && h.size >= h.headerSize
}

// cutNumber takes a size off the end of a line. It gives -1 if there is none.
func cutNumber(line string) (rest string, size int) {
	space := strings.LastIndexByte(line, ' ')
	for i := space + 1; i < len(line); i++ {
		digit := line[i] - '0'
		if size = size*10 + int(digit); digit > 9 || size > maxFrame {
			return line, -1
		}
	}
	return strings.TrimRight(line[:max(space, 0)], " "), size
}
