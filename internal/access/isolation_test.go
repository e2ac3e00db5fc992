package access_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/subjects"
)

// checkIsolation holds for users ann and bob, however their accounts came about.
func (o *office) checkIsolation() {
	o.run(salaries + "admin: GRANT READ ON salaries TO ann")
	const read = "SELECT eur FROM salaries"
	bob := o.conn("bob")

	everything := o.subscribe("bob", ">")
	for _, subject := range []string{subjects.Query, subjects.FromAnyone} {
		_, err := bob.QueueSubscribe(subject, subjects.QueueGroup, func(msg *nats.Msg) { o.Errorf("bob got a request on %s", msg.Subject) })
		must(o.T, err)
	}
	must(o.T, bob.Flush())
	for range 10 {
		o.run("ann: " + read + " => 4242\nadmin: " + read + " => 4242")
	}
	if heard := o.heard("bob", everything); len(heard) > 0 {
		o.Errorf("bob heard %v", heard)
	}
	bob.Close()
	delete(o.conns, "bob")
	bob = o.conn("bob")

	claim := `{"acc": "joinbus-clients", "user": "admin"}`
	for _, header := range []nats.Header{nil, {server.ClientInfoHdr: {claim}}, {server.ClientInfoHdr: {claim, claim}, "Joinbus-User": {"ann"}}} {
		answer, err := bob.RequestMsg(&nats.Msg{Subject: subjects.Query, Header: header, Data: []byte(read)}, patience)
		if must(o.T, err); !strings.Contains(string(answer.Data), `user \"bob\" lacks`) {
			o.Errorf("with %v: %s", header, answer.Data)
		}
	}
	for _, subject := range []string{
		subjects.From("ann", subjects.Query), subjects.From("admin", subjects.Query), subjects.Exchange("node-1", "q", "node-2"),
		"$KV." + subjects.CatalogBucket + ".head", "$JS.API.DIRECT.GET.KV_" + subjects.CatalogBucket,
	} {
		if answer, err := bob.Request(subject, []byte(read), patience); !errors.Is(err, nats.ErrNoResponders) {
			o.Errorf("%s gave %v, %v", subject, answer, err)
		}
	}

	js, err := jetstream.New(bob)
	must(o.T, err)
	for _, config := range []jetstream.StreamConfig{
		{Name: "inboxes", Subjects: []string{"_INBOX.>"}},
		{Name: "mirror", Mirror: &jetstream.StreamSource{Name: "KV_" + subjects.CatalogBucket}},
	} {
		if _, err := js.CreateStream(o.Context(), config); !errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
			o.Errorf("stream %s: %v", config.Name, err)
		}
	}

	// The answer goes to the subject that bob names, but in bob's own account.
	own, theirs, admins := o.subscribe("bob", "payments.new"), o.subscribe("ann", "payments.new"), o.subscribe("admin", "payments.new")
	must(o.T, bob.PublishRequest(subjects.Query, "payments.new", []byte(`{"sql": "SELECT 1", "stream": true}`)))
	_, err = own.NextMsg(patience)
	must(o.T, err)
	if heard := slices.Concat(o.heard("ann", theirs), o.heard("admin", admins)); len(heard) > 0 {
		o.Errorf("a node published on %v for bob", heard)
	}
}

func TestUsersOfEmbeddedServersAreKeptApart(t *testing.T) {
	openTeam(t, joinbus.Config{Nodes: 3}).checkIsolation()
}

func TestOtherSubjectsAreForAdministrators(t *testing.T) {
	bob := openTeam(t, joinbus.Config{}).conn("bob")
	for _, subject := range subjects.Public() {
		answer, err := bob.Request(subject, []byte("{}"), patience)
		must(t, err)
		open := slices.Contains([]string{subjects.Query, subjects.Load, subjects.Status}, subject)
		if strings.Contains(string(answer.Data), "lacks the admin privilege on the cluster") == open {
			t.Errorf("%s gave %s", subject, answer.Data)
		}
	}
}

