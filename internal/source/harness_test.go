package source_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/node"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// heavy is t.Parallel for a test that is too slow for -short, and so for the race detector.
func heavy(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()
}

// bus is a cluster, with a user's view of its NATS.
type bus struct {
	*testing.T
	cluster *node.Cluster
	js      jetstream.JetStream
	client  *joinbus.Client
}

func start(t *testing.T, config node.Config) *bus {
	t.Helper()
	cluster := must(node.Start(t.Context(), config))
	conn := must(cluster.Conn(0))
	t.Cleanup(func() {
		conn.Close()
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	})
	return &bus{T: t, cluster: cluster, js: must(jetstream.New(conn, jetstream.WithDefaultTimeout(patience))), client: joinbus.NewClient(conn)}
}

func (b *bus) in(t *testing.T) *bus {
	inner := *b
	inner.T = t
	return &inner
}

func (b *bus) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// stream makes a stream whose subjects are NAME.>.
func (b *bus) stream(config jetstream.StreamConfig) jetstream.Stream {
	config.Subjects = []string{config.Name + ".>"}
	return must(b.js.CreateStream(b.Context(), config))
}

func (b *bus) bucket(config jetstream.KeyValueConfig) jetstream.KeyValue {
	return must(b.js.CreateKeyValue(b.Context(), config))
}

func (b *bus) publish(subject string, payloads ...string) {
	for _, payload := range payloads {
		must(b.js.Publish(b.Context(), subject, []byte(payload)))
	}
}

// fill publishes messages 1 to n.
func (b *bus) fill(n int, message func(i int) (subject, payload string)) {
	for i := 1; i <= n; i++ {
		subject, payload := message(i)
		if i%500 == 0 || i == n {
			b.publish(subject, payload)
		} else {
			b.check(b.js.Conn().PublishMsg(&nats.Msg{Subject: subject, Data: []byte(payload)}))
		}
	}
}

// query returns a result as CSV, with ; for the ends of lines.
func (b *bus) query(sql string, params ...any) (string, joinbus.Stats, error) {
	rows, err := b.client.Query(b.Context(), sql, params...)
	if err != nil {
		return "", joinbus.Stats{}, err
	}
	defer rows.Close()
	var text strings.Builder
	err = rows.Write(&text, "csv")
	return strings.ReplaceAll(strings.TrimSuffix(text.String(), "\n"), "\n", ";"), rows.Stats(), err
}

// rows is query without the header.
func (b *bus) rows(sql string, params ...any) (string, joinbus.Stats) {
	b.Helper()
	text, stats, err := b.query(sql, params...)
	if err != nil {
		b.Fatalf("%s: %v", sql, err)
	}
	_, rows, _ := strings.Cut(text, ";")
	return rows, stats
}

func (b *bus) want(sql, want string, params ...any) joinbus.Stats {
	b.Helper()
	got, stats := b.rows(sql, params...)
	if got != want {
		b.Errorf("%s\n got %.600s\nwant %.600s", sql, got, want)
	}
	return stats
}

// fetches is want, with the most messages that may be fetched.
func (b *bus) fetches(most int64, sql, want string) {
	b.Helper()
	if stats := b.want(sql, want); stats.MessagesFetched > most {
		b.Errorf("%s fetched %d messages, want at most %d", sql, stats.MessagesFetched, most)
	}
}

func (b *bus) fails(sql string, code fault.Code, text string) {
	b.Helper()
	if got, _, err := b.query(sql); err == nil || fault.From(err).Code != code || !strings.Contains(err.Error(), text) {
		b.Errorf("%s\n got %.200s, %v\nwant %s with %q", sql, got, err, code, text)
	}
}

// columns returns "name type" for each column that does not come from the metadata.
func (b *bus) columns(from string) string {
	b.Helper()
	rows := must(b.client.Query(b.Context(), "DESCRIBE "+from))
	defer rows.Close()
	var columns []string
	for rows.Next() {
		var name, kind string
		var notNull bool
		b.check(rows.Scan(&name, &kind, &notNull, new(any), new(any), new(any)))
		if !notNull {
			columns = append(columns, fmt.Sprint(name, " ", kind))
		}
	}
	b.check(rows.Err())
	return strings.Join(columns, ", ")
}

func (b *bus) eventually(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never happened: %s", what)
		}
	}
}
