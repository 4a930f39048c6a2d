"""Which of an item's standing answers are in force."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from livetally.engine.items import Answer, Answers
from livetally.kinds.base import Kind
from livetally.records import GOLD


class Sifted(NamedTuple):
    in_force: Answers
    gold: Any = None
    odd: Sequence[tuple[str, Answer]] = ()
    reasons: dict[str, str] | None = None


def sift(kind: Kind[Any], standing: Answers) -> Sifted:
    """Take out the gold, and set aside answers whose size is not the item's.

    That size is the gold's, or else the commonest and then the greatest. It is worked out anew
    each time, so a bad first answer locks no one out.
    """
    answers = [pair for pair in standing if pair[0] != GOLD]
    gold = dict(standing)[GOLD].value if len(answers) < len(standing) else None
    if not kind.sized or not answers:
        return Sifted(answers, gold)
    sizes = {name: kind.size(answer.value) for name, answer in answers}
    commonest = max((count, size) for size, count in Counter(sizes.values()).items())[1]
    wanted = commonest if gold is None else kind.size(gold)
    odd = [pair for pair in answers if sizes[pair[0]] != wanted]
    reasons = {
        name: f"its size is {_spelled(sizes[name])}, but the item's is {_spelled(wanted)}"
        for name in sorted(name for name, _ in odd)
    }
    return Sifted([pair for pair in answers if sizes[pair[0]] == wanted], gold, odd, reasons)


def _spelled(size: tuple[int, ...]) -> str:
    return "×".join(map(str, size))
