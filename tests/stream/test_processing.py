"""Commits, resyncs and repairs on a real Redis, with the interleaving chosen by the test."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetally import aggregate
from livetally.decisions.settling import SettleRule
from livetally.engine.batch.fit import Fit
from livetally.settings import Settings
from livetally.simulation import simulate
from livetally_stream.errors import FencedError, StorageError
from livetally_stream.ingest.submit import submit
from livetally_stream.ingest.validation import decode_slices
from livetally_stream.log.base import CONTROL_TOPIC, Message, NewMessage, Slice
from livetally_stream.resync import run as resync_module
from livetally_stream.resync.schedule import is_due, rest_after
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.service import connect
from livetally_stream.store.commit import Commit
from livetally_stream.worker import cache, direct, resync_results, shares, splitting
from livetally_stream.worker.owner import Owner
from tests.driver import SteppedOwner, crashing
from tests.properties import examples
from tests.records import answer, assert_same_results, gold, retraction

PETS = ("cat", "dog")
CROWD = simulate("categorical", items=80, annotators=15, classes=PETS).annotations


def waiting(driver, owner):
    return [driver.service.log.read(driver.topic, 0, owner.positions[0])]


def assert_exact(driver, records, classes=PETS, **settings):
    assert driver.status()["exact"]
    assert_same_results(driver.items(), aggregate(records, classes=classes, **settings), 0)
    assert driver.verify() == []


@pytest.fixture
def during_resync(monkeypatch):
    """Run something after a resync has read the items, and before it writes them."""

    def arrange(action):
        def fit_then_act(*arguments):
            monkeypatch.setattr(resync_module, "Fit", Fit)
            fit = Fit(*arguments)
            action()
            return fit

        monkeypatch.setattr(resync_module, "Fit", fit_then_act)

    return arrange


@pytest.fixture(params=["one phase", "two phases"])
def either_commit(request, service, monkeypatch):
    monkeypatch.setattr(service.connection, "can_span_slots", request.param == "one phase")


def test_a_commit_sent_twice_counts_once(driver, monkeypatch, either_commit):
    """redis-py sends a command again if the connection fails before its reply."""
    connection, replies = driver.create().service.connection, []
    run_each = connection.run_each

    def twice(script, calls):
        first = run_each(script, calls)
        replies.extend(run_each(script, calls) if script == "commit" else [])
        return first

    driver.counter.step()
    driver.append(CROWD)
    monkeypatch.setattr(connection, "run_each", twice)
    driver.catch_up()
    assert {*replies} == {0}
    assert driver.open().checkpoint.counts["annotations"] == len(CROWD)


def test_a_resting_owner_adds_shares_later_but_weighs_with_them_at_once(driver, monkeypatch):
    def states(rests):
        owner = SteppedOwner(driver.create(), 0, rests=rests)
        for start in range(8):
            driver.append(CROWD[start::8])
            owner.step()
        items, lag = driver.items(), driver.status()["lag"]
        driver.store.note_awaited()
        owner.step()
        assert (driver.status()["lag"], driver.verify()) == (0, [])
        return lag, [state | {"epoch": 0} for state in items]

    for name in ("_LEAST_REST", "_MOST_REST"):
        monkeypatch.setattr(shares, name, 3600)
    (lag, at_once), (resting_lag, resting) = states(rests=False), states(rests=True)
    assert (lag, resting_lag, resting) == (0, 7, at_once)


def test_a_new_owner_first_adds_the_shares_that_the_last_one_left(driver, monkeypatch):
    for name in ("_LEAST_REST", "_MOST_REST"):
        monkeypatch.setattr(shares, name, 3600)
    last = SteppedOwner(driver.create(), 0, rests=True)
    for records in (answer("i", "p", "cat"), [answer("j", "p", "cat"), gold("j", "dog")]):
        driver.append(records)
        last.step()
    assert driver.status()["lag"] == 1
    Owner(driver.service, driver.name, [0], rests=True)
    assert (driver.status()["lag"], driver.status()["annotations"]) == (0, 2)


def test_a_large_micro_batch_counts_once_in_steps_wherever_its_worker_dies(
    driver, monkeypatch, either_commit
):
    monkeypatch.setattr(splitting, "_STEP_LOG_BYTES", 6000)
    for survived in range(0, 18, 3):
        driver.create().append(CROWD)
        crashes = chain([False] * survived, [True], repeat(False))
        with crashing(driver.service.connection, crashes.__next__):
            driver.catch_up()
        assert (driver.status()["processed"], driver.verify()) == (len(CROWD), [])
    assert driver.open().checkpoint.home_commits[0] > 3
    driver.resync()
    assert_exact(driver, CROWD)


def test_an_owner_that_was_replaced_writes_nothing(driver):
    old = Owner(driver.create().service, driver.name, [0])
    driver.append(CROWD)
    Owner(driver.service, driver.name, [0])
    with pytest.raises(FencedError):
        old.step(waiting(driver, old))
    assert (driver.items(), driver.status()["lag"]) == ([], 1)


def test_no_one_else_claims_a_project_under_maintenance(driver):
    with driver.create().store.hold_for_maintenance(0) as token:
        Owner(driver.service, driver.name, [0], token)
        with pytest.raises(FencedError):
            Owner(driver.service, driver.name, [0], "a worker")


def test_a_cache_of_any_size_gives_the_same_states(driver, monkeypatch):
    def states_with(most_bytes):
        monkeypatch.setattr(direct, "CACHE_BYTES", most_bytes)
        driver.create()
        for start in range(40):
            driver.send(CROWD[start::40])
            assert driver.counter._owner.state.cached_bytes <= most_bytes
        return [state | {"epoch": 0} for state in driver.items() + driver.annotators()]

    assert states_with(0) == states_with(20_000) == states_with(cache.CACHE_BYTES)


def test_an_update_moves_the_same_bytes_whatever_the_history(driver):
    redis = driver.service.connection.redis

    def traffic():
        info = redis.info("stats")
        return info["total_net_input_bytes"] + info["total_net_output_bytes"]

    def cost_after(items):
        driver.create().send([answer(i, f"p{j}", "cat") for i in range(items) for j in range(3)])
        before = traffic()
        driver.send(answer(0, "p0", "dog"))
        return traffic() - before

    assert cost_after(5000) < 1.2 * cost_after(5)


def test_what_cannot_be_used_is_kept_with_its_place_and_reason(driver):
    driver.create()
    good = answer("i", "p1", "cat")
    driver.append(b"\xc1 not a message")
    driver.append([answer("i", "p2", "cow"), good])
    driver.append(b'{"item": "j", "annotator": "p1", "value": "dog"}\n{"item": ')
    driver.append(
        msgspec.msgpack.encode([answer("k", "XX", "cat"), good]).replace(b"XX", b"\xff\xff")
    )
    driver.catch_up()
    rejected = driver.store.recent_rejections(10)[::-1]
    assert [(r["offset"], r["index"]) for r in rejected] == [(0, 0), (1, 0), (2, 1), (3, 0)]
    assert "not a message" in rejected[0]["record"]
    assert rejected[2]["record"] == '{"item":'
    assert "'cow' is not one of the classes" in rejected[1]["reason"]
    assert (driver.status()["rejected"], driver.status()["annotations"]) == (4, 2)


anything = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers(-(2**63), 2**64 - 1)
    | st.text()
    | st.binary(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text() | st.integers(0, 9), inner)
    ),
    max_leaves=5,
)
fields = st.sampled_from(["item", "annotator", "value", "time", "id", "retract", "familiarity"])
spoiled = st.dictionaries(fields, anything, max_size=2).map(
    lambda odd: answer("i", "p", "cat") | odd
)


@examples(40)
@given(st.lists(st.binary() | (spoiled | anything).map(msgspec.msgpack.encode), max_size=10))
def test_no_message_stops_the_ones_after_it(driver, bodies):
    driver.create()
    for body in bodies:
        driver.append(body)
    driver.send(answer("last", "p", "dog"))
    assert "last" in [state["item"] for state in driver.items()]
    assert driver.verify() == []


def test_a_resync_reports_the_drift_that_it_mends(driver):
    driver.create()
    for record in CROWD[:200]:
        driver.send(record)
    live = driver.items()
    assert not driver.status()["exact"]
    driver.resync()
    assert_exact(driver, CROWD[:200])
    changed = sum(a["estimate"] != b["estimate"] for a, b in zip(live, driver.items(), strict=True))
    assert changed > 0
    assert driver.status()["drift"] == pytest.approx(changed / len(live))


def test_a_second_resync_announces_no_state(driver):
    driver.create().send(CROWD)
    driver.resync()
    before = driver.items(), driver.annotators()
    driver.resync()
    assert (driver.items(), driver.annotators()) == before


def test_exact_ends_with_lag_and_survives_a_repeat(driver):
    driver.create().send(CROWD)
    driver.resync()
    driver.append(CROWD)
    assert (driver.status()["lag"], driver.status()["exact"]) == (1, False)
    driver.catch_up()
    assert_exact(driver, CROWD)


def test_intake_goes_on_during_a_resync_and_is_not_overwritten(driver, during_resync):
    late = [answer("item-1", "late", "dog"), retraction("item-2", CROWD[5]["annotator"])]
    driver.create().send(CROWD)
    during_resync(lambda: driver.send(late))
    assert driver.resync()
    counts = {state["item"]: state["n"] for state in driver.items()}
    assert (counts["item-1"], counts["item-2"], driver.status()["exact"]) == (6, 4, False)
    assert driver.verify() == []
    driver.resync()
    assert_exact(driver, CROWD + late)


def test_a_resync_that_another_has_replaced_writes_nothing(driver, during_resync):
    driver.create().send(CROWD)
    before, commit = driver.items(), Commit.to(driver.store.keys.checkpoint)
    commit.set(running_resync="another's token")
    during_resync(lambda: driver.store.commit(commit))
    assert driver.resync() is None
    assert driver.items() == before


def test_results_that_were_posted_under_old_settings_are_dropped(driver):
    driver.create().send(CROWD)

    def declare_then_step():
        driver.declare(settle=SettleRule())
        driver.counter.step()

    before = driver.items()
    assert resync_module.resync(driver.service, driver.name, owner_step=declare_then_step) is None
    assert (driver.items(), driver.status()["exact"]) == (before, False)
    assert not driver.service.connection.redis.exists(driver.store.keys.inbox)


def test_a_request_is_not_served_by_a_resync_that_began_too_early(driver):
    driver.create().send(CROWD[:200])
    driver.append(CROWD[200])
    driver.service.request_resync(driver.name)
    driver.resync()
    driver.catch_up()
    assert is_due(driver.open().checkpoint, timer_expired=False)


def test_waiting_for_a_busy_owner_does_not_lengthen_the_rest_after_a_resync(driver):
    driver.create().send(CROWD[:10])
    driver.resync()  # so that nothing is left to import

    def slow_step():
        threading.Event().wait(0.5)
        driver.counter.step()

    summary = resync_module.resync(driver.service, driver.name, owner_step=slow_step)
    assert driver.open().checkpoint.resync_cost < summary["seconds"] / 2


def test_only_growth_waits_for_the_least_rest(driver):
    def rest(interval=60):
        return rest_after(
            msgspec.structs.replace(driver.open().checkpoint, resync_cost=0.01), interval
        )

    driver.create().send(CROWD[:99])
    driver.resync()
    assert rest() == 0.02
    driver.send(CROWD[99])
    driver.resync()
    assert (rest(), rest(interval=0.5)) == (2, 0.5)
    driver.service.request_resync(driver.name)
    assert rest() == 0.02


@pytest.fixture
def rewritten(monkeypatch):
    """The ids of the items that resyncs have written."""
    ids, apply_results = [], resync_results.apply_results

    def apply_and_note(*arguments):
        update = apply_results(*arguments)
        ids.extend(name for change in update.changes.values() for name in change.ids)
        return update

    monkeypatch.setattr(resync_results, "apply_results", apply_and_note)
    return ids


def test_a_resync_writes_only_the_items_that_moved(driver, rewritten):
    apart = [answer("apart", "x", "cat"), answer("apart", "y", "cat"), answer("apart", "z", "dog")]
    driver.create(method="majority").send([*CROWD, *apart])
    driver.resync()
    rewritten.clear()
    driver.resync()
    assert rewritten == []
    driver.ban("x")
    driver.resync()
    assert rewritten == ["apart"]
    assert (driver.status()["exact"], driver.verify()) == (True, [])
    driver.service.renew_epoch(driver.name)
    driver.resync()
    assert {*rewritten} == {state["item"] for state in driver.items()}


def test_a_replaced_resyncs_late_results_do_not_outlast_the_next(driver):
    driver.create().send(CROWD)
    driver.resync()
    driver.ban(CROWD[0]["annotator"])
    owner, stop = Owner(driver.service, driver.name, [0]), threading.Event()
    assert resync_module.resync(driver.service, driver.name, 0, stop, owner_step=stop.set) is None
    owner.refresh()  # it sees those results, and will apply them under the token that it now knows
    driver.ban(CROWD[0]["annotator"], banned=False)

    def apply_late_and_then_step():
        with suppress(FencedError):
            owner.step([])
        driver.counter.step()

    assert resync_module.resync(driver.service, driver.name, owner_step=apply_late_and_then_step)
    assert_exact(driver, CROWD)


def test_when_a_resync_is_due(driver):
    def due(timer_expired=False):
        return is_due(driver.open().checkpoint, timer_expired=timer_expired)

    driver.create()
    assert not due(timer_expired=True)
    for start, end in ((0, 100), (100, 110)):
        driver.send(CROWD[start : end - 1])
        assert (due(), due(timer_expired=True)) == (False, True)
        driver.send(CROWD[end - 1])
        assert due()
        driver.resync()
        assert not due(timer_expired=True)
    driver.append(CROWD[110])
    driver.service.request_resync(driver.name)
    assert not due()  # until what was sent before the request is counted
    driver.catch_up()
    assert due()
    driver.resync()
    assert not due()


def test_a_label_is_judged_by_the_classes_of_its_time(driver):
    early, late = answer("x", "p1", "fox"), answer("x", "p2", "fox")
    driver.create().send(CROWD)
    driver.resync()
    driver.append(early)
    threading.Event().wait(0.005)  # the log's clock counts milliseconds
    driver.declare(classes=(*PETS, "fox"))
    driver.send([late, CROWD[0] | {"annotator": "p1"}])
    assert driver.verify() == []  # with contributions of both shapes in the store
    assert is_due(driver.open().checkpoint, timer_expired=False)
    driver.resync()
    for _ in ("as it came", "rebuilt"):
        assert_exact(driver, [*CROWD, late, CROWD[0] | {"annotator": "p1"}], (*PETS, "fox"))
        assert driver.status()["rejected"] == 1
        rebuild(driver.service, driver.name)


def test_a_change_of_method_fences_out_work_in_hand(driver):
    driver.create().send(CROWD)
    driver.resync()
    old = Owner(driver.service, driver.name, [0])
    late = [answer("item-1", "p", "cat")]
    submit(driver.service, driver.name, late)
    driver.declare(method="coherence")
    with pytest.raises(FencedError):
        old.step(waiting(driver, old))
    assert not driver.status()["exact"]
    driver.catch_up()
    driver.resync()
    assert_exact(driver, CROWD + late, method="coherence")


@pytest.mark.parametrize("label", ["fox", "Cat"])
@pytest.mark.parametrize("way_in", ["append", "send"])
def test_a_process_with_old_settings_sees_a_class_added_elsewhere(driver, service, label, way_in):
    driver.create()
    with connect(service.config) as other:
        other.projects.declare(driver.name, Settings(classes=(*PETS, label)))
    getattr(driver, way_in)(answer("i", "p", label))
    driver.catch_up()
    assert [state["estimate"] for state in driver.items()] == [label]


@pytest.mark.parametrize(
    "body",
    [b"[oops\n%s\n%s", b"{\n%s\n%s", "é\n%s\n%s".encode(), b"[" + b"9" * 5000 + b",%s,%s]"],
    ids=["bracket", "brace", "accent", "huge number"],
)
def test_a_bad_first_record_spares_the_rest(driver, body):
    driver.create().append(body % tuple(json.dumps(record).encode() for record in CROWD[:2]))
    driver.catch_up()
    assert (driver.status()["annotations"], driver.status()["rejected"]) == (2, 1)


def overwrite_annotator(redis, keys, home):
    redis.hset(keys.annotators, "player-1", redis.hget(keys.annotators, "player-2"))


def overwrite_item(redis, keys, home):
    redis.hset(home.items, "item-1", redis.hget(home.items, "item-2"))


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (overwrite_annotator, "'player-1': statistics differ"),
        (overwrite_item, "'item-1': its answers differ from the log"),
        (overwrite_item, "differs from the batch"),
        (
            lambda redis, keys, home: redis.delete(keys.statistics),
            "project's statistics differ",
        ),
        (
            lambda redis, keys, home: redis.hincrby(keys.checkpoint, "annotators", 1),
            "status counts",
        ),
        (lambda redis, keys, home: redis.zrem(home.by_confidence, "item-1"), "index of states"),
        (lambda redis, keys, home: redis.hset(home.items, "item-1", b"\xc1"), "damaged"),
    ],
)
def test_verify_finds_damage_and_repair_mends_it(driver, cli, service, damage, finding):
    driver.create().send(CROWD)
    driver.resync()
    epoch = driver.status()["epoch"]
    damage(service.connection.redis, driver.store.keys, driver.open().items.keys[0])
    assert finding in "\n".join(driver.verify())
    command = ["verify", "--data", service.config.data, "--redis", service.config.redis]
    assert "there is no Redis" in cli(*command[:3], status=1).stderr
    assert "--repair" in cli(*command, status=1).stderr
    assert cli(*command, "--repair").stdout.endswith(f"{driver.name}: ok\n")
    assert_exact(driver, CROWD)
    assert driver.status()["epoch"] > epoch


def test_verify_raises_no_false_alarm_under_intake(driver):
    driver.create().send(CROWD)
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(
            lambda: [driver.send(r | {"item": n}) for n, r in enumerate(CROWD)]
        )
        findings = [driver.verify() for _ in range(10)]
        sending.result()
    assert findings == [[]] * 10


@pytest.fixture
def prepared(driver, monkeypatch):
    """Leave a project as an owner does that dies after preparing a commit of CROWD."""
    connection = driver.create().service.connection
    monkeypatch.setattr(connection, "can_span_slots", False)
    driver.send(CROWD[:1])
    driver.append(CROWD[1:])
    owner = Owner(driver.service, driver.name, [0])
    with crashing(connection, iter([False, True]).__next__), pytest.raises(FencedError):
        owner.step(waiting(driver, owner))
    assert driver.open().checkpoint.prepared


def test_a_prepared_commit_is_finished_whatever_the_settings_have_become(driver, prepared):
    instance = driver.open().checkpoint.instance
    driver.declare(method="coherence")
    assert driver.verify() == []
    driver.resync()
    assert_exact(driver, CROWD, method="coherence")
    assert driver.open().checkpoint.instance == instance  # so nothing was replayed
    assert not driver.service.connection.redis.exists(driver.store.keys.prepared)


def test_a_prepared_commit_is_not_finished_on_a_home_that_lost_its_keys(driver, prepared):
    driver.service.connection.redis.delete(*driver.open().items.keys[0])
    with pytest.raises(FencedError):
        Owner(driver.service, driver.name, [0])
    assert driver.store.checkpoint().needs_replay
    driver.catch_up()
    driver.resync()
    assert_exact(driver, CROWD)


def test_a_redis_filled_from_another_log_is_refused(driver, service, tmp_path):
    driver.create().send(CROWD)
    with connect(replace(service.config, data=tmp_path / "other")) as other:
        other.projects.declare(driver.name, Settings(classes=PETS))
        with pytest.raises(StorageError, match="came from another log"):
            other.status(driver.name)
    assert driver.status()["annotations"] == len(CROWD)


def test_a_log_restored_from_a_backup_stops_its_project_until_a_rebuild(driver, service, api):
    driver.create().send(CROWD[0])
    driver.send(CROWD[1])
    service.log._db.execute("DELETE FROM messages WHERE topic = ? AND position", [driver.topic])
    with connect(service.config):  # a role starts
        driver.append(CROWD[2])  # and the log is as long as Redis expects again
    with pytest.raises(StorageError, match="than the log holds"):
        driver.status()
    metrics = api.get("/metrics").text
    assert f'livetally_broken{{project="{driver.name}"}} 1.0' in metrics
    rebuild(service, driver.name)
    assert_exact(driver, [CROWD[0], CROWD[2]])


def test_a_rebuild_announces_those_who_came_and_went(driver):
    driver.create().send(answer("i", "p", "cat"))
    driver.send(retraction("i", "p"))
    rebuild(driver.service, driver.name)
    states = driver.open().items.states(["i"]) + driver.open().annotators.states(["p"])
    assert [(state["n"], state["epoch"]) for state in states] == [(0, driver.status()["epoch"])] * 2


def test_a_rejection_is_small_whatever_was_refused(driver):
    driver.create().append(answer("i", "p", [[[[[None] * 12] * 12] * 12] * 12] * 2))
    driver.append({"livetally.refused": ["\x01" * 200_000] * 2})
    driver.catch_up()
    assert [len(json.dumps(r)) < 30_000 for r in driver.store.recent_rejections(9)] == [True, True]


def test_a_state_lists_only_the_likeliest_of_very_many_classes(driver):
    classes = tuple(f"species {number}" for number in range(1000))
    records = [answer(i, j, classes[i * 7 + j // 2]) for i in range(30) for j in range(3)]
    driver.create(classes=classes).send(records)
    driver.resync()
    assert_exact(driver, records, classes)
    for state in driver.items():
        assert len(state["probabilities"]) == 100
        assert state["probabilities"][classes[int(state["item"]) * 7]] == state["confidence"]


def test_newer_formats_are_refused(driver, service):
    service.connection.redis.hset(driver.create().store.keys.checkpoint, "format", 99)
    with pytest.raises(StorageError, match="format 99; upgrade"):
        driver.open()
    service.log.append(CONTROL_TOPIC, [NewMessage(0, b'{"format": 99}')])
    with pytest.raises(StorageError, match="format 99; upgrade"):
        service.projects.refresh()
    service.log._db.execute("PRAGMA user_version = 3")
    with pytest.raises(StorageError, match="format 3; upgrade"), connect(service.config):
        pass


@pytest.mark.parametrize("torn", ["shared", "partition"])
def test_half_a_commit_is_noticed_and_the_log_replayed(driver, torn):
    driver.create().send(CROWD)
    redis, [home] = driver.service.connection.redis, driver.open().items.keys
    checkpoint = home.checkpoint if torn == "partition" else driver.store.keys.checkpoint
    redis.hset(checkpoint, "torn_commits", 1)
    redis.hdel(home.items, CROWD[0]["item"])
    redis.hset(driver.store.keys.checkpoint, "run", "before the restart")
    driver.catch_up()
    driver.resync()
    assert_exact(driver, CROWD)


def test_a_partition_that_lost_its_keys_is_not_reported_exact(driver):
    driver.create().send(CROWD)
    driver.resync()
    driver.service.connection.redis.delete(*driver.open().items.keys[0])
    assert not driver.status()["exact"]
    driver.catch_up()
    driver.resync()
    assert_exact(driver, CROWD)


def test_a_value_is_parsed_once_unless_its_signature_is_borrowed(driver, monkeypatch):
    driver.create("box", None)
    kind, parsed = driver.open().model.kind, []
    parse = kind.parse
    monkeypatch.setattr(kind, "parse", lambda raw: parsed.append(raw) or parse(raw))
    driver.send(answer("i", "p", [0, 0, 5, 5]))
    assert len(parsed) == 1
    [signed] = driver.service.log.read(driver.topic, 0, 0).messages
    body = json.dumps(answer("i", "q", "no box")).encode()
    driver.service.log.append(driver.topic, [NewMessage(0, body, signed.headers)])
    driver.catch_up()
    assert (driver.status()["annotations"], driver.status()["rejected"]) == (1, 1)


def test_headers_give_a_message_its_format_and_its_settings(driver):
    driver.create().declare(classes=(*PETS, "fox"))
    project, body = driver.open().project, b'{"item": "i", "annotator": "p", "value": "fox"}'

    def outcome(*headers):
        edits, rejections = decode_slices(project, [Slice(0, 0, 1, [Message(0, 0, body, headers)])])
        return edits.value[0] if edits else rejections[0]["reason"]

    checked = ("livetally-settings", b"%d" % project.history[-1][0])
    assert "not one of the classes" in outcome(("livetally-format", b"junk"))
    assert outcome(checked, ("livetally-format", b"1")) == "fox"
    assert "has format 2; upgrade" in outcome(checked, ("livetally-format", b"2"))


def test_a_scan_of_the_log_outlasts_reads_that_come_back_empty(driver, monkeypatch):
    driver.create().send(answer("i", "p", "cat"))
    read, stalls = driver.service.log.read, [True, True]

    def slow(topic, partition, start):
        found = read(topic, partition, start)
        return found._replace(end=start, messages=[]) if stalls and stalls.pop() else found

    monkeypatch.setattr(driver.service.log, "read", slow)
    [scanned] = driver.service.log.scan(driver.topic, {}, {0: 1})
    assert (len(scanned.messages), stalls) == (1, [])
