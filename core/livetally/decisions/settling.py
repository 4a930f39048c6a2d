"""The stopping rule, which says when an item needs no more answers."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

import msgspec

from livetally.errors import SettingsError

Standing: TypeAlias = Literal["open", "settled", "disputed"]

_Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]


class SettleRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.9
    min_answers: _Count = 2
    max_answers: _Count | None = None

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        try:
            rule = msgspec.convert(fields, cls)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise SettingsError(
                f"bad settle rule: {error}; it takes {', '.join(cls.__struct_fields__)}"
            ) from None
        if rule.min_answers > (rule.max_answers or rule.min_answers):
            raise SettingsError(
                f"bad settle rule: max_answers is below min_answers, which is {rule.min_answers}"
            )
        return rule

    def judge(self, confidence: float, n: int) -> Standing:
        """Return the state of an item that has this confidence and `n` answers.

        >>> rule = SettleRule(confidence=0.9, max_answers=5)
        >>> rule.judge(0.95, n=1), rule.judge(0.95, n=2), rule.judge(0.7, n=5)
        ('open', 'settled', 'disputed')
        """
        if n >= self.min_answers and confidence >= self.confidence:
            return "settled"
        return "disputed" if self.max_answers and n >= self.max_answers else "open"
