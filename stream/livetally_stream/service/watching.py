"""Tells a process which projects have changed, from Redis's notices and by polling."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from livetally_stream.runtime.failures import RETRY_SECONDS, Failures
from livetally_stream.service import Service
from livetally_stream.store.server.notifications import fingerprints, listen_for_commits

_CHECK_SECONDS = 2.0


def follow_commits(
    service: Service,
    stop: threading.Event,
    on_commit: Callable[[str], object],
    but_from: str | None = None,
) -> None:
    """Call `on_commit` with the project's name for each commit to Redis, until `stop` is set.

    It subscribes again after each outage. Commits by the writer `but_from` are skipped.
    """
    failures = Failures()
    while not stop.is_set():
        with failures.logged("listening for commits"):
            listen_for_commits(service.connection, stop, on_commit, but_from)
        stop.wait(RETRY_SECONDS)


@contextmanager
def watch_projects(
    service: Service,
    stop: threading.Event,
    on_change: Callable[[str], object],
    but_from: str | None = None,
) -> Iterator[None]:
    """Call `on_change` for every project at first, and then for each that changes, until stopped.

    Notices can be lost, and none is sent when a project is cleared from Redis or Redis restarts. So
    every two seconds one round trip to Redis checks all the projects too.
    """

    def check() -> None:
        failures, seen = Failures(), dict[str, object]()
        while not stop.is_set():
            with failures.logged("checking projects"):
                projects = service.projects.refresh()
                names = [project.name for project in projects]
                found = zip(projects, fingerprints(service.connection, names), strict=True)
                before, seen = (
                    seen,
                    {
                        it.name: (it.revision, it.rules, it.actions.position, mark)
                        for it, mark in found
                    },
                )
                for name in before.keys() | seen.keys():
                    if before.get(name) != seen.get(name):
                        on_change(name)
            stop.wait(_CHECK_SECONDS)

    threads = [
        threading.Thread(target=check, name="check projects"),
        threading.Thread(
            target=follow_commits, args=(service, stop, on_change, but_from), name="listen"
        ),
    ]
    for thread in threads:
        thread.start()
    yield
    for thread in threads:
        thread.join()
