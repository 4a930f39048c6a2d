"""The settings of a deployment: its servers, logins, limits and logging."""

from dataclasses import dataclass, field
from pathlib import Path

from livetally_stream.errors import StorageError

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")


@dataclass(frozen=True)
class Config:
    data: Path = Path("livetally-data")
    redis: str | None = field(default=None, repr=False)
    kafka: str | None = None
    kafka_tls: bool = False
    kafka_ca: Path | None = None
    kafka_cert: Path | None = None
    kafka_key: Path | None = None
    kafka_sasl: str = "PLAIN"
    kafka_user: str | None = None
    kafka_password: str | None = field(default=None, repr=False)
    kafka_oauth_url: str | None = field(default=None, repr=False)
    kafka_oauth_scope: str | None = None
    kafka_setting: str = field(default="", repr=False)  # NAME=VALUE;NAME=VALUE
    dask: str | None = None  # the scheduler that runs resyncs
    partitions: int = 8
    replication: int | None = None  # None leaves it to the number of brokers
    resync_interval: float = 60.0
    admin_token: str | None = field(default=None, repr=False)
    # The demo's own admin token. Unlike admin_token, it does not make tokens necessary for others.
    demo_token: str | None = field(default=None, repr=False)
    cors_origin: tuple[str, ...] = ()
    webhook_network: tuple[str, ...] = ()  # private ones that webhooks may be sent to
    rate_limit: int = 5000
    max_subscribers: int = 2000
    max_lag: float = 60.0
    log_level: str = "info"
    log_format: str = "text"

    @property
    def log_file(self) -> Path:
        return self.data / "log.sqlite3"

    @property
    def redis_folder(self) -> Path:
        return self.data / "redis"

    def check_has_log(self) -> None:
        if not self.kafka and not self.log_file.exists():
            raise StorageError(
                f"there is no log in {self.data}; pass --data DIR or --kafka SERVERS"
            )
