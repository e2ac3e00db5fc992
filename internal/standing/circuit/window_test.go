package circuit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func cutQuery(query string) *Circuit {
	env := bind.Env{Source: func(_ sql.Name, source *plan.Source) (plan.Table, error) {
		source.Fields = []vector.Field{{Name: "k", Type: vector.BigIntType}, {Name: "at", Type: vector.TimestampTZType}}
		return source.Table(1), nil
	}}
	return must(New(must(bind.Query(env, must(sql.Parse(query))[0].(*sql.Query)))))
}

func TestBounds(t *testing.T) {
	for condition, want := range map[string][2]time.Duration{
		"b.at BETWEEN a.at AND a.at + interval '1 min'":                               {0, time.Minute},
		"a.at - b.at < interval '1 day' AND a.at - interval '2 s' >= b.at":            {-24 * time.Hour, -2 * time.Second},
		"interval '1 s' + a.at::timestamp < b._time AND b._time - a.at <= '1 hour'":   {time.Second, time.Hour},
		"b.at > a.at AND b.at > a.at - interval '1 s' AND b.at < a.at + interval '1'": {0, time.Second},
	} {
		v := cutQuery("SELECT 1 FROM stream.a JOIN stream.b ON " + condition).Interval
		if v.Low != want[0].Microseconds() || v.High != want[1].Microseconds() {
			t.Errorf("%s: from %d to %d", condition, v.Low, v.High)
		}
	}
}

// event is a message. Its sequence is its position plus one.
type event struct{ key, at, arrival int64 }

// machine drives an interval as a session does, with two windows.
type machine struct {
	*testing.T
	*Circuit
	events  [2][]event
	budget  *joinstate.Budget
	keeper  *Timekeeper
	windows []*Window
	read    [2]int
	again   bool // the windows are being rebuilt
	rows    []string
	late    [2][]uint64
}

var testPatience = Patience{Lateness: 20 * time.Microsecond, Idle: 30 * time.Microsecond, Ahead: time.Hour}

// restart forgets everything but the timelines and the positions.
func (m *machine) restart(lines [2]Timeline) {
	m.close()
	m.keeper = m.Interval.NewTimekeeper([2]Patience{testPatience, testPatience}, lines)
	m.windows = []*Window{m.Interval.NewWindow(m.budget), m.Interval.NewWindow(m.budget)}
	read, late := m.read, m.late
	m.again = true
	for side := range read {
		m.read[side] = int(lines[side].From.Sequence)
		m.step(side, read[side]-m.read[side])
	}
	m.keeper.Resume(lines)
	m.step(Left, 0)
	m.again, m.late = false, late
}

func (m *machine) close() {
	for _, window := range m.windows {
		window.Close()
	}
}

func (m *machine) step(side, count int) {
	input, from := m.Streams[side], m.read[side]
	rows := &vector.Batch{Len: count}
	for _, field := range append(slices.Clip(input.Reads), 2+plan.SeqField) {
		column := vector.New(input.Table.Meta.Fields[field].Type)
		for i, e := range m.events[side][from : from+count] {
			column.AppendValue(vector.Value{Int: map[int]int64{0: e.key, 1: e.at, 2 + plan.SeqField: int64(from + i + 1)}[field]})
		}
		rows.Columns = append(rows.Columns, column)
	}
	rows, _, err := input.Path.Run(m.Context(), m.budget, rows, nil)
	if err != nil {
		m.Fatal(err)
	}
	rows, late := m.keeper.Admit(side, rows, func(origin uint64) int64 { return m.events[side][origin-1].arrival })
	for _, failure := range late {
		m.late[side] = append(m.late[side], failure.Origin)
	}
	if m.read[side] += count; count > 0 {
		m.keeper.Reach(side, uint64(m.read[side]), m.events[side][m.read[side]-1].arrival)
	}
	for i, part := range m.Interval.Split(side, rows, len(m.windows)) {
		outcome := must(m.windows[i].Step(m.Context(), Step{Side: side, Rows: part, Watermarks: m.keeper.Watermarks(), Again: m.again}))
		out, _, err := m.After.Run(m.Context(), m.budget, outcome.Rows, nil)
		if err != nil {
			m.Fatal(err)
		}
		for row := range out.Len {
			m.rows = append(m.rows, fmt.Sprint(out.Columns[0].Ints[row], out.Columns[1].Value(row).Int))
		}
	}
}

