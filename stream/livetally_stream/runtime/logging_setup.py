"""Sets up logging, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from livetally_stream.config import Config


class _JsonFormatter(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "logger": record.name,
            "message": record.getMessage(),
            "project": getattr(record, "project", None),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in fields.items() if value is not None})


def start_logging(config: Config, role: str) -> None:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(_JsonFormatter(role) if config.log_format == "json" else text)
    logging.basicConfig(handlers=[handler], level=logging.ERROR)
    logging.captureWarnings(True)
    logging.getLogger("livetally_stream").setLevel(config.log_level.upper())
    if config.log_level != "debug":  # they log every retry of failures that we report once
        for library in ("aiokafka", "faust", "mode", "asyncio"):
            logging.getLogger(library).setLevel(logging.CRITICAL)
        # Dask sets its own loggers' levels when it is imported.
        handler.addFilter(lambda record: not record.name.startswith("distributed"))
