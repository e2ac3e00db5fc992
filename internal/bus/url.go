package bus

import (
	"errors"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"
)

// Dial is nats.Connect with errors that do not quote the URLs, which may hold a password.
func Dial(urls string, options ...nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect(urls, options...)
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		err = errors.New("the server's URL is not nats://[USER:PASSWORD@]HOST[:PORT]; write signs in a password as %XX")
	}
	return conn, err
}

// WithoutSecrets returns server URLs as they may be shown. A password may hold
// any sign, even a comma, so everything from the scheme to the last @ goes.
func WithoutSecrets(urls string) string {
	scheme, rest, found := strings.Cut(urls, "://")
	if !found || strings.ContainsAny(scheme, ":@") {
		scheme, rest = "nats", urls
	}
	return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
}
