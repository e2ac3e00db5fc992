package standing_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/subjects"
)

// replay returns the frames of a streamed request, without those that only show that the node lives, until it has enough.
func (u *user) replay(body string, enough int) (frames []frame) {
	conn := u.js.Conn()
	replies := must(conn.SubscribeSync(conn.NewInbox()))
	defer func() { u.check(replies.Unsubscribe()) }()
	u.check(conn.PublishRequest(subjects.Query, replies.Subject, []byte(body)))
	for len(frames) < enough {
		msg := must(replies.NextMsg(patience))
		f := parseFrame(msg.Header, msg.Data)
		if f.kind != "rows" {
			return append(frames, f)
		}
		if u.check(msg.Respond(nil)); len(f.Rows) > 0 {
			frames = append(frames, f)
		}
	}
	return frames
}

func outline(frames []frame) string {
	last := frames[len(frames)-1]
	if last.Error != nil {
		return fmt.Sprint(len(rowsOf(frames...)), " rows, ", last.Error.Code)
	}
	return fmt.Sprint(len(rowsOf(frames...)), " rows, ", last.kind)
}

func TestDeliver(t *testing.T) {
	u := start(t)
	live := must(u.js.Conn().SubscribeSync(subjects.Results("report")))
	const big = `{"sql": "SELECT i, repeat('x', 100) FROM generate_series(1, 30000) i", "deliver": "report"}`
	if reply := u.request(big); reply.kind != "end" || len(reply.Rows) > 0 {
		t.Fatalf("the reply is %+v", reply)
	}
	kept := must(u.kept(subjects.Results("report")))
	for i, f := range kept {
		msg := must(live.NextMsg(patience))
		if seen := parseFrame(msg.Header, msg.Data); f.number != fmt.Sprint(i+1) || seen.number != f.number || len(seen.Rows) != len(f.Rows) {
			t.Errorf("frame %d is kept as %s, and was seen as %s", i+1, f.number, seen.number)
		}
	}
	const all = `{"results": "report", "stream": true}`
	expect := func(frames []frame, want string) {
		t.Helper()
		if got := outline(frames); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect(kept, "30000 rows, end")
	expect(u.replay(all, 1000), "30000 rows, end")
	expect(u.replay(`{"results": "report", "stream": true, "after": 1}`, 1000), fmt.Sprint(30000-len(kept[0].Rows), " rows, end"))

	u.check(must(u.js.Stream(t.Context(), subjects.ResultStream("report"))).Purge(t.Context(), jetstream.WithPurgeKeep(2)))
	expect(u.replay(all, 1000), "0 rows, not_found")

	u.refused(`{"sql": "SELECT 1 / (i - 1) FROM generate_series(1, 2) i", "deliver": "report"}`, joinbus.CodeData, "division")
	expect(must(u.kept(subjects.Results("report"))), "0 rows, data")
	expect(u.replay(all, 1000), "0 rows, data")

	u.request(`{"sql": "SELECT 1", "deliver": "report", "keep": "1 second"}`)
	u.await(func() string {
		if _, err := u.kept(subjects.Results("report")); err == nil {
			return "the result has not expired"
		}
		return ""
	})
	expect(u.replay(all, 1000), "0 rows, not_found")
	u.request(`{"sql": "SELECT 1", "deliver": "Report"}`)
	expect(must(u.kept(subjects.Results("Report"))), "1 rows, end")

	for body, text := range map[string]string{
		`"sql": "SELECT 1", "deliver": "a.b"`:                                     "part of a subject",
		`"sql": "SELECT 1", "deliver": ""`:                                        "part of a subject",
		`"sql": "SELECT 1", "deliver": "` + strings.Repeat("x", 65) + `"`:         "part of a subject",
		`"sql": "SELECT 1", "deliver": "x", "keep": "never"`:                      `"keep"`,
		`"sql": "SELECT 1", "keep": "1h"`:                                         `goes with "deliver"`,
		`"sql": "SELECT 1", "results": "x"`:                                       "neither",
		`"results": "Report"`:                                                     `"stream": true`,
		`"results": "Report", "after": -1`:                                        "number of a frame",
		`"sql": "FOLLOW SELECT * FROM stream.s", "deliver": "x", "stream": false`: `without "deliver"`,
	} {
		u.refused("{"+body+"}", joinbus.CodeInvalid, text)
	}
}

func TestAJoinsFramesCanBeReadThroughANode(t *testing.T) {
	u := start(t, "s")
	u.exec("CREATE JOIN j AS SELECT n FROM stream.s")
	// A subscriber that acknowledges frames, as the client of a query would, does no harm.
	live := must(u.js.Conn().SubscribeSync(subjects.Results("j")))
	for n := range 3 {
		u.publish("s", "bad", fmt.Sprintf(`{"n": %d}`, n))
		u.check(must(live.NextMsg(patience)).Respond(nil))
	}
	u.expect("j", "[0]", "[1]", "[2]")
	if rows := fmt.Sprint(rowsOf(u.replay(`{"results": "j", "stream": true, "after": 1}`, 2)...)); rows != "[[1] [2]]" {
		t.Errorf("the rows after the first frame are %s", rows)
	}
}
