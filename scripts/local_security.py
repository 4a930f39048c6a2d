"""Certificates for 127.0.0.1, and the settings that make a local broker demand them."""

from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization


def issue_certificates(folder: Path) -> tuple[Path, Path]:
    """A new authority's certificate, and a key with a certificate from it, as PEM files."""
    authority, ca, identity = trustme.CA(), folder / "ca.pem", folder / "identity.pem"
    authority.cert_pem.write_to_path(ca)
    issued = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    # Java reads a key only as PKCS #8.
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    identity.write_bytes(key + issued.cert_chain_pems[0].bytes())
    return ca, identity


def locked_listeners(
    ca: Path, identity: Path, sasl_port: int, mutual_port: int, user: str, password: str
) -> dict[str, object]:
    """Return the settings of two listeners with TLS, one of which wants a client's certificate.

    The other takes the password, or any unsigned OAuth token with the scope `kafka`.
    """
    modules = "org.apache.kafka.common.security"
    return {
        "listeners": f"SASL_SSL://127.0.0.1:{sasl_port},SSL://127.0.0.1:{mutual_port}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": identity,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": ca,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_{user}="{password}";'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            f"{modules}.scram.ScramLoginModule required;"
        ),
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
            f"{modules}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
        ),
        # Any limit has the broker close a connection whose token has expired.
        "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,
    }
