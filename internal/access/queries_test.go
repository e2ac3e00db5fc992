package access_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/joinbus/joinbus"
)

func TestUsersSeeAndCancelOnlyTheirOwnQueries(t *testing.T) {
	o := openTeam(t, joinbus.Config{Nodes: 3})
	for _, canceller := range []string{"ann", "admin"} {
		rows, err := o.client("ann").Query(t.Context(), "SELECT * FROM generate_series(1, 1000000000000)")
		must(t, err)
		listed, err := o.query(o.client("ann"), "SHOW QUERIES")
		must(t, err)
		id, _, _ := strings.Cut(listed, "|")
		o.run(fmt.Sprintf(`
			bob: SHOW QUERIES =>
			bob: CANCEL QUERY '%[1]s' => not_found: no query that you may cancel...
			admin: SHOW QUERIES => %[1]s|ann|node-1|...
			%[2]s: CANCEL QUERY '%[1]s'`, id, canceller))
		for rows.Next() {
			continue
		}
		if err := rows.Err(); joinbus.CodeOf(err) != joinbus.CodeCancelled || !strings.HasPrefix(err.Error(), canceller+" cancelled") {
			t.Errorf("the query ended with %v", err)
		}
	}
}

func TestAnOrdinaryUserDiscoversTheService(t *testing.T) {
	o := openTeam(t, joinbus.Config{})
	for _, subject := range []string{"$SRV.PING", "$SRV.INFO.joinbus", "$SRV.STATS.joinbus.node-1"} {
		reply, err := o.conn("bob").Request(subject, nil, patience)
		if err != nil || !strings.Contains(string(reply.Data), `"id":"node-1"`) {
			t.Errorf("%s: %v, %v", subject, reply, err)
		}
	}
}
