"""Compacting a log, and erasing by that means: step by step, and with a crash at every step."""

import itertools
import json
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import msgspec
import pytest

from livetally.settings import Settings
from livetally_stream import limits
from livetally_stream.compaction import records, run
from livetally_stream.control.copies import read_standing, write_copies
from livetally_stream.control.entries import Ban, Pause
from livetally_stream.control.projects import Projects
from livetally_stream.control.tokens import mint
from livetally_stream.control.topic import ControlTopic
from livetally_stream.errors import BusyError, NotFoundError, StorageError, UnavailableError
from livetally_stream.ingest.submit import submit
from livetally_stream.log.base import CONTROL_TOPIC, NewMessage, TopicPartition
from livetally_stream.log.decisions import decisions_in
from livetally_stream.publish.webhooks import deliver
from livetally_stream.queries.releases import parse_release, project_at
from livetally_stream.resync.housekeeping import Housekeeping
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.service import backlog
from tests.driver import Driver
from tests.records import answer, gold, retraction
from tests.stream.test_webhooks import LOOPBACK, Hook, receiving

PERSON = "zoë@example.org"
RULE = {"confidence": 0.6}


def everything_logged(service, name):
    log, topics = service.log, [CONTROL_TOPIC, *service.log.project_ends(name)]
    found = (
        it for topic in topics for it in log.messages(topic, log.starts(topic), log.ends(topic))
    )
    return b"\n".join(it.value for it in found)


def stored(driver):
    """Every edit that the items hold, with its stamp."""
    items = driver.open().items
    found = items.each(name for names in items.ids() for name in names)
    return [(name, [*it.edits(name), *it.removals(name)]) for name, it in found]


def decisions(driver):
    project, log = driver.open().project, driver.service.log
    ends = log.ends(project.decisions_topic)
    found = decisions_in(log.scan(project.decisions_topic, project.decisions_from(ends), ends))
    return [json.loads(body) for _, body in found]


def test_a_compaction_keeps_what_stands_with_its_stamps_and_drops_the_rest(driver):
    driver.create(settle=RULE)
    for value in ["dog", "cat"] * 10:
        driver.send([answer(f"i{n}", "p", value, id=f"{value}{n}") for n in range(20)])
    driver.send([retraction("i0", "p"), {"item": "i1", "delete": True}, gold("i2", "dog")])
    driver.send([{"id": "cat3", "retract": True}, {"id": "yet to come", "retract": True}])
    driver.append(b"not a record")
    driver.catch_up()
    before, decided = stored(driver), decisions(driver)
    rejected, size = (
        driver.store.recent_rejections(9),
        len(everything_logged(driver.service, driver.name)),
    )
    driver.erase()
    assert (stored(driver), decisions(driver)) == (before, decided)
    assert driver.store.recent_rejections(9) == rejected != []
    assert len(everything_logged(driver.service, driver.name)) < size / 3
    assert driver.open().listed_under("dog5", 9) == []
    late = [answer(it, "p", "dog", time=5) for it in ("i0", "i1", "i4")]
    driver.send([*late, answer("new", "p", "dog", id="yet to come")])
    assert [it for it in stored(driver) if it[0] != "new"] == before
    assert (driver.status()["annotations"], driver.verify()) == (17, [])


def test_records_sent_during_a_compaction_count_once_and_replace_the_copies(driver, monkeypatch):
    driver.create().send([answer(it, "p", "cat") for it in "abc"] + [answer("a", PERSON, "cat")])
    append, meanwhile = driver.service.log.append, [answer("a", "p", "dog"), retraction("b", "p")]

    def append_after_intake(topic, messages):
        if topic == driver.topic and messages[0].body and meanwhile:
            driver.send(meanwhile.pop())
        return append(topic, messages)

    monkeypatch.setattr(driver.service.log, "append", append_after_intake)
    driver.erase([PERSON])
    assert [(it["item"], it["estimate"], it["n"]) for it in driver.items()] == [
        ("a", "dog", 1),
        ("c", "cat", 1),
    ]
    assert driver.verify() == []


