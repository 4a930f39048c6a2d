"""The items' features, through a running service."""

import httpx
import pandas as pd
import pytest

import livetally
from tests.core.test_content import ITEMS, as_records, crowd
from tests.records import answer, gold, rows_of

ANSWERS, FEATURES, TRUTH = crowd("categorical")


def estimates(states):
    return {
        it["item"]: (it["estimate"], pytest.approx(it["confidence"], abs=1e-6)) for it in states
    }


@pytest.fixture
def remote(cli, url, client, project, tmp_path):
    """Runs a command on a project that has been sent the answers and the features."""
    pd.DataFrame(ANSWERS).to_csv(tmp_path / "answers.csv", index=False)
    pd.DataFrame(FEATURES).T.to_csv(tmp_path / "features.csv")

    def run(command, *arguments):
        return cli(command, *arguments, "--url", url, "--project", project)

    sent = run("send", tmp_path / "answers.csv", "--features", tmp_path / "features.csv", "--wait")
    assert "estimate 100 that have no answers" in sent.stderr
    return run


def test_a_project_equals_the_batch_through_bans_and_new_settings(remote, client, project):
    def check(**options):
        client.resync(project, wait=True)
        wanted = livetally.fit(ANSWERS, features=FEATURES, **options)
        assert estimates(client.items(project)) == estimates(wanted.items)
        assert client.status(project)["content"] == pytest.approx(wanted.content)

    check()
    assert (
        len(rows_of(remote("export").stdout))
        == len(rows_of(remote("export", "--exact").stdout))
        == 600
    )
    client.ban(project, "p1")
    check(ban="p1")
    client.create_project(project, "categorical", "zencrowd", classes=[*"abc"])
    check(ban="p1", method="zencrowd")


def test_a_new_item_is_predicted_at_once_and_no_reader_sees_features(remote, url, client, project):
    route, numbers = f"{url}/v1/projects/{project}", FEATURES["i500"].tolist()
    with client.subscribe(project) as events:
        state = httpx.put(f"{route}/items/new", json={"features": numbers}).json()
        event = next(it for it in events if it.type == "estimate")
    assert (state["predicted"], state["estimate"]) == (
        True,
        client.item(project, "i500")["estimate"],
    )
    player = {"Authorization": f"Bearer {client.player_token(project, 'ann')['token']}"}
    tasks = httpx.get(f"{route}/play/next", headers=player).json()["items"]
    assert tasks
    assert "features" not in str([state, event.data, tasks])
    assert "estimate" not in str(tasks)


def test_the_unsure_are_asked_and_the_contested_are_offered_for_review(
    remote, url, client, project
):
    confidences = sorted(it["confidence"] for it in client.items(project))
    asked = client.next_items(project, "newcomer", limit=10)
    assert max(it["confidence"] for it in asked) <= confidences[150]

    def contested():
        query = {"contested": True, "limit": 1000}
        return httpx.get(f"{url}/v1/projects/{project}/items", params=query).json()["items"]

    listed, by_crowd = contested(), estimates(livetally.aggregate(ANSWERS))
    assert len(listed) == client.status(project)["content"]["contested"] > 10
    assert sum(by_crowd[it["item"]][0] != TRUTH[it["item"]] for it in listed) > 0.7 * len(listed)
    client.send(project, gold(first := listed[0]["item"], TRUTH[first]), wait=True)
    assert first not in [it["item"] for it in contested()]


@pytest.mark.parametrize("name", ["copy.gz", "copy.csv", "copy.jsonl", "copy.parquet"])
def test_features_survive_a_backup_and_an_export(remote, cli, url, client, project, tmp_path, name):
    path, other = tmp_path / name, ("--url", url, "--project", copy := f"{project}-copy")
    if name == "copy.gz":
        remote("backup", "-o", path)
        cli("restore", path, *other)
    else:
        remote("export", "--annotations", "-o", path)
        cli("send", path, *other)
    client.resync(copy, wait=True)
    wanted = estimates(client.items(project))
    assert estimates(client.items(copy)) == estimates(livetally.aggregate(path)) == wanted
    client.delete_project(copy)


def test_an_upload_takes_features_and_other_kinds_refuse_them(url, client, project):
    route = f"{url}/v1/projects/{project}"
    client.create_project(project, "number")
    table = pd.DataFrame(FEATURES).T.to_csv()
    assert httpx.post(f"{route}/upload?features=true", content=table).json()["accepted"] == 600
    client.send(project, answer("i0", "ann", 1), wait=True)
    client.resync(project, wait=True)
    assert "under 20 of those items have answers" in client.status(project)["notes"][-1]
    assert client.status(project)["items"] == len(ITEMS)
    client.create_project(texts := f"{project}-texts", "text")
    [refusal] = client.send(texts, as_records(FEATURES)[:1])["rejected"]
    assert "take features" in refusal["reason"]
    client.delete_project(texts)
