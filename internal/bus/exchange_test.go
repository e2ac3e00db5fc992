package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nuid"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/joinstate"
)

// rig is three nodes' exchanges on real servers. Its clock moves only when a test calls tick.
type rig struct {
	*Embedded
	exchanges []*Exchange
	invited   []chan *Session
	budget    *joinstate.Budget
	deliver   atomic.Pointer[func(Message) int]
}

func newRig(t testing.TB) *rig {
	r := &rig{Embedded: startServers(t, 3, ServerConfig{}), budget: joinstate.NewBudget(64 << 20)}
	r.tamper(func(Message) int { return 1 })
	for i, name := range r.config.Nodes {
		x := must(OpenExchange(t.Context(), ExchangeConfig{
			Conn: connect(t, r, i, ExchangeAccount), Node: name, Incarnation: "first", Layout: r.Layout(), Budget: r.budget, Logger: quiet,
			Deliver: func(m Message) int { return (*r.deliver.Load())(m) }, tick: time.Hour,
		}))
		t.Cleanup(x.Close)
		invited := make(chan *Session, 1)
		check(t, x.Listen(func(s *Session) { invited <- s }))
		r.exchanges, r.invited = append(r.exchanges, x), append(r.invited, invited)
	}
	for _, x := range r.exchanges {
		for _, name := range r.config.Nodes {
			check(t, x.Reach(t.Context(), name))
		}
	}
	return r
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if err == nil || fault.From(err).Code != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %s with %q", err, code, text)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func (r *rig) tamper(deliver func(Message) int) { r.deliver.Store(&deliver) }

func (r *rig) tick(node, times int) {
	for range times {
		r.exchanges[node].tick()
	}
}

func (r *rig) invite(t testing.TB, coordinator *Session, node int) *Session {
	check(t, coordinator.Finish(t.Context(), InviteStep, node, []byte("plan")))
	s := <-r.invited[node]
	must(s.Receive(t.Context(), InviteStep, 0))
	s.SetNodes(r.config.Nodes)
	return s
}

func (r *rig) open(t testing.TB) []*Session {
	s := r.exchanges[0].Start(nuid.Next(), r.config.Nodes)
	return []*Session{s, r.invite(t, s, 1), r.invite(t, s, 2)}
}

func (r *rig) checkIdle(t *testing.T) {
	t.Helper()
	for _, x := range r.exchanges {
		eventually(t, "no session, message or byte left", func() bool {
			return x.Sessions() == 0 && must(x.Held(t.Context())) == 0 && r.budget.Used() == 0
		})
	}
}

func (r *rig) routeBytes() (total int64) {
	for node := range r.exchanges {
		_, bytes, _ := r.RouteBytes(node)
		total += bytes
	}
	return total
}

func readAll(ctx context.Context, s *Session, step, from int) (payloads [][]byte, err error) {
	for {
		payload, err := s.Receive(ctx, step, from)
		if errors.Is(err, io.EOF) {
			return payloads, nil
		} else if err != nil {
			return payloads, err
		}
		payloads = append(payloads, payload)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(size)}).Read(data))
	return data
}

func TestExchange(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		name string
		run  func(*testing.T, *rig, []*Session)
	}{
		{"payloads arrive whole, in order, across one route", wholeAndInOrder},
		{"a small step is one message", smallStep},
		{"repeats are dropped", repeats},
		{"a slow reader holds up its step alone", backPressure},
		{"a drained node holds up nobody", drained},
		{"a lost message is an error", lostMessage},
		{"a lost last message is an error", lostLastMessage},
		{"a failure reaches every node with its cause", failure},
		{"a lost failure is told again", lostFailure},
		{"a silent node fails the context", silence},
		{"early and late messages", earlyAndLate},
		{"arrivals count against memory", memoryLimit},
	} {
		t.Run(c.name, func(t *testing.T) {
			r.tamper(func(Message) int { return 1 })
			sessions := r.open(t)
			defer r.checkIdle(t)
			for _, s := range sessions {
				defer s.Close(nil)
			}
			c.run(t, r, sessions)
		})
	}
}

