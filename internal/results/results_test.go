package results

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/subjects"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// twoNodes returns two views of the same names, and a record that the first has made.
func twoNodes(t *testing.T) (first, second *Store, record Record) {
	js := catalogtest.JetStream(t)
	must(js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: subjects.ResultsBucket}))
	config := Config{Control: js, Clients: js, Catalog: catalogtest.Open(t, catalogtest.KV(t)), Copy: func(access.Privilege, access.Object, *nats.Msg) {}}
	first, second = must(Open(t.Context(), config)), must(Open(t.Context(), config))
	record = Record{Name: "Report", ID: "1", Encoding: "json", Keep: time.Hour, Writing: true}
	catalogtest.Must(t, first.Create(access.With(t.Context(), "ann"), &record))
	return first, second, record
}

func frameOf(record Record, number int64) *nats.Msg {
	frame := &nats.Msg{Subject: subjects.Results(record.Name), Header: nats.Header{"Joinbus-Frame": {"rows"}}}
	protocol.Number(frame, number)
	return frame
}

func TestOnlyOneOfTwoWritersGetsThrough(t *testing.T) {
	first, second, record := twoNodes(t)
	former := must(first.OpenLog(t.Context(), record, 0))
	catalogtest.Must(t, former.Append(t.Context(), frameOf(record, 1)))
	next := must(second.OpenLog(t.Context(), record, 0))
	catalogtest.Must(t, next.Append(t.Context(), frameOf(record, 2)))
	if err := former.Append(t.Context(), frameOf(record, 2)); !errors.Is(err, ErrFenced) {
		t.Errorf("the former writer got %v", err)
	}
	// A writer that missed an answer sends the same message again, and finds it stored.
	next.Last--
	catalogtest.Must(t, next.Append(t.Context(), frameOf(record, 2)))
	if _, last, err := first.Newest(t.Context(), record); last != 2 || next.Last != 2 {
		t.Errorf("the stream ends at %d, and its writer at %d: %v", last, next.Last, err)
	}
}

func TestTidyEndsALostDeliveryAndFreesItsName(t *testing.T) {
	first, second, record := twoNodes(t)
	if err := second.Create(t.Context(), &Record{Name: "REPORT", ID: "2"}); fault.From(err).Code != fault.Exists {
		t.Errorf("a name in another case: %v", err)
	}
	log := must(first.OpenLog(t.Context(), record, 0))
	catalogtest.Must(t, log.Append(t.Context(), frameOf(record, 1)))
	tidyAfter := func(age time.Duration) {
		records := must(second.Records(t.Context()))
		records[0].written = time.Now().Add(-age)
		catalogtest.Must(t, second.Tidy(t.Context(), records))
	}
	tidyAfter(lease / 2)
	catalogtest.Must(t, log.Append(t.Context(), frameOf(record, 2)))
	tidyAfter(2 * lease)
	last, _, err := first.Newest(t.Context(), record)
	if number, ended := protocol.NumberOf(last.Header); number != 3 || !ended || !strings.Contains(string(last.Data), "was lost") {
		t.Errorf("the last frame is %d: %s, %v", number, last.Data, err)
	}
	if found := must(first.Find(t.Context(), "report")); found.Writing || found.Owner != "ann" {
		t.Errorf("the record is %+v", found)
	}
	tidyAfter(2 * record.Keep)
	if last, _, _ := first.Newest(t.Context(), record); last != nil {
		t.Error("the expired result is still kept")
	}
	catalogtest.Must(t, first.Create(t.Context(), &Record{Name: "report", ID: "3"}))
}
