# The whole stack on one machine. Agents send to localhost:4317; Grafana is at localhost:3000.
#
#   docker compose up -d                           # With Jaeger.
#   COMPOSE_PROFILES=tempo docker compose up -d    # With Tempo.
#   docker compose --profile '*' down
#
# Nothing here asks for a password, so every port is published on loopback only.

name: thoughtspan

x-backend: &backend ${COMPOSE_PROFILES:-jaeger}
x-configs: &configs ./collector-config:/etc/thoughtspan:ro

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config=/etc/thoughtspan/collector.yaml]
    environment:
      COLLECTOR_OTLP_GRPC: 0.0.0.0:4317
      COLLECTOR_OTLP_HTTP: 0.0.0.0:4318
      COLLECTOR_PROMETHEUS: 0.0.0.0:8889
      COLLECTOR_TELEMETRY_HOST: 0.0.0.0
      # Tempo takes the same protocol, so only the host differs.
      JAEGER_OTLP_GRPC: ${COMPOSE_PROFILES:-jaeger}:4317
    volumes: [*configs]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    depends_on: [*backend]

  jaeger:
    # Later releases lack the search route that Grafana calls.
    image: jaegertracing/jaeger:2.20.0
    # The empty name selects it when no profile is given.
    profiles: [jaeger, ""]
    command: [--config=/etc/thoughtspan/jaeger.yaml]
    environment:
      JAEGER_OTLP_GRPC: 0.0.0.0:4317
      JAEGER_UI: 0.0.0.0:16686
    volumes: [*configs]
    ports: ["127.0.0.1:16686:16686"]

  tempo:
    image: grafana/tempo:3.0.3
    profiles: [tempo]
    command: [-target=all, -config.file=/etc/thoughtspan/tempo.yaml]
    volumes: [*configs, "tempo:/var/tempo"]
    ports: ["127.0.0.1:3200:3200"]

  prometheus:
    image: prom/prometheus:v3.14.0
    command:
      - --config.file=/etc/thoughtspan/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
      - --web.external-url=http://localhost:9090
    environment:
      # For the links in alerts.
      THOUGHTSPAN_BACKEND: *backend
      GRAFANA_URL: ${GRAFANA_URL:-http://localhost:3000}
      RUNBOOK_URL: ${RUNBOOK_URL:-}
    volumes: [*configs, "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.35.0
    command:
      - --config.file=/etc/thoughtspan/alertmanager.yaml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://localhost:9093
    volumes: [*configs, "alertmanager:/alertmanager"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:13.2.3
    environment:
      THOUGHTSPAN_BACKEND: *backend
      # A link in an alert opens without signing in, read-only.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      # No usage reports, and no other calls out.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      # Keep the data source plugins that came with the image.
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

volumes:
  tempo:
  prometheus:
  alertmanager:
  grafana:
