package worker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func routes(ready func() error, metrics prometheus.Gatherer) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	return mux
}

// httpServer answers from the start, because a probe must not kill a worker that is recovering a large stream.
type httpServer struct {
	// url is empty if HTTP is off.
	url     string
	address net.Addr
	server  *http.Server
	routes  atomic.Pointer[http.ServeMux]
}

func startHTTP(address string, logger *slog.Logger) (*httpServer, error) {
	h := &httpServer{}
	h.server = &http.Server{
		Handler:           h,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	if address == "off" || address == "" {
		return h, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP on %s (%w): choose another host:port with --http, or turn it off with --http off", address, errors.Unwrap(err))
	}
	h.url, h.address = "http://"+listener.Addr().String(), listener.Addr()
	go func() { _ = h.server.Serve(listener) }() // returns when it is closed
	return h, nil
}

func (h *httpServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch routes := h.routes.Load(); {
	case r.URL.Path == "/healthz":
		fmt.Fprintln(w, "ok")
	case routes == nil:
		http.Error(w, "starting", http.StatusServiceUnavailable)
	default:
		routes.ServeHTTP(w, r)
	}
}
