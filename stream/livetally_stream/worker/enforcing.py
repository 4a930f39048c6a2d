"""Applies projects' rules as answers are counted, ends timed bans, and announces every action."""

import time
from dataclasses import dataclass

from livetally_stream.control.entries import Ban, Unban
from livetally_stream.publish.announcing import announce_actions
from livetally_stream.rules.gold import gold_count
from livetally_stream.rules.referee import Referee, has_every_answer
from livetally_stream.service import OpenProject, Service

_LEAST_REST_SECONDS = 0.25
_REST_FACTOR = 4  # so that a project's rules take at most a fifth of a thread's time
_SWEPT_AT_ONCE = 200  # annotators


@dataclass
class _Progress:
    """How far this process has got in applying one project's rules to its annotators.

    It is kept only in memory, so a new process starts by judging every annotator.
    """

    rested_at: float = 0.0
    announced: tuple[int, int] = (0, 0)  # the epoch, and the position of the last action
    looked_at: float = 0.0  # those who have answered since are judged next
    resyncs: int = -1  # by whose flags the flagged have been judged
    swept_for: object = None  # the rules and the gold for which the last sweep began
    swept_to: str | None = None  # the last annotator of a sweep that is under way


class Enforcer:
    """Applies projects' rules to their annotators, lifts expired bans and announces actions.

    It runs in the worker that owns a project's partition 0, on threads of its own, so that counting
    never waits for a rule.
    """

    def __init__(self, service: Service) -> None:
        self._service, self._progress = service, dict[str, _Progress]()

    def is_needed(self, name: str, epoch: int) -> bool:
        """Return whether a project has rules, or an action that may not have been announced."""
        project, progress = self._service.projects.find(name), self._progress.get(name)
        if not project or project.rules:
            return bool(project)
        position = project.actions.position
        return position > 0 and (not progress or progress.announced != (epoch, position))

    def turn(self, name: str) -> float | None:
        """Apply the project's rules, unless they were applied too recently.

        Returns the seconds until this should be called again, or None if no call is needed until
        new answers arrive.
        """
        progress, began = self._progress.setdefault(name, _Progress()), time.monotonic()
        if began < progress.rested_at:
            return progress.rested_at - began
        due_in, now = self.look(name), time.monotonic()
        progress.rested_at = now + max(_REST_FACTOR * (now - began), _LEAST_REST_SECONDS)
        return due_in

    def look(self, name: str) -> float | None:
        """Apply the project's rules, lift its expired bans and announce its new actions.

        Returns the seconds until more work is due, or None if none is due until new answers arrive.
        """
        progress, opened = self._progress.setdefault(name, _Progress()), self._service.open(name)
        project = opened.project
        if not project.rules:
            progress.swept_for = progress.swept_to = None
        elif has_every_answer(opened):
            self._judge(opened, progress)
        next_end = self._end_bans(name)
        progress.announced = opened.checkpoint.epoch, announce_actions(self._service.open(name))
        return 0 if progress.swept_to is not None else next_end

    def _judge(self, opened: OpenProject, progress: _Progress) -> None:
        """Apply the rules to the annotators who have answered or been flagged since the last call.

        After a change of rules or gold, also go through all the annotators, 200 in each call.
        """
        rules, checkpoint, now = opened.project.rules, opened.checkpoint, time.time()
        referee = Referee(self._service, opened, rules)
        basis = checkpoint.epoch, checkpoint.generation, rules, gold_count(opened)
        if progress.swept_to is None and basis != progress.swept_for:
            progress.swept_for, progress.swept_to = basis, ""
        names = opened.annotators.answered_since(progress.looked_at or now)
        if checkpoint.resyncs != progress.resyncs:
            names += opened.annotators.flagged(opened.annotators.flagged_count())
        referee.enforce({*names} - opened.project.bans)
        progress.looked_at, progress.resyncs = now, checkpoint.resyncs
        if progress.swept_to is not None:
            chunks = opened.annotators.ids(progress.swept_to, _SWEPT_AT_ONCE, inactive=False)
            referee.enforce(names := next(chunks, []), fresh=True)
            if names or basis == progress.swept_for:
                progress.swept_to = names[-1] if names else None
            else:  # the rules or the gold have changed meanwhile
                progress.swept_for, progress.swept_to = basis, ""

    def _end_bans(self, name: str) -> float | None:
        """Lift the project's expired bans. Returns the seconds until the next expires, if any."""
        project, now = self._service.projects.get(name), time.time()
        bans = (project.actions.in_force(who, Ban, now) for who in project.bans)
        timed = [ban for ban in bans if ban and ban.until is not None]
        if ended := [ban for ban in timed if ban.ends_at <= now]:
            # Dated at the ban's end, so that it cannot lift a newer ban.
            lifts = (
                Unban(name, it.annotator, it.rule, "its time is up", None, it.ends_at)
                for it in ended
            )
            self._service.projects.act(name, lifts)
            self._service.announce_to_group(name)
        return min((ban.ends_at - now for ban in timed if ban.ends_at > now), default=None)
