"""Filters a Zooniverse workflow's versions, and detects labels that changed between versions."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

from livetally.errors import SettingsError, quoted

Labels: TypeAlias = Counter[tuple[str, str]]
"""How often each label was given, by version and label."""

MOST_LABELS = 20_000

_RANGE = re.compile(r"([\d.]*)(-?)([\d.]*)", re.ASCII)
_EXPECTED = 5  # uses that a label would have had in the other versions, for its absence to tell
_SUGGESTED = 12


def is_among(version: str, wanted: Sequence[str]) -> bool:
    """Return whether a version is one of these, which may be major numbers or ranges.

    >>> [is_among("81.67", [it]) for it in ("81.67", "81", "81.6", "51-83", "90-", "-81")]
    [True, True, False, True, False, True]
    """
    own = _numbers(version)
    for text in wanted:
        if not (parts := _RANGE.fullmatch(text.strip())):
            raise SettingsError(f"--workflow-version {quoted(text)} is not like 81.67, 81 or 51-83")
        first, last = _numbers(parts[1]), _numbers(parts[3] if parts[2] else parts[1])
        if first <= own and own[: len(last)] <= last:
            return True
    return False


def change_of_labels(labels: Labels) -> str | None:
    """Return a notice if a workflow's labels were replaced at some version, and otherwise None.

    The notice names the version at which most answers were affected, and suggests aliases.
    """
    by_version: dict[str, Counter[str]] = {}
    for (version, label), count in sorted(labels.items(), key=lambda it: _numbers(it[0][0])):
        by_version.setdefault(version, Counter())[label] = count
    earlier, later = Counter[str](), sum(by_version.values(), Counter[str]())
    best: tuple[float, str, str, list[str], list[str]] = (0, "", "", [], [])
    for last, first in pairwise(by_version):
        earlier, later = earlier + by_version[last], later - by_version[last]
        (old_share, old), (new_share, new) = _only_in(earlier, later), _only_in(later, earlier)
        best = max(best, (min(old_share, new_share), last, first, old, new))
    share, last, first, old, new = best
    if not share:
        return None
    return (
        f"the workflow's versions have different labels: {quoted(old)} only up to {last}, and "
        f"{quoted(new)} only from {first}\n  to merge them, add {_likely_aliases(old, new)}\n"
        f"  to choose versions, add --workflow-version {first}- or the like"
    )


def _only_in(own: Counter[str], other: Counter[str]) -> tuple[float, list[str]]:
    """Find the labels that are used in `own` but never in `other`.

    Each argument counts the answers by label, in some versions of a Zooniverse workflow. Returns
    the share of `own`'s answers that have such a label, and the labels. The share ignores labels so
    rare that `other` could lack them by chance.
    """
    alone = [label for label, _ in own.most_common() if label not in other]
    least = 2 if len(alone) == len(own) else max(2, _EXPECTED * own.total() / other.total())
    return sum(own[it] for it in alone if own[it] >= least) / own.total(), alone


def _likely_aliases(old: Sequence[str], new: Sequence[str]) -> str:
    from rapidfuzz import fuzz, process, utils

    matches = (
        (
            label,
            process.extractOne(
                label, new, scorer=fuzz.ratio, processor=utils.default_process, score_cutoff=60
            ),
        )
        for label in old[:_SUGGESTED]
    )
    pairs = [
        shlex.quote(f"{label}={it[0]}")
        for label, it in matches
        if it and (label + it[0]).isprintable()
    ]
    return " ".join(f"--alias {pair}" for pair in pairs or ["OLD=NEW"])


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,9}", version)]
