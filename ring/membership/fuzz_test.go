package membership

import (
	"testing"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fuzztest"
	"github.com/joinbus/joinbus/ring"
)

func FuzzRing(f *testing.F) {
	seed, err := envelope.Marshal(Record{Version: recordVersion, Assignment: ring.New([]string{"a", "b", "c"}, 4, 2)})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Decode(t, len(data), func() error {
			record, err := decode(data)
			if a := record.Assignment; err == nil && len(a.Loads()) > len(a.Nodes) {
				t.Errorf("shards lie on nodes that are not in the ring: %+v", a)
			}
			return err
		})
	})
}
