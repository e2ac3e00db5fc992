package standing_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/subjects"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 90 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// user is a client of a cluster and of its NATS.
type user struct {
	*testing.T
	js     jetstream.JetStream
	client *joinbus.Client
}

func connect(t *testing.T, conn *nats.Conn) *user {
	t.Cleanup(conn.Close)
	return &user{T: t, js: must(jetstream.New(conn, jetstream.WithDefaultTimeout(patience))), client: joinbus.NewClient(conn)}
}

func startCluster(t *testing.T, config node.Config) (*user, *node.Cluster) {
	cluster := must(node.Start(t.Context(), config))
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	})
	return connect(t, must(cluster.Conn(0))), cluster
}

// start runs a test in parallel with the others, on one node that has these streams.
func start(t *testing.T, streams ...string) *user {
	t.Parallel()
	u, _ := startCluster(t, node.Config{})
	u.streams(1, streams...)
	return u
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// streams makes streams that take their own names, and whatever follows those, as subjects.
func (u *user) streams(replicas int, names ...string) {
	for _, name := range names {
		must(u.js.CreateStream(u.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{name, name + ".>"}, Replicas: replicas}))
	}
}

// bucket makes a bucket of keys and values.
func (u *user) bucket(config jetstream.KeyValueConfig, entries ...string) jetstream.KeyValue {
	bucket := must(u.js.CreateKeyValue(u.Context(), config))
	for entry := range slices.Chunk(entries, 2) {
		must(bucket.PutString(u.Context(), entry[0], entry[1]))
	}
	return bucket
}

func (u *user) publish(subject string, payloads ...string) {
	for _, payload := range payloads {
		must(u.js.Publish(u.Context(), subject, []byte(payload)))
	}
}

// flood publishes as fast as the stream takes messages, until it is stopped.
func (u *user) flood(message func(i int) (subject, payload string)) (stop func()) {
	var stopped atomic.Bool
	var publishing sync.WaitGroup
	publishing.Go(func() {
		for i := 0; !stopped.Load(); i++ {
			if subject, payload := message(i); i%200 == 0 {
				u.publish(subject, payload)
			} else if err := u.js.Conn().Publish(subject, []byte(payload)); err != nil {
				u.Error(err)
				return
			}
		}
	})
	return func() {
		stopped.Store(true)
		publishing.Wait()
	}
}

func (u *user) exec(format string, args ...any) {
	u.Helper()
	_, err := u.client.Exec(u.Context(), fmt.Sprintf(format, args...))
	u.check(err)
}

// frame is a frame in JSON.
type frame struct {
	kind, number string
	Columns      []string
	Rows         []json.RawMessage
	Error        *joinbus.Error
}

func parseFrame(header nats.Header, body []byte) frame {
	f := frame{kind: header.Get("Joinbus-Frame"), number: header.Get("Joinbus-Seq")}
	if err := json.Unmarshal(body, &f); err != nil {
		panic(err)
	}
	return f
}

func (u *user) request(body string) frame {
	reply := must(u.js.Conn().Request(subjects.Query, []byte(body), patience))
	return parseFrame(reply.Header, reply.Data)
}

// query returns a query's rows as JSON, in order.
func (u *user) query(sql string) []string {
	u.Helper()
	reply := u.request(sql)
	if reply.Error != nil {
		u.Fatal(reply.Error)
	}
	return rowsOf(reply)
}

func rowsOf(frames ...frame) (rows []string) {
	for _, f := range frames {
		for _, row := range f.Rows {
			rows = append(rows, string(row))
		}
	}
	slices.Sort(rows)
	return rows
}

