package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jsm.go/natscontext"
)

func TestUsersAndContexts(t *testing.T) {
	d := newDesk(t)
	d.write("auth.conf", "authorization {users = [{user: boss, password: b-secret}, {user: ann, password: a-secret}]}")
	defer d.serve("--auth", "auth.conf", "--admin", "boss")()
	url := strings.TrimPrefix(d.env[0], "NATS_URL=")
	d.must(os.MkdirAll(filepath.Join(d.dir, "nats", "context"), 0o700))
	for _, user := range []string{"boss", "ann"} {
		d.write("nats/context/"+user+".json", fmt.Sprintf(`{"url": %q, "user": %q, "password": "%c-secret"}`, url, user, user[0]))
	}
	d.write("nats/context.txt", "ann")
	read := func(flags ...string) []string { return append([]string{"sql", "--format", "csv", "TABLE t"}, flags...) }
	d.check(
		step{args: []string{"sql", "--context", "boss", "CREATE TABLE t AS SELECT 1 AS n"}},
		step{args: read(), status: 1, stderr: `user "ann" lacks the read privilege`},
		step{args: read("--user", "boss", "--password", "b-secret"), stdout: "n\n1\n"},
		step{args: read("--no-context"), status: 1, stderr: "refused the credentials"},
		step{args: read("--context", "absent"), status: 1, stderr: "absent"},
	)
	d.env = append(d.env, "NATS_CONTEXT=boss", "NATS_PASSWORD=b-secret", "JOINBUS_CLUSTER_SECRET=c-secret")
	d.check(step{args: read(), stdout: "n\n1\n"})
	for _, args := range [][]string{{"sql", "--help"}, {"serve", "--help"}, {"status", "--format", "json"}} {
		if text, err := d.command(args...).CombinedOutput(); err != nil || strings.Contains(string(text), "b-secret") || strings.Contains(string(text), "c-secret") {
			t.Errorf("%v: %v: %s", args, err, text)
		}
	}
}

func TestTheSelectedContextNamesTheServer(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	saved, err := natscontext.New("work", false, natscontext.WithServerURL("nats://saved"))
	if err = errors.Join(err, saved.Save("work"), natscontext.SelectContext("work")); err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[string]string{"": "nats://saved", "nats://given": "nats://given"} {
		if got, _, err := (&connection{server: flag}).resolve(true); got != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}
