"""The log and the workers' feed on Kafka."""