def with_every_trace(service):
    """A project in which PERSON and the item `secret-item` are everywhere that they can be."""
    driver = Driver(service).create("choice", None, settle=RULE, starting_quality={PERSON: 0.9})
    driver.declare("choice", None, settle=RULE, starting_quality={PERSON: 0.8, "p": 0.7})
    driver.send([answer(it, who, "cat") for it in ("i", "secret-item") for who in ("p", "q")])
    driver.send([answer("j", PERSON, "owl", id=f"{PERSON}/1"), answer("k", PERSON, "cat", id="k")])
    driver.send([{"item": "j", "options": ["cat", "dog"]}, gold("j", "cat")])
    driver.send([{"id": f"{PERSON}/2", "retract": True}, answer("i", PERSON, None)])
    driver.append([answer("", PERSON, "cat"), answer("", "q", "cat"), {"item": "secret-item"}])
    service.projects.act(driver.name, [Pause(driver.name, PERSON), Ban(driver.name, "cheat")])
    driver.ban(PERSON)
    driver.catch_up()
    assert PERSON in json.dumps(decisions(driver), ensure_ascii=False)
    return driver


def check_erased_and_nothing_else_lost(driver):
    logged = everything_logged(driver.service, driver.name)
    assert [it for it in (b"example.org", b"secret-item") if it in logged] == []
    for projects in (driver.service.projects, Projects(driver.service.log)):
        project = projects.get(driver.name, fresh=True)
        assert (project.bans, [it.annotator for it in project.actions]) == ({"cheat"}, ["cheat"])
        assert [it.subject for it in project.marks if it.type != "settings"] == ["cheat"]
        assert [*project.model.settings.starting_quality] == ["p"]
        assert (len(project.history), project.revision) == (3, driver.open().checkpoint.revision)
    assert [(it["item"], it["n"]) for it in driver.items()] == [("i", 2), ("j", 0)]
    assert {(it["item"], it["decision"]) for it in decisions(driver)} == {("i", 1), ("j", 1)}
    [rejection] = driver.store.recent_rejections(9)
    assert json.loads(rejection["record"]) == answer("", "q", "cat")
    assert (driver.status()["erasing"], driver.verify()) == (False, [])


class CrashError(BaseException):
    pass


@pytest.mark.parametrize("crashes_after", [False, True])
def test_a_crash_at_any_step_loses_nothing_else(service, crashes_after):
    for step in itertools.count():
        driver, calls = with_every_trace(service), itertools.count()

        def crashing(call, step=step, calls=calls):
            def call_or_crash(*arguments):
                if (is_due := next(calls) == step) and not crashes_after:
                    raise CrashError
                result = call(*arguments)
                if is_due:
                    raise CrashError
                return result

            return call_or_crash

        service.projects.request_erasure(driver.name, [PERSON], ["secret-item"])
        with pytest.MonkeyPatch.context() as patch, suppress(CrashError):
            for name in ("append", "erase", "purge"):
                patch.setattr(service.log, name, crashing(getattr(service.log, name)))
            driver.finish_erasing()
            break
        driver.use(driver.name).catch_up()  # the workers go on before the next attempt
        assert driver.verify() == []
        driver.finish_erasing()
        check_erased_and_nothing_else_lost(driver)
    assert step > 12
    check_erased_and_nothing_else_lost(driver)
    rebuild(service, driver.name)
    check_erased_and_nothing_else_lost(driver)


def test_a_decision_that_a_deposed_worker_writes_late_is_erased_too(service, monkeypatch):
    driver, drop = with_every_trace(service), run._Job._drop
    late = [next(it for it in decisions(driver) if it["item"] == "secret-item")]

    def drop_and_write_late(job):
        epoch, place = drop(job), TopicPartition(driver.open().project.decisions_topic, 0)
        if late:
            ends = {place: service.log.ends(place.topic)[0]}
            service.log.publish({place: [(b"", json.dumps(late.pop()).encode())]}, ends)
        return epoch

    monkeypatch.setattr(run._Job, "_drop", drop_and_write_late)
    driver.erase([PERSON], ["secret-item"])
    check_erased_and_nothing_else_lost(driver)


def test_a_project_that_never_knew_the_person_is_not_replayed(service):
    knows, other = Driver(service).create(), Driver(service).create()
    knows.append(answer("i", 7, "cat"))
    knows.append(b'{"item": "j", "annotator": "zo\\u00EB", "value": "cat"}')
    other.send(answer("i", "p", "cat"))
    epoch = other.status()["epoch"]
    for person, left in (("zoë", ["7"]), ("7", [])):
        assert service.projects.request_erasure_from_all(person) == [knows.name, other.name]
        assert other.status()["erasing"]
        knows.finish_erasing()
        other.finish_erasing()
        assert [it["annotator"] for it in knows.annotators()] == left
    assert (other.status()["epoch"], other.status()["erasing"]) == (epoch, False)
    assert "zoë".encode() not in everything_logged(service, other.name)


