"""From log messages to edits and rejections."""

from collections.abc import Iterable
from typing import Any

from livetally.errors import InputError
from livetally.records import Edit, parse_record
from livetally_stream import messages
from livetally_stream.log.base import Slice
from livetally_stream.projects import Project


def judge(project: Project, slices: Iterable[Slice]) -> tuple[list[Edit], list[dict[str, Any]]]:
    """Depends on the log alone, so every worker and every rebuild reaches the same verdict."""
    edits, rejections = [], []
    for partition, _, _, batch in slices:
        for offset, timestamp, body in batch:
            parse_value = project.model_at(timestamp).kind.parse
            for index, record in enumerate(messages.decode(body)):
                arrival = (timestamp * 1000, partition, offset, index)
                try:
                    edits.append(parse_record(record, parse_value, arrival))
                except InputError as error:
                    refused = messages.read_refusal(record)
                    reason, text = refused or (str(error), messages.excerpt(record))
                    place = {"partition": partition, "offset": offset, "index": index}
                    rejections.append({**place, "reason": reason, "record": text})
    return edits, rejections
