# Prometheus alert rules. They assume that weaver is scraped as the job "weaver".
groups:
  - name: weaver
    rules:
      - alert: WeaverDown
        expr: up{job="weaver"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: WeaverClusterDown
        expr: count by (cluster) (weaver_cluster_up == 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} instances cannot reach cluster {{ $labels.cluster }}."
          description: Topics on other clusters still work. weaver check --connect names the cause.

      - alert: WeaverBrokerUnreachable
        expr: count by (cluster, broker) (weaver_broker_unreachable)
        for: 1m # a broker that has crashed stays listed until it is fenced
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} instances cannot connect to broker {{ $labels.broker }} of cluster {{ $labels.cluster }}."
          description: The log has its advertised address. Check advertised.listeners, and the network.

      - alert: WeaverStrayCopy
        expr: count by (view, topic, cluster) (weaver_topic_stray_copy)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Topic {{ $labels.topic }} of view {{ $labels.view }} has a stray copy on cluster {{ $labels.cluster }}."
          description: Delete the copy, or add an exact rule for the name. The log names both.

      - alert: WeaverLogBlocked
        expr: rate(weaver_log_dropped_lines_total[5m]) > 0 or min_over_time(weaver_log_queued_audit_bytes[2m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its log."
          description: Traffic continues, but admin writes are rejected while standard error is blocked.

      - alert: WeaverProduceErrors
        expr: >
          sum by (cluster, code) (rate(weaver_cluster_errors_total{api="Produce"}[5m]))
          / on (cluster) group_left
          sum by (cluster) (rate(weaver_cluster_requests_total{api="Produce"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of Produce requests to {{ $labels.cluster }} get {{ $labels.code }}."

      - alert: WeaverProduceSlow
        expr: >
          histogram_quantile(0.99, sum by (cluster, le) (rate(weaver_cluster_request_duration_seconds_bucket{api="Produce"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 of Produce to {{ $labels.cluster }} is {{ $value | humanizeDuration }}."

      - alert: WeaverConfigStale
        expr: weaver_config_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its config file, and runs an older one."
          description: The log says why. A restart would use the new file, or fail on it.

      - alert: WeaverRefusing
        expr: sum by (kind) (rate(weaver_refusals_total[5m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Clients keep asking for a {{ $labels.kind }} that weaver refuses."
          description: Each "refused" line in the log names the change that would allow it.

      - alert: WeaverNearConnectionLimit
        expr: weaver_connections / weaver_connections_limit > 0.8 or process_open_fds{job="weaver"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of limits.connections, or of its file descriptors."

      - alert: WeaverNearBufferLimit
        expr: weaver_buffered_bytes / weaver_buffered_bytes_limit > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value | humanizePercentage }} of limits.buffered_bytes."
          description: Clients or brokers read too slowly. At the limit, weaver closes stalled connections.
