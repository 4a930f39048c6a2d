"""The log on Kafka, and the Faust app that delivers it to a worker."""
