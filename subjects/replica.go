package subjects

// RingChanged tells every node to read the ring again.
const RingChanged = "joinbus.replica.changed"

// What one node may ask another about its copies.
const (
	ReplicaPing      = "ping"
	ReplicaInventory = "inventory"
	ReplicaFetch     = "fetch"
	ReplicaTakeOver  = "take-over"
)

// Replica is where a node takes one kind of request from the others.
func Replica(node, request string) string { return "joinbus.replica." + node + "." + request }
