"""Has Redis write its files again, so that they no longer hold what has been erased."""

import logging
import time
from typing import Any

from redis.exceptions import ResponseError

from livetally_stream.errors import UnavailableError
from livetally_stream.store.server.connection import Connection, translated

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.02
_BUSY = ("rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")


def save_afresh(connection: Connection) -> None:
    """Replace each primary's snapshot and append-only file, if it keeps them, and wait for that."""
    with translated():
        for server in connection.servers():
            try:
                has_snapshots = bool(server.config_get("save").get("save"))
                has_journal = bool(server.info("persistence")["aof_enabled"])
                if has_snapshots:
                    _run(server, "BGSAVE", "rdb_last_bgsave_status")
                if has_journal:
                    _run(server, "BGREWRITEAOF", "aof_last_bgrewrite_status")
            except ResponseError as error:  # by its ACL, or since a hosted Redis lacks the command
                logger.warning("erased data stays in Redis's files until its next save: %s", error)


def _run(server: Any, command: str, status_field: str) -> None:
    """Run a Redis command that writes a file in the background, and wait for it to finish.

    A write that is already running may hold erased data, so this waits for it and starts another.
    """
    while True:
        _wait_until_idle(server)
        try:
            server.execute_command(command)
            break
        except ResponseError as error:
            if "in progress" not in str(error):
                raise
    if _wait_until_idle(server)[status_field] != "ok":
        raise UnavailableError(f"Redis failed to carry out {command}; see its log")


def _wait_until_idle(server: Any) -> dict[str, Any]:
    while any(map((info := dict(server.info("persistence"))).get, _BUSY)):
        time.sleep(_LOOK_SECONDS)
    return info
