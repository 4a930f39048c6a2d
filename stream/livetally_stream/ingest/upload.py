"""Logs an uploaded file's records in chunks, waiting whenever the workers fall behind."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from tenacity import (
    RetryError,
    Retrying,
    retry_if_exception_type,
    stop_after_delay,
    stop_any,
    stop_when_event_set,
    wait_fixed,
)

from livetally.errors import InputError
from livetally.io.batches import Place
from livetally.records.intake import Skipped
from livetally_stream.errors import BusyError, ConflictError, UnavailableError
from livetally_stream.ingest.retries import dated
from livetally_stream.ingest.submit import submit, submit_stored
from livetally_stream.service import Service
from livetally_stream.store.uploads import Unfinished, drop_unfinished, set_progress, set_unfinished

_PATIENCE_SECONDS = 600


class Upload:
    """An upload in progress. It stops if its project is deleted or replaced."""

    def __init__(
        self,
        service: Service,
        name: str,
        stop: threading.Event,
        upload_id: str,
        most_faults: int,
        file_name: str = "",
        total: int | None = None,
    ) -> None:
        self._file_name, self._total, self._is_whole = file_name, total, False
        self._service, self._stop = service, stop
        self._id, self._most_faults = upload_id, most_faults
        self.project = service.projects.get(name, fresh=True)
        self.first_attempt: int | None = None  # in milliseconds, if the upload is a retry
        self.cancelled = threading.Event()
        self.accepted, self.rejected, self.faults = 0, 0, list[dict[str, Any]]()
        self._warned = Skipped("")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Record the upload's start and end in its progress, around the `with` block.

        An error's message is extended to say how many records were accepted before the error.
        """
        self._report(ended=False)
        try:
            yield
            self._is_whole = True
        except (InputError, ConflictError, UnavailableError) as error:
            taken = f"; the {self.accepted:,} records before it were taken" if self.accepted else ""
            raise type(error)(f"{error}{taken}") from None
        finally:
            self._report(ended=True)

    def take(
        self, chunk: Sequence[tuple[Place, object]], unit: str, *, are_stored: bool = False
    ) -> None:
        """Check and log a chunk of (place in the file, record) pairs, and update the progress.

        `unit` names what the places count, such as "line". `are_stored` means that the records come
        from a backup, and are logged unchanged.
        """

        def place_of(index: int) -> str:
            return f"{unit} {chunk[index][0]}"

        self._wait_for_turn()
        send = submit_stored if are_stored else submit
        records = dated([it for _, it in chunk], self.first_attempt)
        receipt = send(self._service, self.project.name, records, place_of)
        self.accepted += len(receipt.edits)
        self.rejected += len(receipt.rejected)
        for fault in receipt.rejected[: self._most_faults - len(self.faults)]:
            place, reason = chunk[fault["index"]][0], fault["reason"]
            line = place if isinstance(place, int) else 0
            self.faults.append({"line": line, "place": place_of(fault["index"]), "reason": reason})
        for it in receipt.warnings:
            self._warned.add_warning(place_of(it["index"]), it["reason"])
        self._report(ended=False)

    def register(self, records: list[object]) -> None:
        """Log records of items' metadata, without adding them to the upload's totals."""
        self._wait_for_turn()
        submit(self._service, self.project.name, dated(records, self.first_attempt))

    def receipt(self, notes: list[str]) -> dict[str, Any]:
        counts = {"accepted": self.accepted, "rejected": self.rejected}
        return counts | {"faults": self.faults, "notes": [*notes, *self._warned.warning_notices()]}

    def _wait_for_turn(self) -> None:
        """Pause the upload while the workers are behind on counting.

        An ordinary request would get a 429, but part of this file has already been accepted.
        """
        name = self.project.name
        stops = (stop_when_event_set(it) for it in (self._stop, self.cancelled))
        retrying = Retrying(
            retry=retry_if_exception_type(BusyError),
            wait=wait_fixed(1),
            stop=stop_any(stop_after_delay(_PATIENCE_SECONDS), *stops),
        )
        try:
            retrying(self._service.backlog.check, name)
        except RetryError:
            raise UnavailableError(f"the workers are not catching up on project {name}") from None
        if self.cancelled.is_set():
            raise ConflictError("the upload was cancelled")
        if self._service.projects.get(name, fresh=True).born != self.project.born:
            raise ConflictError(f"project {name} was deleted during the upload")

    def _report(self, *, ended: bool) -> None:
        if self._id:
            progress = {"accepted": self.accepted, "rejected": self.rejected, "ended": ended}
            with suppress(UnavailableError):  # intake goes on without Redis
                self._service.health.check_answers("redis")
                set_progress(self._service.connection, self.project.name, self._id, progress)
                self._keep_listed(ended=ended)

    def _keep_listed(self, *, ended: bool) -> None:
        """Keep this upload in the project's list of unfinished uploads until it succeeds.

        Its sender may be gone when it stops, so the list is how anyone else finds out.
        """
        connection, project = self._service.connection, self.project
        if self._is_whole:
            drop_unfinished(connection, project.name, self._id, self._file_name)
        elif self.accepted:
            state = Unfinished(
                self._id,
                self._file_name,
                self.accepted,
                self._total,
                ended,
                time.time(),
                project.born,
            )
            set_unfinished(connection, project.name, state)
