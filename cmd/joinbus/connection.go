package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
)

// connection is how to reach NATS, with flags spelled as the nats command spells them.
type connection struct {
	server                             string
	user, password, token, creds, nkey string
	tlsCert, tlsKey, tlsCA             string
	tlsFirst                           bool
	inboxPrefix                        string
}

func natsFlag(cmd *cobra.Command, target *string, name, short, variable, usage string) {
	cmd.Flags().StringVarP(target, name, short, "", fmt.Sprintf("%s ($%s)", usage, variable))
	cobra.CheckErr(cmd.Flags().SetAnnotation(name, natsVariable, []string{variable}))
}

func (c *connection) addFlags(cmd *cobra.Command) {
	natsFlag(cmd, &c.server, "server", "s", "NATS_URL", "the server's `URL`, by default "+nats.DefaultURL)
	c.addCredentialFlags(cmd)
	cmd.Flags().StringVar(&c.inboxPrefix, "inbox-prefix", "", "the `PREFIX` of the subjects on which replies arrive")
}

func (c *connection) addCredentialFlags(cmd *cobra.Command) {
	natsFlag(cmd, &c.user, "user", "", "NATS_USER", "the user's `NAME`")
	natsFlag(cmd, &c.password, "password", "", "NATS_PASSWORD", "the user's `PASSWORD`")
	natsFlag(cmd, &c.token, "token", "", "NATS_TOKEN", "an authentication `TOKEN`")
	natsFlag(cmd, &c.creds, "creds", "", "NATS_CREDS", "a credentials `FILE`")
	natsFlag(cmd, &c.nkey, "nkey", "", "NATS_NKEY", "an nkey seed `FILE`")
	natsFlag(cmd, &c.tlsCert, "tlscert", "", "NATS_CERT", "the TLS certificate's `FILE`")
	natsFlag(cmd, &c.tlsKey, "tlskey", "", "NATS_KEY", "the TLS private key's `FILE`")
	natsFlag(cmd, &c.tlsCA, "tlsca", "", "NATS_CA", "the TLS certificate authority's `FILE`")
	cmd.Flags().BoolVar(&c.tlsFirst, "tlsfirst", false, "make the TLS handshake before the server's greeting")
}

func (c *connection) options() ([]nats.Option, error) {
	var options []nats.Option
	add := func(wanted bool, option nats.Option) {
		if wanted {
			options = append(options, option)
		}
	}
	add(c.user != "", nats.UserInfo(c.user, c.password))
	add(c.token != "", nats.Token(c.token))
	add(c.creds != "", nats.UserCredentials(c.creds))
	add(c.tlsCert != "", nats.ClientCert(c.tlsCert, c.tlsKey))
	add(c.tlsCA != "", nats.RootCAs(c.tlsCA))
	add(c.tlsFirst, nats.TLSHandshakeFirst())
	add(c.inboxPrefix != "", nats.CustomInboxPrefix(c.inboxPrefix))
	if (c.tlsCert == "") != (c.tlsKey == "") {
		return nil, errors.New("--tlscert and --tlskey go together")
	}
	if c.nkey == "" {
		return options, nil
	}
	nkey, err := nats.NkeyOptionFromSeed(c.nkey)
	return append(options, nkey), err
}

func (c *connection) connect() (*joinbus.Client, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	// A refused permission is reported only here; the request itself just falls silent.
	options = append(options, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { printError(os.Stderr, err) }))
	url := cmp.Or(c.server, nats.DefaultURL)
	client, err := joinbus.Connect(url, options...)
	if errors.Is(err, nats.ErrNoServers) {
		err = fmt.Errorf("no server answers at %s; start one with 'joinbus serve', or name one with --server", withoutSecrets(url))
	}
	return client, err
}

var userInfo = regexp.MustCompile(`(^|,|://)[^,/]*@`)

// withoutSecrets returns server URLs as they may be shown.
func withoutSecrets(urls string) string {
	if !strings.Contains(urls, "://") {
		urls = "nats://" + urls
	}
	return userInfo.ReplaceAllString(urls, "$1")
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
