"""Clients of a running service."""

from livetally_stream.client.asynchronous import AsyncClient
from livetally_stream.client.blocking import Client
from livetally_stream.client.subscription import Event

__all__ = ["AsyncClient", "Client", "Event"]
