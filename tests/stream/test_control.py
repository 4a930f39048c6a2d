"""The control topic, with records in it that this installation did not write."""

import json
import pickle

import msgspec
import pytest

from livetally.settings import Settings
from livetally_stream.control import tokens
from livetally_stream.control.entries import FORMAT, Entry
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


def test_a_damaged_token_closes_the_service_and_admits_no_one(service, api):
    token, secret = tokens.mint("admin", "pets", "")
    write(service, msgspec.json.encode(Entry(FORMAT, token=token)).replace(b"project", b"projekt"))
    service.control.refresh()
    for headers in ({}, {"Authorization": f"Bearer {secret}"}):
        assert api.get("/v1/projects", headers=headers).status_code == 401


def test_a_damaged_revocation_still_revokes(service):
    kept, revoked = (tokens.mint("admin", None, "")[0] for _ in range(2))
    for token in (kept, revoked):
        service.control.add_token(token)
    write(service, msgspec.json.encode(Entry(FORMAT, revoke=revoked.id))[:-2])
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
    service.control.append(Entry(FORMAT, driver.name, settings, uid="u"))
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
    service.control.append(Entry(FORMAT, "pets", Settings(classes=classes), uid="u"))
    assert service.projects.refresh() == []
    project, _ = service.projects.declare("pets", Settings(classes=("cat", "dog")))
    assert service.projects.refresh() == [project]
