"""Turns the log's messages into edits and rejections."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np

from livetally.kinds.base import Kind
from livetally.kinds.labelled import Labelled
from livetally.records import Edit, Stamped
from livetally.records.bulk import ParsedRecords, parse_records
from livetally.records.decoding import UndecodableError
from livetally.records.edits import Edits
from livetally.records.fields import LAST_SECOND
from livetally.records.parsing import unchanged
from livetally.records.stamps import (
    PACKED_STAMP,
    STAMP,
    Stamps,
    limit_times,
    stamps_in_message,
    unpack_stamps,
)
from livetally_stream import limits
from livetally_stream.control.project import Project
from livetally_stream.ingest import headers, messages, refusals
from livetally_stream.ingest.refusals import Refusal, excerpt
from livetally_stream.log.base import MESSAGE_FORMAT, Message, Move, Slice

_RECORDS_AT_ONCE = 2000  # so that the decoded records stay few, and in the processor's cache
_LAST_TIME = LAST_SECOND * 1000  # in milliseconds


class _Reading(NamedTuple):
    """How to parse a message's records. Consecutive messages that agree on this parse together."""

    kind: Kind[Any]  # under the settings that were in force when the message was written
    is_parsed: bool  # whether the API has put its values in their stored form
    moves: Sequence[Move]
    is_copy: bool = False  # whether a compaction wrote it, so that it brings its own stamps


class _Run:
    """Collects the records of consecutive messages that can be parsed in one call."""

    def __init__(self, reading: _Reading) -> None:
        self.reading, self.records = reading, list[object]()
        self._arrivals = bytearray()
        self._times: dict[tuple[int, ...], int] = {}  # by each message's partition and offset

    def add(self, partition: int, message: Message) -> None:
        self.records += (records := _records(message))
        if self.reading.is_copy:
            self._arrivals += headers.copy_in(message)[1]
            return
        written = message.moves[0].written if message.moves else message.timestamp
        time = 1000 * (0 if written < 0 else written if written < _LAST_TIME else _LAST_TIME)
        self._times[partition, message.offset] = time
        self._arrivals += stamps_in_message(time, partition, message.offset, len(records))

    def parse(self) -> tuple[Edits, list[dict[str, Any]]]:
        kind, is_parsed, moves, is_copy = self.reading
        arrivals = np.frombuffer(self._arrivals, PACKED_STAMP)
        if is_parsed:
            parsed = parse_records(self.records, arrivals, kind.verbatim(), unchanged)
        else:
            parsed = parse_records(self.records, arrivals, kind)
        if not is_copy:
            self._limit_times(parsed.singly)
        edits = _moved(parsed.edits(), moves) if moves else parsed.edits()
        return edits, [*self._rejections(parsed, arrivals)]

    def _limit_times(self, edits: Iterable[Edit]) -> None:
        dated = (edit for edit in edits if isinstance(edit, Stamped))
        early = [edit for edit in dated if edit.stamp[0] > self._times[edit.stamp[1:3]]]
        for message, own in groupby(early, lambda edit: edit.stamp[1:3]):
            limit_times(own, self._times[message])

    def _rejections(self, parsed: ParsedRecords, arrivals: Stamps) -> Iterator[dict[str, Any]]:
        if not (rows := sorted([*parsed.errors, *parsed.warnings])):
            return
        last_warned = None
        for row, arrival in zip(rows, unpack_stamps(arrivals[rows]), strict=True):
            record = self.records[row]
            if row in parsed.errors:
                refusal = refusals.refusal_in(record) or Refusal(
                    parsed.errors[row], excerpt(record)
                )
                yield refusal.at(arrival)
            # A producer's habit shows in every record, so one warning a message is enough.
            elif last_warned != arrival[1:3]:
                last_warned = arrival[1:3]
                yield Refusal(parsed.warnings[row], excerpt(record), 0).at(arrival)


