"""Pages of items and annotators.

A page costs time in proportion to its own size, however large the project.
"""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import Any, Literal, TypeAlias

from livetally.annotators import Review
from livetally.engine.leaderboard.chances import chances_between
from livetally.engine.store.items import Item
from livetally.errors import InputError, quoted
from livetally.records import RetractionById, as_record
from livetally.records.metadata import Where, meets
from livetally.records.pairs import is_pair
from livetally_stream import limits
from livetally_stream.control.entries import Pause
from livetally_stream.errors import NotFoundError
from livetally_stream.queries.paging import Page, State, size_of
from livetally_stream.runtime.threads import check_wanted
from livetally_stream.service import OpenProject
from livetally_stream.store.annotators.reader import EPOCH, QUALITY, STATISTICS, annotator_state
from livetally_stream.store.content import read_content
from livetally_stream.store.items.rankings import LEAST_CONFIDENCE
from livetally_stream.store.items.reader import Chunk
from livetally_stream.store.items.references import withdrawn_page

StateFilter: TypeAlias = Literal["open", "settled", "disputed", "gold"]

_BEST = 20

AnnotatorOrder: TypeAlias = Literal["id", "quality", "n"]
AnnotatorFilter: TypeAlias = Literal["flagged", "banned", "paused"]

MOST_MATCHES = 10_000  # competitors, or annotators that a search finds, whose states are sorted

_LEAST_CHUNK, _CHUNK = 20, 200  # items that a page of annotations reads at a time
_MOST_CHUNKS = 100  # that any page reads
_IDS_AT_ONCE = 10_000  # that a search reads from an index
_IDS_A_SEARCH = 200_000  # that a page of a search looks at
_IDS_FOR_AN_ITEM = 10  # about how many of the index's ids cost as much to read as one item
_BANDS_OF = {
    None: ("open", "disputed", "settled", "gold"),
    "settled": ("settled", "gold"),
}


def is_in(state: str | None, item: State) -> bool:
    """Return whether an item is in `state`, where None matches all.

    An item with gold matches both "gold" and "settled".
    """
    return state in (None, item["state"]) or (state == "gold" and "gold" in item)


def items_where(where: Where, read: Callable[[int, str], Page], limit: int, cursor: str) -> Page:
    """Return a page of the items from `read` whose metadata meets the conditions in `where`.

    The page may come back short, with a cursor, after many reads.
    """
    found, size, following = list[State](), 0, cursor
    for _ in range(_MOST_CHUNKS if where else 1):
        check_wanted()
        states, last = read(limit - len(found), following)
        found += (own := [it for it in states if meets(where, it.get("metadata"))])
        size += size_of(own) if where else 0
        if not last or len(found) == limit or size >= limits.PAGE_BYTES:
            break
        following = last
    return Page(found, last)


def items_by_id(opened: OpenProject, limit: int, cursor: str, prefix: str = "") -> Page:
    names = next(opened.items.ids(_after(cursor), limit + 1, prefix, absent=False), [])
    states, count = _states(opened, names[:limit])
    return Page(states, _cursor(names[count - 1]) if count < len(names) else None)


def items_holding(opened: OpenProject, limit: int, cursor: str, prefix: str, search: str) -> Page:
    """Return a page of the items whose ids contain `search`, ignoring case.

    The page may come back short, with a cursor, after looking at many ids.
    """
    ids = chain.from_iterable(opened.items.ids(_after(cursor), _IDS_AT_ONCE, prefix, absent=False))
    sought, found, last = search.casefold(), list[str](), None
    for seen, name in enumerate(ids, 1):
        if sought in name.casefold() and not is_pair(name):
            if len(found) == limit:
                last = found[-1]
                break
            found.append(name)
        if seen == _IDS_A_SEARCH:
            last = name
            break
    states, count = _states(opened, found)
    last = found[count - 1] if count < len(found) else last
    return Page(states, last and _cursor(last))


