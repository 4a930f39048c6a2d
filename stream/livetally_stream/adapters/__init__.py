"""The log: the one durable record of everything that was said. Redis can be rebuilt from it."""

from livetally_stream.adapters.log import Log
from livetally_stream.config import Config


def open_log(config: Config) -> Log:
    if config.kafka:
        from livetally_stream.adapters.kafka.log import KafkaLog

        return KafkaLog(config)
    from livetally_stream.adapters.sqlite.log import SqliteLog

    return SqliteLog(config.log_file)