def test_answers_that_a_full_item_turned_away_stay_refused(driver, monkeypatch):
    monkeypatch.setattr(limits, "ANSWERS_AN_ITEM", 5)
    driver.create().send([answer("i", f"first{n}", "cat") for n in range(5)])
    driver.append([answer("i", f"flood{n}", "dog") for n in range(20)])
    driver.catch_up()
    before = stored(driver), driver.status()["rejected"]
    driver.erase()
    assert (stored(driver), driver.status()["rejected"]) == before == (before[0], 15)
    assert driver.verify() == []


def test_a_copy_that_would_differ_stops_the_compaction_and_shows_in_the_status(driver, monkeypatch):
    driver.create().send(answer("i", "p", "cat", familiarity=3))
    before, housekeeping = stored(driver), Housekeeping(driver.service, threading.Event())
    with monkeypatch.context() as patch:
        patch.setattr(records, "as_record", lambda edit, timed: answer("i", "p", "cat"))
        driver.service.projects.request_erasure(driver.name)
        housekeeping.compact(driver.name)
    status = driver.status()
    assert (status["erasing"], "a copy would differ" in status["failure"]) == (True, True)
    driver.finish_erasing()
    assert (stored(driver), driver.status()["failure"]) == (before, None)


def test_only_releases_from_after_a_compaction_can_be_made_again(driver):
    driver.create().send(answer("i", "p", "cat"))
    earlier = parse_release(driver.status()["release"])
    driver.erase()
    later = parse_release(driver.status()["release"])
    driver.ban("p")
    Driver(driver.service).create().erase()  # which rewrites the control topic again
    assert project_at(driver.service.log, driver.open().project, later).bans == set()
    with pytest.raises(NotFoundError, match="has been compacted"):
        project_at(driver.service.log, driver.open().project, earlier)


@pytest.mark.config(webhook_network=LOOPBACK)
@pytest.mark.parametrize("items", [[], ["erased"]])
def test_webhooks_get_again_only_what_they_may_have_missed(api, driver, items, monkeypatch):
    monkeypatch.setattr(run, "_WEBHOOK_WAIT", 0)
    with receiving() as receiver:
        hook = Hook(api, driver.create(), receiver.url)

        def sent():
            receiver.taken.clear()
            deliver(driver.service, threading.Event(), driver.name, hook.id)
            return [item for type, item in receiver.seen() if type != "reset"]

        driver.send([gold("delivered", "cat"), gold("erased", "cat")])
        assert sorted(sent()) == ["delivered", "erased"]
        driver.erase(items=items)
        driver.resync()  # which ends the hold on decisions
        assert sent() == []
        driver.send(gold("waiting", "cat"))
        driver.erase()
        assert sent() == ["waiting"]


def test_a_process_that_has_missed_a_rewrite_ends_up_with_the_same(service):
    kept, deleted = Driver(service).create(), Driver(service).create()
    kept.ban(PERSON)
    slow, tokens = Projects(service.log), ControlTopic(service.log).refreshed()
    history = slow.get(kept.name).history
    for project in (deleted.name, None):
        service.control.add_token(token := mint("read", project, f"for {project}")[0])
    service.delete(deleted.name)
    kept.erase([PERSON])
    assert slow.refresh() == [slow.get(kept.name)]
    found = slow.get(kept.name)
    assert (found.bans, found.revision) == (set(), kept.open().checkpoint.revision)
    assert found.history is history
    assert [*tokens.refreshed().tokens.values()] == [*slow.control.tokens.values()] == [token]


def test_a_service_stays_closed_once_its_only_token_went_with_a_project(service):
    driver = Driver(service).create()
    service.control.add_token(mint("admin", driver.name, "Zoë's laptop")[0])
    service.delete(driver.name)
    Driver(service).create().erase()
    assert b"laptop" not in everything_logged(service, driver.name)
    assert ControlTopic(service.log).refreshed().has_had_tokens


