package source

import (
	"fmt"
	"io"
	"math"
	"net"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/joinstate"
)

type replayed struct {
	net.Conn
	from io.Reader
}

func (r replayed) Read(out []byte) (int, error) { return r.from.Read(out) }

func TestTapTakesOnlyItsConsumersMessages(t *testing.T) {
	large, header := strings.Repeat("x", tapBuffer+1), "NATS/1.0\r\nA: b\r\n\r\n"
	imitation := "MSG s 1 $JS.ACK.S.mine.1.9.9.9.0 0\r\n\r\n"
	frames := []struct {
		text  string
		taken *Message
	}{
		{text: "INFO {}\r\n"},
		{"MSG a.b 1 $JS.ACK.S.mine.1.10.1.77.5 2\r\n{}\r\n", &Message{Subject: "a.b", Seq: 10, Time: 77, Data: []byte("{}")}},
		{text: "PING\r\n"},
		{text: "MSG a.b 2 $JS.ACK.S.mine2.1.11.1.77.5 2\r\n{}\r\n"},
		{text: fmt.Sprintf("MSG inbox 1 %d\r\n%s\r\n", len(imitation), imitation)},
		{text: fmt.Sprintf("HMSG inbox 1  %d %d\r\n%s%s\r\n", len(header), len(header+large), header, large)},
		{fmt.Sprintf("HMSG c 1 $JS.ACK.hub.hash.S.mine.1.12.2.78.4 %d %d\r\n%s%s\r\n", len(header), len(header+large), header, large),
			&Message{Subject: "c", Seq: 12, Time: 78, Header: nats.Header{"A": {"b"}}, Data: []byte(large)}},
		{"MSG d 1 $JS.ACK.S.mine.1.13.3.79.0 0\r\n\r\n", &Message{Subject: "d", Seq: 13, Time: 79, Data: []byte{}}},
		{text: "-ERR 'Stale Connection'\r\n"},
		{text: "\x16\x03" + imitation},
	}
	var sent, passed string
	var taken []Message
	for _, frame := range frames {
		if sent += frame.text; frame.taken != nil {
			taken = append(taken, *frame.taken)
		} else {
			passed += frame.text
		}
	}
	for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		d, tap := &delivery{count: math.MaxInt}, &Tap{}
		tap.Divert("mine", (&inbox{current: d}).deliver)
		conn, _ := tap.wrap(replayed{from: pace(strings.NewReader(sent))}, nil)
		if got, err := io.ReadAll(conn); err != nil || string(got) != passed {
			t.Errorf("passed on %.300q, %v", got, err)
		}
		if !reflect.DeepEqual(taken, d.messages) {
			t.Errorf("took %.40v", d.messages)
		}
	}
}

func TestALostMessageEndsTheDelivery(t *testing.T) {
	d := &delivery{count: 10, ended: make(chan struct{})}
	in := &inbox{current: d}
	for _, number := range []uint64{1, 3, 4} {
		in.deliver(Message{Seq: number}, number, 0)
	}
	if len(d.messages) != 1 || d.err == nil {
		t.Errorf("got %v, %v", d.messages, d.err)
	}
}

func TestFilters(t *testing.T) {
	for _, test := range []struct {
		prefix, subjects string
		bucket           bool
		want             string
	}{
		{want: "[>] >"},
		{prefix: "a.b.c", want: "[a.b.>] a.b.>"},
		{prefix: "a.*.c", want: "[>] >"},
		{prefix: "a", bucket: true, want: "[$KV.*.>] $KV.*.>"},
		{subjects: "a.b", bucket: true, want: "[$KV.*.a.b] $KV.*.a.b"},
		{subjects: "a.b,a.c", want: "[a.b a.c] a.>"},
		{subjects: "a.>,a.c", want: "[a.>] a.>"},
		{subjects: "a..b", want: "[>] >"},
	} {
		selection := plan.Everything
		selection.Prefix, selection.Subjects = test.prefix, strings.FieldsFunc(test.subjects, func(r rune) bool { return r == ',' })
		if each, cover := filters(&selection, test.bucket); fmt.Sprint(each, " ", cover) != test.want {
			t.Errorf("%+v: got %v %v", test, each, cover)
		}
	}
}

func TestCacheKeepsToItsLimit(t *testing.T) {
	c := newCache(100)
	put := func(from uint64, size int64, since uint64) bool {
		return c.put(cacheKey{from: from}, cacheEntry{piece: &piece{}, size: size}, since)
	}
	first := c.now()
	if !put(1, 40, first) || !put(2, 40, first) || put(3, 40, first) || !put(2, 60, first) {
		t.Error("a statement evicted its own blocks, or kept too few")
	}
	second := c.now()
	c.get(cacheKey{from: 1})
	if put(4, 101, second) || !put(3, 50, second) || c.get(cacheKey{from: 2}).piece != nil || c.used != 90 {
		t.Errorf("holds %v, of %d bytes", c.entries.Keys(), c.used)
	}
}

// A stream that is restored, or that was in the memory of a server that restarted, keeps its time of creation.
func TestARewoundStreamIsReadAfresh(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	own, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	check(err)
	own.Start()
	defer own.WaitForShutdown()
	defer own.Shutdown()
	conn, err := nats.Connect("", nats.InProcessServer(own))
	check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(err)
	reader := NewReader(js, &Tap{}, Config{Window: 2, CacheBytes: 1 << 20, PieceBytes: 1 << 20})
	env := &exec.Env{Owners: []int{0}, Workers: 1, Memory: joinstate.NewBudget(1 << 30).Open()}
	for i, messages := range []int{4, 4, 6, 2} {
		_ = js.DeleteStream(ctx, "s") // there is none at first
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "s", Storage: jetstream.MemoryStorage})
		check(err)
		for range messages {
			_, err = js.Publish(ctx, "s", fmt.Appendf(nil, `{"f%d":1}`, i))
			check(err)
		}
		source := &plan.Source{Name: "s"}
		state, err := reader.State(ctx, source)
		check(err)
		if known, _ := reader.cache.lastSeen("s"); known != nil {
			known.state.Created = state.Created
		}
		source.Snapshot, err = reader.Snapshot(ctx, source, state)
		check(err)
		share, err := reader.Gather(ctx, source, env)
		check(err)
		if fields := share.Shape.Fields(); len(fields) != 1 || fields[0].Name != fmt.Sprint("f", i) || share.Fetched != int64(messages) {
			t.Errorf("round %d fetched %d messages, with %v", i, share.Fetched, fields)
		}
	}
}
