# The whole service on one machine. Its ports are published on loopback only.
name: livetally

x-livetally: &livetally
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  environment:
    LIVETALLY_KAFKA: kafka:19092
    LIVETALLY_REDIS: redis://redis:6379
    LIVETALLY_LOG_FORMAT: json
    LIVETALLY_PROBE_PORT: "8000"
    LIVETALLY_ADMIN_TOKEN: ${LIVETALLY_ADMIN_TOKEN:?set it to a secret, such as `openssl rand -hex 24` gives}
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 60s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')
    interval: 10s
    start_period: 20s
  depends_on:
    kafka:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  api:
    <<: *livetally
    command: [api, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *livetally
    command: [worker]
    deploy:
      replicas: 2

  resync:
    <<: *livetally
    command: [resync]

  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, kafka:19092]
      interval: 10s
      timeout: 20s
      start_period: 60s

  redis:
    image: valkey/valkey:9
    restart: unless-stopped
    # Snapshots are enough: the log replays whatever came after the last one.
    command: [valkey-server, --save, 60 1, --maxmemory-policy, noeviction]
    volumes: [redis:/data]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s

volumes:
  kafka:
  redis:
