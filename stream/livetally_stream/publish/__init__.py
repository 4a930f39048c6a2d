"""The way out: events to Kafka's output topics and to subscribers."""
