package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/subjects"
)

// Leads reports whether the first server leads the cluster's JetStream. Its process looks after the others' servers.
func (e *Embedded) Leads() bool { return e.servers[0].JetStreamIsLeader() }

// Expelled reports whether the first server has stopped its JetStream, as it does on learning that it was removed.
func (e *Embedded) Expelled() bool { return !e.servers[0].JetStreamEnabled() }

// Evacuate moves the streams of a node's running server to others, and reports whether that is done.
// A replicated stream stays if every other server has it already.
func (e *Embedded) Evacuate(ctx context.Context, node string) (done bool, err error) {
	conn, err := e.Connect(0, systemAccount)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	held, err := ask[struct{ Data server.JSInfo }](ctx, conn, "$SYS.REQ.SERVER.PING.JSZ", server.JszEventOptions{
		JSzOptions:         server.JSzOptions{Accounts: true, Streams: true, Config: true},
		EventFilterOptions: server.EventFilterOptions{Name: node, ExactMatch: true},
	})
	if err != nil {
		return false, err
	}
	done = true
	for _, account := range held.Data.AccountDetails {
		for _, stream := range account.Streams {
			if account.Name == string(ExchangeAccount) {
				continue
			}
			_, err := ask[struct{}](ctx, conn, fmt.Sprintf(server.JSApiServerStreamMoveT, account.Name, stream.Name), server.JSApiMetaServerStreamMoveRequest{Server: node})
			if refusedWith(err, server.JSClusterNoPeersErrF) {
				if stream.Config.Replicas > 1 {
					continue
				}
				return false, fmt.Errorf("the stream %s has its only copy on %s, and cannot be moved: %w", stream.Name, node, err)
			}
			done = false // it has begun to move, now or before
		}
	}
	return done, nil
}

// Replace has another server take a lost one's place among those of a stream, if there is one to spare.
func Replace(ctx context.Context, js jetstream.JetStream, name string, lost []string) error {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return err
	}
	for _, peer := range stream.CachedInfo().Cluster.Replicas {
		if !peer.Current && slices.Contains(lost, peer.Name) {
			_, err := ask[struct{}](ctx, js.Conn(), fmt.Sprintf(server.JSApiStreamRemovePeerT, name), server.JSApiStreamRemovePeerRequest{Peer: peer.Name})
			if refusedWith(err, server.JSPeerRemapErr) {
				return nil
			}
			return err
		}
	}
	return nil
}

// Roster says which servers belong in the cluster's JetStream.
type Roster struct {
	Members, Drained []string
	// Grace is how long a server that is on neither list may be silent. Its node may be about to join.
	Grace time.Duration
}

// Prune removes one server that has stopped and is no member's, so that it no longer counts towards a majority.
func (e *Embedded) Prune(ctx context.Context, roster Roster) (removed string, err error) {
	info, err := e.servers[0].Jsz(nil)
	if err != nil || info.Meta == nil {
		return "", err
	}
	stray := roster.stray(e.config.Nodes[0], info.Meta.Replicas, e.Neighbours())
	if stray == nil {
		return "", nil
	}
	return stray.Name, e.remove(ctx, stray.Name, stray.Peer)
}

// Voters counts the servers of the cluster's JetStream, up or down.
func (e *Embedded) Voters() int {
	if info, err := e.servers[0].Jsz(nil); err == nil && info.Meta != nil {
		return info.Meta.Size
	}
	return 0
}

// Leave removes the first server, which is about to stop for good.
func (e *Embedded) Leave(ctx context.Context) error {
	s := e.servers[0]
	if e.Voters() <= minServers {
		return nil
	}
	return e.remove(ctx, s.Name(), s.Node())
}

// minServers is the least that NATS runs as a cluster.
const minServers = 2

func (e *Embedded) remove(ctx context.Context, name, peer string) error {
	if err := e.withConn(ExchangeAccount, func(conn *nats.Conn) error {
		js, err := jetstream.New(conn)
		if err != nil || strings.Contains(name, " ") { // its name is not known
			return err
		}
		return deleteStream(ctx, js, subjects.ExchangeStream(name))
	}); err != nil {
		return err
	}
	return e.withConn(systemAccount, func(conn *nats.Conn) error {
		_, err := ask[struct{}](ctx, conn, server.JSApiRemoveServer, server.JSApiMetaServerRemoveRequest{Peer: peer})
		return err
	})
}

// stray picks the server to remove. A leader does not know the names of those that
// stopped before it started, so it removes none until it has found every member.
func (r Roster) stray(leader string, followers []*server.PeerInfo, routed []string) *server.PeerInfo {
	if len(followers) < minServers {
		return nil
	}
	for _, member := range r.Members {
		if member != leader && !slices.ContainsFunc(followers, func(peer *server.PeerInfo) bool { return peer.Name == member }) {
			return nil
		}
	}
	for _, peer := range followers {
		// NATS calls a server that was killed offline only minutes later.
		if !slices.Contains(routed, peer.Name) && !slices.Contains(r.Members, peer.Name) &&
			(slices.Contains(r.Drained, peer.Name) || peer.Active == 0 || peer.Active >= r.Grace) {
			return peer
		}
	}
	return nil
}

func (e *Embedded) withConn(account Account, use func(*nats.Conn) error) error {
	conn, err := e.Connect(0, account)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

func refusedWith(err error, code server.ErrorIdentifier) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == jetstream.ErrorCode(code)
}
