"""The index of the items that each annotator has answered.

One hash holds, for each annotator, pages of item ids in the order of counting. Ids are only ever
appended, so an answer costs little more than its id's bytes. An id may repeat, and stays after its
answer has gone, so a reader must look at the item itself.
"""

from collections import defaultdict
from collections.abc import Iterator

from livetally.engine.live.state import Update
from livetally.engine.store.items import END, ROW_BYTES
from livetally.records import GOLD, Deletion
from livetally.records.edits import Edits
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server.connection import Connection

_PAGE_BYTES = 512  # after which a page is closed; Redis copies the open page for each append
_ARGUMENTS_AT_ONCE = 1000
_PAGES_A_READ = 200


def index_answers(commit: Commit, keys: ProjectKeys, edits: Edits, update: Update) -> None:
    """Add commands to `commit` that index each edited item under the annotators who answered it.

    An item that has gained no annotator is skipped: its edits only changed earlier answers, so it
    is already in the index.
    """
    may_have_lost_rows = any(isinstance(edit, Deletion) for edit in edits.others)
    grown = {
        item: item.encode() + END
        for change in update.changes.values()
        for item, before, rows in zip(
            change.ids, change.previous, change.headers["rows"].tolist(), strict=True
        )
        if rows * ROW_BYTES > len(before.rows) or may_have_lost_rows
    }
    by_annotator = defaultdict(list)
    for annotator, id in zip(edits.annotator, map(grown.get, edits.item), strict=True):
        if id:
            by_annotator[annotator].append(id)
    by_annotator.pop(GOLD, None)
    pairs = [part for name, ids in by_annotator.items() for part in (name, b"".join(ids))]
    for start in range(0, len(pairs), _ARGUMENTS_AT_ONCE):
        commit.add(
            "extend", keys.answered, [_PAGE_BYTES, *pairs[start : start + _ARGUMENTS_AT_ONCE]]
        )


def answered_items(connection: Connection, keys: ProjectKeys, annotator: str) -> Iterator[str]:
    """Yield the ids of the items that the annotator has answered, once each, latest first.

    An item may still be listed after its answer was retracted.
    """
    seen = set[bytes]()
    for page in _pages(connection, keys.answered, annotator.encode()):
        for id in reversed((page or b"").split(END)[:-1]):
            if id not in seen:
                seen.add(id)
                yield id.decode()


def _pages(connection: Connection, key: str, name: bytes) -> Iterator[bytes | None]:
    """Yield one annotator's pages of item ids, newest first.

    Only the newest page can still change. `extend` in lua/commit.lua writes the pages.
    """
    open_page, closed = connection.redis.hmget(key, [name, name + END])
    yield open_page
    numbers = range(int(closed or 0), 0, -1)
    for start in range(0, len(numbers), _PAGES_A_READ):
        some = numbers[start : start + _PAGES_A_READ]
        yield from connection.redis.hmget(key, [b"%s%s%d" % (name, END, it) for it in some])
