package monitor

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/joinbus/joinbus/internal/fault"
)

const (
	requestTimeout = 10 * time.Second
	maxScrapes     = 4
)

// Server is the HTTP side of one process.
type Server struct {
	http  http.Server
	url   string
	nodes atomic.Pointer[func() []Node] // nil until they have started
	ended chan struct{}
}

// Listen answers at once, so that a process that waits for its peers is seen to be alive.
func Listen(address string, logger *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot listen on %q for --monitor: %v", address, err)
	}
	s := &Server{url: "http://" + listener.Addr().String(), ended: make(chan struct{})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(s.collect), collectors.NewGoCollector(), collectors.NewBuildInfoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.readiness)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	s.http = http.Server{
		Handler: mux, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	go func() {
		defer close(s.ended)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("monitoring stopped", "error", err)
		}
	}()
	logger.Info("monitoring", "url", s.url)
	return s, nil
}

// URL is where the server listens.
func (s *Server) URL() string { return s.url }

// Watch says that the nodes have started, and how to look at them.
func (s *Server) Watch(nodes func() []Node) { s.nodes.Store(&nodes) }

func (s *Server) look() []Node {
	if nodes := s.nodes.Load(); nodes != nil {
		return (*nodes)()
	}
	return nil
}

// unready says why the process should get no requests, or nothing if it should.
func unready(nodes []Node) string {
	if len(nodes) == 0 {
		return "starting"
	}
	for _, node := range nodes {
		if name, _ := node.Board.Node(); node.Unready != "" {
			return name + " " + node.Unready
		}
	}
	return ""
}

func (s *Server) readiness(w http.ResponseWriter, _ *http.Request) {
	if reason := unready(s.look()); reason != "" {
		http.Error(w, reason, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// Close drops every connection.
func (s *Server) Close() {
	_ = s.http.Close() // fails only if the listener already has
	<-s.ended
}
