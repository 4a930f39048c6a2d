"""Decides whether an annotator who asks for items gets ordinary items, test items or none."""

import hashlib
import time
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from livetally_stream.control.actions import as_date, described
from livetally_stream.control.entries import Action
from livetally_stream.control.rules import DailyCap, EntryTest, rule_of
from livetally_stream.rules.referee import Referee
from livetally_stream.rules.verdicts import Evidence
from livetally_stream.service import OpenProject, Service

NEWCOMER_ANSWERS = 20

# A rule's own reason can count answers on hidden gold, or say how a flag is raised.
_REASONS_FOR_PLAYERS = {
    "test": "too few answers in the entry test were right",
    "flag": "the answers do not look like careful work",
    "gold": "too many recent answers were wrong",
    "speed": "the answers came too fast",
}


class Stage(NamedTuple):
    """A new annotator's progress through the entry test: in training or in the test itself.

    It has how many items they have done, and the items that are left.
    """

    name: Literal["training", "test"]
    done: int
    items: list[str]  # that are left, in the order in which to ask them


class Admission(NamedTuple):
    stop: Action | None = None
    room: int | None = None  # the answers that the daily cap has left
    stage: Stage | None = None

    def allowed(self, limit: int, uncounted: int = 0) -> int:
        """Return how many of `limit` requested items the annotator may be given.

        That is 0 if they are banned or paused. Otherwise it is limited by their daily cap on
        answers. `uncounted` is how many answers they have sent that are not yet in the estimates,
        and these use up the cap too.
        """
        if self.stop:
            return 0
        return limit if self.room is None else min(limit, max(self.room - uncounted, 0))

    def described(self) -> dict[str, Any]:
        """Return the extra fields of the response: the annotator's test stage, or ban or pause."""
        if stage := self.stage:
            most = stage.done + len(stage.items)
            return {"stage": {"name": stage.name, "done": stage.done, "most": most}}
        return {"stopped": described(self.stop)} if self.stop else {}


class Door:
    """Applies a project's rules to the annotators in one batch of requests for items.

    A project with no rules costs no read of Redis.
    """

    def __init__(self, service: Service, opened: OpenProject) -> None:
        self._project = opened.project
        rules = opened.project.rules
        self._referee = Referee(service, opened, rules) if rules else None
        self.reserved = self._referee.gold.reserved if self._referee else frozenset()

    def admit(self, annotators: Collection[str]) -> dict[str, Admission]:
        found = dict.fromkeys(annotators, Admission())
        if referee := self._referee:
            cap = rule_of(self._project.rules, DailyCap)
            for who, evidence in referee.enforce(
                [it for it in found if not self._stop(it)]
            ).items():
                room = referee.judge.room(cap, who, evidence) if cap else None
                found[who] = Admission(None, room, self._stage(referee, who, evidence))
        return {who: Admission(stop) if (stop := self._stop(who)) else found[who] for who in found}

    def _stop(self, annotator: str) -> Action | None:
        return self._project.actions.stop(annotator, time.time())

    def _stage(self, referee: Referee, annotator: str, evidence: Evidence) -> Stage | None:
        """Return a new annotator's stage of the entry test, or None if they are not taking it.

        If their answers now decide the test, this logs the pass or the failure.
        """
        test, gold, scores = (
            rule_of(self._project.rules, EntryTest),
            referee.gold,
            evidence.test_scores,
        )
        if not test or not self.reserved or self._has_result(annotator) or self._stop(annotator):
            return None
        if len(evidence.answers) - len(scores) >= NEWCOMER_ANSWERS:
            return None
        if left := [name for name in gold.training if name not in scores]:
            return Stage("training", len(gold.training) - len(left), left)
        # Each has an order of their own, so a list of the answers is no use without the items.
        left = sorted({*gold.test}.difference(scores), key=lambda it: _place(annotator, it))
        given = [score for name, score in scores.items() if name in gold.test]
        if result := referee.judge.test_result(test, annotator, given, len(left)):
            referee.take([result])
            return None
        return Stage("test", len(given), left)

    def _has_result(self, annotator: str) -> bool:
        return any(it.rule == "test" for it in self._project.actions.of(annotator))


def told_to_player(stop: Action) -> dict[str, Any]:
    """Return the body of the error response that a banned or paused player gets."""
    reason = _REASONS_FOR_PLAYERS.get(stop.rule, stop.reason)
    until = None if stop.until is None else as_date(stop.until)
    detail = f"this player is {'banned' if stop.name == 'ban' else 'paused'}"
    detail += f" until {until}" * bool(until) + f": {reason}" * bool(reason)
    stopped = {"action": stop.name, "rule": stop.rule or None, "reason": reason or None}
    return {"detail": detail, "stopped": stopped | {"until": until}}


def _place(annotator: str, item: str) -> bytes:
    return hashlib.blake2b(f"{annotator} {item}".encode(), digest_size=8).digest()
