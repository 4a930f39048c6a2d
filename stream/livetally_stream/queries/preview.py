"""Previews how an upload would read a file, as JSON, for running in a separate process."""

import json
from collections.abc import Callable, Sequence

import msgspec

from livetally.io.preview import preview
from livetally.io.readers.files import Files
from livetally.settings import Settings


def preview_as_json(
    open_files: Callable[[], Files], settings: Settings | None, classes: Sequence[str]
) -> list[bytes]:
    found = msgspec.to_builtins(preview(open_files, settings, classes))
    # A file's bad bytes are surrogates in its text. Each is shown as a question mark.
    return [json.dumps(found, ensure_ascii=False).encode(errors="replace")]
