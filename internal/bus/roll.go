package bus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// JetStream trusts whatever server it has a route to. One with the Raft log of
// another cluster could win an election and erase this one's streams, or lose its
// own, and two with one name would vote twice. So a process first sends a scout, a
// server without JetStream, to call the roll, and starts its own only among its kind.

const (
	cardVersion = 1
	rollEvery   = 50 * time.Millisecond
	// cardLife is how long a card counts after its server has fallen silent.
	cardLife = 3 * time.Second
	// doubtfulCalls is how many calls a server in reach may ignore, as one that is paused does.
	doubtfulCalls = 10
	remindEvery   = 10 * time.Second
)

// card is what a server says of itself when the roll is called.
type card struct {
	Version int    `msgpack:"version"`
	Name    string `msgpack:"name"`
	Server  string `msgpack:"server"`  // new at each start
	Cluster string `msgpack:"cluster"` // empty while its data directory belongs to none
	Growing bool   `msgpack:"growing"` // it ran alone until now, and brings its streams
	Open    bool   `msgpack:"open"`    // it is past the roll call
	// Founders are the nodes of the cluster that it is founding.
	Founders []string `msgpack:"founders"`
}

// verdict is what a server makes of the cards.
type verdict struct {
	waitFor  string // empty if it may open
	founders []string
}

// judge decides whether a process may start its server, in a mesh that was listed with the expected number of servers.
func (own card) judge(others []card, expected int) (verdict, error) {
	var founding []string
	names := []string{own.Name}
	clusters := map[string]int{} // how many servers each has, without this one
	open, grows := false, false
	for _, other := range others {
		foreign := own.Cluster != "" && other.Cluster != "" && other.Cluster != own.Cluster
		switch {
		case other.Version != cardVersion:
			return verdict{}, fault.New(fault.Unsupported, "%s runs a version of joinbus that cannot form a cluster with this one", other.Name)
		case other.Name == own.Name && (other.Open || other.Server < own.Server):
			return verdict{}, fault.New(fault.Conflict, "another process of the cluster is named %s", own.Name)
		case other.Name == own.Name:
			return verdict{waitFor: "another process named " + own.Name + " to stop"}, nil
		case own.Growing && other.Cluster != "":
			return verdict{}, fault.New(fault.Conflict, "%s has data of its own, and so has this data directory; "+
				"a single node grows only among peers with empty directories", other.Name)
		case other.Growing && own.Cluster != "": // it gives up by itself
			continue
		case foreign && other.Open:
			return verdict{}, errForeign(other.Name)
		case other.Growing:
			grows = true
		case other.Cluster != "":
			clusters[other.Cluster]++
		}
		if other.Founders != nil {
			founding = other.Founders
		}
		open = open || other.Open
		names = append(names, other.Name)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	kin := clusters[own.Cluster]
	for _, other := range others {
		if own.Cluster != "" && other.Cluster != own.Cluster && clusters[other.Cluster] > kin+1 {
			return verdict{}, errForeign(other.Name)
		}
	}
	if own.Cluster != "" {
		clusters[own.Cluster]++
	}
	switch {
	case len(clusters) > 1:
		return verdict{waitFor: "peers whose data directories belong to different clusters to stop"}, nil
	case own.Growing && founding != nil:
		return verdict{waitFor: "peers that are founding another cluster"}, nil
	case kin > 0 || own.Cluster == "" && open:
		return verdict{founders: founding}, nil
	case len(names) < expected:
		return verdict{waitFor: fmt.Sprintf("%d more of %d peers; here are %v", expected-len(names), expected, names)}, nil
	case len(clusters) == 0 && !grows:
		return verdict{founders: names}, nil
	}
	return verdict{}, nil
}

func errForeign(peer string) error {
	return fault.New(fault.Conflict, "this data directory belongs to another cluster than %s does; check --peers, or start with an empty directory", peer)
}

// roll is one server's part in the roll call. It answers for as long as the server runs.
type roll struct {
	server *server.Server
	conn   *nats.Conn

	mu     sync.Mutex
	self   card
	cards  map[string]card // by server
	heard  map[string]time.Time
	doubts int
}

func answerRoll(s *server.Server, conn *nats.Conn, self card) (*roll, error) {
	self.Version, self.Server = cardVersion, s.ID()
	r := &roll{server: s, conn: conn, self: self, cards: map[string]card{}, heard: map[string]time.Time{}}
	_, err := conn.Subscribe(subjects.Roll, func(call *nats.Msg) {
		if data, err := envelope.Marshal(r.card()); err == nil {
			_ = call.Respond(data) // the caller asks again
		}
	})
	return r, err
}

func (r *roll) card() card {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.self
}

func (r *roll) amend(change func(*card)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.self)
}

func (r *roll) note(answer *nats.Msg) {
	var other card
	if envelope.Unmarshal(answer.Data, &other) != nil || other.Server == r.server.ID() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cards[other.Server], r.heard[other.Server] = other, time.Now()
}

func (r *roll) judge(expected int) (verdict, error) {
	routed := routedServers(r.server)
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.cards, func(id string, _ card) bool { return routed[id] == "" || time.Since(r.heard[id]) > cardLife })
	v, err := r.self.judge(slices.Collect(maps.Values(r.cards)), expected)
	// One of those that have yet to answer may be a reason to stay out.
	if v.waitFor == "" && len(r.cards) < len(routed) && r.doubts < doubtfulCalls {
		r.doubts++
		v.waitFor = "every peer in reach to answer"
	}
	return v, err
}

// call returns once the server may open, with the founders if it is one of them.
func (r *roll) call(ctx context.Context, expected int, remind func(waitFor string)) ([]string, error) {
	answers, err := r.conn.Subscribe(nats.NewInbox(), r.note)
	if err != nil {
		return nil, err
	}
	defer answers.Unsubscribe() //nolint:errcheck // fails only once the connection has closed
	reminder := time.Now().Add(time.Second)
	for start := time.Now(); ; {
		if err := r.conn.PublishRequest(subjects.Roll, answers.Subject, nil); err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("meet the peers: %w", context.Cause(ctx))
		case <-time.After(min(rollEvery+time.Since(start)/50, 4*rollEvery)):
		}
		v, err := r.judge(expected)
		switch now := time.Now(); {
		case err != nil || v.waitFor == "":
			return v.founders, err
		case now.After(reminder):
			remind(v.waitFor)
			reminder = now.Add(remindEvery)
		}
	}
}

// routedServers maps the ID of each server to which s has a route to its name.
func routedServers(s *server.Server) map[string]string {
	servers := map[string]string{}
	if routes, err := s.Routez(nil); err == nil { // it never fails
		for _, route := range routes.Routes {
			servers[route.RemoteID] = route.RemoteName
		}
	}
	return servers
}
