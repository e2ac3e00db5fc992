package standing

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/standing/circuit"
	"github.com/joinbus/joinbus/internal/vector"
)

// formatVersion is that of definitions, checkpoints and progress.
const formatVersion = 1

// definition is a standing join as it was asked for, with what was settled then. It never changes.
type definition struct {
	Version int
	Text    string
	Params  []protocol.Param
	// Start is the time of the first message to read, or zero for a stream's beginning.
	Start time.Time
	// Lateness and Idle are nil for their defaults, which depend on the event time.
	Lateness, Idle *time.Duration
	Ahead          time.Duration

	Schemas schemas
	// Starts has, for the streams that the query was seen to name, where the join begins.
	Starts map[sql.Pos]position
}

// settings is what a statement's options say.
type settings struct {
	definition
	fromNow  bool
	encoding string
	keep     time.Duration
	maxBytes int64
}

const leastBytes = 16 << 20

// readOptions refuses the options about keeping the result unless it is kept.
func readOptions(standing sql.Standing, params []protocol.Param, kept bool) (*settings, error) {
	s := &settings{
		definition: definition{Version: formatVersion, Text: standing.Text, Params: params, Start: time.Now(), Ahead: 24 * time.Hour},
		fromNow:    true, encoding: protocol.KeptEncodings[0], keep: 24 * time.Hour, maxBytes: 256 << 20,
	}
	known := []string{"start", "lateness", "idle", "ahead"}
	if kept {
		known = append(known, "encoding", "keep", "max_bytes")
	}
	for _, option := range standing.Options {
		at, err := option.Name.Find("option", known)
		if err != nil {
			return nil, option.Name.Errorf(fault.Invalid, "unknown option %q; the options are %s", option.Name.Text, strings.Join(known, ", "))
		}
		if err := s.set(known[at], option.Value); err != nil {
			return nil, option.Name.Errorf(fault.Invalid, "the option %s: %v", known[at], err)
		}
	}
	return s, nil
}

func (s *settings) set(name, value string) error {
	switch name {
	case "start":
		return s.setStart(value)
	case "encoding":
		at, err := sql.Name{Text: value}.Find("encoding", protocol.KeptEncodings)
		s.encoding = protocol.KeptEncodings[at]
		return err
	case "max_bytes":
		bytes, err := humanize.ParseBytes(value)
		if s.maxBytes = int64(bytes); err != nil || s.maxBytes < leastBytes {
			return fault.New(fault.Invalid, "%q is not a size of at least %s", value, humanize.IBytes(leastBytes))
		}
		return nil
	}
	length, err := protocol.ParseDuration(value)
	switch name {
	case "lateness":
		s.Lateness = &length
	case "idle":
		s.Idle = &length
	case "ahead":
		s.Ahead = length
	default:
		if s.keep = length; err == nil && length < time.Minute {
			return fault.New(fault.Invalid, "frames must be kept for at least a minute")
		}
	}
	return err
}

func (s *settings) setStart(value string) error {
	switch strings.ToLower(value) {
	case "now":
	case "beginning":
		s.fromNow, s.Start = false, time.Time{}
	default:
		at, err := scalar.Parse(vector.TimestampTZType, value)
		if err != nil || at.Int > s.Start.UnixMicro() {
			return fault.New(fault.Invalid, "%q is not 'now', 'beginning' or a time in the past", value)
		}
		s.fromNow, s.Start = false, time.UnixMicro(max(at.Int, 0))
	}
	return nil
}

// patience is less for the times that NATS gives, which are never out of order unless a leader's clock is off.
func (d *definition) patience(side circuit.Side) circuit.Patience {
	p := circuit.Patience{Lateness: 10 * time.Second, Idle: 5 * time.Second, Ahead: d.Ahead}
	if side.ByArrival {
		p.Lateness, p.Idle = time.Second, time.Second
	}
	if d.Lateness != nil {
		p.Lateness = *d.Lateness
	}
	if d.Idle != nil {
		p.Idle = *d.Idle
	}
	return p
}
