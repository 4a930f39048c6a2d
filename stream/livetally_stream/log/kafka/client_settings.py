"""Turns the Kafka options into the settings of both clients, librdkafka and aiokafka."""

import logging
import ssl
from collections.abc import Callable, Mapping
from itertools import dropwhile
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException

from livetally.errors import SettingsError
from livetally_stream.config import SASL_MECHANISMS, Config
from livetally_stream.errors import UnavailableError
from livetally_stream.log.kafka.oauth import OAuthTokens

T = TypeVar("T")

CONSUMER_GROUP = "livetally"

_RESERVED = {  # counting each record exactly once depends on these
    *("acks", "enable.idempotence", "transactional.id", "delivery.report.only.error"),
    *("auto.offset.reset", "enable.auto.commit", "enable.partition.eof", "isolation.level"),
    *("allow.auto.create.topics", "bootstrap.servers", "group.id"),
}
_ALIASES = {
    "auto.commit.enable": "enable.auto.commit",
    "metadata.broker.list": "bootstrap.servers",
    "request.required.acks": "acks",
    "sasl.mechanisms": "sasl.mechanism",
}
_EXTENSIONS = "sasl.oauthbearer.extensions"


class ClientSettings:
    """The Kafka clients' settings, kept under librdkafka's names and translated for aiokafka."""

    def __init__(self, config: Config) -> None:
        self._given = given = _parse(config.kafka_setting)
        self.compresses = any(name.startswith("compression.") for name in given)
        self._is_debugging = config.log_level == "debug"
        self._values = values = {"client.id": "livetally"} | _from_options(config) | given
        tls = "ssl.ca.location" in values or "ssl.certificate.location" in values
        sasl = "sasl.username" in values or "sasl.password" in values or config.kafka_oauth_url
        protocol = "SSL" if tls or config.kafka_tls else "PLAINTEXT"
        protocol = f"SASL_{protocol}" if sasl else protocol
        protocol = values["security.protocol"] = values.get("security.protocol", protocol).upper()
        self.oauth: OAuthTokens | None = None
        self.aiokafka_login: dict[str, Any] = {
            "client_id": values["client.id"],
            "security_protocol": protocol,
            "ssl_context": self._prepare_tls() if protocol.endswith("SSL") else None,
            **(self._prepare_sasl(config) if protocol.startswith("SASL") else {}),
        }

    def number(self, name: str, default: int) -> int:
        """Return a Kafka client setting as an integer, or `default` if it is not set.

        The value is not validated here, since librdkafka has already done that.
        """
        return int(self._values.get(name, default))

    def new_client(self, kind: Callable[[Any], T], servers: str, defaults: Mapping[str, Any]) -> T:
        """Create a librdkafka client of the class `kind`.

        The user's settings override `defaults`.
        """
        settings = {"bootstrap.servers": servers, "allow.auto.create.topics": False, **defaults}
        settings |= {"socket.nagle.disable": True, "log_level": 0}
        if self._is_debugging:
            settings |= {"logger": logging.getLogger(__name__), "log_level": 7}
        if self.oauth:
            self.oauth.current()  # librdkafka would wait ten seconds for it, and hide any cause
            settings["oauth_cb"] = self.oauth.for_librdkafka
        try:
            return kind(settings | self._values)
        except (TypeError, ValueError) as error:  # the name of a callback or an object was given
            raise SettingsError(f"--kafka-setting cannot be used: {error}") from None
        except KafkaException as error:
            cause = error.args[0].str()
            if error.args[0].code() != KafkaError._INVALID_ARG:
                raise UnavailableError(f"Kafka's client could not start: {cause}") from None
            # Any value may be a secret. So may a later name, if a password had a semicolon in it.
            after_password = [*dropwhile(lambda name: "password" not in name, self._given)][1:]
            for text in (*self._given.values(), *after_password):
                cause = cause.replace(f'"{text}"', '"…"')
            raise SettingsError(f"--kafka-setting cannot be used: {cause}") from None

    def _prepare_tls(self) -> ssl.SSLContext:
        values = self._values
        try:
            context = ssl.create_default_context(cafile=values.get("ssl.ca.location"))
            if certificate := values.get("ssl.certificate.location"):
                key = values.setdefault("ssl.key.location", certificate)
                context.load_cert_chain(certificate, key, values.get("ssl.key.password", ""))
        except OSError as error:
            raise SettingsError(
                f"cannot use --kafka-ca, --kafka-cert or --kafka-key: {error}"
            ) from None
        context.check_hostname = values.get("ssl.endpoint.identification.algorithm") != "none"
        system = ssl.get_default_verify_paths()  # librdkafka's own OpenSSL looks elsewhere
        values.setdefault("ssl.ca.location", system.cafile or system.capath or "probe")
        return context

    def _prepare_sasl(self, config: Config) -> dict[str, Any]:
        values, url = self._values, config.kafka_oauth_url
        user, password = values.get("sasl.username"), values.get("sasl.password")
        mechanism = "OAUTHBEARER" if url else values["sasl.mechanism"].upper()
        values["sasl.mechanism"] = mechanism
        if not (user and password):
            raise SettingsError("a login by SASL needs both --kafka-user and --kafka-password")
        if mechanism not in SASL_MECHANISMS:
            raise SettingsError(f"sasl.mechanism must be one of {', '.join(SASL_MECHANISMS)}")
        if mechanism != "OAUTHBEARER":
            login = {"sasl_plain_username": user, "sasl_plain_password": password}
            return {"sasl_mechanism": mechanism, **login}
        if not url:
            raise SettingsError("OAUTHBEARER needs --kafka-oauth-url")
        extensions = _pairs(values.pop(_EXTENSIONS, ""), ",")
        self.oauth = OAuthTokens(
            url, (user, password), config.kafka_oauth_scope, extensions, config.kafka_ca
        )
        return {"sasl_mechanism": mechanism, "sasl_oauth_token_provider": self.oauth}


def _from_options(config: Config) -> dict[str, str]:
    options = {
        "ssl.ca.location": config.kafka_ca,
        "ssl.certificate.location": config.kafka_cert,
        "ssl.key.location": config.kafka_cert and config.kafka_key,
        "sasl.mechanism": config.kafka_sasl,
        "sasl.username": config.kafka_user,
        "sasl.password": config.kafka_password,
    }
    return {name: str(value) for name, value in options.items() if value}


def _parse(text: str) -> dict[str, str]:
    """Read --kafka-setting. An error never repeats a value, which may be a secret."""
    given = {_ALIASES.get(name, name): value for name, value in _pairs(text, ";").items()}
    for name in given:
        plain = name.removeprefix("topic.")  # librdkafka allows that before a topic's setting
        if (plain := _ALIASES.get(plain, plain)) in _RESERVED:
            raise SettingsError(f"livetally sets {plain} itself; leave it out of --kafka-setting")
        if name.startswith("sasl.oauthbearer.") and name != _EXTENSIONS:
            raise SettingsError(f"use --kafka-oauth-url and its options in place of {name}")
    return given


def _pairs(text: str, separator: str) -> dict[str, str]:
    parts = [it.partition("=") for it in text.split(separator) if it.strip()]
    if not all(name.strip() and equals for name, equals, _ in parts):
        raise SettingsError(f"in --kafka-setting, write NAME=VALUE{separator}NAME=VALUE")
    return {name.strip(): value.strip() for name, _, value in parts}
