package ingest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/joinbus/joinbus/internal/fault"
)

const (
	defaultChunkBytes = 4 << 20
	maxRecordBytes    = 256 << 20
	// lookAhead is read past a chunk's size, to find where the record there ends.
	lookAhead = 64 << 10
)

// decode returns the content as UTF-8 with no byte-order mark. Content that claims to be UTF-8 is not checked here.
func decode(content stream, name string) io.Reader {
	const mark = "\ufeff"
	if content.startsWith(mark) {
		_, _ = content.Discard(len(mark))
		return content
	}
	encoding, err := htmlindex.Get(name)
	if content.startsWith("\xff\xfe") || content.startsWith("\xfe\xff") {
		encoding, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM), nil
	}
	if err != nil || encoding == unicode.UTF8 {
		return content
	}
	return transform.NewReader(content, encoding.NewDecoder())
}

// view returns bytes as a string, which is right only while they stay unchanged.
func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// findOnLine finds the next a, b or line end, eight bytes at a time.
func findOnLine(text string, at int, a, b byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	data := unsafe.Slice(unsafe.StringData(text), len(text))
	for ; at < len(data); at++ {
		for ; at+8 <= len(data); at += 8 {
			word := binary.LittleEndian.Uint64(data[at : at+8])
			x, y := word^ones*uint64(a), word^ones*uint64(b)
			if found := ((x-ones)&^x | (y-ones)&^y | (word-ones*('\r'+1))&^word) & highs; found != 0 { // a, b, or a byte up to CR
				at += bits.TrailingZeros64(found) / 8
				break
			}
		}
		if at == len(data) || data[at] == a || data[at] == b || data[at] == '\n' || data[at] == '\r' {
			break
		}
	}
	return at
}

// chunk is a run of whole records.
type chunk struct {
	text     string
	line     int   // of its first byte
	last     bool  // in its file
	position int64 // how far the stored file had been read
	buffer   *[]byte
}

var chunkBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (c chunk) release() { chunkBuffers.Put(c.buffer) }

func countLines(text string) int {
	if n := strings.Count(text, "\n"); n > 0 {
		return n
	}
	return strings.Count(text, "\r")
}

func (c chunk) lineAt(offset int) int { return c.line + countLines(c.text[:offset]) }

// errorAt names the line of a place in the chunk.
func (c chunk) errorAt(offset int, err error) error {
	return fmt.Errorf("line %d: %w", c.lineAt(offset), err)
}

func (c chunk) checkEncoding(name string) error {
	// A decoder writes this character for bytes that are wrong in its encoding, and only Unicode's can also mean it.
	if name != "" && !strings.HasPrefix(strings.ToLower(name), "utf") {
		if at := strings.IndexRune(c.text, utf8.RuneError); at >= 0 {
			return c.errorAt(at, fault.New(fault.Data, "some bytes are not %s; name another --encoding", name))
		}
	}
	if utf8.ValidString(c.text) {
		return nil
	}
	offset := 0
	for {
		r, size := utf8.DecodeRuneInString(c.text[offset:])
		if r == utf8.RuneError && size <= 1 {
			return c.errorAt(offset, fault.New(fault.Data,
				"the byte 0x%02x is not UTF-8; name the file's encoding, as in --encoding windows-1252", c.text[offset]))
		}
		offset += size
	}
}

// chunker cuts a stream of text into chunks.
type chunker struct {
	content stream
	reader  io.Reader
	size    int
	buffer  *[]byte // read, and not yet in a chunk
	line    int
	ended   bool
}

func newChunker(content stream, options *Options) (*chunker, error) {
	c := &chunker{content: content, reader: decode(content, options.Encoding), size: options.chunkBytes, line: 1, buffer: emptyBuffer()}
	if err := c.fill(c.size + lookAhead); err != nil {
		return nil, err
	}
	if head := c.pending().text; len(head) >= 4 && (head[0] == 0 && head[2] == 0 || head[1] == 0 && head[3] == 0) {
		return nil, fault.New(fault.Data, "line 1: zero bytes suggest UTF-16 with no byte-order mark; if so, add --encoding utf-16le or utf-16be")
	}
	return c, nil
}

func emptyBuffer() *[]byte {
	buffer := chunkBuffers.Get().(*[]byte)
	*buffer = (*buffer)[:0]
	return buffer
}

// pending returns what has been read and not yet handed out.
func (c *chunker) pending() chunk { return chunk{text: view(*c.buffer), line: c.line, last: c.ended} }

// skip drops the start of the pending text.
func (c *chunker) skip(n int) {
	c.line += countLines(view((*c.buffer)[:n]))
	*c.buffer = append((*c.buffer)[:0], (*c.buffer)[n:]...)
}

func (c *chunker) fill(size int) error {
	data := *c.buffer
	if cap(data) < size {
		data = append(make([]byte, 0, size), data...)
	}
	for len(data) < size && !c.ended {
		n, err := c.reader.Read(data[len(data):size])
		data = data[:len(data)+n]
		if c.ended = errors.Is(err, io.EOF); err != nil && !c.ended {
			return damaged(err)
		}
	}
	*c.buffer = data
	return nil
}

// each passes on every chunk. The boundary function returns the end of a record at or after from, or -1.
func (c *chunker) each(boundary func(text string, from int) int, handle func(chunk) error) error {
	for size := c.size + lookAhead; ; {
		if err := c.fill(size); err != nil {
			return err
		}
		next, end := c.pending(), -1
		if len(next.text) > c.size {
			end = boundary(next.text, c.size)
		}
		next.buffer, next.position, next.last = c.buffer, c.content.position(), end < 0
		switch {
		case end >= 0:
			c.buffer = emptyBuffer()
			if cap(*c.buffer) < c.size+lookAhead {
				*c.buffer = make([]byte, 0, c.size+lookAhead)
			}
			*c.buffer = append(*c.buffer, next.text[end:]...)
			next.text, size = next.text[:end], c.size+lookAhead
			c.line += countLines(next.text)
			if err := handle(next); err != nil {
				return err
			}
		case c.ended:
			return handle(next)
		case size > maxRecordBytes:
			return fault.New(fault.TooLarge, "a record after line %d is longer than %d MiB; is a quote or bracket left open?", c.line, maxRecordBytes>>20)
		default:
			size *= 2
		}
	}
}
