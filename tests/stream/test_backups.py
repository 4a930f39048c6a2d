"""Backups of a whole project, and uploads that must not outlive theirs."""

import gzip
import json
import random
import threading
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from livetally.kinds import KINDS
from livetally.kinds.custom import custom_kind
from livetally_stream import limits
from livetally_stream.config import Config
from livetally_stream.errors import ConflictError, UnavailableError
from livetally_stream.ingest.upload import Upload
from livetally_stream.queries import listing
from livetally_stream.service import connect
from tests.conftest import running_api
from tests.driver import Driver
from tests.records import answer, gold, retraction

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
    answer("i", "p", "kitten", id="a1", seconds=1.25, suggested="dog"),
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
    assert [(it["seconds"], it["suggested"]) for it in before[1] if "id" in it] == [(1.25, "dog")]
    where = ("--url", url, "--project", project)
    cli("backup", *where, "-o", path)
    assert len([*map(json.loads, gzip.decompress(path.read_bytes()).splitlines())]) == 8
    assert "already a project" in cli("restore", path, *where, status=1).output
    assert "livetally restore" in cli("send", path, *where, status=1).output
    client.delete_project(project)
    cli("restore", path, *where)
    assert everything(client, project) == before


def copy_of(api, driver):
    """Restore the project's backup under another name, and return a driver of the copy."""
    backup = api.get(f"/v1/projects/{driver.name}/backup").content
    receipt = api.post(f"/v1/projects/{driver.name}-copy/restore", content=backup).json()
    assert receipt["faults"] == []
    copy = Driver(driver.service).use(f"{driver.name}-copy")
    copy.catch_up()
    assert records_of(api, copy) == records_of(api, driver)
    assert copy.verify() == []
    return copy


def records_of(api, driver):
    return api.get(f"/v1/projects/{driver.name}/annotations").json()["annotations"]


def test_an_interrupted_restore_cannot_pass_for_a_whole_project(api, driver, monkeypatch):
    driver.create().send([answer("i", "p", "cat"), answer("j", "p", "dog")])
    backup, take = api.get(f"/v1/projects/{driver.name}/backup").content, Upload.take

    def take_one_and_fail(upload, records, *args, **kwargs):
        take(upload, records[:1], *args, **kwargs)
        raise UnavailableError("the log is away")

    copy = f"/v1/projects/{driver.name}-copy"
    with monkeypatch.context() as patched:
        patched.setattr(Upload, "take", take_one_and_fail)
        assert api.post(f"{copy}/restore", content=backup).status_code == 503
    partial = Driver(driver.service).use(f"{driver.name}-copy")
    partial.catch_up()
    partial.resync()
    status = api.get(f"{copy}/status").json()
    assert (status["annotations"], status["exact"]) == (1, False)
    assert "restore the backup again" in status["failure"]
    for route in ("items", "items/i", "annotators", "backup", "export", "export?exact=true"):
        refusal = api.get(f"{copy}/{route}")
        assert (refusal.status_code, refusal.json()["detail"]) == (409, status["failure"]), route
    assert api.delete(copy).is_success
    assert api.post(f"{copy}/restore", content=backup).json()["accepted"] == 2


def test_an_item_past_its_limit_is_restored_whole(api, driver, monkeypatch):
    driver.create().send([answer("i", f"p{n}", "cat") for n in range(40)])
    monkeypatch.setattr(limits, "ANSWERS_AN_ITEM", 10)
    assert copy_of(api, driver).status()["annotations"] == 40


def test_a_set_aside_answer_is_restored(api, driver):
    driver.create("choice", None).send([answer("i", "p", "owl"), {"item": "i", "options": [1, 2]}])
    assert copy_of(api, driver).items()[0]["set_aside"] == driver.items()[0]["set_aside"]


def test_paths_that_look_like_json_are_restored(api, driver):
    paths = [["[Other]", "b"], "[Other]/b", ["[1]"], ['["a"', "b"]]
    driver.create("taxonomy", None).send([answer(n, "p", it) for n, it in enumerate(paths)])
    estimates = [it["estimate"] for it in copy_of(api, driver).items()]
    assert estimates == ["[Other]/b", "[Other]/b", "[1]", '["a"/b']


