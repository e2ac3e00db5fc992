package access_test

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"golang.org/x/crypto/bcrypt"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/proctest"
)

// refused expects a start to fail with the text, and with no password in the message.
func refused(t *testing.T, config joinbus.Config, text string) {
	t.Helper()
	cluster, err := joinbus.Start(t.Context(), config)
	if err == nil {
		must(t, cluster.Close())
	}
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(strings.ReplaceAll(err.Error(), "--cluster-secret", ""), "-secret") {
		t.Errorf("got %v, want %q", err, text)
	}
}

// login is a way to connect, and the user that it should give: "" for a refusal.
type login struct {
	user    string
	options []nats.Option
}

func as(user string, options ...nats.Option) login { return login{user, options} }

func (o *office) checkLogins(logins ...login) {
	o.Helper()
	for i, l := range logins {
		client, err := joinbus.Connect(o.urls[i%len(o.urls)], append(l.options, nats.Timeout(patience))...)
		got := ""
		if err == nil {
			got = "admin"
			if _, err = client.Exec(o.Context(), fmt.Sprintf("CREATE TABLE t%d AS SELECT 1", i)); err != nil {
				_, got, _ = strings.Cut(err.Error(), `user "`)
				got, _, _ = strings.Cut(got, `"`)
			}
			client.Close()
		}
		if got != l.user {
			o.Errorf("login %d gave user %q, want %q: %v", i, got, l.user, err)
		}
	}
}

func newNkey(t *testing.T, kind nkeys.PrefixByte) (string, nkeys.KeyPair) {
	pair, err := nkeys.CreatePair(kind)
	must(t, err)
	public, err := pair.PublicKey()
	must(t, err)
	return public, pair
}

func TestPasswordsAndNkeys(t *testing.T) {
	t.Parallel()
	hash, err := bcrypt.GenerateFromPassword([]byte("ann-secret"), bcrypt.MinCost)
	must(t, err)
	robot, robotsKey := newNkey(t, nkeys.PrefixByteUser)
	boss, bossKey := newNkey(t, nkeys.PrefixByteUser)
	file := write(t, "auth.conf", fmt.Sprintf(`HASH = %q
		authorization { timeout: 30, users = [{user: ann, password: $HASH}, {nkey: %s}, {nkey: %s}] }`, hash, robot, boss))
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	o := open(t, joinbus.Config{AuthFile: file, Admins: []string{boss}, User: "root", Password: "root-secret", Logger: logger})
	o.checkLogins(
		as(""),
		as("", nats.UserInfo("root", "wrong-secret")),
		as("", nats.Token("token-secret")),
		as("ann", nats.UserInfo("ann", "ann-secret")),
		as("", nats.UserInfo("ann", string(hash))),
		as("", nats.UserInfo("anonymous", "")),
		as("admin", nats.UserInfo("root", "root-secret")),
		as(robot, nats.Nkey(robot, robotsKey.Sign)),
		as(robot, nats.Nkey(robot, robotsKey.Sign), nats.UserInfo("root", "")),
		as("admin", nats.Nkey(boss, bossKey.Sign)),
		as("", nats.Nkey(boss, robotsKey.Sign), nats.UserInfo("ann", "ann-secret")),
	)
	must(t, o.cluster.Close())
	if text := log.String(); !strings.Contains(text, "authentication error") || strings.Contains(text, "-secret") || strings.Contains(text, string(hash)) {
		t.Errorf("the log is\n%s", text)
	}
}

// certificate is a key pair in files, made for 127.0.0.1.
type certificate struct {
	tls.Certificate
	file, keyFile string
}

// issue makes an authority if it is given none.
func issue(t *testing.T, authority *certificate, name string) *certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: authority == nil, BasicConstraintsValid: true,
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if authority != nil {
		signer = authority.Certificate
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	c := &certificate{
		file:    write(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))),
		keyFile: write(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))),
	}
	c.Certificate, err = tls.LoadX509KeyPair(c.file, c.keyFile)
	must(t, err)
	return c
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := issue(t, nil, "authority")
	node := issue(t, ca, "node")
	files := fmt.Sprintf("cert_file: %q, key_file: %q, timeout: 30", node.file, node.keyFile)
	verified := fmt.Sprintf("%s, ca_file: %q", files, ca.file)
	trust, password := nats.RootCAs(ca.file), nats.UserInfo("ann", "ann-secret")
	holding := func(authority *certificate, name string) nats.Option {
		c := issue(t, authority, name)
		return nats.ClientCert(c.file, c.keyFile)
	}
	start := func(nodes int, text string, admins ...string) *office {
		return open(t, joinbus.Config{Nodes: nodes, AuthFile: write(t, "auth.conf", text), Admins: admins})
	}

	start(1, team+"\ntls {"+files+"}").checkLogins(as("ann", trust, password), as("", password), as("", trust))
	start(1, team+"\ntls {handshake_first: true, "+files+"}").checkLogins(as("ann", trust, password, nats.TLSHandshakeFirst()))
	start(1, "tls {verify: true, "+verified+"}").checkLogins(
		as("admin", trust, holding(ca, "anyone")), as("", trust), as("", trust, holding(issue(t, nil, "authority"), "anyone")))
	start(2, `authorization {users = [{user: "CN=ann"}, {user: "CN=boss"}]}
		tls {verify_and_map: true, `+verified+"}\ncluster {tls {"+verified+"}}", "CN=boss").checkLogins(
		as("CN=ann", trust, holding(ca, "ann"), nats.UserInfo("CN=boss", "")),
		as("admin", trust, holding(ca, "boss")),
		as("", trust, holding(ca, "joinbus-control")),
		as("", trust, nats.UserInfo("CN=boss", "")))

	operators := startNATS(t, "jetstream {}\ntls {verify: true, "+verified+"}")
	open(t, joinbus.Config{NATS: operators, NATSOptions: []nats.Option{trust, holding(ca, "node")}}).checkLogins(as("admin", trust, holding(ca, "ann")))

	refused(t, joinbus.Config{Listen: "0.0.0.0:0", AuthFile: write(t, "auth.conf", "tls {"+files+"}")}, "anyone on the network")
	refused(t, joinbus.Config{AuthFile: write(t, "auth.conf", "tls {verify: true, "+files+"}")}, "needs ca_file")
	refused(t, joinbus.Config{AuthFile: write(t, "auth.conf", "cluster {tls {"+files+"}}")}, "needs ca_file")
}

