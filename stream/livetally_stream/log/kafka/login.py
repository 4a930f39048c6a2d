"""Finds out whether a failure to connect to Kafka is a refused login or an outage.

Neither client library can tell: a broker that wants TLS or SASL from a client without them just
hangs up.
"""

import asyncio
import socket
import ssl
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import errors
from aiokafka.protocol.admin import SaslHandShakeRequest
from aiokafka.protocol.metadata import MetadataRequest

from livetally_stream.log.kafka.connections import Address, Connections

_SASL_REFUSALS = (
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)
_ON_A_SASL_LISTENER = (errors.NoError, errors.UnsupportedSaslMechanismError)
_CUT_SHORT = (ssl.SSLEOFError, ssl.SSLSyscallError, ssl.SSLZeroReturnError)
_SECONDS = 2


async def refusal(servers: Collection[Address], login: Mapping[str, Any]) -> str:
    """Return why one of the servers refuses this login or its TLS, or "" if none says so."""
    return max(await asyncio.gather(*(_log_in(it, login) for it in servers)), key=len)


async def _log_in(address: Address, login: Mapping[str, Any]) -> str:
    connections, mechanism, cause = Connections(login, _SECONDS), login.get("sasl_mechanism"), ""
    try:
        await connections.open(address)
        if not mechanism:
            reply = await connections.send(address, SaslHandShakeRequest("PLAIN"))
            if errors.for_code(reply.error_code) in _ON_A_SASL_LISTENER:
                return "it needs a user and a password"
        elif mechanism == "OAUTHBEARER":  # aiokafka ignores the broker's verdict on a token
            cause = "it does not accept the OAuth token"
            if not (await connections.send(address, MetadataRequest([]))).cluster_id:
                return cause
    except _SASL_REFUSALS as error:
        return str(error)
    except errors.KafkaError:
        return cause or await asyncio.to_thread(_shake_hands, *address, login["ssl_context"])
    finally:
        await connections.close()
    return ""


def _shake_hands(host: str, port: int, context: ssl.SSLContext | None) -> str:
    """Try a TLS handshake with a broker, and describe any mismatch in TLS, or return "".

    With no `context`, the client is not set up for TLS, so a broker that speaks TLS is a mismatch.
    """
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
