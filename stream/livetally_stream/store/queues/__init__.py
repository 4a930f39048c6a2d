"""A project's queues in Redis: work for its owners, and events for subscribers and webhooks."""
