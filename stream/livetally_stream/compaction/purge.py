"""Takes what has been erased out of the control topic, and out of SQLite's and Redis's files."""

from livetally_stream.control.entries import Purged
from livetally_stream.control.rewriting import rewrite
from livetally_stream.service import Service
from livetally_stream.store.server import lease
from livetally_stream.store.server.snapshots import save_afresh

# A Redis string that holds a token from store/server/lease.py. One lease serves all projects.
_LEASE = "livetally:purge_lease"


def purge(service: Service, wait: float = 0.0) -> bool:
    """Remove erased data from the control topic, and from SQLite's and Redis's files.

    This is the last step of an erasure, or of a project's deletion. Returns False if another
    process is purging.
    """
    with lease.hold(service.connection, _LEASE, wait) as token:
        service.projects.refresh()
        if token and service.projects.needs_purge:
            covers = rewrite(service.log)
            service.log.purge()
            save_afresh(service.connection)
            service.control.append(Purged(covers))
        return bool(token)
