package monitor

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/activity"
)

func TestProbesThroughALifetime(t *testing.T) {
	logger := slog.New(slog.DiscardHandler)
	s, err := Listen("127.0.0.1:0", logger)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	expect := func(path string, status int, text string) {
		t.Helper()
		w := httptest.NewRecorder()
		s.http.Handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if w.Code != status || !strings.Contains(w.Body.String(), text) {
			t.Errorf("%s: %d %s", path, w.Code, w.Body)
		}
	}
	expect("/healthz", http.StatusOK, "ok")
	expect("/readyz", http.StatusServiceUnavailable, "starting")
	expect("/metrics", http.StatusOK, "joinbus_ready 0\n")
	expect("/debug/pprof/", http.StatusNotFound, "")
	node := Node{Board: activity.NewBoard("a", logger), Memory: 7}
	s.Watch(func() []Node { return []Node{node} })
	expect("/readyz", http.StatusOK, "ready")
	expect("/metrics", http.StatusOK, `joinbus_memory_bytes{node="a"} 7`)
	node.Unready = "is stopping"
	expect("/readyz", http.StatusServiceUnavailable, "a is stopping")
	expect("/healthz", http.StatusOK, "ok")
	if _, err := Listen(strings.TrimPrefix(s.URL(), "http://"), logger); err == nil || !strings.Contains(err.Error(), "--monitor") {
		t.Errorf("a port in use gave %v", err)
	}
}
