"""The fault harness, in its short form, and the checks that it relies on."""

import socket
from itertools import islice

import pytest

from benchmarks.chaos.backups import flaws_of
from benchmarks.chaos.faults import FAULTS, deal
from benchmarks.chaos.following import Follower
from benchmarks.chaos.players import mispaid
from benchmarks.chaos.receiver import Deliveries, Event
from benchmarks.chaos.run import Plan, run
from benchmarks.chaos.strikes import Dice
from scripts.local_network import in_own_network, network

pytestmark = pytest.mark.system


@pytest.mark.timeout(900)
@pytest.mark.usefixtures("redis_installed")
@pytest.mark.parametrize("site", ["single", "cluster", "embedded"])
def test_each_fault_once_under_load(request, tmp_path, site):
    if site != "embedded":
        request.getfixturevalue("kafka_installed")
    faults = FAULTS[site]
    [result] = run(Plan([site], 1, len(faults), longest_pause=1, patience=120), tmp_path)
    assert not result.failure, result.failure
    assert result.recoveries.keys() == faults.keys()
    for figure in (
        "retractions acknowledged",
        "players' answers among them",
        "annotators with points, as due",
        "webhook events taken",
        "backups restored to the same answers",
    ):
        assert result.figures[figure] > 0, figure


def test_most_faults_are_dealt_into_rounds_that_hide_no_damage():
    faults = FAULTS["cluster"]
    rounds = [*islice(deal(faults, 20, Dice(0)), 100)]
    assert max(map(len, rounds)) <= 20
    exposed = [names for names in rounds if not any(faults[it].hides for it in names)]
    assert sum(map(len, exposed)) > sum(map(len, rounds)) / 2


def answer(item, value, time):
    return {"item": item, "annotator": "ann", "value": value, "time": time}


def state(version, state="open", **fields):
    usual = {"item": "a", "estimate": "cat", "tie": False, "confidence": 1, "n": 1, "epoch": 1}
    return usual | {"version": version, "state": state} | fields


def test_a_backup_may_differ_only_by_what_was_sent_while_it_ran():
    cat, dog, fox = answer("a", "cat", 1), answer("a", "dog", 2), answer("b", "fox", 3)
    assert not flaws_of([cat, fox], [cat, fox], [cat, fox, dog])
    assert not flaws_of([dog, fox], [cat, fox], [cat, fox, dog])
    assert not flaws_of([fox], [cat, fox], [cat, fox, answer("a", None, 4)])
    assert flaws_of([fox], [cat, fox], [cat, fox, dog]) == ["lost: ('a', 'ann')"]
    assert flaws_of([fox, fox], [fox], [fox]) == ["doubled: ('b', 'ann')"]
    assert flaws_of([cat], [cat, dog], [cat, dog]) == ["stale or invented: (('a', 'ann'), 'cat')"]


@pytest.mark.parametrize(
    ("epoch", "version", "n", "is_flawed"),
    [(1, 2, 2, False), (1, 1, 1, False), (2, 9, 2, False), (1, 3, 2, True), (1, 1, 2, True)],
)
def test_a_history_skips_no_version_and_changes_none(epoch, version, n, is_flawed):
    follower = Follower()
    follower.hear(state(1))
    follower.hear(state(version, epoch=epoch, n=n))
    assert bool(follower.flaws) == is_flawed


def test_a_webhook_must_take_each_decision_that_a_subscriber_hears():
    follower, deliveries = Follower(), Deliveries()
    made = [state(2, "settled", decision=1), state(4, "settled", estimate="dog", decision=2)]
    for heard in (*made, made[0]):
        follower.hear_decision(heard)
    assert (follower.flaws, [*follower.decisions["a"]]) == ([], [1, 2])
    deliveries.note("a", {"type": "settled", "data": made[0]}, is_taken=True)
    deliveries.note("b", {"type": "settled", "data": made[1]}, is_taken=False)
    assert len(deliveries.lacks({Event("item:a", 0, it): "settled" for it in (1, 2)})) == 1


@pytest.mark.parametrize(("number", "estimate"), [(2, "cat"), (3, "dog")])
def test_a_decision_that_is_made_again_or_skips_a_number_is_a_flaw(number, estimate):
    follower = Follower()
    follower.hear_decision(state(1, "settled", decision=1))
    follower.hear_decision(state(2, "settled", estimate=estimate, decision=number))
    assert follower.flaws


@pytest.mark.parametrize(
    ("posts", "is_flawed"),
    [
        ([("a", 1, False), ("a", 1, True), ("b", 2, True), ("a", 1, True)], False),
        ([("a", 1, False), ("b", 2, True), ("a", 1, True)], True),
        ([("b", 2, True), ("a", 1, True)], True),
        ([("a", 1, True), ("b", 1, True)], True),
        ([("a", 1, True), ("a", 2, True)], True),
    ],
    ids=["repeats", "overtaken", "swapped", "two ids", "two bodies"],
)
def test_a_subjects_events_come_in_order_and_repeat_only_under_their_ids(posts, is_flawed):
    deliveries = Deliveries()
    for id, version, is_taken in posts:
        deliveries.note(id, {"type": "settled", "data": state(version)}, is_taken=is_taken)
    assert bool(deliveries.flaws) == is_flawed


def test_points_are_due_only_for_answers_on_settled_items():
    states = {"a": state(1, "settled"), "b": state(1)}
    answers = [answer(item, "cat", "2026-03-01T10:00:00+00:00") for item in states]
    assert not mispaid([{"annotator": "ann", "points": 56}], answers, states)  # 100 * (3/4) ** 2
    assert mispaid([{"annotator": "ann", "points": 57}], answers, states)
    assert mispaid([], answers, states)
    assert mispaid([{"annotator": "ann", "points": 56}], answers[1:], states)


@pytest.mark.usefixtures("namespaces")
@in_own_network
def test_a_partition_drops_packets_until_the_last_that_covers_them_ends():
    with network() as hosts:
        here, there = [hosts.here], [hosts.add_host()]
        address = there[0].address, 8000  # nothing listens, so a host that is reached refuses
        with hosts.partition(here, there):
            with hosts.partition(there, here, one_way=True):
                pass
            with pytest.raises(TimeoutError):
                socket.create_connection(address, 0.3)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address, 30)
