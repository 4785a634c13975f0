# Kafka, two workers, Prometheus and Grafana on one machine. Every port is published on loopback only.
name: skipwise

x-worker: &worker
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    SKIPWISE_BROKERS: kafka:19092
    SKIPWISE_STANDBYS: 1
    SKIPWISE_WEB_TOKEN: ${SKIPWISE_WEB_TOKEN:?set it to a long random string}
    SKIPWISE_METRICS_TOKEN: ${SKIPWISE_METRICS_TOKEN:?set it to another long random string}
  depends_on:
    kafka:
      condition: service_healthy
  networks:
    default:
      aliases: [workers]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s
    restart: unless-stopped

  # Any worker answers for any listener, so one published port serves them all.
  front:
    <<: *worker
    ports: ["127.0.0.1:6066:6066"]

  worker:
    <<: *worker

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    secrets: [token]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password of its own}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/skipwise.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/skipwise.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/skipwise.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/skipwise.json:ro
    restart: unless-stopped

secrets:
  token:
    environment: SKIPWISE_METRICS_TOKEN

volumes:
  kafka:
  prometheus:
