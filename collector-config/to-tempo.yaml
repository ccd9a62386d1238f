# Over collector.yaml: traces go to Tempo instead of Jaeger. Tempo's own config is tempo.yaml.

exporters:
  otlp_grpc/traces:
    endpoint: ${env:TEMPO_OTLP_GRPC:-127.0.0.1:14317}
