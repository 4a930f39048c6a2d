"""Decides what the rules do to one annotator. It reads and writes nothing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from livetally.arrays import Floats
from livetally_stream.control.actions import Actions
from livetally_stream.control.entries import Action, Ban, Pass, Pause, Resume, Unban
from livetally_stream.control.rules import (
    DailyCap,
    EntryTest,
    FlagRule,
    GoldRule,
    Rules,
    SpeedRule,
    StopRule,
)

TIME, SCORE, SECONDS = range(3)  # the columns of `Evidence.answers`

PASS_LEAD = 0.25  # the default pass mark lies this share of the way from chance to faultless
GOLD_LOOK = 10  # answers between two looks at a player's accuracy on hidden gold

_DAY, _HOUR = 86_400, 3600
_ROUNDING = 1e-9  # so that 7 right of 10 is not below 0.7


@dataclass(frozen=True)
class Evidence:
    """The facts about one annotator's answers that rules use: times, gold scores and durations."""

    # A row for each answer, oldest first. Its score is NaN unless its item is hidden gold, and its
    # seconds are NaN unless it was timed.
    answers: Floats = field(default_factory=lambda: np.empty((0, 3)))
    # By item of the entry test, in the order answered. A skip scores 0.
    test_scores: Mapping[str, float] = field(default_factory=dict)


class Flag(NamedTuple):
    name: str
    reason: str
    time: float  # it rests on the answers up to then


@dataclass(frozen=True)
class Judge:
    """Works out, without side effects, which bans and pauses a project's rules call for."""

    project: str
    rules: Rules
    actions: Actions
    chance: float  # the score of a blind answer
    has_players: bool  # from whom gold is hidden
    now: float

    def due(self, annotator: str, evidence: Evidence, flag: Flag | None) -> list[Action]:
        """Return the new ban and the new pause, if any, that the rules give this annotator.

        Of several bans or pauses, the longest is chosen. A pause that would end within the ban is
        left out.
        """
        if self.actions.in_force(annotator, Ban, self.now):
            return []
        met = sorted(self._met(annotator, evidence, flag), key=lambda it: it.ends_at)
        longest = {type(it): it for it in met if self.actions.is_news(it)}
        if Ban in longest and Pause in longest and longest[Pause].ends_at <= longest[Ban].ends_at:
            del longest[Pause]
        return [*longest.values()]

    def room(self, cap: DailyCap, annotator: str, evidence: Evidence) -> int:
        """Return how many more answers the daily cap allows this annotator today.

        If an admin has lifted the cap's pause today, the count starts again from then.
        """
        own = self.actions.of(annotator)
        lifts = (it.time for it in own if isinstance(it, Resume) and it.rule == cap.name)
        since = max([self.now // _DAY * _DAY, *lifts])
        return cap.answers - int(np.count_nonzero(evidence.answers[:, TIME] > since))

    def test_result(
        self, test: EntryTest, annotator: str, scores: Sequence[float], left: int
    ) -> Pass | Pause | None:
        """Return a `Pass` or a `Pause` once these scores decide the entry test, or else None.

        `left` is how many test items remain. As in Wald's sequential test, the test ends early once
        the total score is `test.margin` above or below what scoring the pass mark on each answer
        would give. If the project has too little gold for the whole test, the missing answers count
        as right.
        """
        mark = test.accuracy or self.chance + PASS_LEAD * (1 - self.chance)
        missing = test.answers - len(scores) - left
        lead, count = 0.0, 0
        for count, score in enumerate(scores, 1):
            lead += score - mark
            to_come = test.answers - count - missing
            worst = lead + missing * (1 - mark) - to_come * mark
            if lead >= test.margin - _ROUNDING or (worst >= -_ROUNDING and not missing):
                break
            if lead <= _ROUNDING - test.margin or worst + to_come < -_ROUNDING:
                reason = f"{_share_right(scores[:count], 'in the entry test')}; {mark:.0%} passes"
                return Pause(self.project, annotator, test.name, reason, None, self.now)
        else:
            if left:
                return None
        reason = _share_right(scores[:count], "in the entry test") if count else "training is done"
        return Pass(self.project, annotator, test.name, reason, None, self.now)

    def _met(self, annotator: str, evidence: Evidence, flag: Flag | None) -> Iterator[Action]:
        # An action must be later than its evidence, whatever the clocks say.
        now = max(self.now, float(evidence.answers[:, TIME].max(initial=0)))
        for rule in self.rules:
            if isinstance(rule, DailyCap) and self.room(rule, annotator, evidence) <= 0:
                reason = f"the limit is {rule.answers:,} answers a day"
                midnight = (self.now // _DAY + 1) * _DAY
                yield Pause(self.project, annotator, rule.name, reason, midnight, now)
            elif isinstance(rule, StopRule):
                sort = Ban if rule.then == "ban" else Pause
                until = None if rule.hours is None else now + rule.hours * _HOUR
                action = sort(self.project, annotator, rule.name, "", until, now)
                action.reason = self._breach(rule, evidence.answers, self._spent(action), flag)
                if action.reason:
                    yield action

    def _spent(self, action: Action) -> float:
        """Return the time after which an annotator's answers may justify this new ban or pause.

        That is when a ban or pause of theirs was last lifted, or when they last got one that is at
        least as severe. So the same answers are not held against them twice.
        """
        times = (
            it.time
            for it in self.actions.of(action.annotator)
            if it.rule != "cap"
            and (
                isinstance(it, Unban | Resume)
                or (isinstance(it, type(action) | Ban) and it.duration >= action.duration)
            )
        )
        return max(times, default=-math.inf)

    def _breach(self, rule: StopRule, answers: Floats, since: float, flag: Flag | None) -> str:
        """Describe how the answers after `since` break the rule, or return "" if they do not."""
        if isinstance(rule, GoldRule) and self.has_players:
            # A pause straight after a wrong answer would show that its item is gold.
            answers = answers[: len(answers) - len(answers) % GOLD_LOOK]
        answers = answers[answers[:, TIME] > since]
        match rule:
            case FlagRule() if flag and flag.name in rule.flags:
                if np.count_nonzero(answers[:, TIME] <= flag.time) >= rule.answers:
                    return f"flagged {flag.name}: {flag.reason}"
            case GoldRule() if scores := _latest(answers[:, SCORE], rule.answers):
                least = rule.accuracy or self.chance
                if np.mean(scores) < least - _ROUNDING:
                    return f"{_share_right(scores, 'lately on gold')}; the least is {least:.0%}"
            case SpeedRule() if seconds := _latest(answers[:, SECONDS], rule.answers):
                if (median := np.median(seconds)) < rule.seconds:
                    return (
                        f"the median of their last {rule.answers} answers took {median:.3g} s; "
                        f"the least is {rule.seconds:g} s"
                    )
        return ""


def _latest(column: Floats, count: int) -> list[float]:
    """Return the last `count` numbers that are not NaN, or [] if there are fewer."""
    known: list[float] = column[~np.isnan(column)][-count:].tolist()
    return known if len(known) == count else []


def _share_right(scores: Sequence[float], where: str) -> str:
    return f"{round(sum(scores), 1):g} of {len(scores)} answers {where} were right"
