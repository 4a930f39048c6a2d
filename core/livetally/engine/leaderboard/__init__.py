"""The states of a `pairwise` project's competitors, which come from the answers on its pairs.

Pairs are stored as items that no reader sees. A competitor is an item with no answers of its own.
Its result's `estimate` is its score, and its `spread` is the standard error that the score would
have if all the other scores were known.
"""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from livetally.engine.model import Model
from livetally.kinds.base import Outcome
from livetally.kinds.pairwise.errors import Z

FROM_A_BATCH = ("group", "best_rank", "worst_rank")  # details that only a resync renews


def rated(
    model: Model,
    score: float,
    error: float,
    spread: float,
    n: int,
    details: Mapping[str, Any] | None,
) -> Outcome:
    """Build a competitor's result from its score. Its confidence is 1 minus its standard error."""
    confidence = max(1 - error, 0.0)
    kept = {name: it for name, it in (details or {}).items() if name in FROM_A_BATCH}
    return Outcome(
        score,
        confidence,
        n,
        tie=False,
        state=model.rule.judge(confidence, n) if model.rule else "open",
        spread=spread,
        details={"low": score - Z * error, "high": score + Z * error, **kept},
    )


def pinned(model: Model, score: float, n: int) -> Outcome:
    """Build the result of a competitor whose score is fixed by a gold value."""
    return replace(model.kind.certain(score), n=n, state="settled", gold=True)


def error_of(outcome: Outcome) -> float:
    """Return a competitor's standard error. An unrated competitor has the prior's, 1."""
    return 1 - outcome.confidence


def group_of(outcome: Outcome) -> int | None:
    return (outcome.details or {}).get("group")
