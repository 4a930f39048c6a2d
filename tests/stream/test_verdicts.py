"""What rules decide from given evidence, and how their settings are checked."""

import math

import numpy as np
import pytest

from benchmarks.rules import CROWDS, WITHIN, simulate
from livetally.errors import SettingsError
from livetally_stream.api.schemas.rules import checked_rules
from livetally_stream.control.actions import Actions
from livetally_stream.control.entries import Ban, Pause, Resume, Unban
from livetally_stream.control.rules import EntryTest, parse_rules
from livetally_stream.rules.verdicts import Evidence, Flag, Judge

NOON = 20_000.5 * 86_400
GOLD = {"on": "gold", "answers": 4, "accuracy": 0.5}
SPEED = {"on": "speed", "answers": 3, "seconds": 2, "hours": 1}


def due(rules, rows, earlier=(), now=NOON + 100, flag=None, has_players=False):
    """Each row has its seconds after noon, its score and its duration."""
    actions = Actions()
    for position, action in enumerate(earlier, 1):
        assert actions.add(action, position, 0)
    evidence = Evidence(np.array(rows, float) + np.array([NOON, 0, 0]))
    found = Judge("p", parse_rules(rules), actions, 0.5, has_players, now).due("a", evidence, flag)
    return [(it.name, it.rule, it.duration) for it in found]


def scored(*scores, start=1):
    return [(at, score, None) for at, score in enumerate(scores, start)]


def timed(*seconds, start=1):
    return [(at, None, it) for at, it in enumerate(seconds, start)]


def test_gold_goes_by_the_latest_answers_on_gold_and_needs_enough_of_them():
    paused = [("pause", "gold", math.inf)]
    assert due([GOLD], scored(0, 0, None, 0)) == []
    assert due([GOLD], scored(1, 1, 1, 1, 0, None, 0, 0)) == paused
    assert due([GOLD], scored(0, 0, 0, 0, 1, 1)) == []
    assert due([{"on": "gold", "answers": 4}], scored(1, 0, 0, 0)) == paused  # below chance


def test_a_players_pause_does_not_follow_straight_on_the_gold_that_caused_it():
    rows = scored(0, 0, 0, 0, *[None] * 6)
    stops = [bool(due([GOLD], rows[:count], has_players=True)) for count in range(4, 11)]
    assert stops == [False] * 6 + [True]


def test_speed_goes_by_the_median_so_one_long_wait_hides_nothing():
    assert due([SPEED], timed(1, None, 600, 1)) == [("pause", "speed", 3600)]
    assert due([SPEED], timed(0, 2, 2)) == []


def test_a_flag_counts_only_with_enough_answers_before_the_resync_that_raised_it():
    rules, rows = (
        [{"on": "flag", "flags": ["random"], "answers": 3, "then": "ban"}],
        timed(*[9] * 5),
    )
    assert due(rules, rows, flag=Flag("random", "", NOON + 3)) == [("ban", "flag", math.inf)]
    assert due(rules, rows, flag=Flag("random", "", NOON + 2)) == []
    assert due(rules, rows, flag=Flag("declined", "", NOON + 5)) == []
    undone = [Ban("p", "a", "flag", time=NOON + 3), Unban("p", "a", "flag", time=NOON + 3.5)]
    assert due(rules, rows, undone, flag=Flag("random", "", NOON + 9)) == []


def test_an_action_that_has_expired_needs_new_evidence_but_spares_no_harsher_rule():
    expired, later = [Pause("p", "a", "speed", "", NOON + 3604, NOON + 4)], NOON + 9000
    assert due([SPEED], timed(1, 1, 1, 1) + timed(1, 1, start=5000), expired, later) == []
    assert due([SPEED], timed(1, 1, 1, start=5000), expired, later) == [("pause", "speed", 3600)]
    assert due([SPEED, GOLD], scored(0, 0, 0, 0), expired, later) == [("pause", "gold", math.inf)]


def test_answers_that_come_during_a_pause_do_not_lead_to_it_again():
    paused = [Pause("p", "a", "speed", "", NOON + 3600, NOON)]
    assert due([SPEED], timed(1, 1, 1), paused) == []


