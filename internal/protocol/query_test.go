package protocol

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// plainBody is a frame as a client that knows only the documentation reads it.
type plainBody struct {
	Columns []string     `json:"columns"`
	Rows    [][]any      `json:"rows"`
	Stats   *Stats       `json:"stats"`
	Error   *fault.Error `json:"error"`
}

func readPlain(t *testing.T, encoding string, msg *nats.Msg) (body plainBody) {
	t.Helper()
	switch {
	case encoding == "msgpack":
		decoder := msgpack.NewDecoder(bytes.NewReader(msg.Data))
		decoder.SetCustomStructTag("json")
		must(t, decoder.Decode(&body))
	case encoding == "json" || msg.Header.Get("Joinbus-Frame") == "error":
		must(t, json.Unmarshal(msg.Data, &body))
	default:
		reader, err := ipc.NewReader(bytes.NewReader(msg.Data))
		must(t, err)
		defer reader.Release()
		for _, field := range reader.Schema().Fields() {
			body.Columns = append(body.Columns, field.Name)
		}
		for reader.Next() {
			record := reader.RecordBatch()
			for row, id := range record.Column(0).(*array.Int64).Int64Values() {
				body.Rows = append(body.Rows, []any{id, strings.Clone(record.Column(1).ValueStr(row))})
			}
		}
		must(t, reader.Err())
		if stats := msg.Header.Get("Joinbus-Stats"); stats != "" {
			must(t, json.Unmarshal([]byte(stats), &body.Stats))
		}
	}
	return body
}

func checkPlain(t *testing.T, got plainBody, rows, width int) {
	t.Helper()
	if got.Error != nil || len(got.Rows) != rows || got.Stats.BytesExchanged != 7 || !cmp.Equal(got.Columns, []string{"id", "text"}) {
		t.Fatalf("got error %v, columns %v, %d rows, stats %+v", got.Error, got.Columns, len(got.Rows), got.Stats)
	}
	for id, row := range got.Rows {
		if fmt.Sprint(row[0]) != strconv.Itoa(id) || row[1] != rowText(id, width) {
			t.Fatalf("row %d is %v", id, row)
		}
	}
}

func (r *rig) ask(t *testing.T, body string) *nats.Subscription {
	t.Helper()
	replies, err := r.conn.SubscribeSync(nats.NewInbox())
	must(t, err)
	must(t, r.conn.PublishRequest(subjects.Query, replies.Subject, []byte(body)))
	return replies
}

func nextMessage(t *testing.T, replies *nats.Subscription) *nats.Msg {
	t.Helper()
	msg, err := replies.NextMsg(patience)
	must(t, err)
	return msg
}

// converse acknowledges each frame, and returns the frames as one.
func (r *rig) converse(t *testing.T, encoding, sql string, stream bool) (all plainBody, frames int) {
	t.Helper()
	replies := r.ask(t, fmt.Sprintf(`{"sql": %q, "encoding": %q, "stream": %t}`, sql, encoding, stream))
	for {
		msg := nextMessage(t, replies)
		frames++
		if got := msg.Header.Get("Joinbus-Seq"); got != strconv.Itoa(frames) {
			t.Fatalf("frame %d has the number %q", frames, got)
		}
		body := readPlain(t, encoding, msg)
		body.Rows = append(all.Rows, body.Rows...)
		if all = body; msg.Header.Get("Joinbus-Frame") != "rows" {
			return all, frames
		}
		must(t, msg.Respond([]byte("anything")))
	}
}

func TestEncodings(t *testing.T) {
	r := newRig(t, testTiming)
	for _, encoding := range []string{"json", "msgpack", "arrow"} {
		for _, c := range []struct {
			rows, width int
			stream      bool
			code        fault.Code
		}{
			{rows: 0}, {rows: 1200, width: 10},
			{rows: 1 << 40, width: 10, code: fault.TooLarge},
			{rows: 0, stream: true}, {rows: 20_000, width: 200, stream: true}, {rows: 20, width: 50_000, stream: true},
			{rows: 2, width: testPayload, stream: true, code: fault.TooLarge},
		} {
			t.Run(fmt.Sprint(encoding, c), func(t *testing.T) {
				got, frames := r.converse(t, encoding, fmt.Sprint("select ", c.rows, c.width), c.stream)
				if !c.stream && frames != 1 {
					t.Errorf("a single reply took %d messages", frames)
				}
				if c.code == "" {
					checkPlain(t, got, c.rows, c.width)
				} else if got.Error == nil || got.Error.Code != c.code || len(got.Rows) > 0 {
					t.Errorf("got %d rows and %v", len(got.Rows), got.Error)
				}
			})
		}
	}
}

