# Tempo 3 as one process in a container, with traces on its disk. It listens on every interface.
#
#   tempo -target=all -config.file=tempo.yaml

server:
  http_listen_port: 3200
  # A trace is read back in one message, so these three sizes exceed max_bytes_per_trace.
  grpc_server_max_recv_msg_size: 100000000
  grpc_server_max_send_msg_size: 100000000

querier:
  frontend_worker:
    grpc_client_config:
      max_send_msg_size: 100000000

distributor:
  # The default of 2048 cuts prompts and results with no marker, and breaks their JSON.
  # This is the most that THOUGHTSPAN_MAX_CONTENT_BYTES allows.
  max_attribute_bytes: 1048576
  receivers:
    otlp:
      protocols:
        grpc:
          endpoint: 0.0.0.0:4317

storage:
  trace:
    backend: local
    wal:
      path: /var/tempo/wal
    local:
      path: /var/tempo/blocks

overrides:
  defaults:
    global:
      # The default of 5 MB refuses the end of a long run.
      max_bytes_per_trace: 50000000

usage_report:
  reporting_enabled: false