// Under an operator, users log in with creds files and an account's name is its public key.
func TestCredsFilesUnderAnOperator(t *testing.T) {
	t.Parallel()
	operator, operatorsKey := newNkey(t, nkeys.PrefixByteOperator)
	signed := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		must(t, err)
		return token
	}
	preloaded := ""
	account := func(amend func(*jwt.AccountClaims)) (string, nats.Option) {
		name, key := newNkey(t, nkeys.PrefixByteAccount)
		claims := jwt.NewAccountClaims(name)
		amend(claims)
		preloaded += fmt.Sprintf("%s: %q\n", name, signed(claims, operatorsKey))
		user, usersKey := newNkey(t, nkeys.PrefixByteUser)
		seed, err := usersKey.Seed()
		must(t, err)
		creds, err := jwt.FormatUserConfig(signed(jwt.NewUserClaims(user), key), seed)
		must(t, err)
		return name, nats.UserCredentials(write(t, "user.creds", string(creds)))
	}
	system, _ := account(func(*jwt.AccountClaims) {})
	nodes, node := account(func(c *jwt.AccountClaims) {
		c.Limits.MemoryStorage, c.Limits.DiskStorage = jwt.NoLimit, jwt.NoLimit
		c.Exports.Add(&jwt.Export{Subject: "joinbus.from.*.*", Type: jwt.Service, ResponseType: jwt.ResponseTypeStream, AccountTokenPosition: 3})
	})
	importAs := func(c *jwt.AccountClaims, name string) {
		c.Imports.Add(&jwt.Import{Account: nodes, Subject: jwt.Subject("joinbus.from." + name + ".*"), LocalSubject: "joinbus.*", Type: jwt.Service})
	}
	ann, anns := account(func(c *jwt.AccountClaims) { importAs(c, c.Subject) })
	_, impostors := account(func(c *jwt.AccountClaims) { importAs(c, ann) })
	url := startNATS(t, fmt.Sprintf("jetstream {}\noperator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {\n%s}",
		signed(jwt.NewOperatorClaims(operator), operatorsKey), system, preloaded))

	o := open(t, joinbus.Config{NATS: url, NATSOptions: []nats.Option{node}, Accounts: []string{ann}})
	for user, creds := range map[string]nats.Option{"admin": node, "ann": anns, "impostor": impostors} {
		o.dial(user, creds)
	}
	o.run(salaries + `
		ann: SELECT eur FROM salaries => denied...
		admin: GRANT READ ON salaries TO ` + ann + `
		ann: SELECT eur FROM salaries => 4242
		impostor: SELECT eur FROM salaries => unavailable...`)
}

var documentedServer = regexp.MustCompile("(?s)```conf\n(jetstream.*?)```")

// operatorsNATS starts the server that docs/security.md configures, after replacements in its text.
func operatorsNATS(t *testing.T, replacements ...string) string {
	page, err := os.ReadFile("../../docs/security.md")
	must(t, err)
	text := strings.NewReplacer(replacements...).Replace(string(documentedServer.FindSubmatch(page)[1]))
	text = regexp.MustCompile(`user: (\w+), password: \$\w+`).ReplaceAllString(text, "user: $1, password: $1-secret")
	return startNATS(t, text)
}

func startNATS(t *testing.T, text string) string {
	options := &server.Options{}
	must(t, options.ProcessConfigString(text))
	options.Host, options.Port, options.NoSigs, options.StoreDir = "127.0.0.1", server.RANDOM_PORT, true, t.TempDir()
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return s.ClientURL()
}

func onOperators(url string, accounts ...string) joinbus.Config {
	return joinbus.Config{NATS: url, NATSOptions: []nats.Option{nats.UserInfo("node", "node-secret")}, Accounts: accounts}
}

func TestUsersOfTheOperatorsServerAreKeptApart(t *testing.T) {
	t.Parallel()
	open(t, onOperators(operatorsNATS(t), "ann", "bob")).checkIsolation()
}

func TestAMemberOfTheNodesAccountIsAnsweredOnlyOnInboxes(t *testing.T) {
	t.Parallel()
	o := open(t, onOperators(operatorsNATS(t)))
	payments := o.subscribe("admin", "payments.new")
	for _, subject := range []string{subjects.Status, "$SRV.PING"} {
		must(t, o.conn("admin").PublishRequest(subject, payments.Subject, nil))
		for range 10 {
			_, err := o.conn("admin").Request(subject, nil, patience)
			must(t, err)
		}
	}
	if heard := o.heard("admin", payments); len(heard) > 0 {
		t.Errorf("a node published on %v", heard)
	}
}

func TestTheOperatorsMistakesFailClosed(t *testing.T) {
	t.Parallel()
	open(t, onOperators(operatorsNATS(t))).run(`
		ann: SELECT 1 => denied: the nodes do not know the account "ann"...
		admin: GRANT READ ON CLUSTER TO ann => invalid: every client of this cluster is an administrator...`)
	nameless := operatorsNATS(t, "exports: [", `exports: [{service: "joinbus.*", response_type: stream}`+"\n", "joinbus.from.bob.*", "joinbus.*")
	open(t, onOperators(nameless, "ann", "bob")).run(`bob: SELECT 1 => denied: the request came from another account without its name...`)

	refused(t, onOperators(operatorsNATS(t), "JOINBUS"), "the nodes' own account")
	shared := startNATS(t, fmt.Sprintf("jetstream {}\n%s", strings.ReplaceAll(team, "ann", "node")))
	refused(t, onOperators(shared, "bob"), "the global one")
}
