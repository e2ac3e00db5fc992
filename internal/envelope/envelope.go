// Package envelope encodes records as msgpack, and decodes them from bytes that it does not trust.
package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/joinbus/joinbus/internal/fault"
)

// MaxDepth is how deep arrays and maps may nest. A level of a plan or an expression takes two.
const MaxDepth = 10_000

// Marshal encodes a record.
func Marshal[T any](record T) ([]byte, error) {
	var out bytes.Buffer
	encoder := msgpack.NewEncoder(&out)
	encoder.UseCompactInts(true)
	err := encoder.Encode(record)
	return out.Bytes(), err
}

// Unmarshal decodes a record. The library allocates whatever a length claims
// and recurses without limit, so the bytes are walked once before it sees them.
func Unmarshal[T any](data []byte, record *T) error {
	err := check(data)
	if err == nil {
		err = msgpack.Unmarshal(data, record)
	}
	if err != nil {
		return fault.New(fault.Corrupt, "bad msgpack: %v", err)
	}
	return nil
}

func check(data []byte) error {
	reader := bytes.NewReader(data)
	decoder := msgpack.NewDecoder(reader) // reads no further than asked, since reader can unread a byte
	open := append(make([]int, 0, 32), 1) // the values that each enclosing container still lacks
	for len(open) > 0 {
		last := len(open) - 1
		if open[last] == 0 {
			open = open[:last]
			continue
		}
		open[last]--
		values, length, err := header(decoder)
		switch {
		case err != nil:
			return err
		case values < 0 || length < 0 || values+length > reader.Len():
			return errors.New("a length runs past the end")
		case values > 0 && len(open) > MaxDepth:
			return fmt.Errorf("nested more than %d deep", MaxDepth)
		case values > 0:
			open = append(open, values)
		}
		if _, err := reader.Seek(int64(length), io.SeekCurrent); err != nil {
			return err
		}
	}
	if reader.Len() > 0 {
		return errors.New("bytes follow the value")
	}
	return nil
}

// header reads the start of a value, and returns how many nested values or raw bytes follow.
func header(decoder *msgpack.Decoder) (values, length int, err error) {
	code, err := decoder.PeekCode()
	switch {
	case err != nil:
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		values, err = decoder.DecodeArrayLen()
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		values, err = decoder.DecodeMapLen()
		values *= 2
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		length, err = decoder.DecodeBytesLen()
	case msgpcode.IsExt(code):
		_, length, err = decoder.DecodeExtHeader()
	default:
		err = decoder.Skip()
	}
	return values, length, err
}
