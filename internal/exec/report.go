package exec

import "github.com/joinbus/joinbus/internal/plan"

// Report is what one node did for a query or, after Merge, what several did.
type Report struct {
	BlocksRead   int64
	BlocksPruned int64
	RowsRead     int64
	BytesSpilled int64
	// Profiles follows plan.Query.Nodes, if the query asked for them.
	Profiles []plan.Profile
}

// Merge adds another node's report to the coordinator's.
func (r *Report) Merge(other *Report) {
	r.BlocksRead += other.BlocksRead
	r.BlocksPruned += other.BlocksPruned
	r.RowsRead += other.RowsRead
	r.BytesSpilled += other.BytesSpilled
	for i := range min(len(r.Profiles), len(other.Profiles)) {
		mergeProfile(&r.Profiles[i], other.Profiles[i])
	}
}

func mergeProfile(p *plan.Profile, other plan.Profile) {
	p.Rows += other.Rows
	p.Elapsed = max(p.Elapsed, other.Elapsed)
	p.BlocksRead += other.BlocksRead
	p.BlocksPruned += other.BlocksPruned
	p.RowsRead += other.RowsRead
	p.BytesSent += other.BytesSent
	for i := range min(len(p.RowsReceived), len(other.RowsReceived)) {
		p.RowsReceived[i] += other.RowsReceived[i]
	}
	for i := range min(len(p.Filters), len(other.Filters)) {
		filter := &p.Filters[i]
		filter.Tested += other.Filters[i].Tested
		filter.Rejected += other.Filters[i].Rejected
		filter.Dropped = filter.Dropped || other.Filters[i].Dropped
	}
}
