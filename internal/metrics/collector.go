package metrics

import (
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/topic-weaver/weaver/internal/version"
)

// Reading is a running weaver, as one scrape finds it.
type Reading struct {
	Clusters []Cluster
	Handled  *Traffic // the clients' requests that were decoded rather than relayed
	Refusals *Refusals
	Reloads  *Reloads

	Connections, ConnectionLimit int64
	BufferedBytes, BufferLimit   int64
	ConnectionFaults             uint64

	DroppedLogLines  uint64
	QueuedAuditBytes int64

	StrayCopies []StrayCopy
}

// StrayCopy is a topic that appeared on Cluster while its name was in use on another.
type StrayCopy struct{ View, Topic, Cluster string }

// maxStrayCopySeries bounds the only series whose labels hold a topic's name.
const maxStrayCopySeries = 100

// Cluster is one cluster's part of a Reading.
type Cluster struct {
	Name    string
	Up      bool
	Brokers int
	Traffic *Traffic

	UnreachableBrokers []int32 // by the cluster's own IDs
}

// NewRegistry returns weaver's metrics, with those of the process and the Go runtime.
func NewRegistry(read func() Reading) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(read), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

var described []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc("weaver_"+name, help, labels, nil)
	described = append(described, desc)
	return desc
}

var (
	clusterTraffic = describeTraffic("cluster_", "sent to a cluster", "cluster", "api")
	handledTraffic = describeTraffic("handled_", "from clients that weaver decoded rather than relayed", "api")

	clusterUp         = describe("cluster_up", "1 if the cluster answered its last health check.", "cluster")
	clusterBrokers    = describe("cluster_brokers", "Brokers that the cluster last listed.", "cluster")
	connections       = describe("connections", "Open client connections.")
	connectionLimit   = describe("connections_limit", "The config's limits.connections.")
	connectionFaults  = describe("connection_faults_total", "Client connections that were refused or closed over a fault, such as a failed login or a limit.")
	bufferedBytes     = describe("buffered_bytes", "Memory that connections hold for frames.")
	bufferLimit       = describe("buffered_bytes_limit", "The config's limits.buffered_bytes.")
	refusals          = describe("refusals_total", "Topics, groups and other items that weaver itself refused.", "kind")
	reloads           = describe("reloads_total", "Attempts to reload the config.", "result")
	configStale       = describe("config_stale", "1 if the last reload was refused, so that an older config is in use.")
	droppedLogLines   = describe("log_dropped_lines_total", "Log lines that were dropped because standard error was blocked or closed.")
	queuedAuditBytes  = describe("log_queued_audit_bytes", "Audit lines that wait for standard error.")
	brokerUnreachable = describe("broker_unreachable", "1 for a listed broker that accepts no connection at its advertised address.", "cluster", "broker")
	strayCopy         = describe("topic_stray_copy", "1 for a topic that appeared on this cluster while its name was in use on another.", "view", "topic", "cluster")
	strayCopyCount    = describe("topic_stray_copies", "Topics that appeared on a second cluster while their names were in use.")
	buildInfo         = describe("build_info", "Always 1.", "version", "go")
)

type trafficDescs struct{ requests, requestBytes, responseBytes, latency, errors *prometheus.Desc }

func describeTraffic(prefix, which string, labels ...string) trafficDescs {
	return trafficDescs{
		requests:      describe(prefix+"requests_total", "Requests "+which+".", labels...),
		requestBytes:  describe(prefix+"request_bytes_total", "Bytes in the requests "+which+".", labels...),
		responseBytes: describe(prefix+"response_bytes_total", "Bytes in the responses to requests "+which+".", labels...),
		latency:       describe(prefix+"request_duration_seconds", "Time to the end of the response, for requests "+which+".", labels...),
		errors:        describe(prefix+"errors_total", "Responses that held an error code, for requests "+which+".", append(labels, "code")...),
	}
}

type collector func() Reading

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range described {
		out <- desc
	}
}

func (read collector) Collect(out chan<- prometheus.Metric) {
	r, s := read(), scrape(out)
	for _, c := range r.Clusters {
		s.flag(clusterUp, c.Up, c.Name)
		s.gauge(clusterBrokers, int64(c.Brokers), c.Name)
		s.traffic(clusterTraffic, c.Traffic, c.Name)
		for _, brokerID := range c.UnreachableBrokers {
			s.gauge(brokerUnreachable, 1, c.Name, strconv.Itoa(int(brokerID)))
		}
	}
	s.gauge(strayCopyCount, int64(len(r.StrayCopies)))
	for _, stray := range r.StrayCopies[:min(len(r.StrayCopies), maxStrayCopySeries)] {
		s.gauge(strayCopy, 1, stray.View, stray.Topic, stray.Cluster)
	}
	s.traffic(handledTraffic, r.Handled)
	s.gauge(connections, r.Connections)
	s.gauge(connectionLimit, r.ConnectionLimit)
	s.counter(connectionFaults, r.ConnectionFaults)
	s.gauge(bufferedBytes, r.BufferedBytes)
	s.gauge(bufferLimit, r.BufferLimit)
	for kind, count := range r.Refusals.byKind() {
		s.counter(refusals, count, kind)
	}
	s.counter(reloads, r.Reloads.Applied(), "applied")
	s.counter(reloads, r.Reloads.refused.Load(), "refused")
	s.flag(configStale, r.Reloads.Stale())
	s.counter(droppedLogLines, r.DroppedLogLines)
	s.gauge(queuedAuditBytes, r.QueuedAuditBytes)
	s.gauge(buildInfo, 1, version.String(), runtime.Version())
}

type scrape chan<- prometheus.Metric

func (s scrape) counter(desc *prometheus.Desc, value uint64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func (s scrape) gauge(desc *prometheus.Desc, value int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func (s scrape) flag(desc *prometheus.Desc, set bool, labels ...string) {
	var value int64
	if set {
		value = 1
	}
	s.gauge(desc, value, labels...)
}

func (s scrape) traffic(descs trafficDescs, traffic *Traffic, owner ...string) {
	for key, api := range traffic.used() {
		labels := append(owner, key.Name())
		s.counter(descs.requests, api.Requests(), labels...)
		s.counter(descs.requestBytes, api.requestBytes.Load(), labels...)
		s.counter(descs.responseBytes, api.responseBytes.Load(), labels...)
		s <- api.histogram(descs.latency, labels)
		for code := range api.errors {
			if count := api.errors[code].Load(); count > 0 {
				s.counter(descs.errors, count, append(labels, codeName(code))...)
			}
		}
	}
}

func (a *API) histogram(desc *prometheus.Desc, labels []string) prometheus.Metric {
	var count uint64
	buckets := make(map[float64]uint64, len(latencyBounds))
	for i, bound := range latencyBounds {
		count += a.latencies[i].Load()
		buckets[bound.Seconds()] = count
	}
	count += a.latencies[len(latencyBounds)].Load()
	return prometheus.MustNewConstHistogram(desc, count, time.Duration(a.latencySum.Load()).Seconds(), buckets, labels...)
}
