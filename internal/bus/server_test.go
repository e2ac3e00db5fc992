package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/subjects"
)

var quiet = slog.New(slog.DiscardHandler)

const patience = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startServers(t testing.TB, n int, config ServerConfig) *Embedded {
	t.Helper()
	for i := range n {
		config.Nodes = append(config.Nodes, fmt.Sprint("n", i))
	}
	config.Dir, config.Logger = t.TempDir(), quiet
	e, err := StartEmbedded(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func connect(t testing.TB, network Network, node int, account Account) *nats.Conn {
	t.Helper()
	conn := must(network.Connect(node, account))
	t.Cleanup(conn.Close)
	return conn
}

func TestResolveListen(t *testing.T) {
	for _, c := range []struct {
		listen      string
		credentials bool
		refusal     string
	}{
		{"127.0.0.1:4222", false, ""},
		{"[::1]:0", false, ""},
		{":4222", true, ""},
		{":4222", false, "password"},
		{"0.0.0.0:4222", false, "password"},
		{"[::]:4222", false, "password"},
		{"127.0.0.1", false, "missing port"},
	} {
		_, err := ResolveListen(c.listen, c.credentials)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAPortInUseIsAnError(t *testing.T) {
	taken := must(net.Listen("tcp", loopback+":0"))
	defer taken.Close()
	config := ServerConfig{Nodes: []string{"n"}, Dir: t.TempDir(), Listen: taken.Addr().(*net.TCPAddr), Logger: quiet}
	if _, err := StartEmbedded(t.Context(), config); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("got %v", err)
	}
}

func TestClientsReachOnlyThePublicSubjects(t *testing.T) {
	e := startServers(t, 1, ServerConfig{Listen: must(ResolveListen(loopback+":0", false))})
	control := connect(t, e, 0, ControlAccount)
	must(must(jetstream.New(control)).CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: subjects.CatalogBucket}))
	arrivals := must(control.SubscribeSync("joinbus.>"))
	if err := control.Flush(); err != nil {
		t.Fatal(err)
	}

	client := must(nats.Connect(e.URLs()[0]))
	defer client.Close()
	replies := must(client.SubscribeSync(nats.NewInbox()))
	for _, subject := range []string{subjects.Exchange("n0", "q", "n1"), subjects.Query} {
		if err := client.PublishRequest(subject, replies.Subject, nil); err != nil {
			t.Fatal(err)
		}
	}
	request := must(arrivals.NextMsg(patience))
	if request.Subject != subjects.From("admin", subjects.Query) {
		t.Errorf("got %s", request.Subject)
	}
	if _, err := replies.NextMsg(patience); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("the exchange subject gave %v", err)
	}
	for _, body := range []string{"one", "two"} {
		if err := request.Respond([]byte(body)); err != nil {
			t.Fatal(err)
		}
		if got := must(replies.NextMsg(patience)); string(got.Data) != body {
			t.Errorf("got %q, want %q", got.Data, body)
		}
	}

	js := must(jetstream.New(client))
	if _, err := js.KeyValue(t.Context(), subjects.CatalogBucket); !errors.Is(err, jetstream.ErrBucketNotFound) {
		t.Errorf("opening the catalog gave %v", err)
	}
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "mine"}); err != nil {
		t.Errorf("a client's own stream: %v", err)
	}
}

func TestCredentials(t *testing.T) {
	const password = `a "long" $ecret`
	e := startServers(t, 1, ServerConfig{Listen: must(ResolveListen(loopback+":0", true)), Auth: must(LoadAuth(AuthConfig{User: "ann", Password: password}))})
	for _, c := range []struct {
		user, password string
		admitted       bool
	}{{"ann", password, true}, {"ann", "wrong", false}, {"", "", false}, {string(ControlAccount), "", false}} {
		conn, err := nats.Connect(e.URLs()[0], nats.UserInfo(c.user, c.password))
		conn.Close()
		if (err == nil) != c.admitted {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestServersThatDoNotListenAdmitNobody(t *testing.T) {
	e := startServers(t, 2, ServerConfig{})
	if conn, err := nats.Connect(e.servers[0].ClientURL()); !errors.Is(err, nats.ErrAuthorization) {
		conn.Close()
		t.Errorf("got %v", err)
	}
}

func TestExternalWithoutJetStream(t *testing.T) {
	s := must(server.NewServer(&server.Options{Host: loopback, Port: server.RANDOM_PORT, NoSigs: true}))
	s.Start()
	defer s.Shutdown()
	if _, err := DialExternal(t.Context(), s.ClientURL(), "", nil, quiet); err == nil || !strings.Contains(err.Error(), "no JetStream") {
		t.Errorf("got %v", err)
	}
}
