"""Previews which annotators some rules would pause or ban, without applying the rules."""

from collections.abc import Iterator
from itertools import chain

import msgspec
import numpy as np

from livetally_stream.config import Config
from livetally_stream.control.actions import described
from livetally_stream.control.entries import Action, Pause
from livetally_stream.control.rules import EntryTest, Rules, rule_of
from livetally_stream.rules.referee import Referee
from livetally_stream.rules.verdicts import SCORE, Evidence
from livetally_stream.service import connect


def rules_preview_as_json(config: Config, name: str, rules: Rules) -> list[bytes]:
    with connect(config) as service, service.reading(name) as opened:
        referee, actions = Referee(service, opened, rules), list[Action]()
        for names in opened.annotators.ids(inactive=False):
            flags = referee.flags(names)
            for who in names:
                evidence = referee.evidence(who, fresh=True)
                due = referee.judge.due(who, evidence, flags.get(who))
                actions += chain(_failure(referee, who, evidence), due)
    found = {"annotators": opened.checkpoint.annotators, "actions": [*map(described, actions)]}
    return [msgspec.json.encode(found)]


def _failure(referee: Referee, annotator: str, evidence: Evidence) -> Iterator[Action]:
    """Yield the pause that the entry test would give an annotator, if they would fail it.

    Their existing answers on any gold items stand in for the test.
    """
    judge = referee.judge
    test = rule_of(judge.rules, EntryTest)
    if not test or any(it.rule == test.name for it in judge.actions.of(annotator)):
        return
    hidden = evidence.answers[:, SCORE]
    scores = [*evidence.test_scores.values(), *hidden[~np.isnan(hidden)].tolist()]
    result = judge.test_result(test, annotator, scores[test.training :][: test.answers], left=0)
    if isinstance(result, Pause) and not judge.actions.stop(annotator, judge.now):
        yield result
