"""Comparisons in the service."""

import json

import httpx
import pytest

from benchmarks.arenas import arena
from livetally import aggregate, chances
from livetally.engine.batch.fit import Fit
from livetally.simulation import simulate
from livetally_stream.errors import RequestError
from livetally_stream.resync import run as resyncing
from tests.core.test_pairwise import by_item, game
from tests.reading.label_studio import annotation, result
from tests.records import assert_same_results, rows_of

LEAGUE = simulate("pairwise", items=8, annotators=20, answers=15, cheaters=0).annotations


@pytest.fixture
def http(url, client, project):
    with httpx.Client(base_url=f"{url}/v1/projects/{project}", timeout=60) as http:
        yield http


def test_a_comparison_gives_its_competitors_states_and_no_reader_sees_a_pair(http, client, project):
    client.create_project(project, "pairwise")
    client.register(project, {"oat": {"name": "Oat"}, "corn": {}})
    receipt = client.send(project, game("rye", "oat", "rye"), wait=True)
    assert [*by_item(receipt["items"])] == ["oat", "rye"]
    assert receipt["scores"][0].keys() == {"left", "right", "annotator", "agreement", "quality"}
    assert [*by_item(http.get("/items", params={"order": "score"}).json()["items"])] == [
        "rye",
        "oat",
        "corn",
    ]
    assert client.status(project)["items"] == 3
    assert client.item(project, "oat", answers=True)["answers"][0]["left"] == "rye"
    with httpx.stream("GET", f"{http.base_url}events", params={"snapshot": True}) as events:
        seen = []
        for line in events.iter_lines():
            if line == "event: annotator":
                break
            seen += [json.loads(line[5:])["item"]] if '"estimate"' in line else []
    assert seen == ["corn", "oat", "rye"]
    client.delete_item(project, "rye")
    assert client.item(project, "oat")["n"] == 0
    with pytest.raises(RequestError, match="one partition"):
        client.create_project(project, "pairwise", partitions=2)


def test_next_offers_an_unsure_close_pair_that_the_annotator_has_not_compared(client, project):
    client.create_project(project, "pairwise")
    known = [game(*("ab", "ba")[n % 2], "a" if n % 10 else "b", n) for n in range(200)]
    client.send(
        project,
        [
            *known,
            game("c", "a", "tie", "p"),
            {"left": "a", "right": "b", "gold": True, "value": "a"},
        ],
    )
    client.resync(project, wait=True)

    def offered(annotator, **how):
        return [{it["left"], it["right"]} for it in client.next_items(project, annotator, **how)]

    assert offered("q") == [{"a", "c"}]
    assert offered("p", limit=5) == [{"b", "c"}]
    assert offered("q", gold=1) == [{"a", "b"}]


def test_a_resync_corrects_a_competitor_that_was_compared_while_it_ran(driver, monkeypatch):
    driver.create("pairwise", None).send(LEAGUE[::2])
    for record in LEAGUE[1::2]:
        driver.send(record)
    late = game("item-1", "item-2", "tie", "late")
    exact, live = by_item(aggregate([*LEAGUE[::2], *LEAGUE[1::2], late])), by_item(driver.items())

    def busy(*arguments):
        fit = Fit(*arguments)
        driver.send(late)
        return fit

    monkeypatch.setattr(resyncing, "Fit", busy)
    driver.resync()
    after = by_item(driver.items())
    assert abs(after["item-1"] - exact["item-1"]) < abs(live["item-1"] - exact["item-1"]) / 2
    assert driver.verify() == []


def test_comparisons_on_dask_are_as_in_one_process(cli, dask, file):
    records = [
        *LEAGUE,
        {"item": "item-3", "delete": True},
        {"item": "item-4", "gold": True, "value": 1},
    ]
    path = file("\n".join(map(json.dumps, records)))
    here, there = (
        cli("aggregate", path, "--format", "jsonl", *it).stdout for it in ([], ["--dask", dask])
    )
    assert "item-3" not in there
    assert_same_results(*(map(json.loads, it.splitlines()) for it in (there, here)), tolerance=1e-6)


