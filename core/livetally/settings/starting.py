"""Starting qualities: what is known of annotators before their answers in a project."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec

from livetally.errors import InputError, SettingsError, quoted
from livetally.records.fields import is_missing, parse_id

MOST_CARRIED_OVER = 100  # answers; another project's task is never quite the same

_FORMS = "{'ann': 0.95}, {'ann': {'quality': 0.95, 'worth': 50}}, or rows with those fields"


class StartingQuality(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    quality: Annotated[float, msgspec.Meta(ge=0, le=1)]
    worth: Annotated[float, msgspec.Meta(ge=0, le=10**6)] = 20.0  # in answers


def by_annotator(given: Mapping[Any, object] | Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Check starting qualities, and return each annotator's `quality` and `worth` as a dict.

    >>> by_annotator([{"annotator": 7, "quality": 0.9, "n": 12, "flag": None}])
    {'7': {'quality': 0.9, 'worth': 12.0}}
    """
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise SettingsError(f"starting_quality must be like {_FORMS}; not {quoted(given)}")
    pairs = given.items() if isinstance(given, Mapping) else map(_from_row, given)
    return dict(sorted((_checked(*pair) for pair in pairs), key=lambda pair: pair[0]))


def _from_row(row: Mapping[str, Any]) -> tuple[object, object]:
    if not isinstance(row, Mapping) or not {"annotator", "quality"} <= row.keys():
        raise SettingsError(f"a starting quality needs an annotator and a quality: {quoted(row)}")
    fields = {"quality": row["quality"]}
    if not is_missing(row.get("worth")):
        fields["worth"] = row["worth"]
    elif str(row.get("n")).removesuffix(".0").isdecimal():
        fields["worth"] = min(float(row["n"]), MOST_CARRIED_OVER)
    return row["annotator"], fields


def _checked(annotator: object, given: object) -> tuple[str, Any]:
    fields = given if isinstance(given, Mapping) else {"quality": given}
    try:
        # As text, so that a cell of a file and a NumPy number are read alike.
        texts = {name: str(it).strip().replace(",", ".") for name, it in fields.items()}
        numbers = {name: float(text) for name, text in texts.items()}
        found = msgspec.convert(numbers, StartingQuality)
        return parse_id(annotator, "annotator"), msgspec.to_builtins(found)
    except (ValueError, InputError) as error:
        raise SettingsError(f"bad starting quality for {quoted(annotator)}: {error}") from None