def test_of_several_rules_the_longest_acts_and_a_short_ban_does_not_replace_a_long_pause():
    rows = [(at, 0, 1) for at in range(1, 5)]
    assert due([GOLD, SPEED], rows) == [("pause", "gold", math.inf)]
    assert due([GOLD | {"then": "ban"}, SPEED], rows) == [("ban", "gold", math.inf)]
    both = [("ban", "speed", 3600), ("pause", "gold", math.inf)]
    assert due([GOLD, SPEED | {"then": "ban"}], rows) == both


def test_the_cap_counts_from_midnight_or_its_lifting_and_forgives_nothing_else():
    cap = {"on": "cap", "answers": 3}
    assert due([cap], timed(9, 9, 9)) == [("pause", "cap", 43_100)]
    assert due([cap], timed(9, start=-43_201) + timed(9, 9)) == []
    lifted = [
        Pause("p", "a", "cap", "", NOON + 43_200, NOON + 3),
        Resume("p", "a", "cap", time=NOON + 4),
    ]
    assert due([cap], timed(9, 9, 9) + timed(9, 9, start=5), lifted) == []
    assert due([cap], timed(9, 9, 9, start=5), lifted) == [("pause", "cap", 43_100)]
    assert due([cap, GOLD], scored(0, 0, 0, 0), lifted) == [("pause", "gold", math.inf)]


@pytest.mark.parametrize(
    ("test", "scores", "left", "result"),
    [
        (EntryTest(answers=10, accuracy=0.7), "111111", 4, None),
        (EntryTest(answers=10, accuracy=0.7), "1111111", 3, "pass"),
        (EntryTest(answers=10, accuracy=0.7), "0001111111", 0, "pass"),
        (EntryTest(answers=10, accuracy=0.7), "0000", 6, "pause"),
        (EntryTest(answers=10, accuracy=0.7), "000", 0, "pass"),  # too little gold to fail
        (EntryTest(answers=10, accuracy=0.7), "11", 3, None),  # it goes on while there is gold
        (EntryTest(answers=10, accuracy=0.7), "0000", 1, "pause"),
        (EntryTest(), "1" * 10, 20, None),
        (EntryTest(), "1" * 11 + "0" * 19, 0, "pass"),  # what came after the result is ignored
        (EntryTest(), "0" * 7, 23, "pause"),
        (EntryTest(training=2, answers=0), "", 0, "pass"),
    ],
)
def test_a_test_ends_once_its_result_is_clear(test, scores, left, result):
    judge = Judge("p", (test,), Actions(), 0.5, True, NOON)
    found = judge.test_result(test, "a", [*map(float, scores)], left)
    assert (found and found.name) == result


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("usual", 'rules must be "default" or a list'),
        ([{"answers": 3}], r"rules\[0\]: .*`on` is test, cap"),
        ([GOLD, {"on": "sped"}], r"rules\[1\]\.on: .*'sped'; `on` is"),
        ([GOLD | {"accuracy": 80}], r"rules\[0\]\.accuracy: .*<= 1"),
        ([GOLD | {"minutes": 5}], r"rules\[0\]: .*unknown field `minutes`"),
        ([{"on": "speed"}], r"rules\[0\]: .*field `seconds`"),
        ([{"on": "flag", "flags": ["lazy"]}], r"rules\[0\]\.flags: .*'lazy'.*constant"),
        ([{"on": "test"}, {"on": "test"}], r"rules\[1\]: .*only one test"),
        ([{"on": "test", "answers": 0}], "needs some training or some answers"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place_and_cause(rules, message):
    with pytest.raises(SettingsError, match=message):
        checked_rules(rules)


def test_the_default_rules_stop_simulated_cheats_and_spare_the_honest():
    people = simulate(CROWDS["4 classes; 60–95% right"], seed=0)
    assert sum(bool(it.stopped_by) for it in people if it.sort == "honest") <= 1
    assert sum(it.given > WITHIN for it in people if it.sort != "honest") <= 1
