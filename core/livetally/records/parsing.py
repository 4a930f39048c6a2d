"""Checks records as users write them, and turns them into edits.

Every record goes by these rules, whether it comes from Kafka, HTTP, `Tally`, a file or a table.
`records.bulk` applies them to many records at once, and `engine.store.last_write` then decides
which edits stand. A live project can equal `aggregate` exactly only because there is one parser and
one merge.
"""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Protocol

from livetally.errors import InputError, quoted
from livetally.records import (
    AUDITED,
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
from livetally.records.circumstances import (
    CIRCUMSTANCES,
    add_circumstances,
    circumstances_warning,
)
from livetally.records.decoding import MAX_DEPTH, is_too_deep
from livetally.records.features import NO_FEATURES, may_be_features, parse_features
from livetally.records.fields import (
    confidence_warning,
    is_missing,
    parse_familiarity,
    parse_flag,
    parse_id,
    parse_metadata,
    parse_optional_id,
    parse_time,
    usable_confidence,
)
from livetally.records.subjects import Subjects, ValueParser

FLAGS = ("retract", "gold", "audit", "delete", "familiarity")
"""The fields that say what sort of annotation a record is. Each has few distinct values."""

_PLAIN = {"item", "annotator", "value", "id", "time", "confidence", "metadata", "features", *FLAGS}
FIELDS = {*_PLAIN, *CIRCUMSTANCES}


class RecordKind(Protocol):
    """What the parser needs of a project's kind."""

    subjects: ClassVar[Subjects]
    takes_options: ClassVar[bool]
    takes_features: ClassVar[bool]
    uses_confidence: bool

    def parse(self, raw: object) -> Any: ...

    def with_confidence(self, value: Any, confidence: float) -> Any: ...

    def checked_metadata(self, metadata: dict[str, Any]) -> dict[str, Any]: ...


def parse_record(
    record: object, kind: RecordKind, arrival: Stamp, parse_value: ValueParser | None = None
) -> Edit:
    """Check a record and turn it into an edit, or raise InputError.

    The edit's stamp is `arrival`, with the record's own `time` if it has one. A reader that could
    not decode a record passes the error in its place, and that is raised. `parse_value` overrides
    the kind's parser of values.
    """
    if type(record) is not dict and not isinstance(record, Mapping):
        raise not_a_record(record)
    if has_more := not _PLAIN.issuperset(record):
        check_unknown_fields([record])
    get, subjects = record.get, kind.subjects
    annotator, value = get("annotator"), get("value")
    retract = "retract" in record and parse_flag(record["retract"])
    annotation_id = parse_optional_id(record["id"], "id") if "id" in record else None
    if (
        retract
        and annotation_id
        and all(map(is_missing, map(get, ("annotator", *subjects.fields))))
    ):
        return RetractionById(annotation_id)
    item, own_parser, own_annotator, own_id = subjects.of_record(record, arrival)
    parse_value = own_parser or parse_value or kind.parse
    annotator, annotation_id = own_annotator or annotator, own_id or annotation_id
    stamp = arrival
    if "time" in record and not is_missing(record["time"]):
        stamp = (parse_time(record["time"]), *arrival[1:])
    is_deletion = get("delete") is True
    if is_missing(annotator) and is_missing(value) and not retract:
        if is_deletion:
            return Deletion(item, stamp)
        metadata, features = _metadata_in(record, kind), _features_in(record, kind)
        if (metadata is not None or features is not None) and not own_parser:
            return Registration(item, metadata, stamp, features)
    if is_deletion:
        raise InputError("delete removes a whole item; to remove one answer, use retract")
    is_audit = get("audit") is True and is_missing(annotator)
    if is_audit:
        annotator = GOLD
    elif get("gold") is not True:  # any other `gold` is ignored, since it may be the right answer
        annotator = parse_id(annotator, "annotator")
    elif is_missing(annotator):
        annotator = GOLD
    else:
        raise InputError("a gold record has no annotator; leave out one or the other")
    if retract:
        return Annotation(item, annotator, None, stamp)
    familiarity = AUDITED if is_audit else None
    if "familiarity" in record and not (is_audit or is_missing(value)):
        familiarity = parse_familiarity(record["familiarity"])
    packed = parse_given_value(parse_value, value)
    answer = Annotation(item, annotator, packed, stamp, annotation_id, familiarity)
    is_heeded = "confidence" in record and heeds_confidence(answer, kind)
    if is_heeded and (confidence := usable_confidence(record["confidence"])):
        answer.value = kind.with_confidence(packed, confidence)
    if has_more and annotator != GOLD:
        add_circumstances(answer, record, parse_value)
    return answer


def warning_about(record: Any, edit: Edit, kind: RecordKind) -> str | None:
    """Return a warning if an accepted answer may not count as its sender meant, else None."""
    if not isinstance(edit, Annotation) or edit.value is None:
        return None
    if edit.annotator and record.get("audit") is True:
        return "it has an annotator, so it counts as their answer, and not as an audit's"
    if "features" in record and kind.takes_features and may_be_features(record["features"]):
        return "its features are ignored; give them in a record or a file of their own"
    if edit.annotator != GOLD and ("seconds" in record or "suggested" in record):
        parse_value = kind.subjects.of_record(record, edit.stamp).parse_value or kind.parse
        if warning := circumstances_warning(edit, record, parse_value):
            return warning
    if "confidence" in record and heeds_confidence(edit, kind):
        return confidence_warning(record["confidence"])
    return kind.subjects.warning(record, edit.item)


def heeds_confidence(annotation: Annotation, kind: RecordKind) -> bool:
    """Return whether an annotation's self-reported `confidence` is used. On gold it never is."""
    return kind.uses_confidence and annotation.value is not None and annotation.annotator != GOLD


def parse_given_value(parse_value: ValueParser, raw: object) -> Any:
    if is_missing(raw):
        raise InputError("value is missing")
    return parse_value(raw)


def unchanged(packed: object) -> Any:
    """Return the value as it is: the `parse_value` for values that are already parsed."""
    return packed


def check_unknown_fields(records: Iterable[Mapping[str, object]]) -> None:
    """Raise InputError if an unknown field, `seconds` or `suggested` nests too deeply."""
    if is_too_deep([record[name] for record in records for name in record if name not in _PLAIN]):
        raise InputError(f"the record nests over {MAX_DEPTH} deep")


def not_a_record(found: object) -> InputError:
    """Return the error for something that is not a record. A reader's error is passed through."""
    if isinstance(found, InputError):
        return found
    return InputError(f"expected a record with item, annotator and value, got {quoted(found)}")


def _features_in(record: Mapping[str, Any], kind: RecordKind) -> bytes | None:
    if is_missing(raw := record.get("features")):
        return None
    if not kind.takes_features:
        raise InputError(NO_FEATURES)
    return parse_features(raw)


def _metadata_in(record: Mapping[str, Any], kind: RecordKind) -> dict[str, Any] | None:
    """Return the item metadata in a record, with its `options` if the kind of answer takes them."""
    raw, options = record.get("metadata"), record.get(OPTIONS)
    if is_missing(raw) and is_missing(options):
        return None
    if is_missing(raw) and not kind.takes_options:
        raise InputError(NO_OPTIONS)
    metadata = {} if is_missing(raw) else parse_metadata(raw)
    if kind.takes_options and not is_missing(options):
        metadata[OPTIONS] = options
    return parse_metadata(kind.checked_metadata(metadata)) if kind.takes_options else metadata
