"""Uploads, webhooks, exports and backups, on the running service."""

import gzip
import json
import time

import httpx
import pyarrow.parquet as pq
import pytest
from pycocotools.coco import COCO

from livetally_stream.cli.exact import is_still_exact
from scripts.local_service import eventually
from tests.reading.label_studio import annotation, result
from tests.records import answer, rows_of, without_states

SECRET = "s3cr3t-t0ken"
CAT, DOG = (result("choices", choices=[label]) for label in ("cat", "dog"))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("kind", ["categorical", "number", "mask"])
def test_a_backup_restores_the_same_project(cli, client, url, project, tmp_path, kind, suffix):
    def on(name, *arguments):
        return cli(*arguments, "--project", name, "--url", url).stdout

    crowd, truth, backup = (tmp_path / f"{name}.{suffix}" for name in ("crowd", "truth", "backup"))
    cli("simulate", "--kind", kind, "--items", 8, "--truth", truth, "-o", crowd)
    on(project, "send", crowd, "--kind", kind)
    first, second, *_ = client.annotations(project)
    more = {"id": "007", "familiarity": 3, "seconds": 2.5, "suggested": second["value"]}
    client.send(project, first | {"item": "=1+1;@a", **more})
    client.send(project, {"item": first["item"], "gold": True, "value": first["value"]})
    client.send(
        project, {"item": second["item"], "annotator": second["annotator"], "retract": True}
    )
    client.register(project, {"unasked": {"image_url": "=x"}})
    on(project, "export", "--annotations", "-o", backup)
    on(f"{project}-2", "send", backup, "--kind", kind, "--strict")
    try:
        restored = list(client.annotations(f"{project}-2"))
    finally:
        client.delete_project(f"{project}-2")
    assert restored == list(client.annotations(project))
    assert len(restored) == 8 * 5 + 2
    assert any(more.items() <= it.items() for it in restored)
    assert cli("aggregate", backup, "--kind", kind).stdout == without_states(
        on(project, "export", "--exact")
    )
    params = {"of": "annotations", "format": suffix}
    download = httpx.get(f"{url}/v1/projects/{project}/export", params=params)
    assert download.content == backup.read_bytes()


@pytest.mark.parametrize("kind", ["box", "boxes", "mask"])
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "coco"])
def test_estimates_read_back_as_their_own_truth(cli, tmp_path, kind, form):
    crowd, out = tmp_path / "crowd.csv", tmp_path / "out"
    cli("simulate", "--kind", kind, "--items", 12, "-o", crowd)
    options = [crowd, "--kind", kind, "--method", "coherence"]
    cli("aggregate", *options, "--format", form, "-o", out, "--annotators", tmp_path / "a.parquet")
    [scores] = rows_of(cli("evaluate", *options, "--truth", out, "--strict").stdout)
    assert (scores["items"], scores["f1" if kind == "boxes" else "iou"]) == ("12", "1.0")
    assert sum(pq.read_table(tmp_path / "a.parquet")["n"].to_pylist()) == 60
    if form == "coco":
        assert len(COCO(out).getImgIds()) == 12


def test_coco_is_refused_for_labels_before_anything_is_written(cli, file, url, pets, tmp_path):
    path = file("item,annotator,value\ni,p,cat\n")
    assert (
        "COCO holds only" in cli("aggregate", path, "--format", "coco", "-o", path, status=1).stderr
    )
    assert path.read_text().startswith("item")
    assert httpx.get(f"{url}/v1/projects/{pets}/export?format=coco").status_code == 422


def test_an_upload_takes_the_options_of_send(cli, file, client, url, pets):
    def upload(**params):
        return httpx.post(f"{url}/v1/projects/{pets}/upload", content=body, params=params).json()

    body = gzip.compress(b"HITId,WorkerId,Answer.a,Answer.b\nH,p,cat,x\nH,q,cow,x\n")
    assert "choose with --question" in upload()["detail"]
    assert "line 3: 'cow'" in upload(question="a", strict=True)["detail"]
    send = ["send", file(body), "--project", pets, "--url", url, "--question", "a", "--strict"]
    assert "line 3: 'cow'" in cli(*send, status=1).stderr
    assert list(client.annotations(pets)) == []
    receipt = upload(question="a")
    assert (receipt["accepted"], receipt["faults"][0]["line"]) == (1, 3)
    assert receipt["notes"] == ["read as Mechanical Turk batch results"]


