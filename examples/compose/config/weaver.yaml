listeners:
  # compose.yaml publishes the ports on the host's loopback only.
  - {address: "0.0.0.0:9092", advertise: 127.0.0.1, anonymous: true}
http: 0.0.0.0:9644
status_page: true

clusters:
  # With broker_ids, each cluster's one broker has a known port: 19100 and 19200.
  london: {id: 1, bootstrap: "london:9092", broker_ids: [1]}
  tokyo: {id: 2, bootstrap: "tokyo:9092", broker_ids: [1]}

topics:
  - {name: "tokyo.*", cluster: tokyo, topic: "*"}
  - {name: "*", cluster: london}
