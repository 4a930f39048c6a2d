"""From log messages to edits and rejections."""

from collections.abc import Iterable
from typing import Any

from livetally.errors import InputError
from livetally.records import Edit, Stamp, parse_record
from livetally.records.decoding import UndecodableError
from livetally_stream import limits
from livetally_stream.adapters.log import (
    FORMAT_HEADER,
    MESSAGE_FORMAT,
    SETTINGS_HEADER,
    Message,
    Slice,
)
from livetally_stream.control.projects import Project
from livetally_stream.ingest import messages


def judge(project: Project, slices: Iterable[Slice]) -> tuple[list[Edit], list[dict[str, Any]]]:
    """Depends on the log alone, so every worker and every rebuild reaches the same verdict."""
    edits, rejections = [], []
    for partition, _, _, batch in slices:
        for message in batch:
            offset, timestamp = message.offset, message.timestamp
            # Brokers' clocks differ, so a message can seem older than the classes it followed.
            judged_at = max(timestamp, _header(message, SETTINGS_HEADER))
            parse_value = project.model_at(judged_at).kind.parse
            for index, record in enumerate(_records(message)):
                arrival = (timestamp * 1000, partition, offset, index)
                try:
                    edits.append(parse_record(record, parse_value, arrival))
                except InputError as error:
                    refused = messages.read_refusal(record)
                    rejections.append(
                        rejection(arrival, *refused or (str(error), messages.excerpt(record)))
                    )
    return edits, rejections


def was_checked(slices: Iterable[Slice]) -> bool:
    return all(_header(message, SETTINGS_HEADER) for read in slices for message in read.messages)


def rejection(arrival: Stamp, reason: str, text: str) -> dict[str, Any]:
    _, partition, offset, index = arrival
    return {
        "partition": partition,
        "offset": offset,
        "index": index,
        "reason": reason,
        "record": text,
    }


def _records(message: Message) -> list[object]:
    body = message.value or b""
    if (found := _header(message, FORMAT_HEADER)) > MESSAGE_FORMAT:
        cause = f"the message has format {found}; upgrade livetally, then rebuild the project"
    elif len(body) > limits.MESSAGE_BYTES:
        cause = f"the message is over {limits.MESSAGE_BYTES >> 20} MiB; send it in parts"
    elif len(records := messages.decode(body)) > limits.RECORDS_A_MESSAGE:
        cause = f"the message has over {limits.RECORDS_A_MESSAGE:,} records; send it in parts"
    else:
        return records
    return [UndecodableError(cause, body)]


def _header(message: Message, wanted: str) -> int:
    for name, value in message.headers:
        if name == wanted and value and value[:18].isdigit():
            return int(value[:18])
    return 0
