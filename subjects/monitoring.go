package subjects

import "strings"

// Service is the name under which NATS micro finds the nodes.
const Service = "joinbus"

// Discovery lists the subjects of NATS micro, with PING, INFO or STATS as their
// second token. Unlike those of Public, they reach every node.
func Discovery() []string {
	return []string{"$SRV.*", "$SRV.*." + Service, "$SRV.*." + Service + ".*"}
}

// Kind is the short name of one of the subjects of Public.
func Kind(subject string) string { return strings.TrimPrefix(subject, "joinbus.") }

// Activity is where a node tells the others of the requests that it coordinates.
func Activity(node string) string { return "joinbus.activity." + node }
