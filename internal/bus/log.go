package bus

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/fault"
)

// serverLog adapts slog. While servers start and stop they complain about each other's absence, which is no news.
type serverLog struct {
	logger  *slog.Logger
	fail    context.CancelCauseFunc
	serving atomic.Bool
	// routeTrouble is the last error before serving, which may say why a peer stays away.
	routeTrouble atomic.Pointer[string]

	starved  chan struct{}
	starving sync.Once

	mu   sync.Mutex
	said map[string]time.Time // by kind of message
}

func (l *serverLog) log(level slog.Level, format string, args []any) {
	if !l.serving.Load() {
		if level == slog.LevelError {
			l.routeTrouble.Store(new(fmt.Sprintf(format, args...)))
		}
		level = slog.LevelDebug
	}
	if level > slog.LevelDebug && l.repeats(format) {
		level = slog.LevelDebug
	}
	if ctx := context.Background(); l.logger.Enabled(ctx, level) {
		l.logger.Log(ctx, level, "nats", "message", fmt.Sprintf(format, args...))
	}
}

// repeatEvery spaces messages of one kind, such as those about each redial of a dead peer.
const repeatEvery = 30 * time.Second

func (l *serverLog) repeats(format string) bool {
	_, kind, prefixed := strings.Cut(format, " - ") // what comes before names a connection
	if !prefixed {
		kind = format
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.said, func(_ string, at time.Time) bool { return time.Since(at) > repeatEvery })
	_, said := l.said[kind]
	if !said {
		l.said[kind] = time.Now()
	}
	return said
}

func newServerLog(logger *slog.Logger, fail context.CancelCauseFunc) *serverLog {
	return &serverLog{logger: logger, fail: fail, starved: make(chan struct{}), said: map[string]time.Time{}}
}

func (l *serverLog) Tracef(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Debugf(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Noticef(format string, args ...any) { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log(slog.LevelWarn, format, args) }

func (l *serverLog) Errorf(format string, args ...any) {
	l.log(slog.LevelError, format, args)
	// The log is the one place where a server tells of every such failure.
	if disk.IsFull(fmt.Errorf(format, args...)) {
		l.starving.Do(func() { close(l.starved) })
	}
}

// Starved is closed once a server has failed to write to a full disk. It does not recover until it is restarted.
func (e *Embedded) Starved() <-chan struct{} { return e.log.starved }

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fail(fault.New(fault.Unavailable, format, args...))
	l.Errorf(format, args...)
}
