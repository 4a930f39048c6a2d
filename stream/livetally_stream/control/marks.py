"""The bans, unbans and changes of settings that are marked on a project's history charts."""

from typing import Literal

import msgspec

MARKS_KEPT = 200


class Mark(msgspec.Struct, frozen=True):
    time: float  # in seconds since 1970, by the log's clock
    type: Literal["ban", "unban", "settings"]
    subject: str  # the annotator, or the names of the settings that changed
