"""Each kind in the service: its files, a choice's options, and a project for each question."""

from contextlib import suppress

import httpx
import pytest

from livetally.kinds import KINDS
from livetally.simulation import TASKS, simulate
from livetally_stream.errors import RequestError
from tests.reading.label_studio import annotation, result
from tests.reading.test_questions import CASES
from tests.records import answer, without_states


@pytest.fixture
def http(url, client, project):
    with httpx.Client(base_url=f"{url}/v1/projects/{project}", timeout=60) as http:
        yield http


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_is_sent_and_exported_as_the_batch_has_it_and_its_backup_restores_it(
    cli, url, client, project, tmp_path, kind
):
    answers, backup = tmp_path / "answers.csv", tmp_path / "backup.csv"
    cli("simulate", "--kind", kind, "--items", 15, "--annotators", 8, "-o", answers)
    wanted, remote = (
        cli("aggregate", answers, "--kind", kind).stdout,
        ("--url", url, "--project", project),
    )
    cli("send", answers, "--kind", kind, "--wait", *remote)
    assert without_states(cli("export", *remote).stdout) == wanted
    assert len(client.next_items(project, "newcomer", limit=3)) == 3
    cli("export", "--annotations", "-o", backup, *remote)
    assert cli("aggregate", backup, "--kind", kind).stdout == wanted


@pytest.mark.system  # the service starts a process for each request
@pytest.mark.parametrize("kind", KINDS)
def test_agreement_is_measured(client, project, kind):
    client.create_project(project, kind, classes=TASKS[kind].default_classes or None)
    client.send(project, simulate(kind, items=15, annotators=8).annotations, wait=True)
    assert client.agreement(project)["items"] > 0


def test_an_answer_that_is_not_among_its_items_options_is_refused(http, client, project):
    client.create_project(project, "choice")
    assert http.put("/items/q1", json={"options": ["Paris", "Rome"]}).status_code == 200
    records = [
        answer("q1", "p", "Oslo"),
        answer("q1", "q", "rome"),
        {"item": "q2", "options": [1, 2]},
    ]
    receipt = client.send(project, [*records, answer("q2", "p", 3)], wait=True)
    assert [it["index"] for it in receipt["rejected"]] == [0, 3]
    assert "not one of the item's options ['Paris', 'Rome']" in receipt["rejected"][0]["reason"]
    assert [*client.item(project, "q1")["probabilities"]] == ["Paris", "Rome"]
    assert client.next_items(project, "p")[0]["metadata"] == {"options": ["1", "2"]}


def test_options_are_refused_in_a_project_of_another_kind(http, pets):
    refusal = http.put("/items/q1", json={"options": ["cat", "dog"]})
    assert (refusal.status_code, "choice kind" in refusal.text) == (422, True)


def test_send_and_the_webhook_feed_a_project_for_each_question(cli, url, http, client, project):
    names = [f"{project}-{question}" for question in ("ner", "tax")]
    try:
        cli(
            "send",
            CASES["21"],
            "--question",
            "ner",
            "--question",
            "tax",
            "--url",
            url,
            "--project",
            project,
        )
        assert [client.project(name)["kind"] for name in names] == ["spans", "taxonomy"]
        client.ban(names[0], "spammer")
        assert client.annotator(names[1], "spammer")["banned"]
        marked = result("labels", "ner", start=0, end=3, labels=["PER"])
        event = {
            "action": "ANNOTATION_CREATED",
            "annotation": annotation(
                90, 5, marked, result("taxonomy", "tax", taxonomy=[["A", "B"]]), task=20
            ),
            "project": {"parsed_label_config": {"ner": {}, "tax": {}, "mood": {}}},
        }
        receipt = http.post("/webhooks/label-studio?question=all", json=event).json()
        assert receipt["accepted"] == 2
        assert [it["reason"][:25] for it in receipt["rejected"]] == ["mood: there is no project"]
        for name in names:
            client.resync(name, wait=True)
        assert [client.item(name, 20)["estimate"] for name in names] == [
            [{"start": 0, "end": 3, "label": "PER"}],
            "A/B",
        ]
        deletion = {"action": "TASKS_DELETED", "tasks": [{"id": 20}]}
        assert (
            http.post("/webhooks/label-studio?question=ner&question=tax", json=deletion).json()[
                "accepted"
            ]
            == 2
        )
        assert http.post("/webhooks/label-studio?question=all", json=deletion).status_code == 422
    finally:
        for name in names:
            with suppress(RequestError):
                client.delete_project(name)
