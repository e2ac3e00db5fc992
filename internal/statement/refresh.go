package statement

import (
	"context"
	"log/slog"
	"time"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/sql"
)

// restRatio keeps refreshes and merges to a fifth of the time, however fast the tables change.
const restRatio = 4

// KeepTables refreshes every index that is behind and merges small blocks, at intervals and
// while this node leads, until the context ends. Two nodes that both lead only waste work.
func (r *Runner) KeepTables(ctx context.Context, interval time.Duration, blockRows int, leads func() bool, logger *slog.Logger) {
	failures, merges := map[string]string{}, &compactor{Runner: r, blockRows: blockRows, logger: logger}
	ctx = access.With(ctx, access.Administrator)
	for rest := interval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		start := time.Now()
		if leads() {
			failures = r.refreshAll(ctx, failures, logger)
			merges.round(ctx)
		}
		rest = max(interval, restRatio*time.Since(start))
	}
}

// refreshAll returns why each index failed, and logs the reasons that are new.
func (r *Runner) refreshAll(ctx context.Context, earlier map[string]string, logger *slog.Logger) map[string]string {
	failures := map[string]string{}
	all, _ := (&attempt{Runner: r}).everyIndex(ctx) // a catalog that is out of reach is tried again
	for _, found := range all {
		if coverage, err := found.table.Coverage(ctx, found.index); err == nil && coverage.Current() {
			continue
		}
		name := found.index.Name
		err := r.refreshNamed(ctx, name)
		if err == nil || failedWith(err, fault.NotFound) || ctx.Err() != nil {
			continue
		}
		if failures[name] = err.Error(); earlier[name] != failures[name] {
			logger.Warn("an index was not refreshed", "index", name, "error", err)
		}
	}
	return failures
}

func (r *Runner) refreshNamed(ctx context.Context, index string) error {
	_, err := r.repeat(ctx, &protocol.Query{}, &result{}, func(a *attempt) error {
		return a.run(ctx, &sql.RefreshIndex{Index: sql.Name{Text: index, Quoted: true}})
	})
	return err
}
