package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/subjects"
)

// Node is one node at one moment.
type Node struct {
	Board *activity.Board
	// Unready says why the node should get no requests, as in "is stopping". It is empty if it should.
	Unready             string
	Memory, MemoryLimit int64
	Contexts            int
	// Ring is the cluster as this node sees it, without tables.
	Ring protocol.Status
}

// collect reads every figure when it is asked for, so requests pay nothing for Prometheus.
func (s *Server) collect(out chan<- prometheus.Metric) {
	nodes := s.look()
	page{out: out}.gauge("ready", "Whether /readyz succeeds.", int64(vector.Bit(unready(nodes) == "")))
	for _, node := range nodes {
		name, _ := node.Board.Node()
		p := page{out: out}.with("node", name)
		p.requests(node.Board)
		p.work(node.Board.Work())
		p.gauge("memory_bytes", "Memory that is accounted to queries.", node.Memory)
		p.gauge("memory_limit_bytes", "The limit of that memory.", node.MemoryLimit)
		p.gauge("join_contexts", "Queries in which the node is taking part.", int64(node.Contexts))
		p.ring(name, node.Ring)
	}
}

// page writes metrics that share labels.
type page struct {
	out    chan<- prometheus.Metric
	labels []string // names and values in turn
}

func (p page) with(label, value string) page {
	return page{p.out, append([]string{label, value}, p.labels...)}
}

func (p page) describe(name, help string) *prometheus.Desc {
	labels := prometheus.Labels{}
	for i := 0; i < len(p.labels); i += 2 {
		labels[p.labels[i]] = p.labels[i+1]
	}
	return prometheus.NewDesc("joinbus_"+name, help, nil, labels)
}

func (p page) gauge(name, help string, value int64) {
	p.out <- prometheus.MustNewConstMetric(p.describe(name, help), prometheus.GaugeValue, float64(value))
}

func (p page) counter(name, help string, value int64) {
	p.out <- prometheus.MustNewConstMetric(p.describe(name+"_total", help), prometheus.CounterValue, float64(value))
}

func (p page) requests(board *activity.Board) {
	for state, count := range board.Census() {
		p.with("state", activity.State(state).String()).gauge("requests_active", "Requests that the node is coordinating.", int64(count))
	}
	for _, subject := range subjects.Public() {
		kind := subjects.Kind(subject)
		p, tally := p.with("kind", kind), board.Tally(kind)
		const help = "Requests that have ended, by their error code or ok."
		p.with("code", "ok").counter("requests", help, int64(tally.Requests-tally.Failed()))
		for code, count := range tally.Failures {
			p.with("code", string(code)).counter("requests", help, int64(count))
		}
		buckets, within := map[float64]uint64{}, 0
		for class, bound := range activity.Bounds {
			within += tally.Durations[class]
			buckets[bound] = uint64(within)
		}
		p.out <- prometheus.MustNewConstHistogram(p.describe("request_duration_seconds", "Time from a request to its last frame."),
			uint64(tally.Requests), tally.Elapsed.Seconds(), buckets)
	}
}

func (p page) work(work activity.Work) {
	p.counter("rows", "Rows that requests returned or changed.", work.Rows)
	p.counter("rows_read", "Rows that their scans read.", work.RowsRead)
	p.counter("blocks_read", "Blocks that their scans read.", work.BlocksRead)
	p.counter("blocks_pruned", "Blocks that their scans skipped.", work.BlocksPruned)
	p.counter("spilled_bytes", "Bytes that they spilled to disk.", work.BytesSpilled)
	p.counter("exchanged_bytes", "Bytes that they sent between nodes.", work.BytesExchanged)
}

func (p page) ring(self string, ring protocol.Status) {
	var up, shards int
	for _, node := range ring.Nodes {
		if node.Up {
			up++
		}
		if node.Name == self {
			shards = node.Shards
		}
	}
	const help = "Members of the ring, as the node sees them."
	p.with("state", "up").gauge("nodes", help, int64(up))
	p.with("state", "down").gauge("nodes", help, int64(len(ring.Nodes)-up))
	p.gauge("shards", "Shards of the node.", int64(shards))
	p.gauge("under_replicated_shards", "Shards of the cluster with too few live copies.", int64(ring.UnderReplicated))
}
