package standing

import (
	"context"
	"slices"
	"time"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/backup"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
)

// Definitions implements statement.Standing.
func (s *Service) Definitions(ctx context.Context) (joins []backup.Join, err error) {
	records, err := s.Results.Records(ctx)
	for _, r := range records {
		if r.Join != nil {
			joins = append(joins, backup.Join{Name: r.Name, Owner: r.Owner, Definition: r.Join, Encoding: r.Encoding, Keep: r.Keep, MaxBytes: r.MaxBytes})
		}
	}
	return joins, err
}

// Restore implements statement.Standing.
func (s *Service) Restore(ctx context.Context, join backup.Join) error {
	options := &settings{encoding: join.Encoding, keep: join.Keep, maxBytes: join.MaxBytes}
	d := &options.definition
	if err := envelope.Unmarshal(join.Definition, d); err != nil {
		return err
	}
	if d.Version != formatVersion || !slices.Contains(protocol.KeptEncodings, join.Encoding) {
		return fault.New(fault.Corrupt, "its definition has a format that this release does not read")
	}
	// What was settled at its creation describes streams that may since have been made again.
	d.Schemas, d.Starts = nil, nil
	if options.fromNow = !d.Start.IsZero(); options.fromNow {
		d.Start = time.Now()
	}
	return s.create(access.With(ctx, join.Owner), join.Name, true, options)
}