@pytest.fixture
def hook(driver, api):
    driver.create()

    def post(action, query="", **payload):
        body = {"action": action, "project": {"token": SECRET}, **payload}
        response = api.post(post.path + query, json=body)
        driver.catch_up()
        assert SECRET not in response.text
        return response

    post.path = f"/v1/projects/{driver.name}/webhooks/label-studio"
    return post


def test_a_webhook_follows_an_annotation_through_its_life(hook, driver):
    def change(action, *arguments, **fields):
        assert hook(action, annotation=annotation(*arguments, task=3, **fields)).status_code == 202
        return [(state["estimate"], state["n"], "gold" in state) for state in driver.items()]

    assert change("ANNOTATION_CREATED", 1, 5, CAT) == [("cat", 1, False)]
    assert change("ANNOTATION_UPDATED", 1, 5, DOG, second=2) == [("dog", 1, False)]
    assert change("ANNOTATION_UPDATED", 1, 5, CAT, second=1) == [("dog", 1, False)]
    assert change("ANNOTATION_UPDATED", 1, 5, DOG, second=3, ground_truth=True) == [
        ("dog", 0, True)
    ]
    assert change("ANNOTATION_UPDATED", 1, 5, CAT, second=4) == [("cat", 1, False)]
    assert change("ANNOTATION_CREATED", 2, 6, DOG, was_cancelled=True) == [("cat", 1, False)]
    assert change("ANNOTATION_UPDATED", 4, 5, second=5, was_cancelled=True) == [("cat", 1, False)]
    assert change("ANNOTATION_UPDATED", 1, 5, second=5) == []
    hook("ANNOTATIONS_CREATED", annotation=[annotation(n, n, CAT, task=n) for n in (7, 8, 9)])
    hook("ANNOTATIONS_DELETED", annotations=[{"id": 7}])
    hook("TASKS_DELETED", tasks=[{"id": 8}])
    assert [state["item"] for state in driver.items()] == ["9"]
    assert hook("PROJECT_UPDATED").json() == {"accepted": 0, "rejected": []}


def test_a_webhook_keeps_no_secret_even_from_what_it_refuses(hook, api, driver, caplog):
    other = result("number", "age", number=3)
    task = {"id": 3, "data": {"url": SECRET}}
    for given in ([result("choices", choices=["cow"])], [CAT, other], [{"type": [SECRET]}]):
        refused = hook("ANNOTATION_CREATED", annotation=annotation(1, 5, *given), task=task)
        assert len(refused.json()["rejected"]) == 1
    chosen = hook(
        "ANNOTATION_CREATED", "?question=q", annotation=annotation(1, 5, CAT, other), task=task
    )
    assert chosen.json()["accepted"] == 1
    assert "Send payload" in hook("ANNOTATION_CREATED").json()["detail"]
    broken = api.post(hook.path, content=json.dumps({"project": {"token": SECRET}})[:-1])
    assert broken.status_code == 422
    slip = hook("ANNOTATION_CREATED", "?question=z", annotation=annotation(1, 5, CAT), task=task)
    assert "answers ['q'], not 'z'" in slip.json()["rejected"][0]["reason"]
    assert driver.status()["rejected"] == 4
    logged = driver.service.log.read(driver.topic, 0, 0).messages
    assert SECRET not in f"{logged} {driver.store.recent_rejections(9)} {caplog.text} {broken.text}"


def test_a_webhook_answers_while_the_log_is_stuck_and_the_event_still_counts(
    hook, api, driver, monkeypatch
):
    monkeypatch.setattr("livetally_stream.api.routes.label_studio.ANSWER_SECONDS", 0.3)
    event = {"action": "ANNOTATION_CREATED", "annotation": annotation(1, 5, CAT, task=3)}
    with driver.service.log._lock:
        assert api.post(hook.path, json=event).status_code == 503
    for _ in range(200):
        driver.send(answer("other", "p", "cat"))
        if len(driver.items()) == 2:
            break
        time.sleep(0.05)
    assert driver.items()[0]["item"] == "3"


