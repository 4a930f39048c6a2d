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
    _option("--host", default=DEFAULT_HOST, help="The address that the API listens on."),
    _option(
        "--port",
        type=click.IntRange(0, 65535),
        default=DEFAULT_PORT,
        help="The port that the API listens on. With 0, it takes any free port.",
    ),
)

_remote = together(
    _option("--url", default=DEFAULT_URL, help="The address of the running service."),
    _option("--token", help="The access token, if the service needs one."),
)
remote_project = together(
    _option(
        "--project",
        required=True,
        metavar="NAME",
        help="The name of the project in the running service.",
    ),
    _remote,
)
remote_projects = together(
    click.option(
        "--project",
        metavar="NAME",
        help="The name of the project. For safety, this command never takes it from the "
        "environment.",
    ),
    click.option(
        "--all-projects",
        is_flag=True,
        help="Work on the annotator in every project, in place of --project.",
    ),
    _remote,
)
files_or_project = together(
    _option(
        "--project",
        metavar="NAME",
        help="Use this project of a running service, in place of files.",
    ),
    _remote,
)


class _Setting(click.types.StringParamType):
    name = "NAME=VALUE"
    envvar_list_splitter = ";"  # a value may hold spaces and commas


_PEM = click.Path(exists=True, dir_okay=False, path_type=Path)
log_location = together(
    _option(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        default=Config.data,
        metavar="DIR",
        help="The folder for the SQLite log and the service's own Redis, which are used when "
        "there is no --kafka or no --redis.",
    ),
    _option(
        "--kafka",
        metavar="SERVERS",
        help="Keep the log in Kafka, at these brokers: HOST:PORT, or several with commas between "
        "them. See docs/operations/kafka.md.",
    ),
    _option(
        "--kafka-tls",
        is_flag=True,
        help="Connect to Kafka by TLS, trusting the system's certificate authorities.",
    ),
    _option(
        "--kafka-ca",
        type=_PEM,
        help="Connect to Kafka by TLS, trusting the certificate authority in this PEM file.",
    ),
    _option(
        "--kafka-cert",
        type=_PEM,
        help="Connect to Kafka by TLS, presenting the client certificate in this PEM file.",
    ),
    _option("--kafka-key", type=_PEM, help="The PEM file with the private key of --kafka-cert."),
    _option("--kafka-user", metavar="NAME", help="Log in to Kafka by SASL, as this user."),
    _option(
        "--kafka-password",
        metavar="SECRET",
        help="The password of --kafka-user. Prefer the environment variable, since other users "
        "of the machine can see a command line.",
    ),
    _option(
        "--kafka-sasl",
        type=click.Choice(SASL_MECHANISMS, case_sensitive=False),
        default=Config.kafka_sasl,
        help="The SASL mechanism to log in with. --kafka-oauth-url implies OAUTHBEARER.",
    ),
    _option(
        "--kafka-oauth-url",
        metavar="URL",
        help="Log in to Kafka with tokens from this OpenID Connect token endpoint. --kafka-user "
        "and --kafka-password are then the client's id and secret.",
    ),
    _option(
        "--kafka-oauth-scope", metavar="SCOPE", help="The scope to request from --kafka-oauth-url."
    ),
    _option(
        "--kafka-setting",
        type=_Setting(),
        multiple=True,
        callback=lambda context, parameter, given: ";".join(given),
        metavar="NAME=VALUE",
        help="Set any other setting of librdkafka. In the environment variable, put `;` between "
        "settings.",
    ),
)


def storage(*, redis_required: bool) -> Decorator:
    explanation = "The URL of a Redis server, Cluster or Sentinel. See docs/operations/redis.md."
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
        help="An admin's token of 16 or more characters, which is never stored. Prefer the "
        "environment variable. See docs/operations/access.md.",
    ),
    _option(
        "--cors-origin",
        metavar="ORIGIN",
        multiple=True,
        callback=_split_origins,
        help="Let web pages from this origin use the API, as in `https://game.example.org`.",
    ),
    _option(
        "--rate-limit",
        type=click.IntRange(0),
        default=Config.rate_limit,
        help="The requests a second that each API replica allows one token or, without a token, "
        "one address. 0 turns the limit off.",
    ),
    _option(
        "--max-subscribers",
        type=click.IntRange(0),
        default=Config.max_subscribers,
        help="The number of event streams that each API replica keeps open at once.",
    ),
    _option(
        "--max-lag",
        type=click.FloatRange(0),
        default=Config.max_lag,
        metavar="SECONDS",
        help="Refuse a project's new records with 429 while its workers are more than this many "
        "seconds behind. 0 turns the limit off.",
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
    help="Allow webhooks to these private addresses, as in `10.0.0.0/8`. By default, only public "
    "addresses are allowed.",
)

probes = together(
    _option(
        "--probe-port",
        type=click.IntRange(1, 65535),
        help="Serve the probes `/healthz` and `/readyz` on this port. By default, they are not "
        "served.",
    ),
    _option(
        "--probe-host",
        default=DEFAULT_HOST,
        metavar="HOST",
        help="The address that the probes listen on.",
    ),
)

new_topics = together(
    _option(
        "--partitions",
        type=click.IntRange(1),
        default=Config.partitions,
        help="The number of partitions for a new project that does not choose its own.",
    ),
    _option(
        "--replication",
        type=click.IntRange(1),
        help="The number of copies of each new Kafka topic. By default, it is the number of "
        "brokers, up to 3.",
    ),
)


def _check_dask(ctx: object, parameter: object, address: str | None) -> str | None:
    if address and not find_spec("distributed"):
        raise click.BadParameter("it needs Dask; run pip install 'livetally[dask]'")
    if address and not re.fullmatch(r"([a-z]+://)?[^/\s]+:\d{1,5}", address):
        raise click.BadParameter("write it as tcp://HOST:8786")
    return address or None


dask = _option(
    "--dask",
    metavar="ADDRESS",
    callback=_check_dask,
    help="Run the exact batch on the Dask scheduler at this address, as in `tcp://HOST:8786`.",
)

resync_timer = _option(
    "--resync-interval",
    type=click.FloatRange(0),
    default=Config.resync_interval,
    metavar="SECONDS",
    help="The longest that a project's changes wait for a resync.",
)

logs = together(
    _option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"]),
        default=Config.log_level,
        help="The least severe level of diagnostic message to print.",
    ),
    _option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default=Config.log_format,
        help="The format of diagnostic messages. `json` prints one object on each line.",
    ),
)
