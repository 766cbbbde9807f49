# Two Kafka clusters behind weaver, for clients on the host.
#
#   docker compose up --build
#   echo hello | kcat -b 127.0.0.1:9092 -P -t tokyo.greetings
#
# The status page is at http://127.0.0.1:9644/. Edit config/weaver.yaml, and weaver reloads it.
# Where the mount reports no close of the file, as Docker Desktop's may not, run docker compose kill -s HUP weaver.
x-broker: &broker
  KAFKA_NODE_ID: 1
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
  KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
  KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
  KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
  KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
  KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1

services:
  london:
    image: apache/kafka:4.4.0
    environment:
      <<: *broker
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://london:9092
  tokyo:
    image: apache/kafka:4.4.0
    environment:
      <<: *broker
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://tokyo:9092
  weaver:
    build: ../..
    depends_on: [london, tokyo] # it need not wait: it picks each cluster up when that answers
    read_only: true
    stop_grace_period: 40s # longer than limits.drain and limits.shutdown together
    volumes: ["./config:/etc/weaver:ro"]
    ports:
      - 127.0.0.1:9092:9092
      - 127.0.0.1:19100:19100
      - 127.0.0.1:19200:19200
      - 127.0.0.1:9644:9644
