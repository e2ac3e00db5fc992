package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/nats-io/jsm.go/natscontext"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/bus"
)

// connection is how to reach NATS, with flags spelled as the nats command spells them.
type connection struct {
	server, context                    string
	noContext                          bool
	user, password, token, creds, nkey string
	jwt, seed                          string
	tlsCert, tlsKey, tlsCA             string
	tlsFirst                           bool
	inboxPrefix                        string
}

func natsFlag(cmd *cobra.Command, target *string, name, short, variable, usage string) {
	cmd.Flags().StringVarP(target, name, short, "", fmt.Sprintf("%s ($%s)", usage, variable))
	cobra.CheckErr(cmd.Flags().SetAnnotation(name, natsVariable, []string{variable}))
}

func (c *connection) addFlags(cmd *cobra.Command) {
	natsFlag(cmd, &c.server, "server", "s", "NATS_URL", "the server's `URL`, by default the context's or "+nats.DefaultURL)
	natsFlag(cmd, &c.context, "context", "", "NATS_CONTEXT", "the `NAME` of a context of the nats command, by default the selected one")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return natscontext.KnownContexts(), cobra.ShellCompDirectiveNoFileComp
	}))
	cmd.Flags().BoolVar(&c.noContext, "no-context", false, "use no context, not even the selected one")
	c.addCredentialFlags(cmd)
	cmd.Flags().StringVar(&c.inboxPrefix, "inbox-prefix", "", "the `PREFIX` of the subjects on which replies arrive")
}

func (c *connection) addCredentialFlags(cmd *cobra.Command) {
	natsFlag(cmd, &c.user, "user", "", "NATS_USER", "the user's `NAME` or, with no password, a token")
	natsFlag(cmd, &c.password, "password", "", "NATS_PASSWORD", "the user's `PASSWORD`")
	natsFlag(cmd, &c.token, "token", "", "NATS_TOKEN", "an authentication `TOKEN`")
	natsFlag(cmd, &c.creds, "creds", "", "NATS_CREDS", "a credentials `FILE`")
	natsFlag(cmd, &c.nkey, "nkey", "", "NATS_NKEY", "an nkey seed `FILE`")
	natsFlag(cmd, &c.jwt, "jwt", "", "NATS_JWT", "a user's `JWT`")
	natsFlag(cmd, &c.seed, "seed", "", "NATS_SEED", "the `SEED` that goes with --jwt")
	natsFlag(cmd, &c.tlsCert, "tlscert", "", "NATS_CERT", "the TLS certificate's `FILE`")
	natsFlag(cmd, &c.tlsKey, "tlskey", "", "NATS_KEY", "the TLS private key's `FILE`")
	natsFlag(cmd, &c.tlsCA, "tlsca", "", "NATS_CA", "the TLS certificate authority's `FILE`")
	cmd.Flags().BoolVar(&c.tlsFirst, "tlsfirst", false, "make the TLS handshake before the server's greeting")
}

// resolve lays the flags over a saved context, if one is wanted, as the nats command does.
func (c *connection) resolve(saved bool) (url string, options []nats.Option, err error) {
	if (c.tlsCert == "") != (c.tlsKey == "") {
		return "", nil, errors.New("--tlscert and --tlskey go together")
	}
	user, token := c.user, c.token
	if c.password == "" && token == "" {
		user, token = "", user
	}
	flags := []natscontext.Option{
		natscontext.WithServerURL(c.server), natscontext.WithInboxPrefix(c.inboxPrefix),
		natscontext.WithUser(user), natscontext.WithPassword(c.password), natscontext.WithToken(token),
		natscontext.WithCreds(c.creds), natscontext.WithNKey(c.nkey), natscontext.WithUserJWT(c.jwt), natscontext.WithUserSeed(c.seed),
		natscontext.WithCertificate(c.tlsCert), natscontext.WithKey(c.tlsKey), natscontext.WithCA(c.tlsCA),
	}
	if c.tlsFirst {
		flags = append(flags, natscontext.WithTLSHandshakeFirst())
	}
	settings, err := natscontext.New(c.context, saved, flags...)
	if err != nil {
		return "", nil, fmt.Errorf("cannot use the nats context: %w; 'nats context ls' lists them, and --no-context uses none", err)
	}
	options, err = settings.NATSOptions()
	return settings.ServerURL(), options, err
}

func (c *connection) connect() (*joinbus.Client, error) {
	url, options, err := c.resolve(!c.noContext)
	if err != nil {
		return nil, err
	}
	// A refused permission is reported only here; the request itself just falls silent.
	options = append(options, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { printError(os.Stderr, err) }))
	client, err := joinbus.Connect(url, options...)
	switch {
	case errors.Is(err, nats.ErrNoServers):
		err = fmt.Errorf("no server answers at %s; start one with 'joinbus serve', or name one with --server", bus.WithoutSecrets(url))
	case errors.Is(err, nats.ErrAuthorization):
		err = fmt.Errorf("%s refused the credentials, or their absence; give --user and --password, --nkey, --creds or --context", bus.WithoutSecrets(url))
	}
	return client, err
}

// using runs a command's work with a client.
func (c *connection) using(work func(*cobra.Command, *joinbus.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := c.connect()
		if err != nil {
			return err
		}
		defer client.Close()
		return work(cmd, client, args)
	}
}

// withThrowAway runs work against nodes that keep nothing once it returns.
func withThrowAway(cmd *cobra.Command, nodes int, work func(*joinbus.Client) error) (err error) {
	cluster, err := joinbus.Start(cmd.Context(), joinbus.Config{Nodes: nodes})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	conn, err := cluster.Conn()
	if err != nil {
		return err
	}
	defer conn.Close()
	return work(joinbus.NewClient(conn))
}
