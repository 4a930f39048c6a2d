"""Checks records as users write them, and turns them into edits."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Protocol

import msgspec

from livetally.errors import InputError, quoted
from livetally.records import (
    GOLD,
    NO_OPTIONS,
    OPTIONS,
    Annotation,
    Deletion,
    Edit,
    Registration,
    RetractionById,
    Stamp,
)
from livetally.records.decoding import MAX_DEPTH, is_too_deep
from livetally.records.fields import (
    MAX_TEXT_LENGTH,
    confidence_warning,
    is_missing,
    parse_familiarity,
    parse_flag,
    parse_id,
    parse_metadata,
    parse_time,
    usable_confidence,
)
from livetally.records.pairs import (
    SIDES,
    ambiguity_of,
    is_pair,
    packed_comparison,
    pair_id,
)

if TYPE_CHECKING:
    from livetally.settings import Settings

_PLAIN = {"item", "annotator", "value"}
_FIELDS = {
    *_PLAIN,
    "retract",
    "time",
    "id",
    "familiarity",
    "confidence",
    "gold",
    "metadata",
    "delete",
}


_Id = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH)]


class PlainRecord(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The commonest record, which a decoder can check as it reads."""

    item: _Id
    annotator: _Id
    value: Any


class Parser(Protocol):
    """What a record needs of its project's kind."""

    compares: ClassVar[bool]
    takes_options: ClassVar[bool]
    settings: "Settings"

    def parse(self, raw: object) -> Any: ...

    def with_confidence(self, value: Any, confidence: float) -> Any: ...

    def checked_metadata(self, metadata: dict[str, Any]) -> dict[str, Any]: ...


def parse_record(
    record: object,
    kind: Parser,
    arrival: Stamp,
    parse_value: Callable[[object], Any] | None = None,
) -> Edit:
    """Check a record. Its own `time`, if it has one, replaces the time of its arrival.

    A reader that could not decode a record hands over the error in its place.
    """
    parse_value = parse_value or kind.parse
    if type(record) is dict and record.keys() == _PLAIN and not is_missing(record["value"]):
        item, annotator = record["item"], record["annotator"]
        if type(item) is type(annotator) is str and not kind.compares:  # by far the commonest case
            item, annotator = parse_id(item, "item"), parse_id(annotator, "annotator")
            return Annotation(item, annotator, parse_value(record["value"]), arrival)
    if isinstance(record, InputError):
        raise record
    if not isinstance(record, dict | Mapping):
        raise InputError(f"expected a record with item, annotator and value, got {quoted(record)}")
    if not record.keys() <= _FIELDS and is_too_deep([record[it] for it in record.keys() - _FIELDS]):
        raise InputError(f"the record nests over {MAX_DEPTH} deep")
    get = record.get
    item, annotator, value = get("item"), get("annotator"), get("value")
    retract = parse_flag(get("retract"))
    annotation_id = None if is_missing(get("id")) else parse_id(get("id"), "id")
    has_sides = kind.compares and not all(is_missing(get(side)) for side in SIDES)
    if retract and annotation_id and is_missing(item) and is_missing(annotator) and not has_sides:
        return RetractionById(annotation_id)
    if has_sides or (kind.compares and not is_missing(annotator)):
        left, right = (parse_id(get(side), side) for side in SIDES)
        item, parse_value = pair_id(left, right), partial(_parse_comparison, left, right)
    else:
        item = parse_id(item, "item")
    stamp = arrival if is_missing(get("time")) else (parse_time(get("time")), *arrival[1:])
    if is_missing(annotator) and is_missing(value) and not retract:
        if get("delete") is True:
            return Deletion(item, stamp)
        if (metadata := _metadata_in(record, kind)) is not None and not is_pair(item):
            return Registration(item, metadata, stamp)
    if get("delete") is True:
        raise InputError("delete removes a whole item; to remove one answer, use retract")
    annotator = _parse_author(annotator, get("gold"))
    if retract:
        return Annotation(item, annotator, None, stamp)
    if is_missing(value):
        raise InputError("value is missing")
    familiarity = parse_familiarity(get("familiarity"))
    packed = parse_value(value)
    if annotator != GOLD and (confidence := usable_confidence(get("confidence"))):
        packed = kind.with_confidence(packed, confidence)
    return Annotation(item, annotator, packed, stamp, annotation_id, familiarity)


def warning_about(record: Any, edit: Edit, kind: Parser) -> str | None:
    """Say how an answer that was accepted may not count as its sender meant."""
    if not isinstance(edit, Annotation) or edit.value is None:
        return None
    if kind.compares and is_pair(edit.item):
        left, right = (parse_id(record[side], side) for side in SIDES)
        return ambiguity_of(left, right, str(record["value"]).strip())
    if "confidence" in record and edit.annotator != GOLD and kind.settings.use_confidence:
        return confidence_warning(record["confidence"])
    return None


def parse_plain_records(
    records: Iterable[PlainRecord], parse_value: Callable[[object], Any], *message: int
) -> list[Annotation] | None:
    """Do what `parse_record` would for a message's records, or return None if any needs more care.

    `message` is the start of their stamps.
    """
    time, partition, offset = message
    annotations = []
    try:
        for index, record in enumerate(records):
            item, annotator, value = record.item.strip(), record.annotator.strip(), record.value
            if not item or not annotator or is_missing(value):
                return None
            stamp = time, partition, offset, index
            annotations.append(Annotation(item, annotator, parse_value(value), stamp))
    except InputError:
        return None
    return annotations


def _parse_author(annotator: object, gold: object) -> str:
    """Return the annotator, or GOLD. Any `gold` but true is ignored: it may be the right answer."""
    if gold is not True:
        return parse_id(annotator, "annotator")
    if not is_missing(annotator):
        raise InputError("a gold record has no annotator; leave out one or the other")
    return GOLD


def _parse_comparison(left: str, right: str, raw: Any) -> list[str]:
    is_whole = isinstance(raw, float) and raw.is_integer()  # as a table with gaps has its ids
    return packed_comparison(left, right, parse_id(int(raw) if is_whole else raw, "value"))


def _metadata_in(record: Mapping[str, Any], kind: Parser) -> dict[str, Any] | None:
    """Return a registration's metadata, with its `options` if the kind takes them."""
    raw, options = record.get("metadata"), record.get(OPTIONS)
    if is_missing(raw) and is_missing(options):
        return None
    if is_missing(raw) and not kind.takes_options:
        raise InputError(NO_OPTIONS)
    metadata = {} if is_missing(raw) else parse_metadata(raw)
    if kind.takes_options and not is_missing(options):
        metadata[OPTIONS] = options
    return parse_metadata(kind.checked_metadata(metadata)) if kind.takes_options else metadata
