"""Parsing of numbers as spreadsheets write them, in any locale."""

import re
from collections.abc import Callable, Iterable

from propcache.api import cached_property

from livetally.errors import AmbiguityError, quoted

_GROUPED = r"[1-9]\d{{0,2}}(?:[{0} '’\u00a0\u202f\u2009]\d{{3}})+"
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:{_GROUPED.format(grouper)}|\d*)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, grouper in (".,", ",.")
}


def readings(text: str) -> dict[str, str]:
    """Map each decimal separator that fits the text to the number that the text would then be.

    >>> readings("1,5"), readings("1.234,5"), readings("1,234")
    ({',': '1.5'}, {',': '1234.5'}, {'.': '1234', ',': '1.234'})
    """
    text = text.strip().replace("−", "-").replace("–", "-")
    return {
        mark: re.sub(rf"[^\d{mark}eE+-]", "", text).replace(mark, ".")
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


class NumberParser:
    """Parses numbers with a decimal point or comma, and with grouped thousands.

    `mark` is the decimal separator, if the user gave it. Otherwise the file's other numbers, which
    the function `others` yields, decide what `1,234` and `1.234` mean. Failing that, `1,234` is
    refused and `1.234` is a fraction.
    """

    def __init__(self, mark: str | None, others: Callable[[], Iterable[str]]) -> None:
        self._mark, self._others = mark, others
        self.needed_mark = False

    def normalise(self, text: str) -> str:
        """Rewrite a number in any locale's notation with a decimal point and no grouping.

        Text that is not a number is returned unchanged, to be refused when the value is validated.
        """
        found = readings(text)
        if self._mark:
            self.needed_mark |= bool(found) and ("." in text or "," in text)
            return found.get(self._mark, text)
        if len({*found.values()}) < 2:
            return next(iter(found.values()), text)
        marks = self._marks_seen or {"."} & {*text}
        if len(marks) != 1:
            raise AmbiguityError(
                f"{quoted(text)} could be {found['.']} or {found[',']}; "
                "say which with --decimal . or --decimal ,"
            )
        return found[next(iter(marks))]

    @cached_property
    def _marks_seen(self) -> set[str]:
        return {
            mark for found in map(readings, self._others()) if len(found) == 1 for mark in found
        }
