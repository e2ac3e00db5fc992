package bus

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// ResolveListen checks an address for clients, and resolves it so that what was checked is what is bound. It returns nil for "".
func ResolveListen(listen string, credentials bool) (*net.TCPAddr, error) {
	if listen == "" {
		return nil, nil
	}
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot listen on %q: %v", listen, err)
	}
	if !address.IP.IsLoopback() && !credentials {
		return nil, fault.New(fault.Invalid,
			"listening on %s would let anyone on the network read and change every table: set --user and --password, or --auth, or listen on %s", listen, loopback)
	}
	if address.IP == nil {
		address.IP = net.IPv4zero
	}
	return address, nil
}

// An ordinary user has an account to itself, without JetStream. No subscription,
// consumer or mirror crosses accounts, so its inboxes are private, and it
// reaches only what the account imports.
func userAccount(name string) string { return "joinbus-user-" + subjects.Token(name) }

// accountsConfig is text because only the configuration parser can give an account JetStream before the server starts.
func accountsConfig(users []user) string {
	const streamed = "{service: %q, response_type: stream, response_threshold: %q, accounts: [%q]}\n"
	var control, shared, private strings.Builder
	var discovery string
	for _, subject := range subjects.Discovery() {
		fmt.Fprintf(&control, "{service: %q, response_type: stream}\n", subject)
		discovery += fmt.Sprintf("{service: {account: %s, subject: %q}}\n", ControlAccount, subject)
	}
	requests := func(caller, account string, more ...string) (imports string) {
		for _, subject := range append(subjects.Public(), more...) {
			fmt.Fprintf(&control, streamed, subjects.From(caller, subject), ReplyWindow, account)
			imports += fmt.Sprintf("{service: {account: %s, subject: %q}, to: %q, share: %t}\n",
				ControlAccount, subjects.From(caller, subject), subject, subject == subjects.Query) // for Departed
		}
		return imports + discovery
	}
	adminImports := requests(string(access.Administrator), string(ClientAccount))
	for _, u := range users {
		if u.admin {
			continue
		}
		account := userAccount(u.name)
		imports := requests(u.name, account, subjects.Publish)
		copies := subjects.For(u.name, ">")
		fmt.Fprintf(&shared, "{stream: %q, accounts: [%q]}\n", copies, account)
		fmt.Fprintf(&private, "%q {imports: [%s {stream: {account: %s, subject: %q}, to: \"joinbus.>\"}]}\n", account, imports, ClientAccount, copies)
	}
	return fmt.Sprintf(`accounts {
		%s {jetstream: enabled, imports: [%s], exports: [%s]}
		%s {jetstream: enabled, exports: [%s]}
		%s {jetstream: enabled}
		%s
		%q {}
	}
	system_account: %[8]q`, ClientAccount, adminImports, &shared, ControlAccount, &control, ExchangeAccount, &private, systemAccount)
}

// secure gives options that are otherwise complete their accounts, users and TLS.
func (e *Embedded) secure(options *server.Options) error {
	auth := &e.config.Auth
	if err := options.ProcessConfigString(accountsConfig(auth.users)); err != nil {
		return fmt.Errorf("configure NATS accounts: %w", err)
	}
	accounts := map[string]*server.Account{}
	for _, account := range options.Accounts {
		accounts[account.Name] = account
	}
	for _, account := range []Account{ClientAccount, ControlAccount, ExchangeAccount, systemAccount} {
		public, _, err := e.key(account)
		if err != nil {
			return err
		}
		options.Nkeys = append(options.Nkeys, &server.NkeyUser{Nkey: public, Account: accounts[string(account)]})
	}
	users := auth.users
	if len(users) == 0 && e.config.Listen != nil {
		options.NoAuthUser = "anonymous"
		users = []user{{name: options.NoAuthUser, password: rand.Text(), admin: true}}
	}
	for _, u := range users {
		account := accounts[userAccount(u.name)]
		if u.admin {
			account = accounts[string(ClientAccount)]
		}
		if u.nkey {
			options.Nkeys = append(options.Nkeys, &server.NkeyUser{Nkey: u.name, Account: account})
		} else {
			options.Users = append(options.Users, &server.User{Username: u.name, Password: u.password, Account: account})
		}
	}
	auth.applyTLS(options)
	exposed := func(host string, encryption *tls.Config) bool {
		return host != "" && !net.ParseIP(host).IsLoopback() && encryption == nil
	}
	if exposed(options.Host, options.TLSConfig) || exposed(options.Cluster.Host, options.Cluster.TLSConfig) {
		e.config.Logger.Warn("passwords and rows cross the network unencrypted; set tls, and in a cluster cluster.tls, in the file of --auth")
	}
	return nil
}

// key returns the engine's own nkey in an account. A password would not do: where
// certificates are mapped to users, NATS takes none, and one could be mapped to the engine's name.
func (e *Embedded) key(account Account) (public string, pair nkeys.KeyPair, err error) {
	seed := sha256.Sum256([]byte(e.secret(string(account))))
	if pair, err = nkeys.FromRawSeed(nkeys.PrefixByteUser, seed[:]); err == nil {
		public, err = pair.PublicKey()
	}
	return public, pair, err
}

// Connect implements Network, in process.
func (e *Embedded) Connect(node int, account Account, options ...nats.Option) (*nats.Conn, error) {
	public, pair, err := e.key(account)
	if err != nil {
		return nil, err
	}
	own := []nats.Option{nats.InProcessServer(e.servers[node]), nats.Nkey(public, pair.Sign)}
	return nats.Connect("", append(own, options...)...)
}

// Departed reports whether the connection that brought a query to a node's server has closed.
// The server names it in a header, in place of any that the client wrote.
func (e *Embedded) Departed(node int, query nats.Header) bool {
	var client server.ClientInfo
	s := e.servers[node]
	return json.Unmarshal([]byte(query.Get(server.ClientInfoHdr)), &client) == nil && client.Server == s.Name() && s.GetClient(client.ID) == nil
}

// ConnectBulk implements Network. A server hands its buffers over one by one in
// process, and a thousand at a time to a socket, so its own port is quicker unless that has TLS.
func (e *Embedded) ConnectBulk(node int, options ...nats.Option) (*nats.Conn, error) {
	overTCP := func(o *nats.Options) error {
		if url := e.servers[node].ClientURL(); e.config.Listen != nil && strings.HasPrefix(url, "nats://") {
			o.InProcessServer, o.Servers, o.IgnoreDiscoveredServers = nil, []string{url}, true
		}
		return nil
	}
	return e.Connect(node, ClientAccount, append([]nats.Option{overTCP}, options...)...)
}
