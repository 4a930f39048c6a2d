"""Upgrades the control topic's entries of formats 1 and 2, which have no `type`.

They stay in the topic as they were written, so each process upgrades them as it reads them.
"""

from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from livetally.io.formats.backup import usable_aliases
from livetally.settings import Settings
from livetally_stream.control.entries import ControlEntry, Declaration, decode_entry

# For each field that marked a sort of entry: the entry's type, and the field's present name.
_MARKING_FIELDS = {
    "settings": ("declare", "settings"),
    "delete": ("delete", "delete"),
    "ban": ("ban", "annotator"),
    "unban": ("unban", "annotator"),
    "webhook": ("add_webhook", "webhook"),
    "remove_webhook": ("remove_webhook", "id"),
    "topics": ("topics", "topics"),
    "player_key": ("player_key", "key"),
    "token": ("add_token", "token"),
    "revoke": ("revoke", "id"),
}


def upgraded(body: bytes, projects: Collection[str]) -> ControlEntry:
    """Decode an older entry, or raise ValueError. `projects` are those that existed before it."""
    fields = msgspec.json.decode(body)
    marks = {name for name in _MARKING_FIELDS if fields.get(name)}
    if len(marks := marks - {"topics"} if "settings" in marks else marks) != 1:
        raise ValueError(f"it must make one change, not {len(marks)}")
    fields["type"], name = _MARKING_FIELDS[mark := marks.pop()]
    entry: ControlEntry = decode_entry(msgspec.json.encode(fields | {name: fields[mark]}))
    if entry.format == 1 and isinstance(entry, Declaration):
        entry.settings = _with_defaults_of_format_1(entry.settings)
        # In format 1, a settle rule brought a working set only to a project created with this flag.
        if entry.project not in projects and not fields.get("has_working_set"):
            entry.working_set = entry.working_set or 0
    return entry


def _with_defaults_of_format_1(settings: Settings) -> Settings:
    if settings.use_confidence is None and settings.kind in ("binary", "categorical"):
        settings = replace(settings, use_confidence=False)
    return replace(settings, aliases=usable_aliases(settings.kind, settings.aliases))
