package protocol

import (
	"context"
	"encoding/json"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// Client makes requests. It always streams, and is safe for concurrent use.
type Client struct{ link }

// NewClient returns a client that uses conn and does not own it.
func NewClient(conn *nats.Conn) *Client {
	return &Client{link{conn: conn, timing: defaultTiming, peer: "the node", lost: fault.Unavailable}}
}

// Request is a statement and its options. The zero options are the defaults.
type Request struct {
	SQL string
	// Params hold nil, booleans, numbers, strings, bytes, times, DecimalParam, and slices of them.
	Params            []any
	Strategy          string
	FalsePositiveRate float64
	NoStatistics      bool
	Progress          func(percent int)
	LeftOut           func(messages int, last string)
}

// Query starts a statement and returns once its columns are known.
func (c *Client) Query(ctx context.Context, request Request) (*Result, error) {
	result, err := c.startQuery(ctx, request)
	if err != nil {
		return nil, err
	}
	for result.Fields == nil && !result.ended {
		if err := result.advance(); err != nil {
			result.Close()
			return nil, err
		}
	}
	return result, nil
}

// Exec runs a statement and drops its rows.
func (c *Client) Exec(ctx context.Context, request Request) (Stats, error) {
	result, err := c.startQuery(ctx, request)
	if err != nil {
		return Stats{}, err
	}
	return result.wait()
}

func (c *Client) startQuery(ctx context.Context, request Request) (*Result, error) {
	body := map[string]any{"sql": request.SQL, "params": request.Params, "statistics": !request.NoStatistics}
	if request.Strategy != "" {
		body["strategy"] = request.Strategy
	}
	if request.FalsePositiveRate != 0 {
		body["false_positive_rate"] = request.FalsePositiveRate
	}
	result, err := c.startNative(ctx, subjects.Query, body)
	if err == nil {
		result.progress, result.leftOut = request.Progress, request.LeftOut
	}
	return result, err
}

// Register makes an external table.
func (c *Client) Register(ctx context.Context, r Registration) (Stats, error) {
	result, err := c.startNative(ctx, subjects.Register, map[string]any{"table": r.Table, "path": r.Path, "replace": r.Replace})
	if err != nil {
		return Stats{}, err
	}
	return result.wait()
}

// Status describes the cluster.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	frames, err := c.request(ctx, subjects.Status, map[string]any{"stream": true})
	if err != nil {
		return nil, err
	}
	defer frames.close()
	for {
		frame, err := frames.next(ctx)
		if err != nil {
			return nil, err
		}
		if kindOf(frame) == endFrame {
			var status Status
			if err := json.Unmarshal(frame.Data, &status); err != nil {
				return nil, fault.New(fault.Corrupt, "the status cannot be read: %v", err)
			}
			return &status, nil
		}
	}
}

func (c *Client) startNative(ctx context.Context, subject string, body map[string]any) (*Result, error) {
	body["encoding"], body["stream"] = nativeEncoding, true
	frames, err := c.request(ctx, subject, body)
	if err != nil {
		return nil, err
	}
	return newResult(ctx, frames), nil
}

func (c *Client) request(ctx context.Context, subject string, body any) (*receiver, error) {
	if ctx.Err() != nil {
		return nil, stopped(ctx)
	}
	data, err := msgpack.Marshal(body)
	if err != nil {
		return nil, fault.New(fault.Invalid, "the request cannot be encoded: %v", err)
	}
	frames, err := newReceiver(c.link)
	if err != nil {
		return nil, err
	}
	if len(data) > c.maxBody() {
		err = fault.New(fault.TooLarge, "the request takes %s and one message holds %s; load large data from a file instead",
			humanize.IBytes(uint64(len(data))), humanize.IBytes(uint64(c.maxBody())))
	} else {
		err = c.publish(&nats.Msg{Subject: subject, Reply: frames.subscription.Subject, Data: data})
	}
	if err != nil {
		frames.close()
		return nil, err
	}
	return frames, nil
}
