package source_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/subjects"
)

func usersServer(t *testing.T, options server.Options) *server.Server {
	t.Helper()
	options.Host, options.Port, options.JetStream, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, t.TempDir(), true
	own := must(server.NewServer(&options))
	own.Start()
	t.Cleanup(func() { own.Shutdown(); own.WaitForShutdown() })
	if !own.ReadyForConnections(patience) {
		t.Fatal("the server did not start")
	}
	return own
}

// loopbackTLS returns the standard library's test certificate, and an option that trusts it.
func loopbackTLS() (*tls.Config, nats.Option) {
	issuer := httptest.NewTLSServer(nil)
	defer issuer.Close()
	roots := x509.NewCertPool()
	roots.AddCert(issuer.Certificate())
	return &tls.Config{Certificates: issuer.TLS.Certificates}, nats.Secure(&tls.Config{RootCAs: roots})
}

func TestOnTheUsersServer(t *testing.T) {
	t.Parallel()
	certificate, trust := loopbackTLS()
	for name, connect := range map[string]func(*testing.T) node.Config{
		"domain": func(t *testing.T) node.Config {
			return node.Config{NATS: usersServer(t, server.Options{JetStreamDomain: "hub"}).ClientURL(), JetStreamDomain: "hub", Nodes: 2}
		},
		"tls": func(t *testing.T) node.Config {
			return node.Config{NATS: usersServer(t, server.Options{TLSConfig: certificate, TLSTimeout: 60}).ClientURL(), NATSOptions: []nats.Option{trust}}
		},
		"websocket": func(t *testing.T) node.Config {
			own := usersServer(t, server.Options{Websocket: server.WebsocketOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoTLS: true}})
			return node.Config{NATS: own.WebsocketURL()}
		},
		"small batches": func(t *testing.T) node.Config {
			return node.Config{NATS: usersServer(t, server.Options{JetStreamLimits: server.JSLimitOpts{MaxRequestBatch: 7}}).ClientURL()}
		},
		"embedded, over its port": func(*testing.T) node.Config { return node.Config{Listen: "127.0.0.1:0"} },
	} {
		t.Run(name, func(t *testing.T) {
			config := connect(t)
			config.BlockRows = 100
			b := start(t, config)
			b.stream(jetstream.StreamConfig{Name: "s"})
			b.fill(450, numbered("s"))
			must(b.js.Publish(t.Context(), "s.h", nil, jetstream.WithMsgID("one")))
			must(b.bucket(jetstream.KeyValueConfig{Bucket: "k"}).PutString(t.Context(), "s.b.1", `{"m":2}`))
			b.want("SELECT sum(n), sum(m), max(_headers[1].value) FROM stream.s LEFT JOIN kv.k ON _key = _subject", "101475,46,one")
			own := 0
			for name := range b.js.StreamNames(t.Context()).Name() {
				if strings.Contains(name, subjects.OwnPrefix) {
					own++
					b.fails(`SELECT * FROM stream."`+name+`"`, fault.NotFound, "does not exist")
					b.fails(`SELECT * FROM kv."`+strings.TrimPrefix(name, "KV_")+`"`, fault.NotFound, "does not exist")
				}
			}
			if own == 0 && config.NATS != "" {
				t.Error("the engine has no stream in the account")
			}
		})
	}
}

func TestAReadOutlivesItsConsumer(t *testing.T) {
	heavy(t)
	b := start(t, node.Config{})
	b.stream(jetstream.StreamConfig{Name: "s"})
	b.fill(20_000, numbered("s"))
	b.check(must(b.js.Conn().Subscribe("$JS.API.CONSUMER.MSG.NEXT.s.*", func(pull *nats.Msg) {
		_ = b.js.DeleteConsumer(t.Context(), "s", pull.Subject[strings.LastIndexByte(pull.Subject, '.')+1:]) // unless the read was quicker
	})).AutoUnsubscribe(1))
	b.want("SELECT count(*), sum(n) FROM stream.s WHERE _subject LIKE 's.%'", fmt.Sprint("20000,", 20_000*20_001/2))
}
