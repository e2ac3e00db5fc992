package activity

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
)

func begin(t *testing.T, b *Board, text string) context.Context {
	ctx, cancel := context.WithCancelCause(access.With(t.Context(), "ann"))
	ctx = b.Begin(ctx, "query", cancel)
	From(ctx).Describe(text)
	return ctx
}

func TestScopeHidesOthersRequests(t *testing.T) {
	for scope, reaches := range map[Scope]bool{{Caller: "ann"}: true, {Caller: "bob"}: false, {}: false, {Caller: "bob", Everyone: true}: true} {
		b := NewBoard("node", slog.New(slog.DiscardHandler))
		ctx := begin(t, b, "SELECT 1")
		listed, found := len(b.List(scope)) == 1, b.Cancel(scope, From(ctx).ID())
		if stopped := ctx.Err() != nil; listed != reaches || found != reaches || stopped != reaches {
			t.Errorf("%+v: listed %v, found %v, stopped %v", scope, listed, found, stopped)
		}
	}
}

func TestARequestIsCountedOnce(t *testing.T) {
	b := NewBoard("node", slog.New(slog.DiscardHandler))
	good, bad := From(begin(t, b, "")), From(begin(t, b, ""))
	good.End(Work{Rows: 5}, nil)
	good.End(Work{Rows: 5}, context.Canceled)
	bad.End(Work{}, fault.New(fault.Busy, "full"))
	if tally := b.Tally("query"); tally.Requests != 2 || tally.Failed() != 1 || tally.Latest != fault.Busy || b.Work().Rows != 5 || len(b.present()) > 0 {
		t.Errorf("got %+v and %+v", tally, b.Work())
	}
}

func TestLongTextIsCutBetweenCharacters(t *testing.T) {
	b := NewBoard("node", slog.New(slog.DiscardHandler))
	begin(t, b, "x"+strings.Repeat("é", 1<<20))
	if text := b.List(Scope{Everyone: true})[0].Text; len(text) > maxText+3 || !utf8.ValidString(text) || !strings.HasSuffix(text, "é...") {
		t.Errorf("got %q", text)
	}
}
