"""Commits, resyncs and repairs on a real Redis, with the interleaving chosen by the test."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livetally import aggregate
from livetally.engine.micro_batch import apply_edits
from livetally.engine.resync import Resync
from livetally.settings import Settings
from livetally.simulation import simulate
from livetally_stream.adapters.log import CONTROL_TOPIC, Message, Slice
from livetally_stream.adapters.redis.project import ProjectStore
from livetally_stream.adapters.redis.transaction import Verdict
from livetally_stream.errors import StorageError
from livetally_stream.ingest.validation import judge
from livetally_stream.operations.maintenance import rebuild
from livetally_stream.resync import run as resync_module
from livetally_stream.resync.run import is_due
from livetally_stream.service import connect
from livetally_stream.worker.processor import process
from tests.records import answer, assert_same_results, retraction

PETS = ("cat", "dog")
CROWD = simulate("categorical", items=80, annotators=15, classes=PETS).annotations


def one_message(partition, offset, records):
    return Slice(partition, offset, offset + 1, [Message(offset, 1, json.dumps(records).encode())])


def prepared(driver, read):
    """A micro-batch that has been worked out. Calling the result commits it."""
    opened = driver.open()
    transaction = opened.transaction()
    change = apply_edits(transaction, judge(opened.project, [read])[0])
    return lambda: transaction.commit(change, slices=[read])


def assert_exact(driver, records, classes=PETS, **settings):
    assert driver.status()["exact"]
    assert_same_results(driver.items(), aggregate(records, classes=classes, **settings), 0)
    assert driver.verify() == []


@pytest.fixture
def during_resync(monkeypatch):
    """Run something after a resync has read the items, and before it writes them."""

    def arrange(action):
        def fit_then_act(*arguments):
            monkeypatch.setattr(resync_module, "Resync", Resync)
            fit = Resync(*arguments)
            action()
            return fit

        monkeypatch.setattr(resync_module, "Resync", fit_then_act)

    return arrange


def test_a_commit_sent_twice_counts_once(driver):
    commit = prepared(driver.create(), one_message(0, 0, CROWD))
    assert (commit(), commit()) == (Verdict.COMMITTED, Verdict.OUTDATED)
    assert driver.open().meta.counts["annotations"] == len(CROWD)


def test_a_commit_on_an_item_that_changed_writes_nothing(driver):
    driver.create()
    slow = prepared(driver, one_message(0, 0, [answer("j", "p1", "cat"), answer("i", "p1", "cat")]))
    assert prepared(driver, one_message(1, 0, [answer("i", "p2", "dog")]))() is Verdict.COMMITTED
    assert slow() is Verdict.CONFLICT
    assert [(state["item"], state["n"]) for state in driver.items()] == [("i", 1)]
    assert driver.open().meta.positions == {1: 1}


def test_the_write_lease_keeps_other_writers_out(driver):
    commit = prepared(driver.create(), one_message(0, 0, CROWD))
    with driver.store.hold_writes(1):
        assert commit() is Verdict.LOCKED
    assert commit() is Verdict.COMMITTED


def test_writers_that_keep_colliding_all_get_through(driver):
    driver.create()

    def write(partition):
        for offset in range(25):
            read = one_message(partition, offset, answer("hot", f"{partition}-{offset}", "cat"))
            assert any(process(driver.service, driver.open(), [read]) for _ in range(5))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(4)))
    assert driver.items()[0]["n"] == driver.open().meta.counts["annotators"] == 100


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


@settings(max_examples=40)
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


def test_a_resync_that_lost_its_lease_writes_nothing(driver, during_resync):
    driver.create().send(CROWD)
    before = driver.items()
    during_resync(lambda: driver.service.connection.redis.delete(driver.store.keys.resync_lease))
    assert driver.resync() is None
    assert driver.items() == before


def test_a_resync_that_had_to_yield_does_not_claim_to_be_exact(driver, monkeypatch):
    redis, lease = driver.service.connection.redis, driver.create().store.keys.write_lease
    driver.send(CROWD)
    redis.set(lease, "a worker")
    annotator_ids = ProjectStore.annotator_ids

    def release_then_list(store):
        redis.delete(lease)
        return annotator_ids(store)

    monkeypatch.setattr(resync_module, "_TURN_WAIT", 0.01)
    monkeypatch.setattr(ProjectStore, "annotator_ids", release_then_list)
    driver.resync()
    assert driver.status()["last_resync"]
    assert not driver.status()["exact"]


def test_when_a_resync_is_due(driver):
    def due(timer_expired=False):
        return is_due(driver.open().meta, timer_expired=timer_expired)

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
    assert is_due(driver.open().meta, timer_expired=False)
    driver.resync()
    for _ in ("as it came", "rebuilt"):
        assert_exact(driver, [*CROWD, late, CROWD[0] | {"annotator": "p1"}], (*PETS, "fox"))
        assert driver.status()["rejected"] == 1
        rebuild(driver.service, driver.name)


def test_a_change_of_method_fences_out_work_in_hand(driver):
    driver.create().send(CROWD)
    driver.resync()
    commit = prepared(driver, one_message(0, 1, answer("i", "p", "cat")))
    driver.declare(method="coherence")
    assert commit() is Verdict.OUTDATED
    assert not driver.status()["exact"]
    driver.resync()
    assert_exact(driver, CROWD, method="coherence")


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


def overwrite_annotator(redis, keys):
    redis.hset(keys.annotators, "player-1", redis.hget(keys.annotators, "player-2"))


def overwrite_item(redis, keys):
    redis.hset(keys.items, "item-1", redis.hget(keys.items, "item-2"))


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (overwrite_annotator, "'player-1': statistics differ"),
        (overwrite_item, "'item-1': its answers differ from the log"),
        (overwrite_item, "differs from the batch"),
        (lambda redis, keys: redis.hdel(keys.meta, "statistics"), "project's statistics differ"),
        (lambda redis, keys: redis.hincrby(keys.meta, "annotators", 1), "status counts"),
        (lambda redis, keys: redis.zrem(keys.by_confidence, "item-1"), "index of states"),
        (lambda redis, keys: redis.hset(keys.items, "item-1", b"\xc1"), "damaged"),
    ],
)
def test_verify_finds_damage_and_repair_mends_it(driver, cli, service, damage, finding):
    driver.create().send(CROWD)
    driver.resync()
    epoch = driver.status()["epoch"]
    damage(service.connection.redis, driver.store.keys)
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
    states = driver.store.item_states(["i"]) + driver.store.annotator_states(["p"])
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
    service.connection.redis.hset(driver.create().store.keys.meta, "format", 99)
    with pytest.raises(StorageError, match="format 99; upgrade"):
        driver.open()
    service.log.append(CONTROL_TOPIC, [(0, b'{"format": 2}')])
    with pytest.raises(StorageError, match="format 2; upgrade"):
        service.projects.refresh()
    service.log._db.execute("PRAGMA user_version = 2")
    with pytest.raises(StorageError, match="format 2; upgrade"), connect(service.config):
        pass


def test_half_a_commit_is_noticed_and_the_log_replayed(driver):
    driver.create().send(CROWD)
    redis, keys = driver.service.connection.redis, driver.store.keys
    redis.hincrby(keys.meta, "begun", 1)
    redis.hdel(keys.items, CROWD[0]["item"])
    driver.catch_up()
    driver.resync()
    assert_exact(driver, CROWD)


def test_headers_give_a_message_its_format_and_its_settings(driver):
    driver.create().declare(classes=(*PETS, "fox"))
    project, body = driver.open().project, b'{"item": "i", "annotator": "p", "value": "fox"}'

    def verdict(*headers):
        edits, rejections = judge(project, [Slice(0, 0, 1, [Message(0, 0, body, headers)])])
        return edits[0].value if edits else rejections[0]["reason"]

    checked = ("livetally-settings", b"%d" % project.history[-1][0])
    assert "not one of the classes" in verdict(("livetally-format", b"junk"))
    assert verdict(checked, ("livetally-format", b"1")) == "fox"
    assert "has format 2; upgrade" in verdict(checked, ("livetally-format", b"2"))