def decode_slices(project: Project, slices: Iterable[Slice]) -> tuple[Edits, list[dict[str, Any]]]:
    """Parse and check the records in these log messages. Returns the edits and the rejections.

    The result depends only on the log, so every worker and every rebuild agrees.
    """
    parts, rejections = [], []
    for run in _runs(project, slices):
        edits, refused = run.parse()
        parts.append(edits)
        rejections += refused
    return Edits.joined(parts), rejections


def needs_latest_settings(project: Project, slices: Iterable[Slice]) -> bool:
    """Return whether these messages have labels that newer settings might read differently.

    That is possible only for messages sent straight to the log. Labels that the API has checked
    read the same under any later settings.
    """
    unchecked = (not headers.settings_time(it) for read in slices for it in read.messages)
    return isinstance(project.model.kind, Labelled) and any(unchecked)


def acknowledged(slices: Iterable[Slice]) -> set[tuple[int, int]]:
    """Return the (partition, offset) of each message whose records were already accepted.

    Those are the messages that the API wrote, and the originals of any records that were copied
    when the log was rewritten. A worker must not reject their answers for taking an item past its
    size limit.
    """
    found = set()
    for read in slices:
        for message in read.messages:
            if message.headers and headers.settings_time(message):
                found.add((read.partition, message.offset))
                if (stamps := headers.copy_in(message)[1]) and not len(stamps) % STAMP.size:
                    found |= {stamp[1:3] for stamp in STAMP.iter_unpack(stamps)}
    return found


def _runs(project: Project, slices: Iterable[Slice]) -> Iterator[_Run]:
    newest, model = project.history[-1]
    usual, run = _Reading(model.kind, False, ()), None
    for read in slices:
        for message in read.messages:
            reading = usual
            if message.headers or message.moves or message.timestamp < newest:
                copy_id = headers.copy_in(message)[0]
                is_copy = bool(copy_id) and headers.is_signed(message, project)
                if message.is_seal or (is_copy and copy_id != project.erasing.copy_id):
                    continue
                kind, is_parsed = _kind_at(project, message), _is_parsed(project, message)
                reading = _Reading(kind, is_parsed, tuple(message.moves), is_copy)
            if run and (reading != run.reading or len(run.records) >= _RECORDS_AT_ONCE):
                yield run
                run = None
            run = run or _Run(reading)
            run.add(read.partition, message)
    if run:
        yield run


def _moved(edits: Edits, moves: Iterable[Move]) -> Edits:
    """Return the edits with these corrections applied to their timestamps.

    Each `Move` is a correction that the log made to messages written while the clock was fast.
    """
    listed = [*edits]
    for move, edit in product(moves, listed):
        if isinstance(edit, Stamped):
            edit.stamp = (move.applied(edit.stamp[0]), *edit.stamp[1:])
    return Edits.of(listed)


def _kind_at(project: Project, message: Message) -> Kind[Any]:
    """Return the project's kind of answer, with the classes that it had at the message's time."""
    # Brokers' clocks differ, so a message can seem older than the classes that it followed.
    return project.model_at(max(message.timestamp, headers.settings_time(message))).kind


def _is_parsed(project: Project, message: Message) -> bool:
    """Return whether the API has already checked and normalised the message's records."""
    is_known = headers.settings_time(message) <= project.history[-1][0]
    return is_known and headers.is_signed(message, project)


def _is_too_new(message: Message) -> bool:
    return headers.format_of(message) > MESSAGE_FORMAT


def _records(message: Message) -> list[object]:
    body = message.value or b""
    if message.headers and _is_too_new(message):
        found = headers.format_of(message)
        cause = f"the message has format {found}; upgrade livetally, then rebuild the project"
    elif len(body) > limits.MESSAGE_BYTES:
        cause = f"the message is over {limits.MESSAGE_BYTES >> 20} MiB; send it in parts"
    elif len(records := messages.decode_body(body)) > limits.RECORDS_A_MESSAGE:
        cause = f"the message has over {limits.RECORDS_A_MESSAGE:,} records; send it in parts"
    else:
        return records
    return [UndecodableError(cause, body)]
