"""Which addresses a webhook may be sent to."""

import asyncio
import socket
from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from livetally.errors import SettingsError

_NAT64 = ip_network("64:ff9b::/96")
_PUBLIC_IPV6 = ip_network("2000::/3")


def parse_url(text: str) -> httpx.URL:
    """Check a webhook's URL. The error does not quote it, since it may hold a secret."""
    try:
        url = httpx.URL(text.strip())
        is_usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        is_usable = False
    if not is_usable:
        raise SettingsError("a webhook needs a URL such as https://example.org/livetally")
    return url


def is_allowed(address: str, networks: Collection[str]) -> bool:
    """Say whether an IP address is public, or in one of the networks that the operator allows."""
    found = _unwrapped(ip_address(address))
    is_public = found.is_global and not found.is_multicast
    is_public &= found.version == 4 or found in _PUBLIC_IPV6
    return is_public or any(found in ip_network(network) for network in networks)


async def resolve(url: httpx.URL, networks: Collection[str]) -> list[str]:
    """Look up the IP addresses of a webhook's host.

    Raises SettingsError if any is private and outside `networks`, and OSError if the look-up fails.
    """
    loop = asyncio.get_running_loop()
    found = await loop.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    addresses = [*dict.fromkeys(str(place[0]) for *_, place in found)]
    for address in addresses:
        if not is_allowed(address, networks):
            raise SettingsError(
                f"{address} is not a public address; an operator can allow it with "
                "--webhook-network"
            )
    return addresses


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address inside a mapped, 6to4 or NAT64 address, or else the address."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
