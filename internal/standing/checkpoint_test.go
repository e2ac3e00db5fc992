package standing

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
)

func TestAPositionMovesOnlyIfItsSequencesAreUsedAgain(t *testing.T) {
	ctx, js := t.Context(), catalogtest.JetStream(t)
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "s", Storage: jetstream.MemoryStorage})
	if err != nil {
		t.Fatal(err)
	}
	times := []int64{time.Now().UnixNano()} // by sequence
	for range 6 {
		if _, err := js.Publish(ctx, "s", nil); err != nil {
			t.Fatal(err)
		}
		info, err := stream.Info(ctx)
		if err != nil {
			t.Fatal(err)
		}
		times = append(times, info.State.LastTime.UnixNano())
	}
	const stays, waits = -1, -2
	for name, c := range map[string]struct {
		at   position
		want int
	}{
		"at the start":                      {position{Time: times[0]}, stays},
		"in the middle":                     {position{Sequence: 3, Time: times[3]}, stays},
		"at the end":                        {position{Sequence: 6, Time: times[6]}, stays},
		"past a leader that is behind":      {position{Sequence: 8, Time: times[6] + 1}, waits},
		"restored, with some new messages":  {position{Sequence: 8, Time: times[4]}, 4},
		"restored, with many new messages":  {position{Sequence: 5, Time: times[2]}, 2},
		"lost from memory, and then filled": {position{Sequence: 4, Time: times[0]}, 0},
	} {
		moved, err := c.at.renewed(ctx, js, &plan.Source{Name: "s"})
		got := stays
		if moved != nil {
			got = int(moved.Sequence)
		} else if err != nil && fault.From(err).Code == fault.Unavailable {
			got, err = waits, nil
		}
		if got != c.want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", name, got, err, c.want)
		}
	}
}
