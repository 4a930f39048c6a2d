"""A comparison as users write it, and as it is stored: who won, who was on the left, and style."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from livetally.errors import InputError, quoted
from livetally.records.decoding import decode_json
from livetally.records.fields import is_missing, parse_id
from livetally.records.pairs import Pair, is_pair

SIDES = ("left", "right")
FIRST, SECOND, TIE = "first", "second", "tie"  # the pair's competitors are in order of id
ANONYMOUS = "anonymous"  # the annotator of the votes that name none
MOST_STYLES = 10
_LONGEST_CONTEXT, _LARGEST = 200, 1e100

LEFT, RIGHT, DRAWN = range(3)
_WORDS = {"left": LEFT, "model_a": LEFT, "right": RIGHT, "model_b": RIGHT} | dict.fromkeys(
    (TIE, "draw", "tie (bothbad)"), DRAWN
)
# These are so short or so common that a competitor of the same name comes first, with no warning.
_WEAK_WORDS = {"a": LEFT, "model a": LEFT, "b": RIGHT, "model b": RIGHT} | dict.fromkeys(
    ("both_bad", "both bad", "bothbad", "both_good", "both good", "tie (both bad)"), DRAWN
)
KEYWORDS = _WORDS | _WEAK_WORDS


def packed_comparison(left: str, right: str, raw: object, style: object = None) -> list[Any]:
    """Parse a comparison to its stored form: [winner, who was on the left], plus any `style`.

    A style holds measurements of both sides, such as word counts. The competitors are called
    `first` and `second`, in the sorted order of their ids.

    >>> packed_comparison("rye", "oat", "Rye"), packed_comparison("oat", "rye", "Draw")
    (['second', 'second'], ['tie', 'first'])
    """
    said = parse_winner(raw)
    if TIE in (left, right):
        raise InputError(f"a competitor cannot be called {TIE}, which as a value means a draw")
    if not (meanings := _meanings(left, right, said)):
        raise InputError(
            f"value must be {quoted(left)}, {quoted(right)} or {TIE}, not {quoted(said)}"
        )
    return packed(meanings[0], left < right, parse_style(style))


def packed(meaning: int, is_first_on_left: bool, style: Mapping[str, list[float]]) -> list[Any]:
    outcomes = (FIRST, SECOND, TIE) if is_first_on_left else (SECOND, FIRST, TIE)
    return [outcomes[meaning], outcomes[LEFT], *[style] * bool(style)]


def parse_winner(raw: object) -> str:
    if isinstance(raw, float) and raw.is_integer():  # as a table with gaps has its ids
        raw = int(raw)
    return parse_id(raw, "value")


def parse_context(raw: object) -> str | None:
    """Parse a comparison's context. A long one, such as a prompt, becomes its start and a hash."""
    if is_missing(raw):
        return None
    if isinstance(raw, float) and raw.is_integer():
        raw = int(raw)
    text = (
        json.dumps(raw, sort_keys=True, default=str)
        if isinstance(raw, float | list | dict)
        else raw
    )
    if isinstance(text, str) and len(text := text.strip()) > _LONGEST_CONTEXT:
        mark = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
        text = f"{text[: _LONGEST_CONTEXT // 2]}… {mark}"
    return parse_id(text, "context")


def parse_style(raw: object) -> dict[str, list[float]]:
    """Parse a comparison's `style`: named pairs of numbers, such as `{"words": [120, 45]}`."""
    if is_missing(raw):
        return {}
    given: Any = decode_json(raw) if isinstance(raw, str) else raw
    if not isinstance(given, Mapping) or len(given) > MOST_STYLES:
        raise InputError(
            f'style must have up to {MOST_STYLES} entries such as "words": [120, 45], for the left '
            f"and the right; got {quoted(raw)}"
        )
    found = {parse_id(name, "a style's name"): it for name, it in given.items() if it is not None}
    for name, both in found.items():
        is_two = isinstance(both, list | tuple) and len(both) == 2
        if not (
            is_two
            and all(
                isinstance(it, int | float | np.number) and -_LARGEST < it < _LARGEST for it in both
            )
        ):
            raise InputError(f"the style {quoted(name)} must be two numbers, not {quoted(both)}")
    return {name: [*map(float, found[name])] for name in sorted(found)}


def ambiguity_of(left: str, right: str, said: str) -> str | None:
    """Return a warning if the text `said`, which names the winner, could mean two things.

    That happens if it is a keyword, such as "draw", and also a competitor's id in a different case.
    """
    if len(meanings := _meanings(left, right, said)) < 2:
        return None
    taken, other = (
        (f"a win for {quoted(left)}", f"a win for {quoted(right)}", "a draw")[it] for it in meanings
    )
    return f"value {quoted(said)} counts as {taken}; for {other}, spell that id exactly"


def _meanings(left: str, right: str, said: str) -> list[int]:
    """List what the text `said` could name as the winner: LEFT, RIGHT or DRAWN, likeliest first.

    A competitor's exact id, and the word `tie`, are never ambiguous. Logs, exports and backups use
    only those spellings, so reading them back always gives the same winner.
    """
    if said in (left, right, TIE):
        return [(left, right, TIE).index(said)]
    word, folded = said.casefold(), [left.casefold(), right.casefold()]
    meanings = [_WORDS[word]] if word in _WORDS else []
    if folded.count(word) == 1 and folded.index(word) not in meanings:
        meanings.append(folded.index(word))
    return meanings or ([_WEAK_WORDS[word]] if word in _WEAK_WORDS and word not in folded else [])


def with_sides(row: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a stored comparison's row to the form users write: left, right, context and value.

    A row for any other item is copied as it is.
    """
    if not is_pair(row["item"]):
        return dict(row)
    first, second, context, vote = Pair.of(row["item"])
    rest = {field: cell for field, cell in row.items() if field != "item"}
    winner, on_left, *style = rest.get("value") or (None, FIRST)
    names = {FIRST: first, SECOND: second, TIE: TIE}
    if winner:
        rest["value"] = names[winner]
    if rest.get("suggested"):
        rest["suggested"] = names[rest["suggested"][0]]
    left, right = (first, second) if on_left == FIRST else (second, first)
    about = {"left": left, "right": right, "context": context}
    more: dict[str, Any] = {"style": style and style[0], "id": vote}
    return {k: it for k, it in about.items() if it} | rest | {k: it for k, it in more.items() if it}


def with_vote_ids(records: Iterable[Any], prefix: str) -> Iterator[Any]:
    """Give each comparison that has no annotator an id, so that sending it again is harmless."""
    for number, it in enumerate(records):
        is_vote = isinstance(it, dict) and "left" in it and it.get("gold") is not True
        is_unnamed = is_vote and is_missing(it.get("annotator")) and is_missing(it.get("id"))
        yield it | {"id": f"{prefix}-{number}"} if is_unnamed else it
