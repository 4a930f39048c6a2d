"""Reads an annotator's answers, by which a project's rules judge them.

Rules store nothing of their own in Redis, and find the answers through the `answered` index.
"""

import math
import threading
import time
from itertools import islice
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from livetally.engine.store.one_answer import answer_by
from livetally_stream.rules.gold import RuleGold
from livetally_stream.rules.verdicts import TIME, Evidence
from livetally_stream.service import OpenProject

ITEMS_READ = 10_000  # of an annotator's, the latest

_KEPT_SECONDS = 3600  # after which revisions, retractions and new gold are noticed at the latest
_KEPT_ROWS, _ROWS_BESIDE_EVIDENCE = 1_000_000, 150  # of 24 bytes


class _Kept(NamedTuple):
    evidence: Evidence
    last_item: str | None  # in the index of the items that they answered
    until: float


_lock = threading.Lock()
_kept = LRUCache[tuple[object, ...], _Kept](
    _KEPT_ROWS, lambda it: len(it.evidence.answers) + _ROWS_BESIDE_EVIDENCE
)


def evidence_of(opened: OpenProject, gold: RuleGold, annotator: str, *, fresh: bool) -> Evidence:
    """Return the times, gold scores and durations of an annotator's answers, for the rules.

    The result is cached, and later calls read only newly answered items, unless `fresh` is set.
    """
    key = opened.checkpoint.instance, opened.generation, gold, annotator
    with _lock:
        kept = _kept.get(key)
    if fresh or (kept and kept.until < time.monotonic()):
        kept = None
    new = list[str]()
    for name in islice(opened.answered_items(annotator), ITEMS_READ):
        if kept and name == kept.last_item:
            break
        new.append(name)
    else:  # everything has been listed, so nothing that was kept is needed
        kept = _Kept(Evidence(), None, time.monotonic() + _KEPT_SECONDS)
    if new:
        evidence = _with_items(opened, gold, annotator, kept.evidence, new[::-1])
        kept = _Kept(evidence, new[0], kept.until)
    with _lock:
        _kept[key] = kept
    return kept.evidence


def _with_items(
    opened: OpenProject, gold: RuleGold, annotator: str, earlier: Evidence, names: list[str]
) -> Evidence:
    kind, reserved, rows, tested = opened.model.kind, gold.reserved, [], []
    for name, item in opened.items.each(names):
        if (answer := answer_by(annotator, name, item)) is None:
            if name in reserved and item.knows(annotator):
                tested.append((math.inf, name, 0.0))
            continue
        when, outcome = answer.stamp[0] / 1e6, item.outcome
        score = gold.score(kind, answer.value, outcome) if outcome.gold else math.nan
        if name in reserved and outcome.gold:
            tested.append((when, name, score))
            score = math.nan
        rows.append((when, score, math.nan if answer.seconds is None else answer.seconds))
    answers = np.vstack([earlier.answers, np.reshape(rows, (-1, 3))])
    return Evidence(
        answers[answers[:, TIME].argsort(kind="stable")][-ITEMS_READ:],
        {**earlier.test_scores, **{name: score for _, name, score in sorted(tested)}},
    )
