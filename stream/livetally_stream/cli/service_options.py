"""Options of the service and its clients. Each can also come from an environment variable."""

import re
from importlib.util import find_spec
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import click

from livetally_stream.cli.options import Decorator, together
from livetally_stream.config import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_URL, SASL_MECHANISMS, Config

_MIN_TOKEN_LENGTH = 16


def _option(flag: str, **attributes: Any) -> Decorator:
    variable = "LIVETALLY_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_envvar=True, **attributes)


listening = together(
    _option("--host", default=DEFAULT_HOST, help="The address to listen on."),
    _option(
        "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, help="0 takes a free one."
    ),
)

_remote = together(
    _option("--url", default=DEFAULT_URL, help="Where the service is."),
    _option("--token", help="If the service needs one."),
)
remote_project = together(_option("--project", required=True), _remote)
remote_projects = together(
    click.option("--project", help="It is never taken from the environment."),
    click.option("--all-projects", is_flag=True, help="In place of --project."),
    _remote,
)
files_or_project = together(_option("--project", help="A running project, not files."), _remote)


class _Setting(click.types.StringParamType):
    name = "NAME=VALUE"
    envvar_list_splitter = ";"  # a value may hold spaces and commas


_PEM = click.Path(exists=True, dir_okay=False, path_type=Path)
log_location = together(
    _option(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        default=Config.data,
        help="Where embedded mode keeps its log and its Redis.",
    ),
    _option("--kafka", metavar="SERVERS", help="HOST:PORT,… of Kafka, to use as the log."),
    _option("--kafka-tls", is_flag=True, help="Use TLS, trusting the system's authorities."),
    _option("--kafka-ca", type=_PEM, help="Use TLS, trusting this authority."),
    _option("--kafka-cert", type=_PEM, help="Use TLS, and show this certificate."),
    _option("--kafka-key", type=_PEM, help="That certificate's key."),
    _option("--kafka-user", metavar="NAME", help="Log in by SASL."),
    _option("--kafka-password", metavar="SECRET", help="Better set by its variable."),
    _option(
        "--kafka-sasl",
        type=click.Choice(SASL_MECHANISMS, case_sensitive=False),
        default=Config.kafka_sasl,
    ),
    _option(
        "--kafka-oauth-url",
        metavar="URL",
        help="Log in with tokens from this endpoint. The user and password are the client's.",
    ),
    _option("--kafka-oauth-scope", metavar="SCOPE", help="What those tokens are asked for."),
    _option(
        "--kafka-setting",
        type=_Setting(),
        multiple=True,
        callback=lambda context, parameter, given: ";".join(given),
        help="Any other setting of librdkafka. In the variable, put ; between several.",
    ),
)


def storage(*, redis_required: bool) -> Decorator:
    explanation = "A Redis server, Cluster or Sentinel."
    return together(
        _option("--redis", metavar="URL", required=redis_required, help=explanation),
        log_location,
    )


def _check_length(ctx: object, parameter: object, secret: str | None) -> str | None:
    if secret is not None and (len(secret.strip()) < _MIN_TOKEN_LENGTH or not secret.isascii()):
        raise click.BadParameter(f"it needs {_MIN_TOKEN_LENGTH} or more random ASCII characters")
    return secret and secret.strip()


def _split_origins(ctx: object, parameter: object, given: tuple[str, ...]) -> tuple[str, ...]:
    origins = tuple(it.strip().rstrip("/") for text in given for it in text.split(",") if it)
    if not all(re.fullmatch(r"\*|[a-z][a-z-]*://[^/\s*]+", origin) for origin in origins):
        raise click.BadParameter("write it as https://game.example.org, or as *")
    return origins


access = together(
    _option(
        "--admin-token",
        metavar="SECRET",
        callback=_check_length,
        help="A token that is not in the log. Better set by its variable.",
    ),
    _option(
        "--cors-origin",
        metavar="ORIGIN",
        multiple=True,
        callback=_split_origins,
        help="Let pages from here use the API.",
    ),
    _option(
        "--rate-limit",
        type=click.IntRange(0),
        default=Config.rate_limit,
        help="Requests a second from one token or address; 0 for any number.",
    ),
    _option("--max-subscribers", type=click.IntRange(0), default=Config.max_subscribers),
    _option(
        "--max-lag",
        type=click.FloatRange(0),
        default=Config.max_lag,
        metavar="SECONDS",
        help="Answer 429 while the workers are further behind; 0 for never.",
    ),
)


def _split_networks(ctx: object, parameter: object, given: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(str(ip_network(it.strip())) for text in given for it in text.split(",") if it)
    except ValueError as error:
        raise click.BadParameter(f"{error}; write it as 10.0.0.0/8, or as one address") from None


webhooks = _option(
    "--webhook-network",
    metavar="CIDR",
    multiple=True,
    callback=_split_networks,
    help="Let webhooks be sent to these private addresses.",
)

probes = together(
    _option("--probe-port", type=click.IntRange(1, 65535), help="For /healthz and /readyz."),
    _option("--probe-host", default=DEFAULT_HOST, help="The address for them."),
)

new_topics = together(
    _option(
        "--partitions",
        type=click.IntRange(1),
        default=Config.partitions,
        help="For a new project's topics.",
    ),
    _option("--replication", type=click.IntRange(1), help="For new topics. By default, up to 3."),
)


def _check_dask(ctx: object, parameter: object, address: str | None) -> str | None:
    if address and not find_spec("distributed"):
        raise click.BadParameter("it needs Dask; run pip install 'livetally[dask]'")
    if address and not re.fullmatch(r"([a-z]+://)?[^/\s]+:\d{1,5}", address):
        raise click.BadParameter("write it as tcp://HOST:8786")
    return address or None


dask = _option(
    "--dask", metavar="ADDRESS", callback=_check_dask, help="Run the batch on this Dask scheduler."
)

resync_timer = _option(
    "--resync-interval",
    type=click.FloatRange(0),
    default=Config.resync_interval,
    metavar="SECONDS",
    help="How long changes may wait for a resync.",
)

logs = together(
    _option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"]),
        default=Config.log_level,
    ),
    _option("--log-format", type=click.Choice(["text", "json"]), default=Config.log_format),
)
