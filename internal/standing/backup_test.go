package standing_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
)

func TestJoinsAreBackedUp(t *testing.T) {
	from := start(t, "orders")
	from.publish("orders.0", `{"id": 1}`)
	const query = " AS SELECT name FROM stream.orders JOIN names USING (id)"
	from.exec("%s", "CREATE TABLE names AS SELECT i AS id, 'n' || i AS name FROM generate_series(1, 3) g(i);"+
		"CREATE JOIN whole WITH (start = 'beginning')"+query+"; CREATE JOIN recent"+query)
	var file bytes.Buffer
	must(from.client.Backup(t.Context(), &file))

	to, _ := startCluster(t, node.Config{})
	restore := func(replace bool) error {
		_, err := to.client.Restore(t.Context(), bytes.NewReader(file.Bytes()), joinbus.RestoreOptions{Replace: replace})
		return err
	}
	if err := restore(false); err == nil || !strings.Contains(err.Error(), "the tables were restored, but standing join") {
		t.Fatalf("with no stream: got %v", err)
	}
	to.streams(1, "orders")
	to.publish("orders.0", `{"id": 2}`)
	to.check(restore(true))
	to.exec("DROP TABLE names")
	if err := restore(false); joinbus.CodeOf(err) != joinbus.CodeExists {
		t.Errorf("over the joins: got %v", err)
	}
	to.check(restore(true))
	to.publish("orders.0", `{"id": 3}`)
	to.expect("whole", `["n2"]`, `["n3"]`)
	to.expect("recent", `["n3"]`)
}
