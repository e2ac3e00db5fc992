package access_test

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/catalog/catalogtest"
)

const patience = time.Minute

var must = catalogtest.Must

// Each password is the user's name and "-secret".
const team = `authorization { users = [
	{user: admin, password: admin-secret}
	{user: ann, password: ann-secret}
	{user: bob, password: bob-secret}
	{user: "eve@example.com", password: "eve@example.com-secret"}
]}`

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// office is a cluster and its users.
type office struct {
	*testing.T
	cluster *joinbus.Cluster
	urls    []string
	conns   map[string]*nats.Conn
}

func open(t *testing.T, config joinbus.Config) *office {
	if config.NATS == "" {
		config.Listen = "127.0.0.1:0"
	}
	cluster, err := joinbus.Start(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	return &office{T: t, cluster: cluster, urls: cluster.URLs(), conns: map[string]*nats.Conn{}}
}

func openTeam(t *testing.T, config joinbus.Config) *office {
	t.Parallel()
	config.AuthFile = write(t, "auth.conf", team)
	return open(t, config)
}

// dial connects a user. Users take the nodes in turn.
func (o *office) dial(user string, credentials nats.Option) {
	conn, err := nats.Connect(o.urls[len(o.conns)%len(o.urls)], credentials, nats.Timeout(patience))
	must(o.T, err)
	o.Cleanup(conn.Close)
	o.conns[user] = conn
}

func (o *office) conn(user string) *nats.Conn {
	if o.conns[user] == nil {
		o.dial(user, nats.UserInfo(user, user+"-secret"))
	}
	return o.conns[user]
}

func (o *office) client(user string) *joinbus.Client { return joinbus.NewClient(o.conn(user)) }

func (o *office) query(client *joinbus.Client, text string) (string, error) {
	rows, err := client.Query(o.Context(), text)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	cells, targets := make([]sql.NullString, len(rows.Columns())), make([]any, len(rows.Columns()))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var lines []string
	for rows.Next() {
		must(o.T, rows.Scan(targets...))
		line := make([]string, len(cells))
		for i, cell := range cells {
			line[i] = cmp.Or(cell.String, "-")
		}
		lines = append(lines, strings.Join(line, "|"))
	}
	return strings.Join(lines, "; "), rows.Err()
}

func (o *office) perform(user, command string) (result string, err error) {
	client, words := o.client(user), strings.Fields(command)
	switch words[0] {
	case "load": // TABLE MODE CSV, with / for a new line
		_, err = client.Load(o.Context(), words[1], strings.NewReader(strings.ReplaceAll(words[3], "/", "\n")),
			joinbus.LoadOptions{Format: "csv", Mode: joinbus.Mode(strings.TrimPrefix(words[2], "create"))})
	case "register":
		_, err = client.Register(o.Context(), joinbus.Registration{Table: words[1], Path: words[2]})
	case "backup":
		var file strings.Builder
		if _, err = client.Backup(o.Context(), &file); err == nil {
			_, err = o.client(words[1]).Restore(o.Context(), strings.NewReader(file.String()), joinbus.RestoreOptions{Replace: true})
		}
	case "status":
		var status *joinbus.Status
		if status, err = client.Status(o.Context()); err == nil {
			for _, table := range status.Tables {
				result = strings.TrimSpace(result + " " + table.Name)
			}
		}
	default:
		return o.query(client, command)
	}
	return result, err
}

// run takes lines of "USER: COMMAND => ANSWER". The answer is the rows, or "CODE:
// MESSAGE"; "..." ends one that is cut short. With no answer, any rows will do.
func (o *office) run(script string) {
	o.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		user, rest, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if user == "" {
			continue
		}
		command, want, checked := strings.Cut(rest, " =>")
		got, err := o.perform(user, command)
		if err != nil {
			got = fmt.Sprintf("%s: %v", joinbus.CodeOf(err), err)
		}
		want, short := strings.CutSuffix(strings.TrimSpace(want), "...")
		if checked && got != want && (!short || !strings.HasPrefix(got, want)) || !checked && err != nil {
			o.Errorf("%s\n got: %s", strings.TrimSpace(line), got)
		}
	}
}

func (o *office) subscribe(user, subject string) *nats.Subscription {
	subscription, err := o.conn(user).SubscribeSync(subject)
	must(o.T, err)
	must(o.T, o.conn(user).Flush())
	return subscription
}

// heard returns the subjects of what a subscription has got so far.
func (o *office) heard(user string, subscription *nats.Subscription) (heard []string) {
	must(o.T, o.conn(user).Flush())
	for pending, _, _ := subscription.Pending(); pending > 0; pending-- {
		msg, err := subscription.NextMsg(patience)
		must(o.T, err)
		heard = append(heard, msg.Subject)
	}
	return heard
}