// expected pairs the messages that were not late, one by one.
func (m *machine) expected(kind plan.JoinKind) (rows []string) {
	for i, a := range m.events[Left] {
		if slices.Contains(m.late[Left], uint64(i+1)) {
			continue
		}
		var pairs []string
		for j, b := range m.events[Right] {
			if a.key == b.key && b.at >= a.at-10 && b.at <= a.at+50 && !slices.Contains(m.late[Right], uint64(j+1)) {
				pairs = append(pairs, fmt.Sprint(i+1, j+1))
			}
		}
		if kind == plan.Inner || kind == plan.Left {
			rows = append(rows, pairs...)
		}
		if kind != plan.Inner && (kind == plan.Semi) == (pairs != nil) {
			rows = append(rows, fmt.Sprint(i+1, 0))
		}
	}
	return rows
}

// Whatever the order of reading, the idle spells and the crashes, the same messages are late, and the others give their whole join once.
func TestWindowsAgreeWithEveryPair(t *testing.T) {
	const on = "a.k = b.k AND b.at BETWEEN a.at - interval '10 microseconds' AND a.at + interval '50 microseconds'"
	for kind, query := range map[plan.JoinKind]string{
		plan.Inner: "SELECT a._seq, b._seq FROM stream.a JOIN stream.b ON " + on,
		plan.Left:  "SELECT a._seq, coalesce(b._seq, 0) FROM stream.a LEFT JOIN stream.b ON " + on,
		plan.Semi:  "SELECT a._seq, 0 FROM stream.a WHERE EXISTS (SELECT 1 FROM stream.b WHERE " + on + ")",
		plan.Anti:  "SELECT a._seq, 0 FROM stream.a WHERE NOT EXISTS (SELECT 1 FROM stream.b WHERE " + on + ")",
	} {
		for seed := range uint64(4) {
			random := rand.New(rand.NewPCG(seed, 0))
			var events [2][]event
			for side := range events {
				for arrival := int64(1000); arrival < 4000; arrival += random.Int64N(8) + 90*int64(vector.Bit(random.IntN(40) == 0)) {
					events[side] = append(events[side], event{random.Int64N(12), arrival - random.Int64N(32), arrival})
				}
			}
			var late [2][]uint64
			for _, crashes := range []bool{false, true} {
				m := &machine{T: t, Circuit: cutQuery(query), events: events, budget: joinstate.NewBudget(1 << 30)}
				m.run(random, crashes)
				if difference := cmp.Diff(slices.Sorted(slices.Values(m.expected(kind))), slices.Sorted(slices.Values(m.rows))); difference != "" {
					t.Fatalf("%s, seed %d, crashes %v (-want +got):\n%s", kind, seed, crashes, difference)
				}
				if crashes && (!cmp.Equal(late, m.late) || len(late[Left]) == 0) {
					t.Fatalf("%s, seed %d: late were %v, and then %v", kind, seed, late, m.late)
				}
				late = m.late
			}
		}
	}
}

func (m *machine) run(random *rand.Rand, crashes bool) {
	m.restart([2]Timeline{NewTimeline(0), NewTimeline(0)})
	for m.read != [2]int{len(m.events[Left]), len(m.events[Right])} {
		side := random.IntN(2)
		m.step(side, min(random.IntN(30), len(m.events[side])-m.read[side]))
		if read := m.read[side]; read > 0 && read < len(m.events[side]) { // up to the moment before the next message
			m.keeper.Idle(side, uint64(read), m.events[side][read].arrival)
			m.step(side, 0)
		}
		if lines := m.keeper.Timelines(); crashes && random.IntN(4) == 0 {
			m.restart(lines)
		}
	}
	for side, events := range m.events {
		m.keeper.Idle(side, uint64(len(events)), 1e6)
	}
	m.step(Left, 0)
	if held := m.budget.Used(); held != 0 {
		m.Errorf("the windows hold %d bytes once every interval has closed", held)
	}
	if lines := m.keeper.Timelines(); lines[Left].From.Sequence != uint64(m.read[Left]) || lines[Right].From.Sequence != uint64(m.read[Right]) {
		m.Errorf("a restart would read again from %+v", lines)
	}
	m.close()
}

func TestAWindowIsRebuiltWithoutRoomForAllItsPairs(t *testing.T) {
	events := slices.Repeat([]event{{key: 1, at: 1000, arrival: 1000}}, 500)
	m := &machine{
		T: t, events: [2][]event{events, events}, budget: joinstate.NewBudget(2 << 20), read: [2]int{len(events), len(events)},
		Circuit: cutQuery("SELECT a._seq, b._seq FROM stream.a LEFT JOIN stream.b ON a.k = b.k AND b.at BETWEEN a.at AND a.at + interval '1 s'"),
	}
	m.restart([2]Timeline{NewTimeline(0), NewTimeline(0)})
	defer m.close()
	m.keeper.Idle(Right, uint64(len(events)), 1e9)
	if m.step(Left, 0); len(m.rows) > 0 {
		t.Errorf("%d rows that had matched came out again", len(m.rows))
	}
}
