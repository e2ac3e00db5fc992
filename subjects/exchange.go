package subjects

import "strings"

const exchangePrefix = "joinbus.exchange."

// ExchangeConsumer is the one consumer of each exchange stream.
const ExchangeConsumer = "node"

// ExchangeStream names the stream through which a node receives from the others.
func ExchangeStream(node string) string { return "JOINBUS_EXCHANGE_" + node }

// ExchangeInbox matches every subject of a node's exchange stream.
func ExchangeInbox(node string) string { return exchangePrefix + node + ".>" }

// ExchangeDelivery is where a node's consumer delivers, to one incarnation of that node.
func ExchangeDelivery(node, incarnation string) string {
	return "joinbus.delivery." + node + "." + incarnation
}

// Exchange carries what one node sends another within one join context.
func Exchange(to, context, from string) string {
	return exchangePrefix + to + "." + context + "." + from
}

// ParseExchange takes apart a subject made by Exchange.
func ParseExchange(subject string) (context, from string, ok bool) {
	rest, ok := strings.CutPrefix(subject, exchangePrefix)
	_, rest, _ = strings.Cut(rest, ".")
	context, from, _ = strings.Cut(rest, ".")
	return context, from, ok && context != "" && from != "" && !strings.Contains(from, ".")
}
