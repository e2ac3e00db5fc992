// Package subjects names every NATS subject, stream and bucket that joinbus uses.
package subjects

import "strings"

// The subjects on which clients make requests.
const (
	Query    = "joinbus.query"
	Load     = "joinbus.load"
	Status   = "joinbus.status"
	Register = "joinbus.register"
	Drain    = "joinbus.drain"
	Backup   = "joinbus.backup"
	Restore  = "joinbus.restore"
)

// Public lists the only subjects that lead from the clients' account to the engine.
func Public() []string { return []string{Query, Load, Status, Register, Drain, Backup, Restore} }

// QueueGroup is shared by the nodes, so that one of them takes each request.
const QueueGroup = "joinbus"

// OwnPrefix begins the name of every stream and bucket of joinbus.
const OwnPrefix = "JOINBUS_"

// The KV buckets.
const (
	CatalogBucket = "JOINBUS_CATALOG"
	RingBucket    = "JOINBUS_RING"
	MembersBucket = "JOINBUS_MEMBERS"
)

// Roll is where a starting server asks the others which cluster they belong to.
const Roll = "joinbus.roll"

// Heartbeats is where the nodes tell each other that they live.
const Heartbeats = "joinbus.heartbeats"

// Member is where a process asks whether another has its name.
func Member(node string) string { return "joinbus.member." + node }

// AssignmentKey is where RingBucket holds the assignment of shards to nodes.
const AssignmentKey = "assignment"

// SafeReply reports whether a node may publish to a reply subject that a client
// chose: it must be literal, and belong neither to NATS nor to the engine.
func SafeReply(reply string) bool {
	if strings.HasPrefix(reply, "$") || strings.HasPrefix(reply, "joinbus.") {
		return false
	}
	for token := range strings.SplitSeq(reply, ".") {
		if token == "" || token == "*" || token == ">" || strings.ContainsAny(token, " \t\r\n") {
			return false
		}
	}
	return true
}
