package plan

import "time"

// Profile is what one plan node did. Counts are sums over the cluster.
type Profile struct {
	Rows         int64
	Elapsed      time.Duration // the longest that any one node spent in it
	BlocksRead   int64
	BlocksPruned int64
	RowsRead     int64
	BytesSent    int64
	// RowsReceived is, for each node, the rows that it joined after a shuffle.
	RowsReceived []int64
	Strategy     Strategy
	Reason       string
	Filters      []FilterProfile // of the filters that a join built
}

// FilterProfile describes one key filter.
type FilterProfile struct {
	Form     string // such as "bitmap of o_custkey"
	Bytes    int64
	Tested   int64
	Rejected int64
	Dropped  bool // it rejected too little to keep testing
}