func TestFailuresEndInAnErrorFrame(t *testing.T) {
	r := newRig(t, testTiming)
	for sql, want := range map[string]fault.Code{
		"fail 600 1": fault.Data, "fail 0 100000": fault.Data, "panic 600": fault.Internal, "careless 5000 100": fault.TooLarge,
	} {
		if got, _ := r.converse(t, "json", sql, false); got.Error == nil || got.Error.Code != want || got.Rows != nil {
			t.Errorf("%s: got %d rows and %v", sql, len(got.Rows), got.Error)
		}
	}
	_, err := readAll(t.Context(), r.client, "fail 100000 50", 50)
	if got := fault.From(err); got.Code != fault.Data || got.Position != 3 {
		t.Errorf("got %+v", got)
	}
}

func readAll(ctx context.Context, client *Client, sql string, width int) (int, error) {
	result, err := client.Query(ctx, Request{SQL: sql})
	if err != nil {
		return 0, err
	}
	return drain(result, width)
}

func drain(result *Result, width int) (rows int, err error) {
	defer result.Close()
	for {
		batch, err := result.Next()
		if errors.Is(err, io.EOF) && result.Stats.Rows == int64(rows) {
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		for i := range batch.Len {
			if batch.Columns[0].Ints[i] != int64(rows) || batch.Columns[1].Text(i) != rowText(rows, width) {
				return rows, fmt.Errorf("row %d is wrong", rows)
			}
			rows++
		}
	}
}

func TestClientReadsWholeResultsConcurrently(t *testing.T) {
	r := newRig(t, testTiming)
	var group errgroup.Group
	for range 4 {
		for _, c := range [][2]int{{0, 0}, {1, 0}, {50_000, 20}, {3, 20 * testPayload}, {600, 20_000}} {
			group.Go(func() error {
				rows, err := readAll(t.Context(), r.client, fmt.Sprint("select ", c[0], c[1]), c[1])
				if err != nil || rows != c[0] {
					return fmt.Errorf("%v: got %d rows and %w", c, rows, err)
				}
				return nil
			})
		}
	}
	must(t, group.Wait())
	eventually(t, "subscriptions to end", func() bool {
		return r.conn.NumSubscriptions() == 1 && r.server.conn.NumSubscriptions() == len(r.server.subscriptions)
	})
}

func TestSlowReaderHoldsTheQueryBack(t *testing.T) {
	timing := testTiming
	timing.receiverSilence = 900 * time.Millisecond
	r := newRig(t, timing)
	const rows, width = 100_000, 100
	result, err := r.client.Query(t.Context(), Request{SQL: fmt.Sprint("select ", rows, width)})
	must(t, err)
	time.Sleep(2 * timing.receiverSilence)
	if ahead := r.emitted.Load() * width; ahead > window*testPayload+2*frameBytes {
		t.Errorf("the query ran %d bytes ahead of its reader", ahead)
	}
	if got, err := drain(result, width); err != nil || got != rows {
		t.Errorf("got %d rows and %v", got, err)
	}
}

func TestSilentReaderIsCancelled(t *testing.T) {
	timing := testTiming
	timing.receiverSilence = 50 * time.Millisecond
	r := newRig(t, timing)
	for _, sql := range []string{"select 100000000 100", "wait"} {
		replies := r.ask(t, fmt.Sprintf(`{"sql": %q, "stream": true}`, sql))
		wantCode(t, await(t, r.ended), fault.Cancelled, "answered no frame")
		for range window {
			nextMessage(t, replies)
		}
		wantCode(t, parseError(nextMessage(t, replies).Data), fault.Cancelled, "answered no frame")
	}
}

func TestVanishedReaderIsCancelled(t *testing.T) {
	timing := testTiming
	timing.receiverSilence = 200 * time.Millisecond
	r := newRig(t, timing)
	done := make(chan error)
	go func() {
		_, err := readAll(t.Context(), r.client, "wait", 0)
		done <- err
	}()
	await(t, r.started)
	r.conn.Close()
	wantCode(t, await(t, done), fault.Unavailable, "connection")
	wantCode(t, await(t, r.ended), fault.Cancelled, "the client")
}

func TestCancellation(t *testing.T) {
	r := newRig(t, testTiming)
	t.Run("by closing", func(t *testing.T) {
		result, err := r.client.Query(t.Context(), Request{SQL: "select 100000000 100"})
		must(t, err)
		result.Close()
		wantCode(t, await(t, r.ended), fault.Cancelled, "cancelled the request")
		_, err = result.Next()
		wantCode(t, err, fault.Cancelled, "closed")
	})
	t.Run("while nobody reads", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		result, err := r.client.Query(ctx, Request{SQL: "hang"})
		must(t, err)
		await(t, r.started)
		cancel()
		wantCode(t, await(t, r.ended), fault.Cancelled, "cancelled the request")
		if _, err := drain(result, 0); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
	for sql, committed := range map[string]bool{"wait": false, "commit": true} {
		t.Run(sql, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			go func() { <-r.started; cancel() }()
			if stats, err := r.client.Exec(ctx, Request{SQL: sql}); (err == nil) != committed || (stats.Command == sql) != committed {
				t.Errorf("got %+v and %v", stats, err)
			}
			wantCode(t, await(t, r.ended), fault.Cancelled, "cancelled the request")
		})
	}
}

func TestClientNoticesALostNode(t *testing.T) {
	timing := testTiming
	timing.senderSilence, timing.cancelGrace = time.Second, 10*time.Millisecond
	for want, lose := range map[string]func(*rig){
		"shutting down": func(r *rig) { r.server.Close() },
		"sent nothing":  func(r *rig) { r.server.conn.Close() },
	} {
		r := newRig(t, timing)
		result, err := r.client.Query(t.Context(), Request{SQL: "hang 10"})
		must(t, err)
		lose(r)
		_, err = drain(result, 0)
		wantCode(t, err, fault.Unavailable, want)
	}
	_, err := readAll(t.Context(), NewClient(dial(t, startNATS(t, ""), "client")), "select", 0)
	wantCode(t, err, fault.Unavailable, "no joinbus node")
}

func TestClientRefusesABrokenStream(t *testing.T) {
	conn := dial(t, startNATS(t, ""), "node")
	client := NewClient(conn)
	client.timing.cancelGrace = time.Millisecond
	for _, c := range []struct {
		number, body string
		code         fault.Code
		text         string
	}{
		{"2", "\x00", fault.Unavailable, "a frame was lost"},
		{"", "\x00", fault.Unavailable, "a frame was lost"},
		{"1", "\x09", fault.Corrupt, "cut short"},
		{"1", "\x00\x02ab", fault.Corrupt, "block"},
	} {
		node, err := conn.Subscribe(subjects.Query, func(msg *nats.Msg) {
			_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{kindHeader: {endFrame}, sequenceHeader: {c.number}, statsHeader: {"{}"}}, Data: []byte(c.body)})
		})
		must(t, err)
		_, err = readAll(t.Context(), client, "select", 0)
		wantCode(t, err, c.code, c.text)
		must(t, node.Unsubscribe())
	}
}

