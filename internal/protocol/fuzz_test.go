package protocol

import (
	"testing"

	"github.com/joinbus/joinbus/internal/fuzztest"
	"github.com/joinbus/joinbus/internal/vector"
)

func FuzzResult(f *testing.F) {
	head, _ := nativeCodec{}.head(fileFields)
	body, _, _ := nativeCodec{}.rows(head, &vector.Batch{Len: 1, Columns: []*vector.Vector{vector.Of(vector.BytesType, vector.Value{Text: "x"})}}, 0, maxFrame)
	f.Add(body, `{"rows": 1}`)
	f.Add([]byte(`{"error": {"code": "busy", "message": "later"}}`), "")
	f.Fuzz(func(t *testing.T, body []byte, stats string) {
		if parseError(body) == nil {
			t.Error("an error frame gave no error")
		}
		fuzztest.Decode(t, len(body)+len(stats), func() error {
			frame, result := newFrame(endFrame, body), &Result{}
			frame.Header.Set(statsHeader, stats)
			err := result.open(frame)
			for err == nil && len(result.blocks) > 0 {
				_, err = fileBytes(result.next())
			}
			return err
		})
	})
}
