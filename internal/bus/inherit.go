package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
)

const (
	// copyAttempts covers elections, and the few seconds after which the servers give up a stalled copy.
	copyAttempts = 5
	copyPatience = 30 * time.Second // for one step
)

// Inherit copies into the cluster the streams that the first server had when it ran
// alone, with their consumers, sequence numbers and times. It replaces streams
// of the same names, which an interrupted copy left. The originals stay.
func (e *Embedded) Inherit(ctx context.Context, except ...string) error {
	config := e.config
	config.Nodes, config.Mesh, config.Listen = config.Nodes[:1], nil, nil
	alone, err := StartEmbedded(ctx, config)
	if err != nil {
		return err
	}
	defer alone.Close()
	for _, account := range []Account{ControlAccount, ClientAccount} {
		if err := e.inherit(ctx, alone, account, except); err != nil {
			return err
		}
	}
	return nil
}

func (e *Embedded) inherit(ctx context.Context, alone *Embedded, account Account, except []string) error {
	var ends [2]jetstream.JetStream
	for i, network := range []*Embedded{alone, e} {
		conn, err := network.Connect(0, account)
		if err != nil {
			return err
		}
		defer conn.Close()
		if ends[i], err = jetstream.New(conn); err != nil {
			return err
		}
	}
	listing := ends[0].StreamNames(ctx)
	var names []string
	for name := range listing.Name() {
		if account == ClientAccount || !slices.Contains(except, name) {
			names = append(names, name)
		}
	}
	if err := listing.Err(); err != nil {
		return fmt.Errorf("list the streams to move: %w", err)
	}
	for _, name := range names {
		e.config.Logger.Info("moving a stream into the cluster", "stream", name)
		err := copyStream(ctx, ends[0], ends[1], name, e.config.Nodes[0])
		for attempt := 1; err != nil && attempt < copyAttempts && ctx.Err() == nil; attempt++ {
			err = copyStream(ctx, ends[0], ends[1], name, e.config.Nodes[0])
		}
		if err != nil {
			return fmt.Errorf("move the stream %s into the cluster: %w", name, err)
		}
	}
	return nil
}

// copyStream feeds one server's snapshot to another's restore, a chunk at a time. The copy stays on
// the same node: a peer that is killed before it has joined the cluster starts again with an empty store.
func copyStream(ctx context.Context, from, to jetstream.JetStream, name, node string) error {
	if err := deleteStream(ctx, to, name); err != nil {
		return err
	}
	chunks, err := from.Conn().SubscribeSync(nats.NewInbox())
	if err != nil {
		return err
	}
	defer chunks.Unsubscribe() //nolint:errcheck // fails only once the connection has closed
	snapshot, err := ask[server.JSApiStreamSnapshotResponse](ctx, from.Conn(), fmt.Sprintf(server.JSApiStreamSnapshotT, name),
		server.JSApiStreamSnapshotRequest{DeliverSubject: chunks.Subject})
	if err != nil {
		return err
	}
	pinned := *snapshot.Config
	pinned.Placement = &server.Placement{Tags: []string{node}}
	restore, err := ask[server.JSApiStreamRestoreResponse](ctx, to.Conn(), fmt.Sprintf(server.JSApiStreamRestoreT, name),
		server.JSApiStreamRestoreRequest{Config: pinned, State: *snapshot.State})
	if err != nil {
		return err
	}
	for last := false; !last; {
		if last, err = copyChunk(ctx, chunks, to.Conn(), restore.DeliverSubject); err != nil {
			return err
		}
	}
	if err := confirmCopy(ctx, from, to, name); err != nil {
		return err
	}
	pinned.Placement = nil // it stays where it is, but may gain replicas or be moved
	_, err = ask[struct{}](ctx, to.Conn(), fmt.Sprintf(server.JSApiStreamUpdateT, name), pinned)
	return err
}

// copyChunk reports whether the chunk was the empty one that ends a snapshot.
func copyChunk(ctx context.Context, chunks *nats.Subscription, to *nats.Conn, subject string) (last bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, copyPatience)
	defer cancel()
	chunk, err := chunks.NextMsgWithContext(ctx)
	if err != nil {
		return false, err
	}
	if status := chunk.Header.Get("Status"); status != "" && status != "204" {
		return false, fmt.Errorf("the snapshot ended early: %s %s", status, chunk.Header.Get("Description"))
	}
	reply, err := to.RequestWithContext(ctx, subject, chunk.Data)
	if err == nil && len(reply.Data) > 0 {
		err = refusal(reply.Data)
	}
	if err == nil && chunk.Reply != "" {
		err = chunk.Respond(nil)
	}
	return len(chunk.Data) == 0, err
}

// confirmCopy waits for the stream and its durable consumers, which the cluster takes up one by one.
func confirmCopy(ctx context.Context, from, to jetstream.JetStream, name string) error {
	ctx, cancel := context.WithTimeout(ctx, copyPatience)
	defer cancel()
	original, err := from.Stream(ctx, name)
	if err != nil {
		return err
	}
	var copied jetstream.Stream
	if err := election.Await(ctx, func(ctx context.Context) (err error) {
		copied, err = to.Stream(ctx, name)
		return err
	}); err != nil {
		return err
	}
	if got, want := copied.CachedInfo().State.LastSeq, original.CachedInfo().State.LastSeq; got < want && original.CachedInfo().Config.Mirror == nil &&
		len(original.CachedInfo().Config.Sources) == 0 { // those go on by themselves
		return fmt.Errorf("the copy ends at message %d of %d", got, want)
	}
	consumers := original.ListConsumers(ctx)
	var problems []error
	for consumer := range consumers.Info() {
		if consumer.Config.Durable == "" {
			continue
		}
		problems = append(problems, election.Await(ctx, func(ctx context.Context) error {
			_, err := ask[server.JSApiConsumerInfoResponse](ctx, to.Conn(), fmt.Sprintf(server.JSApiConsumerInfoT, name, consumer.Name), struct{}{})
			if errors.Is(err, jetstream.ErrConsumerNotFound) {
				return election.ErrNotYet
			}
			return err
		}))
	}
	return errors.Join(append(problems, consumers.Err())...)
}

// deleteStream asks until the stream is gone. If its server has died, only the second request gets an answer.
func deleteStream(ctx context.Context, js jetstream.JetStream, name string) error {
	if err := election.Await(ctx, func(ctx context.Context) error { return js.DeleteStream(ctx, name) }); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}

// ask makes one of the servers' requests that the client library has no call for.
func ask[Response, Request any](ctx context.Context, conn *nats.Conn, subject string, request Request) (response Response, err error) {
	ctx, cancel := context.WithTimeout(ctx, copyPatience)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return response, err
	}
	if string(body) == "{}" { // some requests must be empty
		body = nil
	}
	reply, err := conn.RequestWithContext(ctx, subject, body)
	if err == nil {
		err = refusal(reply.Data)
	}
	if err == nil {
		err = json.Unmarshal(reply.Data, &response)
	}
	return response, err
}

func refusal(reply []byte) error {
	var response struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(reply, &response); err != nil || response.Error == nil {
		return err
	}
	return response.Error
}
