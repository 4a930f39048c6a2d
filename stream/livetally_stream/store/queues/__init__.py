"""A project's queues in Redis: work for its workers, and events for subscribers and webhooks."""