def test_a_kind_whose_parser_refuses_its_own_results_is_restored(api, driver, monkeypatch):
    functions = SimpleNamespace(
        parse=lambda text: text.split("+"),
        aggregate=lambda values, weights: values[0],
        similarity=lambda first, second: first == second,
    )
    monkeypatch.setitem(KINDS, "sum", custom_kind("sum", functions))
    driver.create("sum", None).send(answer("i", "p", "1+2"))
    assert copy_of(api, driver).items()[0]["estimate"] == ["1", "2"]


def test_skips_retractions_and_deletions_hold_in_a_copy(api, driver):
    removals = [retraction("i", "p"), {"id": "a1", "retract": True}, {"item": "j", "delete": True}]
    driver.create().send([*removals, answer("j", "q", "dog")])
    copy = copy_of(api, driver)
    assert copy.open().items.get(["i"])["i"].knows("p")  # so p is not asked it again
    copy.send([answer(it, "p", "cat", time=5) for it in "ij"] + [answer("k", "p", "cat", id="a1")])
    assert [(it["item"], it["n"]) for it in copy.items()] == [("j", 1)]


def test_a_backup_with_a_value_that_fits_no_class_loses_only_that_record(api, driver, project):
    edited = gzip.decompress(STORED.read_bytes()).replace(b'"value":"cat"', b'"value":"cow"')
    receipt = api.post(f"/v1/projects/{project}/restore", content=edited).json()
    assert (receipt["accepted"], "'cow' is not among" in receipt["faults"][0]["reason"]) == (
        3,
        True,
    )
    driver.use(project).catch_up()
    assert driver.verify() == []


def with_partitions(count):
    return gzip.decompress(STORED.read_bytes()).replace(
        b'"settings":{', b'"settings":{"partitions":%d,' % count
    )


def test_a_backup_from_kafka_is_restored_in_embedded_mode(api, project):
    receipt = api.post(f"/v1/projects/{project}/restore", content=with_partitions(4))
    assert receipt.json()["accepted"] == 4


def test_a_backup_is_restored_over_a_topic_with_more_partitions(
    kafka, redis_url, tmp_path, project
):
    with connect(Config(tmp_path, redis_url, kafka)) as service, running_api(service) as api:
        for count in (3, 2):
            api.post(f"/v1/projects/{project}/restore", content=with_partitions(count))
            assert api.get(f"/v1/projects/{project}").json()["partitions"] == 3
            api.delete(f"/v1/projects/{project}").raise_for_status()


@pytest.mark.parametrize(
    ("release", "records"), [("0.2.0", 4), ("0.3.0", 7), ("0.3.0-backup-3", 8)]
)
def test_a_stored_backup_opens(api, driver, project, release, records):
    backup = STORED.with_name(f"{release}.backup.gz").read_bytes()
    receipt = api.post(f"/v1/projects/{project}/restore", content=backup).json()
    assert (receipt["accepted"], receipt["rejected"]) == (records, 0)
    driver.use(project).catch_up()
    assert [(it["item"], it["estimate"]) for it in driver.items()] == [
        ("i", "cat"),
        ("j", "dog"),
        ("k", None),
    ]
    restored = driver.open().project
    assert (restored.bans, restored.working_set) == ({"cheat"}, 7)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda packed: packed[:-9], "cut short"),
        (lambda packed: gzip.decompress(packed).replace(b'backup":1', b'backup":99'), "upgrade"),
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


def test_a_backup_fails_if_a_class_is_added_while_it_is_taken(api, driver, monkeypatch):
    def add_class_and_read(opened, cursor, read=listing.everything_stored):
        driver.declare(classes=("cat", "dog", "fox"))
        return read(opened, cursor)

    monkeypatch.setattr(listing, "everything_stored", add_class_and_read)
    with pytest.raises(httpx.RemoteProtocolError):
        api.get(f"/v1/projects/{driver.create().name}/backup")


def test_a_download_that_its_caller_drops_logs_no_error(service, driver, caplog):
    rng = random.Random(0)
    driver.create().send(
        [{"item": n, "metadata": {"x": rng.randbytes(8000).hex()}} for n in range(1000)]
    )
    with running_api(service) as api, api.stream("GET", f"/v1/projects/{driver.name}/backup") as it:
        next(it.iter_raw())
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
