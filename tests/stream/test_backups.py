"""Backups of a whole project, and uploads that must not outlive theirs."""

import gzip
import json
import threading
from pathlib import Path

import pytest

from livetally_stream.errors import ConflictError
from livetally_stream.ingest.upload import Upload
from tests.records import answer, gold

STORED = Path(__file__).parents[1] / "stored" / "0.2.0.backup.gz"
SETTINGS = {
    "classes": ["cat", "dog"],
    "settle": {"confidence": 0.8},
    "aliases": {"kitten": "cat"},
    "use_confidence": False,
    "starting_quality": {"p": 0.9},
    "working_set": 7,
    "play": {"gold_rate": 0.2},
}
RECORDS = [
    answer("i", "p", "kitten", id="a1"),
    answer("i", "cheat", "dog"),
    gold("j", "dog"),
    {"item": "k", "metadata": {"text": "=1\u2028"}},
]


def everything(client, project):
    client.resync(project, wait=True)
    states = [
        it | {"version": 0, "epoch": 0}
        for it in (*client.items(project), *client.annotators(project))
    ]
    return client.project(project), [*client.annotations(project)], states


def test_a_restored_project_is_the_same(cli, url, client, project, tmp_path):
    client.create_project(project, "categorical", "dawid-skene", **SETTINGS)
    client.send(project, RECORDS)
    for name in ("cheat", "yet to answer"):
        client.ban(project, name)
    before, path = everything(client, project), tmp_path / "backup"
    where = ("--url", url, "--project", project)
    cli("backup", *where, "-o", path)
    assert len([*map(json.loads, gzip.decompress(path.read_bytes()).splitlines())]) == 5
    assert "already a project" in cli("restore", path, *where, status=1).output
    assert "livetally restore" in cli("send", path, *where, status=1).output
    client.delete_project(project)
    cli("restore", path, *where)
    assert everything(client, project) == before


def test_a_stored_backup_opens(api, driver):
    assert (
        api.post("/v1/projects/restored/restore", content=STORED.read_bytes()).json()["accepted"]
        == 4
    )
    driver.use("restored").catch_up()
    assert [(it["item"], it["estimate"]) for it in driver.items()] == [
        ("i", "cat"),
        ("j", "dog"),
        ("k", None),
    ]
    project = driver.open().project
    assert (project.bans, project.working_set) == ({"cheat"}, 7)
    driver.service.delete("restored")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda packed: packed[:-9], "cut short"),
        (lambda packed: gzip.decompress(packed).replace(b'backup":1', b'backup":2'), "upgrade"),
        (lambda packed: gzip.decompress(packed).replace(b'set":7', b'set":-7'), "working_set"),
        (lambda packed: b"item,annotator,value\n", "not a file that"),
        (lambda packed: gzip.decompress(packed)[:-9], "not a file that"),
        (lambda packed: b"", "not a file that"),
    ],
)
def test_a_bad_backup_creates_nothing(api, project, change, cause):
    response = api.post(f"/v1/projects/{project}/restore", content=change(STORED.read_bytes()))
    assert (response.status_code, cause in response.text) == (422, True)
    assert api.get(f"/v1/projects/{project}").status_code == 404


def test_an_upload_never_lands_in_a_later_project_of_that_name(driver):
    upload = Upload(driver.service, driver.create().name, threading.Event(), "", 0)
    upload.take([(2, answer("i", "p", "cat"))], "line")
    driver.service.delete(driver.name)
    driver.declare()
    with pytest.raises(ConflictError, match=r"deleted during.*1 records before"), upload.running():
        upload.take([(3, answer("j", "p", "cat"))], "line")
    assert driver.status()["lag"] == 0


def test_an_uploads_rejections_keep_their_lines(api, driver):
    content = "item,annotator,value\ni,p,cat\ni,q,cow\n"
    api.post(f"/v1/projects/{driver.create().name}/upload", content=content)
    driver.catch_up()
    assert driver.store.recent_rejections(1)[0]["reason"].startswith("line 3: 'cow' is not")