def test_unfinished_and_overtaken_copies_of_the_control_topic_do_not_count(service):
    log, first = service.log, Driver(service).create()
    early = read_standing(log)
    second = Driver(service).create()
    second.erase()
    write_copies(log, early.end, early.messages)
    log.append(CONTROL_TOPIC, [NewMessage(0, b"{}", [("livetally-copy", b"unfinished 0 1")])])
    assert [it.name for it in Projects(log).refresh()] == [first.name, second.name]


def test_a_control_topic_that_has_lost_its_start_is_refused(service):
    for _ in range(3):
        Driver(service).create()
    service.log.erase(CONTROL_TOPIC, {0: 2})
    with pytest.raises(StorageError, match="does not have offset 0"):
        Projects(service.log).refresh()


def test_a_deletion_that_was_cut_short_is_finished_and_spares_a_namesake(service, monkeypatch):
    gone, reborn = with_every_trace(service), with_every_trace(service)

    def fail(*_):
        raise UnavailableError("cut short")

    with monkeypatch.context() as patch:
        patch.setattr(service.log, "seal", fail)
        for driver in (gone, reborn):
            with pytest.raises(UnavailableError):
                service.delete(driver.name)
    service.projects.declare(reborn.name, Settings("number"))
    reborn.use(reborn.name).send(answer("i", "p", 3))
    housekeeping = Housekeeping(service, threading.Event())
    for _ in range(2):
        housekeeping.finish_requests()
    reborn.finish_erasing()
    for driver in (gone, reborn):
        assert b"example.org" not in everything_logged(service, driver.name)
    assert service.projects.unfinished_deletions() == {}
    rebuild(service, reborn.name)
    assert [it["estimate"] for it in reborn.items()] == [3]


def test_a_purge_moves_no_row_past_the_place_from_which_a_worker_polls(driver):
    log = driver.service.log
    for value in ["cat", "dog"] * 20:
        driver.create().append(answer("i", "p", value))
    log.erase(CONTROL_TOPIC, {0: 30})
    size = log.size()
    log.purge()
    log.append(driver.topic, [NewMessage(0, b"[]")])
    assert log.grown_since(size) == [(driver.topic, size + 1)]


@pytest.mark.config(max_lag=60)
def test_intake_is_not_refused_for_the_time_that_the_replay_takes(driver, monkeypatch):
    service, clock = driver.service, SimpleNamespace(monotonic=lambda: now)
    driver.create().send(answer("i", "p", "cat"))
    monkeypatch.setattr(backlog, "time", clock)
    now = time.monotonic()

    def replay_slowly():
        nonlocal now
        submit(service, driver.name, [answer("j", "p", "cat")])
        now += 100
        service.backlog.refresh()
        service.backlog.check(driver.name)
        driver.catch_up()

    service.projects.request_erasure(driver.name)
    run.compact(service, driver.name, owner_step=replay_slowly)
    submit(service, driver.name, [answer("k", "p", "cat")])
    now += 100
    service.backlog.refresh()
    with pytest.raises(BusyError):
        service.backlog.check(driver.name)


@pytest.mark.parametrize("kind", ["categorical", "pairwise"])
def test_subscribers_hear_that_an_item_has_gone_with_its_only_answer(driver, kind):
    if kind == "pairwise":
        vote = {"left": "alone", "right": "kept", "annotator": PERSON, "value": "kept"}
        driver.create(kind, None).send([vote, vote | {"left": "other", "annotator": "p"}])
    else:
        driver.create(settle={"confidence": 0.3, "min_answers": 1})
        driver.send([answer("alone", PERSON, "cat"), answer("kept", "p", "cat")])
    driver.erase([PERSON])
    driver.resync()
    entries = driver.service.connection.redis.xrange(driver.store.keys.outbox)[1:]
    groups = (it for _, entry in entries for it in msgspec.msgpack.decode(entry[b"events"]))
    lines = (line for type, _, own in groups if type == "estimate" for line in own.splitlines())
    states = {it["item"]: it["state"] for it in map(json.loads, lines)}
    assert (states["alone"], states["kept"] != "deleted") == ("deleted", True)
    changes = [it["change"] for it in decisions(driver) if it["item"] == "alone"]
    assert changes == ([] if kind == "pairwise" else ["settled", "reopened"])
    assert driver.verify() == []
