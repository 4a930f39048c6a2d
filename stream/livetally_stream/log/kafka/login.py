"""Tells a login that Kafka refuses from a broker that is away. aiokafka reports both alike."""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, collect_hosts
from aiokafka.protocol.admin import SaslHandShakeRequest

_SASL_REFUSALS = (
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)
_ON_A_SASL_LISTENER = (errors.NoError, errors.UnsupportedSaslMechanismError)
_CUT_SHORT = (ssl.SSLEOFError, ssl.SSLSyscallError, ssl.SSLZeroReturnError)
_SECONDS = 2


async def refusal(login: Mapping[str, Any]) -> str:
    """Return why a bootstrap server refuses this login or its TLS, or "" if none says so."""
    options = {**login, "request_timeout_ms": 1000 * _SECONDS}
    hosts = collect_hosts(options.pop("bootstrap_servers"))
    causes = await asyncio.gather(*(_log_in(host, port, options) for host, port, _ in hosts))
    return max(causes, key=len, default="")


async def _log_in(host: str, port: int, options: Mapping[str, Any]) -> str:
    connection = AIOKafkaConnection(host, port, **options)
    try:
        await connection.connect()
        if "sasl_mechanism" not in options:
            reply = await connection.send(SaslHandShakeRequest("PLAIN"))
            if errors.for_code(reply.error_code) in _ON_A_SASL_LISTENER:
                return "it needs a user and a password"
    except _SASL_REFUSALS as error:
        return str(error)
    except (errors.KafkaError, OSError):
        return await asyncio.to_thread(_shake_hands, host, port, options["ssl_context"])
    finally:
        closed = connection.close()
        if connection._protocol:  # it had connected
            await asyncio.wait([closed], timeout=_SECONDS)
    return ""


def _shake_hands(host: str, port: int, context: ssl.SSLContext | None) -> str:
    """Return what is wrong with TLS. With no context, it is wrong for the broker to speak it."""
    with suppress(OSError), socket.create_connection((host, port), _SECONDS) as plain:
        try:
            tls = (context or ssl.create_default_context()).wrap_socket(plain, server_hostname=host)
            with tls:
                if context:
                    tls.recv(1)  # in TLS 1.3, our certificate is refused after the handshake
        except ssl.SSLError as error:
            if context:
                return "" if isinstance(error, _CUT_SHORT) else str(error)
            if not isinstance(error, ssl.SSLCertVerificationError):
                return ""
        return "" if context else "it needs TLS"
    return ""
