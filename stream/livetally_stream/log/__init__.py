"""The log: the one durable record of everything that was said. Redis can be rebuilt from it."""

from livetally_stream.config import Config
from livetally_stream.log.base import Log


def open_log(config: Config) -> Log:
    if config.kafka:
        from livetally_stream.log.kafka import KafkaLog

        return KafkaLog(config)
    from livetally_stream.log.sqlite import SqliteLog

    return SqliteLog(config.log_file)
