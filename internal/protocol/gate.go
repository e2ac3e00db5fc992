package protocol

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// Gate says who may make requests. With the zero value, whoever reaches a request subject is an administrator.
type Gate struct {
	// Callers are those whose accounts import the request subjects under their names.
	Callers []access.Caller
	// Check tests a privilege of the context's caller.
	Check func(context.Context, access.Privilege, access.Object) error
	// Departed, if set, reports whether the sender of a query with these headers has disconnected.
	Departed func(nats.Header) bool
}

// selfChecking lists the subjects whose handlers check each object that they touch. Every other is for administrators.
var selfChecking = []string{subjects.Query, subjects.Load, subjects.Status}

// identify reads only what the NATS server wrote: the subject and the reply subject.
func (g Gate) identify(request *nats.Msg) (access.Caller, error) {
	user, named := subjects.Sender(request.Subject)
	switch caller := access.Caller(user); {
	case named && slices.Contains(g.Callers, caller):
		return caller, nil
	case named:
		return "", fault.New(fault.Denied, "the nodes do not know the account %q; name it in their --accounts", user)
	case len(g.Callers) > 0 && subjects.Imported(request.Reply):
		return "", fault.New(fault.Denied, "the request came from another account without its name; import %s as %s",
			subjects.From("ACCOUNT", request.Subject), request.Subject)
	default: // it shares the nodes' account, and so could change the catalog itself
		return access.Administrator, nil
	}
}

// guard holds the answer on a subject to that subject's rule.
func (g Gate) guard(subject string, answer func([]byte, *reply) error) func([]byte, *reply) error {
	if len(g.Callers) == 0 || slices.Contains(selfChecking, subject) {
		return answer
	}
	check := func(ctx context.Context) error { return g.Check(ctx, access.Admin, access.WholeCluster) }
	return func(body []byte, r *reply) error {
		if err := check(r.ctx); err != nil {
			return err
		}
		defer WhilePermitted(r.ctx, check)()
		return answer(body, r)
	}
}

// mayAnswer reports whether to publish to a reply subject that the other side chose.
func (l link) mayAnswer(reply string) bool {
	return subjects.SafeReply(reply) && (!l.inboxesOnly || subjects.Inbox(reply))
}
