# One machine, for trying Wayfix out. Only the API has a login, and every port is on loopback.
name: wayfix

# It has no `image`: Compose builds services side by side, and two builds of one tag collide.
x-wayfix: &wayfix
  build: { context: .., dockerfile: deploy/Dockerfile }
  environment: &servers
    WAYFIX_KAFKA: kafka:19092
    WAYFIX_REDIS: redis://redis:6379/0
    WAYFIX_DATABASE: sqlite:////history/recorder.sqlite

services:
  kafka:
    image: apache/kafka:4.1.2
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    restart: unless-stopped

  topics:
    <<: *wayfix
    command: [topics, --create]
    depends_on:
      kafka: { condition: service_healthy }

  worker:
    <<: *wayfix
    deploy: { replicas: 2 }
    restart: unless-stopped
    stop_grace_period: 40s
    depends_on:
      topics: { condition: service_completed_successfully }
      redis: { condition: service_started }

  recorder:
    <<: *wayfix
    command: [recorder]
    volumes: ["history:/history"]
    restart: unless-stopped
    depends_on:
      topics: { condition: service_completed_successfully }
      redis: { condition: service_started }

  tokens:
    <<: *wayfix
    command: [tokens, /tokens/tokens]
    volumes: ["tokens:/tokens"]

  api:
    <<: *wayfix
    command: [api, --retrain-every, 1d] # It has the labels, so it retrains each site.
    environment:
      <<: *servers
      WAYFIX_API_TOKENS_FILE: /tokens/tokens
    ports: ["127.0.0.1:8080:8000"] # Without the address, devices can reach it.
    volumes: ["tokens:/tokens:ro", "history:/history", "labels:/labels"]
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      topics: { condition: service_completed_successfully }
      tokens: { condition: service_completed_successfully }

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/wayfix.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/wayfix.json:/dashboards/wayfix.json:ro

volumes:
  kafka:
  redis:
  history:
  labels:
  tokens:
