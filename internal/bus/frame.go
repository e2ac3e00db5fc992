package bus

import (
	"encoding/binary"

	"github.com/joinbus/joinbus/internal/fault"
)

// frame is one exchange message. Its subject names the receiver, the join
// context and the sender. The fields follow the body, which so stays aligned:
//
//	body | sequence uint64 | size uint32 | step int32 | kind | flags | version
type frame struct {
	body []byte
	// sequence counts everything that the sender has sent this receiver in this context, from 1.
	sequence uint64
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
)

const (
	frameVersion = 1
	trailerSize  = 19
)

func (f frame) appendTo(out []byte) []byte {
	out = append(out, f.body...)
	out = binary.LittleEndian.AppendUint64(out, f.sequence)
	out = binary.LittleEndian.AppendUint32(out, f.size)
	out = binary.LittleEndian.AppendUint32(out, uint32(f.step))
	return append(out, byte(f.kind), byte(f.flags), frameVersion)
}

func parseFrame(data []byte) (frame, error) {
	end := len(data) - trailerSize
	if end < 0 || data[len(data)-1] != frameVersion || frameKind(data[end+16]) > endFrame {
		return frame{}, fault.New(fault.Corrupt, "an exchange message is damaged or from another version of joinbus")
	}
	trailer := data[end:]
	return frame{
		body:     data[:end:end],
		sequence: binary.LittleEndian.Uint64(trailer),
		size:     binary.LittleEndian.Uint32(trailer[8:]),
		step:     int32(binary.LittleEndian.Uint32(trailer[12:])),
		kind:     frameKind(trailer[16]),
		flags:    frameFlags(trailer[17]),
	}, nil
}