def items_by_confidence(
    opened: OpenProject, state: str | None, limit: int, cursor: str, answered: bool = False
) -> Page:
    """Return a page of items, least confident first.

    The cursor is the last item's confidence and id, so paging survives changes to other items.
    """
    parts = re.fullmatch(r"([01](?:\.[0-9]{1,60})?)_(.*)", cursor)
    if cursor and not parts:
        raise _bad_cursor(cursor)
    after = (float(parts[1]), _after(parts[2])) if parts else (LEAST_CONFIDENCE * answered, "")
    merged = opened.rankings.least_sure(_BANDS_OF.get(state, (str(state),)), limit + 1, after)
    states, count = _states(opened, [name for _, name in merged[:limit]])
    if count == len(merged):
        return Page(states, None)
    confidence, last = merged[count - 1]
    return Page(states, f"{confidence:.40f}_{_cursor(last)}")


def contested_items(opened: OpenProject, limit: int, cursor: str) -> Page:
    """Return a page of the contested items: those whose features predict another answer.

    The list comes from the last resync (a full recomputation), without the items that are no longer
    contested. The cursor is an offset into that list.
    """
    if not re.fullmatch(r"[0-9]{0,9}", cursor):
        raise _bad_cursor(cursor)
    content, start = read_content(opened.store.connection, opened.store.keys), int(cursor or 0)
    names = [*content.most_contested[start:]] if content else []
    states, count = _states(opened, names[:limit])
    following = str(start + count) if count < len(names) else None
    return Page([it for it in states if it.get("contested")], following)


def items_by_score(opened: OpenProject, limit: int, cursor: str) -> Page:
    """List a pairwise project's competitors, best first. The cursor is an offset."""
    if not opened.model.kind.compares:
        raise InputError("only a pairwise project's items have scores to be ordered by")
    if opened.rankings.totals()["items"] > MOST_MATCHES:
        raise InputError(
            f"over {MOST_MATCHES:,} competitors cannot be listed by score; export them"
        )
    scores, skip = dict[str, Any](), _count(cursor)
    for chunk in opened.items.chunks(chain.from_iterable(opened.items.ids(absent=False))):
        check_wanted()
        scores |= {name: it.outcome.estimate for name, it in chunk.items() if not is_pair(name)}
    names = sorted(scores, key=lambda name: math.inf if scores[name] is None else -scores[name])
    states, count = _states(opened, names[skip : skip + limit])
    return Page(states, str(skip + count) if skip + count < len(names) else None)


def chances(opened: OpenProject, names: Sequence[str]) -> list[dict[str, Any]]:
    """List the chance that each of these competitors beats each other one.

    With no `names`, the 20 best competitors are compared.
    """
    if not names or not opened.model.kind.compares:
        states = items_by_score(opened, _BEST, "").states
    else:
        states = [
            it for chunk in opened.items.chunks(dict.fromkeys(names)) for it in chunk.states()
        ]
    if unknown := {*names}.difference(it["item"] for it in states if it["estimate"] is not None):
        raise NotFoundError(f"{quoted(min(unknown))} has no score")
    return [*chances_between(states, opened.rankings.totals()["items"])]


def annotations(
    opened: OpenProject,
    limit: int,
    cursor: str,
    annotator: str | None = None,
    state: str | None = None,
    where: Where = (),
) -> Page:
    """Return a page of the project's current records: answers, gold and items' metadata.

    Banned annotators' answers are included. The page may come back short or empty, with a cursor,
    after looking at many items.
    """

    def records_of(name: str, item: Item) -> list[State]:
        if (annotator and not item.knows(annotator)) or (
            state and not is_in(state, item.state(name))
        ):
            return []
        if not meets(where, item.metadata):
            return []
        own = (as_record(edit, timed=True) for edit in item.edits(name))
        return [record for record in own if annotator in (None, record.get("annotator"))]

    at_once = _CHUNK if annotator or state or where else min(max(limit, _LEAST_CHUNK), _CHUNK)
    after = _after(cursor)
    ids: Iterable[list[str]] = opened.items.ids(after, at_once)
    if annotator and not _is_quicker_to_scan(opened, annotator, limit):
        own = sorted(name for name in opened.answered_items(annotator) if name > after)
        ids = (own[start : start + at_once] for start in range(0, len(own), at_once))
    return _page_of_records(opened, ids, records_of, limit)


