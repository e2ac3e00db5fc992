package election

import (
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// APIPrefix returns the start of JetStream's subjects, for the requests that are made without the client library.
func APIPrefix(js jetstream.JetStream) string {
	switch options := js.Options(); {
	case options.Domain != "":
		return "$JS." + options.Domain + ".API."
	case options.APIPrefix != "":
		return strings.TrimSuffix(options.APIPrefix, ".") + "."
	default:
		return jetstream.DefaultAPIPrefix
	}
}
