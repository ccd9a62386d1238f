# Over collector.yaml: traces go to Kafka, for kafka-consumer.yaml. Metrics stay here.

exporters:
  kafka:
    # One address, or a list: [kafka-1:9092, kafka-2:9092]
    brokers: ${env:KAFKA_BROKERS:-127.0.0.1:9092}
    traces:
      topic: ${env:KAFKA_TOPIC:-otlp_spans}
    # A trace reaches one consumer, whichever gateways its spans came through.
    partition_traces_by_id: true
    producer:
      required_acks: -1
      compression: zstd
    sending_queue:
      # Acknowledge only what Kafka has stored, so a gateway needs no disk.
      wait_for_result: true
      sizer: bytes
      queue_size: 100000000
      # Splits a large trace into records under the 1 MB that a stock broker takes.
      batch:
        sizer: bytes
        min_size: 200000
        max_size: 900000
        flush_timeout: 20ms

service:
  pipelines:
    traces:
      exporters: [kafka]