def everything_stored(opened: OpenProject, cursor: str) -> Page:
    """Return a page of all the project's records, including skips, retractions and deletions."""

    def records_of(name: str, item: Item) -> list[State]:
        edits = chain(item.removals(name), item.edits(name))
        return [as_record(edit, timed=True) for edit in edits]

    return _page_of_records(opened, opened.items.ids(_after(cursor), _CHUNK), records_of, math.inf)


def retractions_by_id(opened: OpenProject, cursor: str) -> Page:
    """List a retraction for each annotation id that has been withdrawn. Some may repeat."""
    # Every partition keeps all of them, so the first is enough.
    following, ids = withdrawn_page(opened.store.connection, opened.items.keys[0], _count(cursor))
    records = [as_record(RetractionById(id), timed=False) for id in ids]
    return Page(records, str(following) if following else None)


def annotator_states(opened: OpenProject, names: Sequence[str]) -> list[State]:
    """Read these annotators' states, leaving out any who have no answer in force and no ban.

    A ban shows at once, without waiting for the resync that applies it.
    """
    found = {state["annotator"]: state for state in opened.annotators.states(names)}
    bans = opened.project.bans
    return [
        (found.get(name) or _unseen(opened, name)) | {"banned": name in bans}
        for name in names
        if name in bans or (name in found and found[name]["n"])
    ]


def annotators(
    opened: OpenProject,
    order: AnnotatorOrder,
    descending: bool,
    only: AnnotatorFilter | None,
    search: str,
    limit: int,
    cursor: str,
) -> Page:
    if order == "id" and not (descending or only or search):
        chunks = opened.annotators.ids(_after(cursor), limit + 1, inactive=False)
        states = (state for names in chunks for state in annotator_states(opened, names))
        found = list(islice(states, limit + 1))
        last = found[limit - 1]["annotator"] if len(found) > limit else None
        return Page(found[:limit], last and _cursor(last))
    skip = _count(cursor)
    if only or search:
        in_order = _sorted_names(opened, [*_matches(opened, only, search)], order, descending)
        names = [*islice(in_order, skip, skip + limit + 1)]
        following = str(skip + limit) if len(names) > limit else None
        return Page(annotator_states(opened, names[:limit]), following)
    found = []
    while names := opened.annotators.ranked(order, descending, skip, limit + 1):
        present = {state["annotator"]: state for state in annotator_states(opened, names)}
        for place, name in enumerate(names, skip):
            if name in present and len(found) == limit:
                return Page(found, str(place))
            found += [present[name]] if name in present else []
        skip += len(names)
    return Page(found, None)


def with_pauses(opened: OpenProject, states: Iterable[State]) -> list[State]:
    """Add `paused` to the states of the annotators who are paused now."""
    actions, now = opened.project.actions, time.time()
    return [
        it | {"paused": True} if actions.in_force(it["annotator"], Pause, now) else it
        for it in states
    ]


def _sorted_names(
    opened: OpenProject, names: list[str], order: AnnotatorOrder, descending: bool
) -> Iterator[str]:
    """Yield these annotators' ids in the given order.

    A short list is sorted by reading their states, and a long one by scanning Redis's sorted set.
    """
    if len(names) <= MOST_MATCHES:
        states = annotator_states(opened, names)
        states.sort(key=itemgetter("annotator" if order == "id" else order), reverse=descending)
        yield from (it["annotator"] for it in states)
        return
    waiting, skip = {*names}, 0
    while ranked := opened.annotators.ranked(order, descending, skip, _IDS_AT_ONCE):
        check_wanted()
        yield from (name for name in ranked if name in waiting)
        waiting.difference_update(ranked)
        skip += len(ranked)
    yield from sorted(waiting & opened.project.bans)  # who have no quality or count to rank by