def test_send_infers_a_plain_kind_and_keeps_text_and_pictures(cli, client, url, project, file):
    table = "item,annotator,value,text,image_url\n{},p,{},It purrs,https://example.org/a.jpg\nb,p,{},,\n"
    options = ("--project", project, "--url", url, "--wait")
    assert "or ordinal" in cli("send", file(table.format("a", 2, 4)), *options, status=1).stderr
    assert "sent 2 records" in cli("send", file(table.format("a", "cat", "dog")), *options).stderr
    assert client.project(project)["kind"] == "binary"
    assert client.item(project, "a")["metadata"] == {
        "text": "It purrs",
        "image_url": "https://example.org/a.jpg",
    }
    assert "metadata" not in client.item(project, "b")
    client.register(project, {"c": {"priority": 2}})
    cli("send", file(table.format("c", "cat", "dog")), *options)
    assert client.item(project, "c")["metadata"] == {"priority": 2}
    tasks = json.loads(cli("export", *options[:4], "--format", "label-studio").stdout)
    assert tasks[0]["data"] == {
        "item": "a",
        "text": "It purrs",
        "image": "https://example.org/a.jpg",
    }


@pytest.mark.parametrize(
    ("values", "classes", "asks"),
    [
        (["10", "9"], ["9", "10"], False),
        (["low", "high"], ["high", "low"], True),
        (["poor", "2"], ["2", "poor"], True),
    ],
)
def test_a_preview_lists_an_ordinal_files_classes_and_stores_nothing(
    api, project, values, classes, asks
):
    content = "task,worker,label\n" + "".join(f"i,p{it},{it}\n" for it in values) + "i,q,\n"
    found = api.post(f"/v1/projects/{project}/preview?kind=ordinal", content=content).json()
    assert (found["problem"], found["classes"], found["columns"]["item"]) == (None, classes, "task")
    assert (found["accepted"], found["faults"]) == (2, ["line 4: value is missing"])
    assert any("put them in order" in note for note in found["notes"]) == asks
    assert api.get(f"/v1/projects/{project}").status_code == 404


def label_studio_tasks(**data):
    answers = [annotation(1, 1, CAT), annotation(2, 2, DOG)]
    return json.dumps([{"id": n, "data": data, "annotations": answers} for n in (1, 2)])


@pytest.mark.parametrize(
    "content",
    [
        "item,annotator,value,text,Patient\n1,ann,cat,hi,Jo\n1,bob,dog,hi,Jo\n2,ann,dog,hi,Al\n",
        "item,text,Patient,ann,bob,cyd\n1,hi,Jo,cat,dog,cat\n2,hi,Al,dog,dog,cat\n",
        label_studio_tasks(text="hi", Patient="Jo"),
    ],
    ids=["long", "wide", "export"],
)
def test_an_ignored_column_stays_out_of_the_metadata(cli, url, client, pets, file, content):
    options = ["--ignore-column", "patient", "--url", url, "--project", pets, "--wait"]
    cli("send", file(content), *options)
    kept = [it["metadata"].keys() - {"width", "height"} for it in client.items(pets)]
    assert kept == [{"text"}] * 2


def test_send_says_how_to_count_a_label_that_the_project_lacks(cli, url, client, pets, file):
    rows = "item,annotator,value\n1,ann,cat\n2,ann,dog\n3,ann,fox\n"
    command = ["send", file(rows), "--url", url, "--project", pets, "--wait"]
    assert "with --classes" in cli(*command).stderr
    assert "with --classes" not in cli(*command, "--classes", "cat,dog,fox").stderr
    assert client.item(pets, "3")["estimate"] == "fox"


def test_a_resync_of_an_idle_project_is_no_change_to_an_exact_export(client, pets):
    client.send(pets, answer("i", "p", "cat"))
    before = client.resync(pets, wait=True)
    client.resync(pets)
    eventually(lambda: client.status(pets)["last_resync"] != before["last_resync"], "a resync")
    assert is_still_exact(before, client.resync(pets, wait=True))
    client.ban(pets, "p")
    assert not is_still_exact(before, client.resync(pets, wait=True))
