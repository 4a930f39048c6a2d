"""Turns the log's messages into edits and rejections."""

from collections.abc import Iterable
from typing import Any

from livetally.errors import InputError
from livetally.kinds.base import Kind
from livetally.kinds.labelled import Labelled
from livetally.records import Edit, RetractionById
from livetally.records.decoding import UndecodableError
from livetally.records.fields import LAST_SECOND
from livetally.records.parsing import parse_plain_records, parse_record, warning_about
from livetally.records.receipt import limit_times
from livetally_stream import limits
from livetally_stream.control.project import Project
from livetally_stream.ingest import headers, messages, refusals
from livetally_stream.ingest.refusals import Refusal
from livetally_stream.log.base import MESSAGE_FORMAT, Message, Move, Slice


def decode_slices(
    project: Project, slices: Iterable[Slice]
) -> tuple[list[Edit], list[dict[str, Any]]]:
    """Check every record. Only the log decides, so every worker and every rebuild agrees."""
    edits: list[Edit] = []
    rejections = []
    newest, model = project.history[-1]
    for partition, _, _, batch in slices:
        for message in batch:
            kind, is_parsed = model.kind, False
            if message.headers or message.timestamp < newest:
                kind, is_parsed = _kind_at(project, message), _is_parsed(project, message)
            parse_value = _as_it_is if is_parsed else kind.parse
            written = message.moves[0].written if message.moves else message.timestamp
            time = min(max(written, 0), LAST_SECOND * 1000) * 1000
            plain = (
                None
                if model.kind.compares
                or message.moves
                or (message.headers and _is_too_new(message))
                else messages.decode_plain(message.value)
            )
            if plain and (
                parsed := parse_plain_records(plain, parse_value, time, partition, message.offset)
            ):
                edits += parsed
                continue
            own: list[Edit] = []
            kind = kind.verbatim() if is_parsed else kind
            is_warned = False
            for index, record in enumerate(_records(message)):
                arrival = (time, partition, message.offset, index)
                try:
                    own.append(parse_record(record, kind, arrival, parse_value))
                except InputError as error:
                    refusal = refusals.read(record) or Refusal(str(error), refusals.excerpt(record))
                    rejections.append(refusal.at(arrival))
                    continue
                # A producer's habit shows in every record, so one warning a message is enough.
                if not is_warned and (warning := warning_about(record, own[-1], kind)):
                    rejections.append(Refusal(warning, refusals.excerpt(record), 0).at(arrival))
                    is_warned = True
            limit_times(own, time)
            for move in message.moves:
                _move_times(own, move)
            edits += own
    return edits, rejections


def needs_latest_settings(project: Project, slices: Iterable[Slice]) -> bool:
    """Whether a class that was added since could change how these messages' labels are read.

    What the API let through reads the same under any later settings.
    """
    unchecked = (not headers.settings_time(it) for read in slices for it in read.messages)
    return isinstance(project.model.kind, Labelled) and any(unchecked)


def acknowledged(slices: Iterable[Slice]) -> set[tuple[int, int]]:
    """Return the partition and offset of each message that came through the API."""
    return {
        (read.partition, message.offset)
        for read in slices
        for message in read.messages
        if message.headers and headers.settings_time(message)
    }


def _move_times(edits: Iterable[Edit], move: Move) -> None:
    for edit in edits:
        if not isinstance(edit, RetractionById):
            edit.stamp = (move.applied(edit.stamp[0]), *edit.stamp[1:])


def _as_it_is(packed: object) -> Any:
    return packed


def _kind_at(project: Project, message: Message) -> Kind[Any]:
    """Return the kind under the settings that were in force when the message was written."""
    # Brokers' clocks differ, so a message can seem older than the classes that it followed.
    return project.model_at(max(message.timestamp, headers.settings_time(message))).kind


def _is_parsed(project: Project, message: Message) -> bool:
    """Return whether the API has put the message's records in their stored form."""
    is_known = headers.settings_time(message) <= project.history[-1][0]
    return is_known and headers.is_signed(message, project)


def _is_too_new(message: Message) -> bool:
    return headers.format_of(message) > MESSAGE_FORMAT


def _records(message: Message) -> list[object]:
    body = message.value or b""
    if _is_too_new(message):
        found = headers.format_of(message)
        cause = f"the message has format {found}; upgrade livetally, then rebuild the project"
    elif len(body) > limits.MESSAGE_BYTES:
        cause = f"the message is over {limits.MESSAGE_BYTES >> 20} MiB; send it in parts"
    elif len(records := messages.decode(body)) > limits.RECORDS_A_MESSAGE:
        cause = f"the message has over {limits.RECORDS_A_MESSAGE:,} records; send it in parts"
    else:
        return records
    return [UndecodableError(cause, body)]
