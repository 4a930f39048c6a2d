"""TLS and SASL for Kafka."""

import ssl
from typing import Any

from livetally.errors import SettingsError
from livetally_stream.config import Config


def client_security(config: Config) -> dict[str, Any]:
    """Return the TLS and SASL settings, as aiokafka's clients take them."""
    context = _tls(config) if config.kafka_tls or config.kafka_ca or config.kafka_cert else None
    if not (config.kafka_user or config.kafka_password):
        return {"security_protocol": "SSL" if context else "PLAINTEXT", "ssl_context": context}
    if not (config.kafka_user and config.kafka_password):
        raise SettingsError("--kafka-user and --kafka-password go together")
    return {
        "security_protocol": "SASL_SSL" if context else "SASL_PLAINTEXT",
        "ssl_context": context,
        "sasl_mechanism": config.kafka_sasl,
        "sasl_plain_username": config.kafka_user,
        "sasl_plain_password": config.kafka_password,
    }


def _tls(config: Config) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.kafka_ca)
        if config.kafka_cert:
            context.load_cert_chain(config.kafka_cert, config.kafka_key)
    except OSError as error:
        raise SettingsError(
            f"cannot use --kafka-ca, --kafka-cert or --kafka-key: {error}"
        ) from None
    return context
