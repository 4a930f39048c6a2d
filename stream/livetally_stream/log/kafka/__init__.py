"""The log on Kafka, and the Faust app that delivers it to a worker.

Two client libraries share the work. confluent-kafka (librdkafka) produces, administers and scans.
Faust, on aiokafka, is the consumer group and the agent, and `fetcher.py` sends aiokafka's fetch
requests on the agent's own loop, which saves a hop between threads. Asking where a topic ends, and
deleting its messages, also go through aiokafka, because librdkafka 2.16 can corrupt memory when
such a request times out.
"""
