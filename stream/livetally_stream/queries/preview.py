"""How an upload would read a file, in a form that a job's process can return."""

from collections.abc import Callable

import msgspec

from livetally.io.preview import preview
from livetally.io.readers.files import Files
from livetally.settings import Settings


def preview_as_json(open_files: Callable[[], Files], settings: Settings | None) -> list[bytes]:
    return [msgspec.json.encode(preview(open_files, settings))]
