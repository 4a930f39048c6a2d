"""Compacts a project's log, which is also how annotators and items are erased.

Kafka cannot delete one message, only all those before an offset. So a compaction copies the records
still in force to the end of the topic, and deletes what came before. An erasure is a compaction
that leaves someone or something out. This is not Kafka's own compaction by key.

The project is then wiped from Redis and replayed from the log. That costs more than editing Redis
in place would. But a person's id is in a dozen keys, in events and in other annotators' reviews,
and a wipe cannot miss one.

In this package, the "subjects" are the annotators and items that are being erased.
"""
