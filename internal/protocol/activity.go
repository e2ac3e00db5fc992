package protocol

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/subjects"
)

// progressHeader is the percentage that a running statement has done.
const progressHeader = "Joinbus-Progress"

// track puts a request on the node's board, until its last frame.
func (s *Server) track(subject string, r *reply) {
	kind := subjects.Kind(subject)
	r.ctx = s.board.Begin(r.ctx, kind, r.cancel)
	if subject != subjects.Query && subject != subjects.Status {
		activity.From(r.ctx).Describe(strings.ToUpper(kind))
	}
}

// untrack comes before the last frame, so that the client's next request finds this one ended and counted.
func (r *reply) untrack(stats Stats, err error) {
	activity.From(r.ctx).End(activity.Work{
		Rows: stats.Rows, RowsRead: stats.RowsRead, BlocksRead: stats.BlocksRead, BlocksPruned: stats.BlocksPruned,
		BytesSpilled: stats.BytesSpilled, BytesExchanged: stats.BytesExchanged,
	}, err)
}

func (r *reply) withProgress(frame *nats.Msg) *nats.Msg {
	if fraction, known := activity.From(r.ctx).Progress(); known {
		frame.Header.Set(progressHeader, strconv.Itoa(int(fraction*100)))
	}
	return frame
}

// report passes on the progress in a frame that is not the last.
func (r *Result) report(frame *nats.Msg) {
	if r.progress != nil && kindOf(frame) == rowsFrame {
		percent, _ := strconv.Atoi(frame.Header.Get(progressHeader)) // none yet is 0
		r.progress(percent)
	}
}
