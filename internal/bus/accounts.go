package bus

import (
	"crypto/rand"
	"fmt"
	"net"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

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
			"listening on %s would let anyone on the network read and change every table: set a user and password, or listen on %s", listen, loopback)
	}
	if address.IP == nil {
		address.IP = net.IPv4zero
	}
	return address, nil
}

// accountsConfig is text because only the configuration parser can give an account JetStream before the server starts.
func accountsConfig() string {
	var exports, imports strings.Builder
	for _, subject := range subjects.Public() {
		fmt.Fprintf(&exports, "{service: %q, response_type: stream, response_threshold: %q, accounts: [%s]}\n",
			subject, ReplyWindow, ClientAccount)
		fmt.Fprintf(&imports, "{service: {account: %s, subject: %q}, share: true}\n", ControlAccount, subject)
	}
	return fmt.Sprintf(`accounts {
		%s {jetstream: enabled, imports: [%s]}
		%s {jetstream: enabled, exports: [%s]}
		%s {jetstream: enabled}
		%q {}
	}
	system_account: %[6]q`, ClientAccount, &imports, ControlAccount, &exports, ExchangeAccount, systemAccount)
}

func (e *Embedded) addUsers(options *server.Options) {
	for _, account := range options.Accounts {
		add := func(user, password string) {
			options.Users = append(options.Users, &server.User{Username: user, Password: password, Account: account})
		}
		add(account.Name, e.secret(account.Name))
		switch {
		case Account(account.Name) != ClientAccount:
		case e.config.User != "":
			add(e.config.User, e.config.Password)
		case e.config.Listen != nil:
			options.NoAuthUser = "anonymous"
			add(options.NoAuthUser, rand.Text())
		}
	}
}

// Connect implements Network, in process.
func (e *Embedded) Connect(node int, account Account, options ...nats.Option) (*nats.Conn, error) {
	own := []nats.Option{nats.InProcessServer(e.servers[node]), nats.UserInfo(string(account), e.secret(string(account)))}
	return nats.Connect("", append(own, options...)...)
}
