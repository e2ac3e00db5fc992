package bus

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/joinbus/joinbus/internal/fault"
)

// frame is one exchange message. Its subject names the receiver, the join
// context and the sender. The fields follow the body, so that it can be packed before it has its number:
//
//	body | sequence uint64 | size uint32 | step int32 | kind | flags | version
type frame struct {
	body []byte
	// sequence counts everything that the sender has sent this receiver in this context, from 1.
	sequence uint64
	wireSize int    // of a parsed frame
	size     uint32 // of the whole payload in a chunk; the bytes granted in a credit
	step     int32
	kind     frameKind
	flags    frameFlags
}

type frameKind uint8

const (
	chunkFrame  frameKind = iota
	creditFrame           // lets the receiver send more on a step
	probeFrame            // shows a gap before it, and that the sender lives; an ended context answers it
	endFrame              // the sender's context has ended; the body is the error, if any
)

type frameFlags uint8

const (
	startsPayload frameFlags = 1 << iota
	lastPayload              // the chunk belongs to the payload that ends its step
	compressed               // on the wire only: the body is an S2 block
)

const (
	frameVersion = 1
	trailerSize  = 19
	maxChunk     = 512 << 10
	// minCompressed is the shortest body that is worth a try.
	minCompressed = 256
)

// pack writes the body over buffer, compressed if that saves an eighth. NATS spends
// several times as long on a byte as S2 does, and S2 soon gives up on noise.
func (f *frame) pack(buffer []byte) []byte {
	if len(f.body) >= minCompressed {
		buffer = slices.Grow(buffer[:0], s2.MaxEncodedLen(len(f.body))+trailerSize)
		if packed := s2.Encode(buffer[:cap(buffer)], f.body); len(packed) <= len(f.body)-len(f.body)/8 {
			f.flags |= compressed
			return packed
		}
	}
	return append(buffer[:0], f.body...)
}

func (f *frame) appendTrailer(out []byte) []byte {
	out = binary.LittleEndian.AppendUint64(out, f.sequence)
	out = binary.LittleEndian.AppendUint32(out, f.size)
	out = binary.LittleEndian.AppendUint32(out, uint32(f.step))
	return append(out, byte(f.kind), byte(f.flags), frameVersion)
}

var errDamaged = fault.New(fault.Corrupt, "an exchange message is damaged or from another version of joinbus")

func parseFrame(data []byte) (frame, error) {
	end := len(data) - trailerSize
	if end < 0 || data[len(data)-1] != frameVersion || frameKind(data[end+16]) > endFrame {
		return frame{}, errDamaged
	}
	trailer := data[end:]
	f := frame{
		wireSize: len(data),
		body:     data[:end:end],
		sequence: binary.LittleEndian.Uint64(trailer),
		size:     binary.LittleEndian.Uint32(trailer[8:]),
		step:     int32(binary.LittleEndian.Uint32(trailer[12:])),
		kind:     frameKind(trailer[16]),
		flags:    frameFlags(trailer[17]),
	}
	if f.flags&compressed == 0 {
		return f, nil
	}
	size, err := s2.DecodedLen(f.body)
	if err != nil || size > maxChunk {
		return frame{}, errDamaged
	}
	if f.body, err = s2.Decode(make([]byte, size), f.body); err != nil {
		return frame{}, errDamaged
	}
	f.flags &^= compressed
	return f, nil
}
