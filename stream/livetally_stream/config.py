"""How a deployment is set up."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"


@dataclass(frozen=True)
class Config:
    data: Path = Path("livetally-data")
    redis: str | None = None
    kafka: str | None = None
    partitions: int = 8
    replication: int | None = None  # None leaves it to the number of brokers
    resync_interval: float = 60.0
    log_level: str = "info"

    @property
    def log_file(self) -> Path:
        return self.data / "log.sqlite3"

    @property
    def redis_folder(self) -> Path:
        return self.data / "redis"
