"""Audits: drawing items at random, and what their true values show about a settle rule."""

import hashlib
import heapq
import math
from collections.abc import Collection, Iterable

import numpy as np

from livetally.arrays import Floats
from livetally.decisions.calibration import Calibration
from livetally.decisions.settling import OUT_OF_REACH, Settling
from livetally.errors import SettingsError

NO_AUDIT = (
    "There is no audit, so an error that most annotators share cannot be seen, and confidence "
    "may be too high. Draw items at random, and give their true values as an audit."
)

_THRESHOLDS = np.linspace(0, 0.995, 200)
# An audit is tested after every batch, and at many thresholds. A single test would need only 1.28.
_Z = 2.25
_ERRORS_THAT_MAY_SHOW = 6  # so no audit of n items is asked to show an error rate below 6 / n
# Items settle just as they pass the threshold, where an audit's curve may be a little optimistic.
_SHARE_OF_DOUBT_ALLOWED = 0.8


def caveats(calibration: Calibration) -> list[str]:
    """Return plain-language warnings about what a project's audit, or lack of one, can show."""
    if not calibration.audited:
        return [NO_AUDIT]
    unmet = [promised for promised, it in calibration.thresholds if it == OUT_OF_REACH]
    if not unmet:
        return []
    return [
        f"The audit does not show that even the surest estimates are right {min(unmet):.0%} of the "
        "time, so no more items settle under a rule that asks for that much. More answers or a "
        "larger audit may show it."
    ]


def draw(items: Iterable[str], audited: Collection[str], size: int, seed: int = 0) -> list[str]:
    """Draw the further items that an audit needs to reach `size`, in a seeded random order.

    The order comes from a hash of the seed and each item's id. So raising `size` keeps the earlier
    draw and adds to it. Items added to the project since that draw have the same chance of being in
    the audit as older ones.

    >>> first = draw("abcdefgh", audited=(), size=2)
    >>> draw("hgfedcba", audited=(), size=3) == [*first, *draw("abcdefgh", first, size=3)]
    True
    """
    if size < 1:
        raise SettingsError(f"an audit's size must be at least 1, not {size}")

    def turn(item: str) -> bytes:
        return hashlib.blake2b(f"{seed} {item}".encode(), digest_size=16).digest()

    unaudited = (item for item in items if item not in audited)
    return heapq.nsmallest(size - len(audited), unaudited, key=turn)


def check_can_audit(*, compares: bool) -> None:
    if compares:
        raise SettingsError("a pairwise project has no audits or totals; its scores have intervals")


def thresholds_for(
    settling: Settling, confidences: Floats, results: Floats, audit_size: int
) -> dict[float, float]:
    """Map each confidence that the settle rule promises to the threshold that delivers it.

    For a promise of 0.9, the threshold is the lowest confidence above which the audit shows
    estimates to be right 90% of the time, or `OUT_OF_REACH` if there is none. `confidences` and
    `results` say how sure and how right the estimates were, for the audited items that have enough
    answers to settle.

    A rule may promise more for one class than for the project as a whole. An audit has too few
    items of one class to verify that, so that class's threshold is set where the audit shows the
    lower, project-wide promise to be met.
    """
    above = (results[confidences >= threshold] for threshold in _THRESHOLDS)
    shown = [wilson_interval(it.mean(), len(it), _Z)[0] if len(it) else 0 for it in above]
    most = min(settling.rules[None].confidence, 1 - _ERRORS_THAT_MAY_SHOW / audit_size)
    found = {}
    for promised in (rule.confidence for rule in settling.rules.values()):
        passing = _THRESHOLDS[np.greater_equal(shown, min(promised, most))]
        least = 1 - _SHARE_OF_DOUBT_ALLOWED * (1 - promised) if promised else 0.0
        found[promised] = max(least, float(passing[0])) if len(passing) else OUT_OF_REACH
    return found


def wilson_interval(share: float, count: float, z: float = 1.96) -> tuple[float, float]:
    """Return Wilson's score interval for a share seen in `count` trials; 95% by default.

    >>> [round(it, 2) for it in wilson_interval(0.9, 20)]
    [0.7, 0.97]
    """
    shrinkage = z**2 / count
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    spread = math.sqrt((max(share * (1 - share), 0) + shrinkage / 4) / count)
    half_width = z * spread / (1 + shrinkage)
    return max(centre - half_width, 0.0), min(centre + half_width, 1.0)
