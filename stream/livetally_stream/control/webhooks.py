"""Webhooks: the URLs to which a project's events are posted."""

import base64
import secrets
from typing import Literal, TypeAlias

import msgspec

EventType: TypeAlias = Literal["settled", "reopened", "disputed", "flagged", "action"]


class Webhook(msgspec.Struct, frozen=True):
    id: str
    url: str
    events: tuple[EventType, ...]
    secret: str
    epoch: int  # the project's, when it was added
    revision: int = 0  # the one that added it, which folding fills in


def new_webhook(url: str, events: tuple[EventType, ...], epoch: int) -> Webhook:
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    return Webhook(secrets.token_hex(6), url, events, secret, epoch)
