"""The format of a project's backup file, and the parsing of its first line.

That line, the heading, is followed by actions on annotators (such as bans), records (such as
answers) and decisions (changes of an item's state, such as becoming settled).
"""

from typing import Any

import msgspec

from livetally.errors import InputError, SettingsError
from livetally.io.formats.base import Contents
from livetally.kinds.taxonomy import Taxonomy
from livetally.settings import Settings

FORMAT = 3
BACKUP_KEY = "livetally_backup"  # of the heading
DECISION_KEY = "livetally_decision"  # the one key of a line that holds a decision
ACTION_KEY = "livetally_action"  # and of one that holds a ban, a pause or the like


class Heading(msgspec.Struct):
    format: int = msgspec.field(name=BACKUP_KEY)
    project: str
    settings: dict[str, Any]
    bans: list[str]
    audit_size: int = 0


def heading_in(line: object) -> Heading:
    """Parse a backup's first line, and upgrade settings that are in an older format."""
    try:
        heading = msgspec.convert(line, Heading)
    except msgspec.ValidationError:
        raise InputError("it is not a file that `livetally backup` wrote") from None
    if heading.format > FORMAT:
        raise InputError(f"the backup has format {heading.format}; upgrade livetally to read it")
    if heading.format == 1 and (aliases := heading.settings.get("aliases")):
        heading.settings["aliases"] = usable_aliases(heading.settings.get("kind"), aliases)
    return heading


def only_records(contents: Contents) -> Contents:
    rows = (
        (place, row)
        for place, row in contents.rows
        if not (
            isinstance(row, dict)
            and (BACKUP_KEY in row or DECISION_KEY in row or ACTION_KEY in row)
        )
    )
    return contents._replace(rows=rows)


def usable_aliases(kind: object, aliases: Any) -> Any:
    """Drop a taxonomy's aliases that are not valid paths. Backups of format 1 may have some."""
    if kind != Taxonomy.name or not isinstance(aliases, dict):
        return aliases
    return {alias: path for alias, path in aliases.items() if _is_usable(alias, path)}


def _is_usable(alias: str, path: object) -> bool:
    try:
        Taxonomy(Settings(Taxonomy.name, aliases={alias: path}))
    except SettingsError:
        return False
    return True
