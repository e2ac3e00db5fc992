package protocol

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/subjects"
)

var testLoad = &Load{Table: "t", Fields: testFields}

// producer sends rows, and then returns what finish does.
func producer(rows, width int, finish func(context.Context) error) Producer {
	return func(ctx context.Context, send func(Chunk) error) error {
		for from := 0; from < rows; from += 1000 {
			chunk, err := NewChunk(testBatch(from, min(from+1000, rows), width))
			if err == nil {
				err = send(chunk)
			}
			if err != nil {
				return err
			}
		}
		return finish(ctx)
	}
}

func commit(context.Context) error { return nil }

func TestLoadArrivesWhole(t *testing.T) {
	r := newRig(t, testTiming)
	for _, c := range [][2]int{{0, 0}, {1, 0}, {50_000, 20}, {3, 20 * testPayload}, {1000, 10_000}} {
		stats, err := r.client.Load(t.Context(), testLoad, producer(c[0], c[1], commit))
		if err != nil || stats.Rows != int64(c[0]) {
			t.Fatalf("%v: got %+v and %v", c, stats, err)
		}
		for id, text := range r.committed() {
			if text != rowText(int(id), c[1]) {
				t.Fatalf("%v: row %d is wrong", c, id)
			}
		}
	}
}

func TestNodeAndClientInOneAccount(t *testing.T) {
	client := NewClient(dial(t, newRig(t, testTiming).nats, "node"))
	stats, err := client.Load(t.Context(), testLoad, producer(50_000, 20, commit))
	must(t, err)
	if rows, err := readAll(t.Context(), client, "select 50000 20", 20); err != nil || rows != 50_000 || stats.Rows != 50_000 {
		t.Errorf("loaded %d rows, and read %d with %v", stats.Rows, rows, err)
	}
}

func TestLoadOutlastsAPause(t *testing.T) {
	timing := testTiming
	timing.senderSilence = 700 * time.Millisecond
	r := newRig(t, timing)
	stats, err := r.client.Load(t.Context(), testLoad, producer(10, 0, func(context.Context) error {
		time.Sleep(2 * timing.senderSilence)
		return nil
	}))
	if err != nil || stats.Rows != 10 {
		t.Errorf("got %+v and %v", stats, err)
	}
}

func TestInterruptedLoadCommitsNothing(t *testing.T) {
	timing := testTiming
	timing.senderSilence = time.Second
	for name, c := range map[string]struct {
		interrupt func(*rig, context.CancelFunc) error
		code      fault.Code
	}{
		"bad file":  {func(*rig, context.CancelFunc) error { return fault.New(fault.Data, "bad line") }, fault.Data},
		"cancelled": {func(_ *rig, cancel context.CancelFunc) error { cancel(); return nil }, fault.Cancelled},
		"vanished":  {func(r *rig, _ context.CancelFunc) error { r.conn.Close(); return nil }, fault.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, timing)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := r.client.Load(ctx, testLoad, producer(20_000, 20, func(context.Context) error { return c.interrupt(r, cancel) }))
			wantCode(t, err, c.code, "")
			if err := await(t, r.ended); err == nil || r.committed() != nil {
				t.Errorf("the node ended with %v and %d rows", err, len(r.committed()))
			}
		})
	}
}

func TestRefusedLoadSaysWhy(t *testing.T) {
	r := newRig(t, testTiming)
	deep := vector.BigIntType
	for range vector.MaxNesting + 1 {
		deep = vector.ListOf(deep)
	}
	typed := func(t vector.Type) Load { return Load{Table: "t", Fields: []vector.Field{{Name: "c", Type: t}}} }
	for _, c := range []struct {
		load Load
		code fault.Code
		text string
	}{
		{Load{Table: "taken", Fields: testFields}, fault.Exists, "exists"},
		{Load{Table: "t", Fields: testFields, Mode: "merge"}, fault.Invalid, "merge"},
		{Load{Table: "t"}, fault.Invalid, "column"},
		{typed(vector.Type{Kind: vector.List}), fault.Invalid, `"c"`},
		{typed(vector.Type{Kind: 99}), fault.Invalid, `"c"`},
		{typed(vector.DecimalOf(39, 0)), fault.Invalid, `"c"`},
		{typed(deep), fault.TooLarge, "nests"},
	} {
		_, err := r.client.Load(t.Context(), &c.load, producer(1<<30, 20, commit))
		wantCode(t, err, c.code, c.text)
	}
}

func TestLoadChecksWhatArrives(t *testing.T) {
	r := newRig(t, testTiming)
	good := block.Encode(testBatch(0, 5, 0))
	for _, c := range []struct {
		chunk            []byte
		endNumber, count string
		text             string
	}{
		{good, "2", "6", "5 arrived"},
		{good, "3", "5", "a frame was lost"},
		{good[:len(good)-1], "2", "5", "block"},
	} {
		begin, err := envelope.Marshal(testLoad)
		must(t, err)
		ready, err := r.conn.Request(subjects.Load, begin, patience)
		must(t, err)
		must(t, ready.RespondMsg(&nats.Msg{Header: nats.Header{kindHeader: {rowsFrame}, sequenceHeader: {"1"}}, Data: c.chunk}))
		must(t, ready.RespondMsg(&nats.Msg{Header: nats.Header{kindHeader: {endFrame}, sequenceHeader: {c.endNumber}}, Data: []byte(c.count)}))
		err = await(t, r.ended)
		wantCode(t, err, fault.From(err).Code, c.text)
	}
	if r.committed() != nil {
		t.Error("a damaged load committed")
	}
}
