"""Sends projects' events to Kafka's output topics, to subscribers and to webhooks."""