func wholeAndInOrder(t *testing.T, r *rig, sessions []*Session) {
	traffic := func() (total Traffic) {
		for _, s := range sessions {
			total.Add(s.Traffic())
		}
		return total
	}
	uncounted := r.routeBytes() - traffic().Bytes
	want := [][]byte{noise(1), noise(maxChunk), noise(maxChunk + 1), noise(mostWindow + 77), bytes.Repeat(noise(99), 9999), noise(3)}
	group, ctx := errgroup.WithContext(t.Context())
	for self, s := range sessions {
		for _, peer := range []int{(self + 1) % 3, (self + 2) % 3} {
			group.Go(func() error {
				for _, payload := range want {
					if err := s.Send(ctx, 5, peer, payload); err != nil {
						return err
					}
				}
				return s.Finish(ctx, 5, peer, nil)
			})
			group.Go(func() error {
				got, err := readAll(ctx, s, 5, peer)
				if err == nil && !slices.EqualFunc(got, want, bytes.Equal) {
					err = fmt.Errorf("node %d got other payloads from %d", self, peer)
				}
				return err
			})
		}
	}
	check(t, group.Wait())
	eventually(t, "the count equals the routes'", func() bool { return traffic().Bytes == r.routeBytes()-uncounted })
}

func smallStep(t *testing.T, _ *rig, s []*Session) {
	check(t, s[1].Finish(t.Context(), 0, 2, []byte("tiny")))
	must(readAll(t.Context(), s[2], 0, 1))
	if got, back := s[1].Traffic(), s[2].Traffic(); got != (Traffic{4 + trailerSize, 1}) || back != (Traffic{}) {
		t.Errorf("sent %+v, and %+v back", got, back)
	}
}

func repeats(t *testing.T, r *rig, s []*Session) {
	r.tamper(func(Message) int { return 2 })
	want := [][]byte{noise(9), noise(maxChunk + 5)}
	check(t, s[1].Send(t.Context(), 0, 2, want[0]))
	check(t, s[1].Finish(t.Context(), 0, 2, want[1]))
	if got := must(readAll(t.Context(), s[2], 0, 1)); !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("got %d payloads", len(got))
	}
}

// flood sends three windows on step 0 from node 1 to node 0, and returns once the sender waits for credit.
func flood(t *testing.T, s []*Session) *errgroup.Group {
	group, payload := new(errgroup.Group), noise(mostWindow/8)
	group.Go(func() error {
		for range 24 {
			if err := s[1].Send(t.Context(), 0, 0, payload); err != nil {
				return err
			}
		}
		return s[1].Finish(t.Context(), 0, 0, nil)
	})
	eventually(t, "the sender waits", func() bool {
		s[1].mu.Lock()
		defer s[1].mu.Unlock()
		return s[1].nodes[0].lane(0).changed != nil
	})
	return group
}

func backPressure(t *testing.T, r *rig, s []*Session) {
	sender := flood(t, s)
	check(t, s[1].Finish(t.Context(), 1, 0, noise(2*mostWindow))) // before anyone reads
	must(readAll(t.Context(), s[0], 1, 1))
	if used := r.budget.Used(); used != mostWindow {
		t.Errorf("%d bytes wait for the reader", used)
	}
	if got := must(readAll(t.Context(), s[0], 0, 1)); len(got) != 24 {
		t.Errorf("got %d payloads", len(got))
	}
	check(t, sender.Wait())
}

func drained(t *testing.T, _ *rig, s []*Session) {
	sender := flood(t, s)
	s[0].Drain()
	check(t, sender.Wait())
}

// lose drops the next message that reaches a session, which send must cause.
func (r *rig) lose(to *Session, send func()) {
	lost := make(chan struct{})
	r.tamper(func(m Message) int {
		if m.To != to.exchange.config.Node || m.Context != to.id {
			return 1
		}
		r.tamper(func(Message) int { return 1 })
		close(lost)
		return 0
	})
	send()
	<-lost
}

func lostMessage(t *testing.T, r *rig, s []*Session) {
	r.lose(s[2], func() { check(t, s[1].Send(t.Context(), 0, 2, noise(5))) })
	check(t, s[1].Finish(t.Context(), 0, 2, noise(6)))
	for node, from := range []int{1, 0, 1} {
		_, err := s[node].Receive(t.Context(), 0, from)
		wantError(t, err, fault.Unavailable, "from n1 to n2 was lost")
	}
}

func lostLastMessage(t *testing.T, r *rig, s []*Session) {
	r.lose(s[0], func() { check(t, s[1].Finish(t.Context(), ReportStep, 0, noise(6))) })
	s[1].Close(nil)
	r.tick(0, 2)
	_, err := s[0].Receive(t.Context(), ReportStep, 1)
	wantError(t, err, fault.Unavailable, "from n1 to n0 was lost")
}

