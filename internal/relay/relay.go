// Package relay carries messages between the shared NATS account and those of
// ordinary users, as far as their grants allow. A server's imports are fixed
// when it starts and grants are not, so a node stands between.
package relay

import (
	"context"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/subjects"
)

// patience is how long a look at the grants or the streams may take. It outlasts an election.
const patience = 20 * time.Second

// Config is what a Relay needs of its node.
type Config struct {
	Callers []access.Caller
	Catalog *catalog.Catalog
	Control *nats.Conn          // where users' messages arrive
	Shared  jetstream.JetStream // has the streams and buckets
	Logger  *slog.Logger
}

// Relay is one node's. With no ordinary user it does nothing.
type Relay struct {
	Config
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	inbox   string // in the shared account; a user's reply subject follows it
}

// Start takes users' messages until Close. Its subscriptions end with their connections.
func Start(config Config) (*Relay, error) {
	config.Callers = slices.DeleteFunc(slices.Clone(config.Callers), func(c access.Caller) bool { return c == access.Administrator })
	r := &Relay{Config: config}
	r.life, r.stop = context.WithCancel(context.Background())
	if len(r.Callers) == 0 {
		return r, nil
	}
	return r, r.listen()
}

// Close waits for the messages that are being passed on.
func (r *Relay) Close() {
	r.stop()
	r.running.Wait()
}

// Copy shows a message of a result to each user who now holds the privilege on it.
func (r *Relay) Copy(privilege access.Privilege, result access.Object, msg *nats.Msg) {
	if len(r.Callers) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(r.life, patience)
	defer cancel()
	snapshot, err := r.Catalog.Snapshot(ctx)
	for i := 0; err == nil && i < len(r.Callers); i++ {
		if user := r.Callers[i]; snapshot.Rights(user).Allow(privilege, result) {
			err = r.Shared.Conn().PublishMsg(&nats.Msg{Subject: subjects.For(string(user), msg.Subject), Header: passable(msg.Header, nil), Data: msg.Data})
		}
	}
	if err != nil && r.life.Err() == nil {
		r.Logger.Warn("ordinary users' subscriptions miss a frame", "result", result.Name, "error", err)
	}
}

// passable returns the headers without those that instruct a NATS server, except the wanted ones.
func passable(header nats.Header, wanted []string) nats.Header {
	passed := nats.Header{}
	maps.Copy(passed, header)
	maps.DeleteFunc(passed, func(key string, _ []string) bool {
		return instruction.MatchString(key) && !slices.Contains(wanted, key)
	})
	return passed
}

// A traceparent makes a server publish traces too.
var instruction = regexp.MustCompile(`(?i)^\s*(nats-|traceparent)`)
