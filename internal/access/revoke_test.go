package access_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/proctest"
)

// awaitQueries waits until the list of queries does or does not hold a text.
func (o *office) awaitQueries(text string, listed bool) {
	proctest.Eventually(o.T, func() error {
		shown, err := o.perform("admin", "SHOW QUERIES")
		if err == nil && strings.Contains(shown, text) != listed {
			err = fmt.Errorf("the queries are %q", shown)
		}
		return err
	})
}

func (o *office) wantDenied(rows *joinbus.Rows) {
	o.Helper()
	for rows.Next() {
		continue
	}
	if joinbus.CodeOf(rows.Err()) != joinbus.CodeDenied {
		o.Errorf("the query ended with %v", rows.Err())
	}
}

func TestRevokeStopsARunningQuery(t *testing.T) {
	o := openTeam(t, joinbus.Config{})
	o.run(salaries + `admin: CREATE TABLE notes AS SELECT 1 AS id; GRANT READ ON salaries, notes TO ann, bob`)
	start := func(user, table string) *joinbus.Rows {
		rows, err := o.client(user).Query(t.Context(), "SELECT i FROM generate_series(1, 1000000000000) g(i) WHERE i > (SELECT sum(id + 1) FROM "+table+")")
		must(t, err)
		t.Cleanup(rows.Close)
		return rows
	}
	start("bob", "notes")
	start("bob", "salaries")
	o.run("admin: DROP TABLE notes")
	anns := start("ann", "salaries")
	o.run("admin: REVOKE READ ON salaries FROM ann")
	o.awaitQueries("|ann|", false)
	o.wantDenied(anns)
	if shown, err := o.perform("bob", "SHOW QUERIES"); strings.Count(shown, "|bob|") != 2 {
		t.Errorf("nothing was revoked from bob, whose queries are %q, %v", shown, err)
	}
}

func TestRevokeStopsAFollower(t *testing.T) {
	everywhere(t, func(o *office, _ jetstream.JetStream) {
		o.run("admin: GRANT READ ON STREAM shop TO ann")
		rows, err := o.client("ann").Follow(o.Context(), "SELECT item FROM stream.shop")
		must(o.T, err)
		defer rows.Close()
		o.run("admin: REVOKE READ ON STREAM shop FROM ann")
		o.awaitQueries("|ann|", false)
		o.wantDenied(rows)
	})
}

func TestALoadDoesNotCommitAfterARevoke(t *testing.T) {
	o := openTeam(t, joinbus.Config{})
	o.run(salaries + `admin: GRANT WRITE ON salaries TO ann`)
	revoke := sync.OnceFunc(func() {
		o.awaitQueries("|running|", true)
		o.run("admin: REVOKE WRITE ON salaries FROM ann")
	})
	sending := false
	_, err := o.client("ann").Load(t.Context(), "salaries", strings.NewReader("id,eur\n2,1\n"), joinbus.LoadOptions{
		Mode:   joinbus.Append,
		Schema: func([]joinbus.Column, []string) { sending = true },
		Progress: func(int64, int64) {
			if sending {
				revoke()
			}
		},
	})
	if joinbus.CodeOf(err) != joinbus.CodeDenied {
		t.Errorf("the load ended with %v", err)
	}
	o.run("admin: SELECT count(*) FROM salaries => 1")
}
