package node

import (
	"net"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/fault"
)

func (c Config) checkSecurity() error {
	switch {
	case c.NATS != "" && (c.AuthFile != "" || len(c.Admins) > 0):
		return fault.New(fault.Invalid, "with --nats, that server authenticates clients, so the node takes --accounts instead of --auth and --admin")
	case c.NATS == "" && len(c.Accounts) > 0:
		return fault.New(fault.Invalid, "--accounts needs --nats; embedded servers take their users from --auth")
	}
	return nil
}

// admit settles who may connect to the embedded servers, and where.
func (c *Cluster) admit() (bus.Auth, *net.TCPAddr, error) {
	config := &c.config
	auth, err := bus.LoadAuth(bus.AuthConfig{File: config.AuthFile, User: config.User, Password: config.Password, Admins: config.Admins})
	if err != nil {
		return auth, nil, err
	}
	c.callers = auth.Callers()
	address, err := bus.ResolveListen(config.Listen, auth.Required())
	return auth, address, err
}

// trustAccounts takes the accounts of the operator's NATS as users, if they can be told from the nodes' own.
func (c *Cluster) trustAccounts(external *bus.External) error {
	if len(c.config.Accounts) == 0 {
		c.config.Logger.Warn("every client is an administrator, and in the nodes' NATS account can reach the catalog and the exchange; see --accounts")
		return nil
	}
	for _, account := range c.config.Accounts {
		c.callers = append(c.callers, access.Caller(account))
	}
	return external.CheckApart(c.config.Accounts)
}