func TestNodeNeverRepliesIntoReservedSubjects(t *testing.T) {
	r := newRig(t, testTiming)
	conn := dial(t, r.nats, "node")
	seen, err := conn.SubscribeSync(">")
	must(t, err)
	for _, reply := range []string{"$KV.bucket.key", "joinbus.exchange.x", "a.*", "", "payments.new", "_INBOX_ann.fine"} {
		must(t, conn.PublishMsg(&nats.Msg{Subject: subjects.Query, Reply: reply, Data: []byte("select 1")}))
	}
	for msg := nextMessage(t, seen); msg.Subject != "_INBOX_ann.fine"; msg = nextMessage(t, seen) {
		if msg.Subject != subjects.Query {
			t.Errorf("the node published to %s", msg.Subject)
		}
	}
	if got := r.emitted.Load(); got != 1 {
		t.Errorf("%d queries ran", got)
	}
}

func TestStatusAndRegister(t *testing.T) {
	r := newRig(t, testTiming)
	r.mu.Lock()
	r.tables = make([]TableStatus, 20*testPayload/50)
	r.mu.Unlock()
	status, err := r.client.Status(t.Context())
	if err != nil || len(status.Tables) != len(r.tables) || status.Nodes[0].Name != "a" {
		t.Errorf("the status failed or is not whole: %v", err)
	}
	msg, err := r.conn.Request(subjects.Status, nil, patience)
	must(t, err)
	wantCode(t, parseError(msg.Data), fault.TooLarge, "does not fit")

	stats, err := r.client.Register(t.Context(), Registration{Table: "t", Path: "p", Replace: true})
	if err != nil || stats.Command != "{t p true}" {
		t.Errorf("got %+v and %v", stats, err)
	}
	msg, err = r.conn.Request(subjects.Register, []byte(`{"table": "t", "path": "p"}`), patience)
	must(t, err)
	if got := readPlain(t, "json", msg); got.Stats.Command != "{t p false}" {
		t.Errorf("got %s", msg.Data)
	}
}

func TestRowsCanBeRetractedUntilTheyLeave(t *testing.T) {
	r := newRig(t, defaultTiming)
	msg, err := r.conn.Request(subjects.Query, []byte("retract 1000 10"), patience)
	must(t, err)
	if !strings.Contains(string(msg.Data), `"rows":[[0,"0"],[1,"1"]]`) {
		t.Errorf("got %.200s", msg.Data)
	}
	_, err = r.client.Exec(t.Context(), Request{SQL: "retract 5000 1000"})
	wantCode(t, err, fault.Unavailable, "rows have left")
}
