"""Applies a project's rules to the answers that Redis holds, and logs what they do."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from livetally_stream.control.entries import Action
from livetally_stream.control.rules import EntryTest, FlagRule, Rules, rule_of
from livetally_stream.rules.evidence import evidence_of
from livetally_stream.rules.gold import gold_for
from livetally_stream.rules.verdicts import Evidence, Flag, Judge
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.queues.inbox import is_replaying


def has_every_answer(opened: OpenProject) -> bool:
    """Return whether Redis has the project's full data, so that rules may act on it.

    Rules wait while a backup is restored or the log is replayed, and until the full recomputation
    (resync) that follows.
    """
    checkpoint = opened.checkpoint
    return not (opened.project.is_restoring or checkpoint.decision_hold or is_replaying(checkpoint))


class Referee:
    """Judges a project's annotators by its rules, and logs the resulting bans and pauses.

    Make one for each batch of requests, or each periodic check. The API judges whoever asks for
    items, so that no one is served past a rule, and the worker judges everyone else. If both log
    the same action, readers of the log keep only the first.
    """

    def __init__(self, service: Service, opened: OpenProject, rules: Rules) -> None:
        self._service, self._opened, project = service, opened, opened.project
        self.gold = gold_for(opened, rule_of(rules, EntryTest))
        has_players = bool(project.player_key)
        self.judge = Judge(
            project.name, rules, project.actions, self.gold.chance, has_players, time.time()
        )

    def evidence(self, annotator: str, *, fresh: bool = False) -> Evidence:
        return evidence_of(self._opened, self.gold, annotator, fresh=fresh)

    def flags(self, annotators: Collection[str]) -> dict[str, Flag]:
        """Read the flags by which the last full recomputation marked these annotators as suspect.

        Returns {} if none of the project's rules uses flags.
        """
        resync = self._opened.checkpoint.last_resync
        if not resync or not rule_of(self.judge.rules, FlagRule):
            return {}
        began = datetime.fromisoformat(resync["finished_at"]).timestamp() - resync["seconds"]
        return {
            it["annotator"]: Flag(it["flag"], it["reason"], began)
            for it in self._opened.annotators.states([*annotators])
            if it["flag"]
        }

    def enforce(self, annotators: Collection[str], *, fresh: bool = False) -> dict[str, Evidence]:
        """Log any bans and pauses that these annotators are due.

        Returns, by annotator, the times, gold scores and durations by which they were judged.
        """
        flags = self.flags(annotators)
        found = {who: self.evidence(who, fresh=fresh) for who in annotators}
        suspects = [who for who in found if self.judge.due(who, found[who], flags.get(who))]
        if suspects and has_every_answer(self._opened):
            # Nothing is done on a cached answer, or before hearing what other processes have done.
            found |= {who: self.evidence(who, fresh=True) for who in suspects if not fresh}
            latest = self._service.projects.get(self.judge.project, fresh=True)
            judge = replace(self.judge, rules=latest.rules)
            self.take([it for who in suspects for it in judge.due(who, found[who], flags.get(who))])
        return found

    def take(self, actions: Sequence[Action]) -> None:
        """Log these bans, pauses or passes, and tell the workers.

        Raises FencedError instead if Redis has lost any of the project since it was opened.
        """
        if actions:
            self._opened.check_intact()
            self._service.projects.act(self.judge.project, actions)
            self._service.announce_to_group(self.judge.project)
