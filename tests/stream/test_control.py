"""The control topic, with records in it that this installation did not write."""

import json
import pickle

import msgspec
import pytest

from livetally.settings import Settings
from livetally_stream.api.routes.projects import declare
from livetally_stream.api.schemas.settings import ProjectSettings
from livetally_stream.control import tokens
from livetally_stream.control.entries import FORMAT, Declaration, Revocation, TokenAddition
from livetally_stream.control.projects import Projects
from livetally_stream.errors import StorageError
from livetally_stream.log.base import CONTROL_TOPIC, NewMessage
from livetally_stream.roles.maintenance import rebuild
from tests.records import answer

NUMBER = {"format": 1, "settings": {"kind": "number"}, "uid": "u"}
JUNK = [
    *(b"", b"hello", b"\xff\x00", b"[]", b"{}", b'{"format": 1, "x": ' + b"[" * 100_000),
    {"format": "csv"},
    {"format": 0, "project": "pets", "delete": True},
    {"format": 1},
    {"format": 1, "project": "pets"},
    {"format": 1, "project": "pets", "bann": "p"},
    {"format": 1, "project": "pets", "ban": ["p"]},
    {"format": 1, "project": "pets", "ban": "p", "delete": True},
    {"format": 1, "project": "new", "settings": {}},
    NUMBER,
    NUMBER | {"project": "not a name"},
    NUMBER | {"project": "new", "partitions": 10**9},
    NUMBER | {"project": "new", "starts": {"0": -1}},
    {"format": FORMAT, "project": "pets", "ban": "p"},
    {"format": FORMAT, "type": "bann", "project": "pets", "annotator": "p"},
    {"format": FORMAT, "type": "ban", "project": "pets"},
    NUMBER | {"format": FORMAT, "type": "declare", "project": "not a name"},
    NUMBER | {"format": FORMAT, "type": "declare", "project": "new", "uid": ""},
]


def write(service, record):
    body = record if isinstance(record, bytes) else json.dumps(record).encode()
    service.log.append(CONTROL_TOPIC, [NewMessage(0, body)])


def test_junk_is_skipped_with_its_offset_and_changes_nothing(service, caplog):
    pets, _ = service.projects.declare("pets", Settings("number"))
    for offset, record in enumerate(JUNK, 1):
        write(service, record)
        assert service.projects.refresh() == [pets], record
        assert f"offset {offset}, is skipped" in caplog.text
    assert not service.needs_tokens
    service.projects.set_ban("pets", "q", banned=True)
    assert Projects(service.log).get("pets").bans == {"q"}


@pytest.mark.parametrize("format", [1, 2])
def test_every_sort_of_entry_without_a_type_is_read(service, format, caplog):
    kept, revoked = (tokens.mint("read", None, "")[0] for _ in range(2))
    hook = {"url": "http://127.0.0.1:9", "events": ["flagged"], "secret": "s", "epoch": 1}
    for record in (
        NUMBER | {"project": "pets", "topics": {"t": "first"}},
        NUMBER | {"project": "gone", "uid": "other"},
        {"project": "gone", "delete": True, "starts": {"0": 3}},
        *({"project": "pets", "ban": name} for name in "pq"),
        {"project": "pets", "unban": "p"},
        *({"project": "pets", "webhook": hook | {"id": id}} for id in "ab"),
        {"project": "pets", "remove_webhook": "a"},
        {"uid": "u", "topics": {"t": "second"}},
        *({"uid": "u", "player_key": key} for key in ("first", "second")),
        *({"token": msgspec.to_builtins(token)} for token in (kept, revoked)),
        {"revoke": revoked.id},
    ):
        write(service, record | {"format": format})
    [pets] = service.projects.refresh()
    assert (pets.bans, [*pets.webhooks], pets.player_key) == ({"q"}, ["b"], "first")
    assert (pets.topics, [*service.control.tokens.values()]) == ({"t": "second"}, [kept])
    assert service.projects.declare("gone", Settings("number"))[0].starts == {0: 3}
    assert "skipped" not in caplog.text


def test_a_put_that_changes_nothing_reads_the_topic_once(driver, service, monkeypatch):
    name, reads = driver.create().name, []
    monkeypatch.setattr(service.control, "refresh", lambda: reads.append(name))
    declare(service, name, ProjectSettings(kind="categorical", classes=["cat", "dog"]), None)
    assert reads == [name]


def test_a_damaged_token_closes_the_service_and_admits_no_one(service, api):
    token, secret = tokens.mint("admin", "pets", "")
    write(service, msgspec.json.encode(TokenAddition(token)).replace(b"project", b"projekt"))
    service.control.refresh()
    for headers in ({}, {"Authorization": f"Bearer {secret}"}):
        assert api.get("/v1/projects", headers=headers).status_code == 401


def test_a_damaged_revocation_still_revokes(service):
    kept, revoked = (tokens.mint("admin", None, "")[0] for _ in range(2))
    for token in (kept, revoked):
        service.control.add_token(token)
    write(service, msgspec.json.encode(Revocation(revoked.id))[:-2])
    service.control.refresh()
    assert [*service.control.tokens.values()] == [kept]


def test_a_newer_format_asks_for_an_upgrade_and_hides_no_revocation(service, api):
    token, secret = tokens.mint("admin", None, "")
    service.control.add_token(token)
    write(service, {"format": FORMAT + 1, "revoke": [token.id]})
    with pytest.raises(StorageError, match=f"offset 1, has format {FORMAT + 1}; upgrade"):
        service.control.refresh()
    refusal = api.get("/v1/kinds", headers={"Authorization": f"Bearer {secret}"})
    assert (refusal.status_code, "upgrade" in refusal.text) == (503, True)


@pytest.mark.parametrize("method", ["from-elsewhere", "coherence"])
def test_a_project_runs_again_once_an_unknown_method_is_changed_back(driver, service, method):
    """It ends up the same whether or not this installation has the method."""
    driver.create().send(answer("i", "p", "cat"))
    settings = Settings(method=method, classes=("cat", "dog", "fox"))
    service.control.append(Declaration(driver.name, settings, uid="u"))
    driver.append(answer("j", "p", "fox"))
    if method == "from-elsewhere":
        with pytest.raises(StorageError, match=r"cannot run project.*from-elsewhere"):
            driver.status()
    driver.declare(classes=settings.classes)
    project = pickle.loads(pickle.dumps(Projects(service.log).get(driver.name)))
    assert (project.generation, project.revision, len(project.history)) == (3, 3, 3)
    rebuild(service, driver.name)
    assert ([it["estimate"] for it in driver.items()], driver.verify()) == (["cat", "fox"], [])


@pytest.mark.parametrize("classes", [None, ([1], {}), ("cat", "cat")])
def test_settings_that_nothing_can_run_stop_only_their_project_until_replaced(service, classes):
    service.control.append(Declaration("pets", Settings(classes=classes), uid="u"))
    assert service.projects.refresh() == []
    project, _ = service.projects.declare("pets", Settings(classes=("cat", "dog")))
    assert service.projects.refresh() == [project]
