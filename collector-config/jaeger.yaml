# Jaeger 2 behind the collector, with traces in memory: a restart forgets them.
#
#   jaeger --config collector-config/jaeger.yaml
#
# With no config Jaeger takes the collector's ports; these defaults let both run on one machine.
# Every address is a variable. In a container, set JAEGER_OTLP_GRPC and JAEGER_UI to 0.0.0.0:PORT.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:JAEGER_OTLP_GRPC:-127.0.0.1:14317}

exporters:
  jaeger_storage_exporter:
    trace_storage: traces

extensions:
  jaeger_storage:
    backends:
      traces:
        memory:
          max_traces: ${env:JAEGER_MAX_TRACES:-10000}

  jaeger_query:
    # Otherwise Jaeger traces its own queries to localhost:4317, among the agents' runs.
    enable_tracing: false
    storage:
      traces: traces
    http:
      endpoint: ${env:JAEGER_UI:-127.0.0.1:16686}
    # Unused here, but left unset it listens on every interface.
    grpc:
      endpoint: ${env:JAEGER_QUERY_GRPC:-127.0.0.1:16685}

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics:
      level: none
