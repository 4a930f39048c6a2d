"""The livetally service, and the clients that talk to it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from livetally_stream.errors import RequestError, UnavailableError

if TYPE_CHECKING:
    from livetally_stream.client import AsyncClient, Client, Event

__all__ = ["AsyncClient", "Client", "Event", "RequestError", "UnavailableError"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that commands with no server never pay for an HTTP library.
    if name in __all__:
        return getattr(import_module("livetally_stream.client"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
