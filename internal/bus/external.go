package bus

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/fault"
)

// External is NATS that the operator runs, of which joinbus gets one account.
type External struct {
	url     string
	options []nats.Option
	address string // without the credentials that url may hold
	domain  string
}

// DialExternal checks that the server has JetStream, and logs what embedded servers would give that it does not.
func DialExternal(ctx context.Context, url, domain string, options []nats.Option, logger *slog.Logger) (*External, error) {
	conn, err := Dial(url, options...)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "cannot connect to the NATS server of --nats: %v", err)
	}
	defer conn.Close()
	e := &External{url: url, options: options, address: "nats://" + conn.ConnectedAddr(), domain: domain}
	js, err := e.Layout().JetStream(conn)
	if err != nil {
		return nil, err
	}
	if conn.TLSRequired() {
		e.address = strings.Replace(e.address, "nats", "tls", 1)
	}
	err = election.Await(ctx, func(ctx context.Context) error {
		_, err := js.AccountInfo(ctx)
		return err
	})
	switch {
	case domain != "" && errors.Is(err, jetstream.ErrJetStreamNotEnabled):
		return nil, fault.New(fault.Unavailable, "%s reaches no JetStream in the domain %q", e.address, domain)
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return nil, fault.New(fault.Unavailable, "%s offers this account no JetStream, which joinbus needs; start nats-server with -js", e.address)
	case err != nil:
		return nil, fault.New(fault.Unavailable, "JetStream at %s does not answer: %v", e.address, err)
	}
	logger.Warn("the NATS server decides when the catalog is synced: without sync_interval: always, a power cut can lose acknowledged loads")
	if conn.ConnectedClusterName() != "" {
		logger.Warn("exchange streams are not pinned to the nodes' servers, so rows may cross a route twice")
	}
	return e, nil
}

// Connect implements Network.
func (e *External) Connect(_ int, _ Account, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(e.url, slices.Concat(e.options, options)...)
}

// ConnectBulk implements Network.
func (e *External) ConnectBulk(node int, options ...nats.Option) (*nats.Conn, error) {
	return e.Connect(node, ClientAccount, options...)
}

// URLs implements Network.
func (e *External) URLs() []string { return []string{e.address} }

// Layout implements Network. Only trying shows how many replicas the operator's servers allow.
func (e *External) Layout() Layout { return Layout{Replicas: 1, Domain: e.domain} }

// RouteBytes implements Network. The counters are the operator's.
func (*External) RouteBytes(int) (all, exchange int64, err error) { return 0, 0, nil }

// Stop implements Network.
func (*External) Stop(int) {}

// Close implements Network.
func (*External) Close() {}
