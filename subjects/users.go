package subjects

import (
	"net/url"
	"strings"
)

// A user's NATS account imports the request subjects under a prefix of its
// own. The server rewrites the subject, so nothing that a client sends can
// change the name in it, as a crafted header or CONNECT could.
const (
	prefix     = "joinbus."
	fromPrefix = prefix + "from."
	forPrefix  = prefix + "for."
)

// Publish matches the subjects on which an ordinary user hands a node messages for streams and buckets.
const Publish = prefix + "publish.>"

// Published returns the subject that is meant by a message which came on From(user, Publish).
func Published(subject string) string {
	_, meant, _ := strings.Cut(strings.TrimPrefix(subject, fromPrefix), ".publish.")
	return meant
}

// FromAnyone matches the requests of every user.
const FromAnyone = fromPrefix + ">"

// Token spells a user's name as one token of a subject.
func Token(user string) string { return strings.ReplaceAll(url.QueryEscape(user), ".", "%2E") }

// From is where the nodes see the requests that a user makes on one of the Public subjects.
func From(user, public string) string {
	return fromPrefix + Token(user) + "." + strings.TrimPrefix(public, prefix)
}

// FromEach matches the From of every user.
func FromEach(public string) string { return fromPrefix + "*." + strings.TrimPrefix(public, prefix) }

// Sender returns the user of a subject made by From, and false for any other.
func Sender(subject string) (user string, ok bool) {
	rest, ok := strings.CutPrefix(subject, fromPrefix)
	token, _, _ := strings.Cut(rest, ".")
	user, _ = url.QueryUnescape(token) // a malformed token names nobody
	return user, ok
}

// For is where a node publishes what one user is to see on a subject that begins with "joinbus.".
func For(user, subject string) string {
	return forPrefix + Token(user) + "." + strings.TrimPrefix(subject, prefix)
}

// Inbox reports whether a subject is one for replies, such as _INBOX.x, _INBOX_ann.x or one that is Imported.
func Inbox(subject string) bool { return strings.HasPrefix(subject, "_") }

// Imported reports whether a request with this reply subject came from another account.
func Imported(reply string) bool { return strings.HasPrefix(reply, "_R_.") }
