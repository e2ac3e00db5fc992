package envelope

import (
	"bytes"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
)

type record struct {
	Name     string
	Bytes    []byte
	Numbers  []int64
	Float    float64
	At       time.Time
	Counts   map[string]int
	Children []record
}

func sample(t testing.TB) (record, []byte) {
	want := record{
		Name: "é", Bytes: []byte{0, 1}, Numbers: []int64{0, -1, math.MinInt64, math.MaxInt64}, Float: 0.5,
		At: time.Unix(5, 6), Counts: map[string]int{"a": 300}, Children: []record{{At: time.Unix(1, 0)}},
	}
	data, err := Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	return want, data
}

func TestRoundTripAndEveryTruncation(t *testing.T) {
	want, data := sample(t)
	var got record
	if err := Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for n := range data {
		if check(data[:n]) == nil {
			t.Errorf("the first %d bytes passed", n)
		}
	}
}

func TestRefusals(t *testing.T) {
	for name, data := range map[string][]byte{
		"array":    {0xdd, 0x7f, 0xff, 0xff, 0xff},
		"map":      {0xdf, 0x7f, 0xff, 0xff, 0xff},
		"bytes":    {0xc6, 0xff, 0xff, 0xff, 0xff},
		"ext":      {0xc9, 0xff, 0xff, 0xff, 0xff, 1},
		"depth":    append(bytes.Repeat([]byte{0x91}, MaxDepth+1), 0),
		"trailing": {0xc0, 0xc0},
		"reserved": {0xc1},
	} {
		if check(data) == nil {
			t.Errorf("%s passed the check", name)
		} else if err := Unmarshal(data, new(record)); fault.From(err).Code != fault.Corrupt {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	_, data := sample(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var got record
		if Unmarshal(data, &got) == nil && len(got.Numbers)+len(got.Bytes) > len(data) {
			t.Errorf("%d bytes gave more values than that", len(data))
		}
	})
}
