"""A backup of a project: gzipped JSON Lines, with its settings, actions, records and decisions.

The first line is a heading. It has the format's number as `livetally_backup`, and the `project`,
`settings`, `bans` and `audit_size`. The other lines are records in their stored form, actions under
the key `livetally_action`, and decisions under the key `livetally_decision`.
"""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from livetally.errors import InputError
from livetally.io.formats.backup import ACTION_KEY, FORMAT, Heading, heading_in
from livetally.records.fields import parse_id
from livetally_stream import limits
from livetally_stream.control.entries import Action, AnyAction, Merge
from livetally_stream.control.project import Project

_RECORDS_A_CHUNK, _BYTES_A_CHUNK = 2000, 4 * 2**20
_encoder = msgspec.json.Encoder()


def encode_backup(project: Project, pages: Iterable[list[dict[str, Any]]]) -> Iterator[bytes]:
    settings = project.described()
    del settings["project"]
    heading = Heading(FORMAT, project.name, settings, sorted(project.bans), project.audit_size)
    packer = zlib.compressobj(wbits=zlib.MAX_WBITS | 16)  # gzip, whose checksum shows any loss
    yield packer.compress(_encoder.encode_lines([heading]))
    for action in project.actions:
        fields = msgspec.to_builtins(action)
        del fields["project"], fields["format"]
        yield packer.compress(_encoder.encode_lines([{ACTION_KEY: fields}]))
    for records in pages:
        yield packer.compress(_encoder.encode_lines(records))
    yield packer.flush()


def read_heading(path: Path, project: str) -> tuple[Heading, list[Action]]:
    """Return a backup's first line, and its bans and other actions, readdressed to `project`.

    Raises InputError unless the file is a complete backup in a known format.
    """
    with _lines(path) as lines:
        first = msgspec.json.decode(next(lines, b""))
    heading = heading_in(first)
    if not 0 <= heading.audit_size <= limits.AUDITED_ITEMS:
        raise InputError(f"the backup's audit_size must be from 0 to {limits.AUDITED_ITEMS:,}")
    found = ((at, line) for chunk in chunks(path) for at, line in chunk if is_action(line))
    return heading, [_action(project, at, line) for at, line in found]


def is_action(line: object) -> bool:
    return isinstance(line, dict) and line.keys() == {ACTION_KEY}


def _action(project: str, at: int, line: Any) -> Action:
    try:
        action: Action = msgspec.convert({**line[ACTION_KEY], "project": project}, AnyAction)
        action.annotator = parse_id(action.annotator, "annotator")
        if isinstance(action, Merge):
            action.into = parse_id(action.into, "into")
    except (msgspec.ValidationError, InputError, TypeError) as error:
        raise InputError(f"line {at} holds no action: {error}") from None
    return action


def chunks(path: Path) -> Iterator[list[tuple[int, object]]]:
    """Yield a backup's decoded lines after the first, with line numbers, in bounded chunks."""
    chunk, size = list[tuple[int, object]](), 0
    with _lines(path) as lines:
        for at, line in enumerate(lines, 1):
            if at > 1 and line.strip():
                chunk.append((at, msgspec.json.decode(line)))
                size += len(line)
            if len(chunk) == _RECORDS_A_CHUNK or size >= _BYTES_A_CHUNK:
                yield chunk
                chunk, size = [], 0
    if chunk:
        yield chunk


@contextmanager
def _lines(path: Path) -> Iterator[Iterator[bytes]]:
    with path.open("rb") as raw:
        is_packed = raw.read(2) == b"\x1f\x8b"  # some browsers unpack what they download
    try:
        with gzip.open(path) if is_packed else path.open("rb") as file:
            yield iter(partial(file.readline, limits.BODY_BYTES), b"")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("the backup is damaged or cut short") from None
    except (ValueError, RecursionError):
        raise InputError("it is not a file that `livetally backup` wrote") from None
