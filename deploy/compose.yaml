# evalog on one machine. docs/deploy.md says how to make the secrets, and what has not been run.
name: evalog

x-evalog: &evalog
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    EVALOG_KAFKA: kafka:9092
    EVALOG_CLICKHOUSE: http://evalog:${CLICKHOUSE_PASSWORD:?}@clickhouse:8123/evalog
    EVALOG_OWNER_TOKEN: ${EVALOG_OWNER_TOKEN:?}
    EVALOG_SECRET_KEY: ${EVALOG_SECRET_KEY:?}
    EVALOG_LOG_LEVEL: info
  depends_on:
    kafka: { condition: service_healthy }
    clickhouse: { condition: service_healthy }
  # The default network is the way out, to models and webhooks.
  networks: [default, storage]
  # It reaps what flows leave behind.
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 60s
  restart: unless-stopped

services:
  server:
    <<: *evalog
    command: [serve]
    ports: ["127.0.0.1:4318:4318", "127.0.0.1:4317:4317"]

  worker:
    <<: *evalog
    command: [worker]
    deploy: { replicas: 2 }

  kafka:
    image: apache/kafka:4.4.0
    environment:
      CLUSTER_ID: ZXZhbG9nLWNvbXBvc2UtMQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: ["kafka:/var/lib/kafka/data"]
    networks: [storage]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 30s
      start_period: 60s
    stop_grace_period: 60s
    restart: unless-stopped

  clickhouse:
    image: clickhouse/clickhouse-server:26.12
    # The image's own user. Without this it starts as root.
    user: "101:101"
    environment:
      CLICKHOUSE_USER: evalog
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?}
      GRAFANA_CLICKHOUSE_PASSWORD: ${GRAFANA_CLICKHOUSE_PASSWORD:?}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./clickhouse/grafana-user.xml:/etc/clickhouse-server/users.d/grafana-user.xml:ro
      - ./clickhouse/no-query-logs.xml:/etc/clickhouse-server/config.d/no-query-logs.xml:ro
    networks: [storage, dashboards]
    ulimits: { nofile: 262144 }
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8123/ping"]
      interval: 10s
      start_period: 60s
    stop_grace_period: 60s
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.2
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?}
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GRAFANA_CLICKHOUSE_PASSWORD: ${GRAFANA_CLICKHOUSE_PASSWORD:?}
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/evalog.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/evalog.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/evalog.json:ro
    depends_on:
      clickhouse: { condition: service_healthy }
    # Kafka asks for no login, so Grafana shares no network with it.
    networks: [default, dashboards]
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 120s
    restart: unless-stopped

networks:
  storage: { internal: true }
  dashboards: { internal: true }

volumes:
  kafka:
  clickhouse:
  grafana:
