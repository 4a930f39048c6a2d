"""Identifies a Redis server's run since it started, so that a restart or a failover is noticed."""

import hashlib
import secrets
from typing import Any

from redis.exceptions import NoPermissionError

_RANDOM = "random-"


class ServerRuns:
    """Gives each Redis server a name that changes when the server restarts or fails over.

    The name is the `run_id` in INFO, or a random name if the Redis user may not run INFO. A script
    that holds the name is loaded into the script cache, which Redis neither saves nor replicates.
    So while that script is still cached, the server has not restarted. Any Redis user can check
    this, with or without the right to run INFO.
    """

    def __init__(self) -> None:
        self._may_run_info = True
        self._chosen: dict[str, str] = {}  # the last random name, by server

    def info(self, client: Any, section: str) -> dict[str, Any]:
        """Return a section of INFO, which is empty if that is not allowed."""
        try:
            return dict(client.info(section)) if self._may_run_info else {}
        except NoPermissionError:
            self._may_run_info = False
            return {}

    def name(self, server: str, client: Any, stored: str) -> str:
        """Return a name for a Redis server that changes whenever the server restarts.

        `stored` is a name that was recorded earlier. It is returned if it is still valid.
        """
        if run_id := str(self.info(client, "server").get("run_id", "")):
            names = [stored, run_id] if stored.startswith(_RANDOM) else [run_id]
        else:
            names = [stored, self._chosen.get(server, "")]
        digests = (hashlib.sha1(_marker(name)).hexdigest() for name in names)
        for name, is_loaded in zip(names, client.script_exists(*digests), strict=True):
            if is_loaded:
                return name
        name = self._chosen[server] = run_id or _RANDOM + secrets.token_hex(16)
        client.script_load(_marker(name))
        return name


def _marker(name: str) -> bytes:
    return f"return 'livetally, in run {name}'".encode()