func TestRoutesBetweenProcessesNeedTheSecretAndUseTLS(t *testing.T) {
	t.Parallel()
	ca := issue(t, nil, "authority")
	node := issue(t, ca, "node")
	peers := []string{proctest.FreeAddress(t), proctest.FreeAddress(t)}
	config := joinbus.Config{
		DataDir: t.TempDir(), Name: "a", ClusterListen: peers[0], Peers: peers,
		AuthFile: write(t, "auth.conf", fmt.Sprintf("%s\ncluster {tls {cert_file: %q, key_file: %q, ca_file: %q}}", team, node.file, node.keyFile, ca.file)),
	}
	for _, c := range []struct{ listen, auth string }{{peers[0], config.AuthFile}, {strings.Replace(peers[0], "127.0.0.1", "0.0.0.0", 1), ""}} {
		unsafe := config
		unsafe.ClusterListen, unsafe.AuthFile = c.listen, c.auth
		refused(t, unsafe, "--cluster-")
	}

	config.ClusterSecret = rand.Text()
	ctx, stop := context.WithCancel(t.Context())
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer stop()
	waiting.Go(func() {
		if _, err := joinbus.Start(ctx, config); !errors.Is(err, context.Canceled) {
			t.Errorf("with no peer, the start gave %v", err)
		}
	})
	proctest.Eventually(t, func() error {
		route, err := net.Dial("tcp", peers[0])
		if err != nil {
			return err
		}
		defer route.Close()
		// A server that accepts a route with TLS says nothing before the handshake.
		authorities := x509.NewCertPool()
		authorities.AddCert(ca.Leaf)
		stranger := tls.Client(route, &tls.Config{ServerName: "127.0.0.1", RootCAs: authorities})
		if _, err := stranger.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "certificate required") {
			return fmt.Errorf("a route with no certificate got %w", err)
		}
		return nil
	})
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	t.Parallel()
	users := func(list string) string {
		return "authorization { users = [\n{user: admin, password: a-secret}\n" + list + "\n]}"
	}
	for text, want := range map[string]string{
		"":                                                       "empty",
		"authorization {token: a-secret}":                        "line 1 has a setting that joinbus does not take",
		users("") + "\nno_auth_user: admin":                      "line 5 has a setting",
		users("") + "\naccounts {}":                              "line 5 has a setting",
		users("{user: ann}"):                                     "has no password",
		users("{user: admin, pass: b-secret}"):                   "Duplicate user",
		users("{user: ann, pass: $my-secret}"):                   "does not parse on line 3",
		users(`"ann:ann-secret"`):                                "user entry",
		strings.ReplaceAll(team, "admin", "max"):                 "no user could grant anything",
		users(`{user: a, pass: b, permissions: {publish: "a"}}`): "line 3 has a setting",
	} {
		refused(t, joinbus.Config{AuthFile: write(t, "auth.conf", text)}, want)
	}
	refused(t, joinbus.Config{Listen: "0.0.0.0:0"}, "anyone on the network")
	refused(t, joinbus.Config{AuthFile: "absent.conf"}, "no such file")
	refused(t, joinbus.Config{AuthFile: write(t, "auth.conf", team), Admins: []string{"carl"}}, "not among the users")
	refused(t, joinbus.Config{Accounts: []string{"ann"}}, "needs --nats")
	refused(t, joinbus.Config{AuthFile: write(t, "auth.conf", team), User: "ann", Password: "a-secret"}, "defined twice")
	address := strings.TrimPrefix(startNATS(t, team), "nats://")
	refused(t, joinbus.Config{NATS: "nats://ann:wrong-secret@" + address}, "Authorization Violation")
	refused(t, joinbus.Config{NATS: "nats://ann:my-secret/x@" + address}, "%XX")
	refused(t, joinbus.Config{DataDir: t.TempDir(), Catalog: "postgres://ann:my-secret%@" + address}, "%XX")
}
