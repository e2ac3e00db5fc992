// Package monitor shows what nodes are doing: to each other for SHOW QUERIES,
// and over HTTP to probes and Prometheus.
package monitor

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// patience outlasts the time in which a dead node is found to be down.
const patience = 10 * time.Second

// Roster reaches the requests of every node. It implements statement.Queries.
type Roster struct {
	conn  *nats.Conn
	nodes func() []string
}

type question struct {
	Scope  activity.Scope
	Cancel string // the id of a request; empty to list them
}

type answer struct {
	Entries []activity.Entry
	Found   bool
	err     error
}

// NewRoster answers for a board for as long as conn is open, and asks the nodes that are up.
func NewRoster(conn *nats.Conn, board *activity.Board, nodes func() []string) (*Roster, error) {
	name, _ := board.Node()
	_, err := conn.Subscribe(subjects.Activity(name), func(msg *nats.Msg) {
		var q question
		var a answer
		switch {
		case !subjects.SafeReply(msg.Reply) || envelope.Unmarshal(msg.Data, &q) != nil:
			return
		case q.Cancel != "":
			a.Found = board.Cancel(q.Scope, q.Cancel)
		default:
			a.Entries = board.List(q.Scope)
		}
		if data, err := envelope.Marshal(a); err == nil {
			_ = msg.Respond(data) // the asker reports silence
		}
	})
	return &Roster{conn: conn, nodes: nodes}, err
}

// List returns the requests in a scope, of all nodes or of none.
func (r *Roster) List(ctx context.Context, scope activity.Scope) (entries []activity.Entry, err error) {
	err = r.ask(ctx, question{Scope: scope}, func(a answer) bool {
		entries = append(entries, a.Entries...)
		return false
	})
	return entries, err
}

// Cancel stops a request in a scope, wherever it is coordinated.
func (r *Roster) Cancel(ctx context.Context, scope activity.Scope, id string) (found bool, err error) {
	if id == "" {
		return false, nil
	}
	err = r.ask(ctx, question{Scope: scope, Cancel: id}, func(a answer) bool {
		found = a.Found
		return found
	})
	return found, err
}

// ask puts a question to all nodes at once. Once an answer settles it, the silence of others does not matter.
func (r *Roster) ask(ctx context.Context, q question, settles func(answer) bool) error {
	data, err := envelope.Marshal(q)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	nodes := r.nodes()
	answers := make(chan answer, len(nodes))
	for _, node := range nodes {
		go func() { answers <- r.askNode(ctx, node, data) }()
	}
	for range nodes {
		a := <-answers
		if settles(a) {
			return nil
		}
		err = errors.Join(err, a.err)
	}
	return err
}

func (r *Roster) askNode(ctx context.Context, node string, data []byte) (a answer) {
	msg, err := r.conn.RequestWithContext(ctx, subjects.Activity(node), data)
	switch {
	case errors.Is(err, nats.ErrNoResponders): // it is starting or has gone, and so has no requests
	case err != nil:
		a.err = fault.New(fault.Unavailable, "%s did not say which queries it has: %v", node, err)
	default:
		a.err = envelope.Unmarshal(msg.Data, &a)
	}
	return a
}