def test_the_webhook_finds_a_comparisons_sides_in_its_task(http, client, project):
    client.create_project(project, "pairwise")
    event = {
        "action": "ANNOTATION_CREATED",
        "annotation": annotation(1, 5, result("pairwise", selected="left"), task=20),
        "task": {"id": 20, "data": {"a": "oat", "b": "rye"}},
    }
    assert http.post("/webhooks/label-studio?left=a&right=b", json=event).json()["accepted"] == 1
    client.resync(project, wait=True)
    assert client.item(project, "oat")["estimate"] > 0


def test_next_chooses_among_registered_contexts(http, client, project):
    client.create_project(project, "pairwise")
    client.register(project, ["oat", "rye", "corn"])
    contexts = {"soup": {"text": "In soup?"}, "bread": {"competitors": ["oat", "rye"]}, "gone": {}}
    client.send(project, [{"context": name, "metadata": it} for name, it in contexts.items()])
    client.send(project, {"context": "gone", "delete": True}, wait=True)
    asked = []
    while found := client.next_items(project, "p"):
        [pair] = found
        assert pair["metadata"]["context"] == contexts[pair["context"]]
        asked.append((pair["context"], *sorted([pair["left"], pair["right"]])))
        client.send(project, pair | {"annotator": "p", "value": "left"}, wait=True)
    assert sorted(asked) == [
        ("bread", "oat", "rye"),
        ("soup", "corn", "oat"),
        ("soup", "corn", "rye"),
        ("soup", "oat", "rye"),
    ]
    assert client.status(project)["items"] == 3
    assert {it["context"] for it in client.item(project, "oat", answers=True)["answers"]} == {
        "soup",
        "bread",
    }


def test_an_arenas_file_counts_once_however_it_travels(cli, url, http, client, project, tmp_path):
    table, _ = arena(0, 5, 4, 300, 0.5)
    table = table.drop(columns="annotator").assign(left_words=range(300), right_words=150)
    table.to_csv(path := tmp_path / "votes.csv", index=False)
    where = ("--url", url, "--project", project)
    cli("send", path, "--style", "words", *where)
    assert http.post("/upload?style=words", content=path.read_bytes()).json()["accepted"] == 300
    client.send(project, {"context": "unused", "metadata": {}})
    client.resync(project, wait=True)
    wanted = aggregate(table, columns={"style": "words"})["estimate"].tolist()
    assert [it["estimate"] for it in client.items(project)] == pytest.approx(wanted)
    assert client.status(project)["leaderboard"]["style"].keys() == {"words"}
    assert [it["wins"] for it in client.chances(project, "m0", "m1")] == pytest.approx(
        [
            it["wins"]
            for it in chances([*client.items(project)])
            if {it["item"], it["opponent"]} == {"m0", "m1"}
        ]
    )
    assert http.get("/chances?item=nobody").status_code == 404
    for name in ("copy.csv", "copy.parquet"):
        cli("export", "--annotations", "-o", tmp_path / name, *where)
        rows = rows_of(cli("aggregate", tmp_path / name, "--strict").stdout)
        assert [float(it["estimate"]) for it in rows] == pytest.approx(wanted)
    client.delete_item(project, "m0")
    cli("backup", "-o", tmp_path / "copy.gz", *where)
    cli("restore", tmp_path / "copy.gz", "--url", url, "--project", f"{project}-copy")
    for name in (project, f"{project}-copy"):
        client.resync(name, wait=True)
    assert_same_results([*client.items(f"{project}-copy")], [*client.items(project)])


def test_a_vote_with_no_annotator_is_safe_to_send_again(http, client, project):
    client.create_project(project, "pairwise")
    vote = {"left": "oat", "right": "rye", "value": "oat"}
    for _ in range(2):
        http.post("/annotations", json=[vote, vote], headers={"Idempotency-Key": "first"})
        client.send(project, vote, idempotency_key="second")
    assert client.send(project, vote, wait=True)["items"][0]["n"] == 4
