"""The log, on Kafka or on SQLite. Kafka's client is imported only if it is used."""

from livetally_stream.config import Config
from livetally_stream.log.base import Log


def open_log(config: Config) -> Log:
    """Open the log: Kafka if it is configured, and otherwise the SQLite file.

    The log is the source of truth, and Redis can be rebuilt from it.
    """
    if config.kafka:
        from livetally_stream.log.kafka.log import KafkaLog

        return KafkaLog(config)
    from livetally_stream.log.sqlite.log import SqliteLog

    return SqliteLog(config.log_file)
