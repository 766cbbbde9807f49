listeners:
  - address: 127.0.0.1:9092
    advertise: localhost
    broker_ports: 20000
  - address: 0.0.0.0:9443
    advertise: "b{node}.kafka.example.com:443"
    tls: {cert: tls.crt, key: tls.key, client_ca: ca.crt}
    sasl: [PLAIN, scram-sha-512, OAUTHBEARER]
http: 127.0.0.1:9644
cluster_id: woven
snapshot: state/topology
limits: {produce_bytes: 10MiB, request_bytes: 65536, idle: 1h30m, connections: 500}

clusters:
  tokyo:
    id: 2
    bootstrap: ["kafka-b1:9093", "kafka-b2:9093"]
    broker_ids: [0-2, 100]
    tls: {ca: ca.crt}
    sasl: {mechanism: SCRAM-SHA-512, username: weaver, password: "${TOKYO_PASSWORD}"}
    cordoned: true
  london: {id: 1, bootstrap: "kafka-a:9092"}
catalog: {cluster: london}

topics:
  - {name: orders, cluster: london}
  - {name: payments, cluster: tokyo, topic: payments-v2}
  - {name: "ml.*", cluster: tokyo, topic: "features-*"}
  - {name: "audit-*", cluster: london, allow: [read]}
  - {name: "secret-*", allow: []}
  - {name: "team.*", cluster: [london, tokyo], catalog: true, create: spread}
  - name: "*"
    cluster: [tokyo, london]
    collisions: first
    create_by_config:
      - {when: {remote.storage.enable: true}, cluster: london}
groups:
  - {name: "billing-*", cluster: tokyo}
transactions:
  - {name: "billing-*", cluster: tokyo, transaction: "b.*"}
operator: true

users:
  dashboard: {password_file: dashboard.txt}
oauth: {issuer: "https://login.example.com", audience: kafka}
