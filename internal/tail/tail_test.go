package tail

import (
	"bytes"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/source"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEveryMessageComesOnceAndInOrder(t *testing.T) {
	ctx := t.Context()
	js := catalogtest.JetStream(t)
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "s", Storage: jetstream.MemoryStorage}))

	var last uint64
	var want, got []uint64
	publish := func(count, size int) {
		for i := range count {
			if i%1000 == 0 || i == count-1 || size > 1000 {
				must(js.Publish(ctx, "s", bytes.Repeat([]byte("x"), size)))
			} else if err := js.Conn().Publish("s", bytes.Repeat([]byte("x"), size)); err != nil {
				t.Fatal(err)
			}
			last++
			want = append(want, last)
		}
	}
	publish(3, 1)
	want = want[1:]
	wake := make(chan struct{}, 1)
	tail := New(js, &source.Tap{}, "s", 1, wake)
	defer tail.Close()
	for _, c := range []struct {
		name   string
		change func()
	}{
		{"from a sequence", func() {}},
		{"more than one request's messages", func() { publish(2*orderSize+5, 1) }},
		{"more than the queue's bytes", func() { publish(3*queueBytes/500_000, 500_000) }},
		{"a deleted consumer", func() {
			dropConsumer(js, tail.feed.consumer)
			publish(2, 1)
		}},
		{"a deleted last message", func() {
			tail.Close()
			publish(2, 1)
			if err := stream.DeleteMsg(ctx, last); err != nil {
				t.Fatal(err)
			}
			want = want[:len(want)-1]
		}},
		{"after the gap", func() { publish(1, 1) }},
	} {
		c.change()
		err := tail.Drain(ctx, last, wake, func(messages []source.Message) error {
			for _, m := range messages {
				got = append(got, m.Seq)
			}
			return nil
		})
		if err != nil || !slices.Equal(got, want) || tail.stalls > 0 {
			t.Fatalf("%s: %d of %d messages, and %v", c.name, len(got), len(want), err)
		}
	}
}
