// Package pressure runs `joinbus serve` short of memory, and measures what the kernel says that it takes.
package pressure

import (
	"context"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/contender"
)

// Server says how to run `joinbus serve`.
type Server struct {
	Program, Dir string
	Nodes        int
	Memory       int64 // of each node; 0 for the default
	Shards       int   // likewise
}

// Start runs the server, whose log lies beside its directory.
func (s Server) Start(ctx context.Context) (*contender.Joinbus, error) {
	var flags []string
	if s.Memory > 0 {
		flags = []string{"--memory", strconv.FormatInt(s.Memory, 10)}
	}
	if s.Shards > 0 {
		flags = append(flags, "--shards", strconv.Itoa(s.Shards))
	}
	return contender.StartJoinbus(ctx, s.Program, s.Dir, s.Dir+".log", s.Nodes, false, flags...)
}

// Bound is the most anonymous memory that the process may have.
func (s Server) Bound() int64 { return s.Memory*int64(s.Nodes)*5/4 + 100<<20 }

// Within fails if a peak of anonymous memory is past the bound.
func (s Server) Within(peak int64) error {
	if peak <= 0 || peak > s.Bound() {
		return fmt.Errorf("the process held %s, and the bound is %s", humanize.IBytes(uint64(peak)), humanize.IBytes(uint64(s.Bound())))
	}
	return nil
}

// Question is a query and its right answer.
type Question struct {
	Name, SQL string
	Want      *answer.Table
}