// kept returns the frames that JetStream has on a subject.
func (u *user) kept(subject string) (frames []frame, err error) {
	name, err := u.js.StreamNameBySubject(u.Context(), subject)
	if err != nil {
		return nil, err
	}
	stream, err := u.js.Stream(u.Context(), name)
	for next := uint64(1); err == nil; {
		var msg *jetstream.RawStreamMsg
		if msg, err = stream.GetMsg(u.Context(), next, jetstream.WithGetMsgSubject(subject)); err == nil {
			frames, next = append(frames, parseFrame(msg.Header, msg.Data)), msg.Sequence+1
		} else if err == jetstream.ErrMsgNotFound { //nolint:errorlint // the library returns it bare
			return frames, nil
		}
	}
	return nil, err
}

// await waits until a check has no complaint.
func (u *user) await(check func() (complaint string)) {
	u.Helper()
	for began := time.Now(); ; time.Sleep(10*time.Millisecond + time.Since(began)/20) {
		complaint := check()
		if complaint == "" {
			return
		} else if time.Since(began) > patience {
			u.Fatalf("%.4000s\nthe joins: %s", complaint, rowsOf(u.request("SHOW JOINS")))
		}
	}
}

// expect waits until a join has published exactly these rows, in frames that are numbered from 1.
func (u *user) expect(name string, rows ...string) {
	u.Helper()
	rows = slices.Sorted(slices.Values(rows))
	u.await(func() string {
		frames, err := u.kept(subjects.Results(name))
		if err != nil {
			return err.Error()
		}
		for i, f := range frames {
			if f.kind != "rows" || f.number != fmt.Sprint(i+1) {
				u.Fatalf("frame %d of %s is %s %s", i+1, name, f.kind, f.number)
			}
		}
		got := rowsOf(frames...)
		if len(got) < len(rows) {
			return fmt.Sprintf("%s has %d of %d rows: %v", name, len(got), len(rows), got)
		}
		if difference := cmp.Diff(rows, got); difference != "" {
			u.Fatalf("%s (-want +got):\n%.4000s\nthe joins: %s", name, difference, rowsOf(u.request("SHOW JOINS")))
		}
		return ""
	})
}

// expectLetters waits for a join's dead letters, each of which must have one of the texts.
func (u *user) expectLetters(name string, texts ...string) {
	u.Helper()
	u.await(func() string {
		frames, err := u.kept(subjects.DeadLetters(name))
		letters := rowsOf(frames...)
		if err != nil || len(letters) != len(texts) {
			return fmt.Sprint(letters, err)
		}
		for _, text := range texts {
			if !strings.Contains(strings.Join(letters, "\n"), text) {
				u.Fatalf("no dead letter has %q: %s", text, letters)
			}
		}
		return ""
	})
}

// shown returns a join's row of SHOW JOINS.
func (u *user) shown(name string) map[string]string {
	reply := u.request("SHOW JOINS")
	for _, row := range reply.Rows {
		var values []any
		u.check(json.Unmarshal(row, &values))
		if values[0] == name {
			shown := map[string]string{}
			for i, column := range reply.Columns {
				shown[column] = fmt.Sprint(values[i])
			}
			return shown
		}
	}
	return nil
}

// expectShown waits until the columns of SHOW JOINS have these values, given as column=value. One that ends in * is a prefix.
func (u *user) expectShown(name string, wanted ...string) {
	u.Helper()
	u.await(func() string {
		shown := u.shown(name)
		for _, pair := range wanted {
			column, value, _ := strings.Cut(pair, "=")
			if prefix, open := strings.CutSuffix(value, "*"); shown[column] != value && (!open || !strings.HasPrefix(shown[column], prefix)) {
				return fmt.Sprintf("%s is not in %v", pair, shown)
			}
		}
		return ""
	})
}

// refused checks that a statement fails with a code and a text.
func (u *user) refused(sql string, code joinbus.Code, text string) {
	u.Helper()
	if got := u.request(sql).Error; got == nil || got.Code != code || !strings.Contains(got.Message, text) {
		u.Errorf("%s\ngives %+v, not %s with %q", sql, got, code, text)
	}
}