def _matches(opened: OpenProject, only: AnnotatorFilter | None, search: str) -> Iterable[str]:
    names: Iterable[str]
    if only == "banned":
        names = sorted(opened.project.bans)
    elif only == "flagged":
        names = opened.annotators.flagged(opened.annotators.flagged_count())
    elif only == "paused":
        actions, now = opened.project.actions, time.time()
        pauses = (it for it in actions if isinstance(it, Pause) and actions.is_in_force(it, now))
        names = sorted(it.annotator for it in pauses)
    else:
        bans = opened.project.bans
        listed = opened.annotators.ids(chunk=_IDS_AT_ONCE, inactive=False)
        names = chain(sorted(bans), (it for it in chain.from_iterable(listed) if it not in bans))
    sought = search.casefold()
    return (name for name in names if sought in name.casefold())


def _unseen(opened: OpenProject, name: str) -> State:
    header = [0.0] * STATISTICS
    header[QUALITY] = opened.quality(name)
    header[EPOCH] = opened.checkpoint.epoch
    return annotator_state(name, header, Review())


def _is_quicker_to_scan(opened: OpenProject, annotator: str, limit: int) -> bool:
    """Return whether a scan of all items finds a page of an annotator's answers sooner.

    The alternative is the index of the items that they answered. That index is not in order of id,
    so every page would read and sort all of the annotator's entries.
    """
    answers = sum(state["n"] for state in opened.annotators.states([annotator]))
    scanned = limit * opened.items.count() / max(answers, 1)
    return bool(answers > _IDS_FOR_AN_ITEM * scanned)


def _page_of_records(
    opened: OpenProject,
    ids: Iterable[list[str]],
    records_of: Callable[[str, Item], list[State]],
    limit: float,
) -> Page:
    """Fill a page with the records of these items, whose ids come in order, in chunks."""
    records, last = _rows(chain.from_iterable(map(opened.items.chunks, ids)), records_of, limit)
    return Page(records, last and _cursor(last))


def _states(opened: OpenProject, names: list[str]) -> tuple[list[State], int]:
    """Read these items' states until a page's bytes are used. Also returns how many were read."""

    def shown(name: str, item: Item) -> list[State]:
        return [item.state(name)] if item.exists and not is_pair(name) else []

    states, last = _rows(opened.items.chunks(names), shown, math.inf)
    return states, len(names) if last is None else names.index(last) + 1


def _rows(
    chunks: Iterable[Chunk], rows_of: Callable[[str, Item], list[State]], limit: float
) -> tuple[list[State], str | None]:
    """Collect `rows_of` each item, until a page is full or too many chunks have been read.

    A page is full at `limit` rows, or at its limit in bytes. Returns the rows, and the id of the
    last item that was looked at, which is None if the items ran out.
    """
    rows, size = list[State](), 0
    for count, chunk in enumerate(chunks, 1):
        check_wanted()
        for name, item in chunk.items():
            if own := rows_of(name, item):
                rows += own
                size += size_of(own)
                if len(rows) >= limit or size >= limits.PAGE_BYTES:
                    return rows, name
        if count == _MOST_CHUNKS:
            return rows, name
    return rows, None


def _cursor(name: str) -> str:
    return name.encode().hex()


def _after(cursor: str) -> str:
    try:
        return bytes.fromhex(cursor).decode()
    except ValueError:
        raise _bad_cursor(cursor) from None


def _count(cursor: str) -> int:
    if not re.fullmatch(r"[0-9]{0,12}", cursor):
        raise _bad_cursor(cursor)
    return int(cursor or 0)


def _bad_cursor(cursor: str) -> InputError:
    return InputError(f"the cursor {quoted(cursor)} is not the `next` of any such page")
