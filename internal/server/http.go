package server

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"golang.org/x/net/netutil"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/logqueue"
	"github.com/topic-weaver/weaver/internal/metrics"
	"github.com/topic-weaver/weaver/internal/status"
)

const (
	httpReadTimeout = 5 * time.Second
	// httpWriteTimeout allows for a listing that waits on a slow cluster.
	httpWriteTimeout = 30 * time.Second
	httpIdleTimeout  = 75 * time.Second // longer than the usual time between scrapes
	httpHeaderBytes  = 64 << 10         // a browser sends the cookies of everything on localhost
	// httpConnections keeps this port from taking the descriptors that Kafka's clients need.
	httpConnections = 1024
	// maxScrapes bounds the copies of the metrics that are in memory at once.
	maxScrapes = 16
)

// openHTTP serves metrics, health checks and the status page, until closeHTTP.
func (s *Server) openHTTP(cfg config.HTTP) error {
	if cfg.Address == "" {
		return nil
	}
	socket, err := listenHTTP(cfg.Address)
	if err != nil {
		return err
	}
	s.HTTP = socket.Addr().(*net.TCPAddr)
	errorLog, _ := zap.NewStdLogAt(s.log, zap.WarnLevel) // it fails only for a level that does not exist

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics.NewRegistry(s.reading), promhttp.HandlerOpts{ErrorLog: errorLog, MaxRequestsInFlight: maxScrapes}))
	routes.HandleFunc("GET /healthz", s.serveLiveness)
	routes.HandleFunc("GET /readyz", s.serveReadiness)
	if cfg.StatusPage {
		page := status.Page{Router: s.Router, Read: s.reading, LocalOnly: s.HTTP.IP.IsLoopback()}
		routes.Handle("GET /", page.Handler())
	} else {
		routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "The status page is off; status_page: true turns it on. See /metrics, /healthz and /readyz.", http.StatusNotFound)
		})
	}
	s.web = &http.Server{
		Handler: routes, ErrorLog: errorLog, MaxHeaderBytes: httpHeaderBytes,
		ReadTimeout: httpReadTimeout, WriteTimeout: httpWriteTimeout, IdleTimeout: httpIdleTimeout,
	}
	go func() {
		if err := s.web.Serve(netutil.LimitListener(socket, httpConnections)); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the http address is no longer served", zap.Error(err))
		}
	}()
	return nil
}

func listenHTTP(address string) (net.Listener, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot open the http address: %w; free that port, or change http (--http)", err)
	}
	return socket, nil
}

func (s *Server) closeHTTP() {
	if s.web != nil {
		_ = s.web.Close()
	}
}

func (s *Server) serveLiveness(w http.ResponseWriter, _ *http.Request) {
	if err := s.Proxy.CheckLoops(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// serveReadiness ignores the clusters' health. Every replica sees the same
// outage, so to take them out of service would spread it to the other clusters.
func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if !s.opened.Load() || s.draining.Load() || s.life.Err() != nil {
		http.Error(w, "starting or shutting down", http.StatusServiceUnavailable)
		return
	}
	if err := s.Proxy.CheckLoops(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	s.lastReadyProbe.Store(new(time.Now()))
	fmt.Fprintln(w, "ready")
}

func (s *Server) reading() metrics.Reading {
	limits, logs := s.Proxy.Limits(), logqueue.FromLogger(s.log)
	r := metrics.Reading{
		Handled: &s.Router.Handled, Refusals: &s.Router.Refusals, Reloads: &s.Reloads,
		Connections: s.Proxy.Connections(), ConnectionLimit: int64(limits.Connections), ConnectionFaults: s.Proxy.Faults(),
		BufferedBytes: s.Proxy.BufferedBytes(), BufferLimit: int64(limits.BufferedBytes),
		DroppedLogLines: logs.DroppedCount(), QueuedAuditBytes: int64(logs.AuditBytes()),
	}
	for _, c := range s.Router.Clusters() {
		cluster := metrics.Cluster{Name: c.Name, Up: c.Up(), Brokers: len(c.State().Brokers), Traffic: &c.Traffic}
		for _, broker := range c.UnreachableBrokers() {
			cluster.UnreachableBrokers = append(cluster.UnreachableBrokers, int32(broker.ID))
		}
		r.Clusters = append(r.Clusters, cluster)
	}
	for _, stray := range s.Router.StrayCopies() {
		r.StrayCopies = append(r.StrayCopies, metrics.StrayCopy{View: stray.View, Topic: stray.Name, Cluster: stray.Stray.Cluster})
	}
	return r
}