func failure(t *testing.T, _ *rig, s []*Session) {
	sender := flood(t, s)
	s[2].Close(fault.New(fault.Data, "division by zero %s", strings.Repeat("!", 2*maxChunk)))
	if err := sender.Wait(); err == nil || fault.From(err).Code != fault.Data {
		t.Errorf("the sender got %.80v", err)
	}
}

func lostFailure(t *testing.T, r *rig, s []*Session) {
	r.lose(s[0], func() { s[2].Close(fault.New(fault.Data, "overflow")) })
	r.tick(0, 2)
	_, err := s[1].Receive(t.Context(), 0, 0)
	wantError(t, err, fault.Data, "overflow")
}

func silence(t *testing.T, r *rig, s []*Session) {
	r.tick(1, silenceTicks)
	check(t, context.Cause(s[1].Ended()))
	r.tick(1, silenceTicks+1)
	wantError(t, context.Cause(s[1].Ended()), fault.Unavailable, "has stopped answering")
}

func earlyAndLate(t *testing.T, r *rig, _ []*Session) {
	coordinator := r.exchanges[0].Start(nuid.Next(), r.config.Nodes)
	defer coordinator.Close(nil)
	first := r.invite(t, coordinator, 1)
	defer first.Close(nil)
	check(t, first.Finish(t.Context(), 0, 2, []byte("early")))
	eventually(t, "the early message arrives", func() bool { return r.budget.Used() > 0 })
	second := r.invite(t, coordinator, 2)
	if got := must(second.Receive(t.Context(), 0, 1)); string(got) != "early" {
		t.Errorf("got %q", got)
	}
	second.Close(nil)
	for range 3 {
		check(t, first.Send(t.Context(), 1, 2, noise(mostWindow)))
	}
	_, err := first.Receive(t.Context(), 1, 2)
	wantError(t, err, fault.Internal, "n2 ended without finishing step 1")

	uninvited := r.exchanges[0].Start(nuid.Next(), r.config.Nodes)
	check(t, uninvited.Finish(t.Context(), 0, 2, []byte("orphan")))
	eventually(t, "the orphan arrives", func() bool { return r.budget.Used() > 0 })
	r.tick(2, lingerTicks+1)
	_, err = uninvited.Receive(t.Context(), 0, 2)
	wantError(t, err, fault.Unavailable, "the plan never reached n2")
}

func memoryLimit(t *testing.T, r *rig, s []*Session) {
	wantError(t, s[1].Finish(t.Context(), 0, 2, make([]byte, r.budget.Limit()+1)), fault.Memory, "limit")
}

func encode(f frame) []byte {
	packed := f.pack(nil)
	return f.appendTrailer(packed)
}

func TestFramesAreCompressedWhereThatPays(t *testing.T) {
	if got := len(encode(frame{body: noise(5000)})); got != 5000+trailerSize {
		t.Errorf("noise took %d bytes", got)
	}
	if got := len(encode(frame{body: make([]byte, 5000)})); got > 100 {
		t.Errorf("zeros took %d bytes", got)
	}
	_, err := parseFrame(encode(frame{body: make([]byte, maxChunk+1)}))
	wantError(t, err, fault.Corrupt, "damaged")
}

func FuzzParseFrame(f *testing.F) {
	f.Add(encode(frame{body: []byte("x"), sequence: 1, size: 1, step: -2, flags: startsPayload}))
	f.Add(encode(frame{body: make([]byte, 999), size: 999}))
	f.Add([]byte{frameVersion})
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseFrame(data)
		if err != nil {
			return
		}
		again := must(parseFrame(encode(parsed)))
		if again.wireSize = parsed.wireSize; !reflect.DeepEqual(again, parsed) {
			t.Errorf("%+v came back as %+v", parsed, again)
		}
	})
}

// BenchmarkStep times one step in which each of three nodes finishes with a payload to both others.
func BenchmarkStep(b *testing.B) {
	r := newRig(b)
	for _, size := range []int{16, 256 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(6 * size))
			payload, group := noise(size), new(errgroup.Group)
			for self, s := range r.open(b) {
				group.Go(func() (err error) {
					defer func() { s.Close(err) }()
					next, previous := (self+1)%3, (self+2)%3
					for step := 0; step < b.N && err == nil; step++ {
						err = errors.Join(s.Finish(b.Context(), step, next, payload), s.Finish(b.Context(), step, previous, payload))
						must(s.Receive(b.Context(), step, next))
						must(s.Receive(b.Context(), step, previous))
					}
					return err
				})
			}
			check(b, group.Wait())
		})
	}
}
