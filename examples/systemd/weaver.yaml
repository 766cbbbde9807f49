http: 127.0.0.1:9644
snapshot: /var/lib/weaver/topology

clusters:
  london: {id: 1, bootstrap: "kafka-a:9092"}
  tokyo:
    id: 2
    bootstrap: "kafka-b:9093"
    tls: {}
    sasl:
      mechanism: SCRAM-SHA-512
      username: weaver
      password_file: "${CREDENTIALS_DIRECTORY}/tokyo" # from LoadCredential in the unit
