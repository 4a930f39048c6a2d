"""Audits, totals, metadata from files, and releases, through a running service."""

import json

import httpx
import pandas as pd
import pytest

from livetally import totals
from tests.core.test_audits import AUDIT, RECORDS, TRUTH
from tests.records import answer, audit, gold, rows_of


@pytest.fixture
def remote(cli, url, client, project, tmp_path):
    """Runs a command on a project that has been sent the records, as a file with more columns."""
    table = pd.DataFrame(RECORDS).assign(seconds_taken=range(len(RECORDS)), text="Is it so?")
    table.assign(truth=table["item"].map(TRUTH)).to_csv(tmp_path / "answers.csv", index=False)

    def run(command, *arguments, **options):
        return cli(command, *arguments, "--url", url, "--project", project, **options)

    run("send", tmp_path / "answers.csv", "--kind", "binary", "--settle", 0.8, "--wait")
    return run


def test_a_live_audit_gives_the_totals_of_the_library(remote, url, client, project, file):
    assert "cannot be seen" in client.status(project)["notes"][0]
    drawn = [row["item"] for row in rows_of(remote("sample", "--size", 150).stdout)]
    assert drawn == client.sample(project, 150) == [*AUDIT]

    client.send(project, [audit(item, TRUTH[item]) for item in drawn[:100]])
    assert client.sample(project, 150) == drawn[100:]
    early = client.totals(project)
    assert "100 of the 150" in early["notes"][0]
    fixed = totals(RECORDS, "binary", audit={item: TRUTH[item] for item in drawn[:100]})
    assert early["totals"][0]["low"] < fixed[0]["low"] - 0.03

    known = "item,value\n" + "".join(f"{item},{TRUTH[item]}\n" for item in drawn[100:])
    assert "sent 50 audit records" in remote("send", "--audit", file(known), "--wait").stderr
    found = client.totals(project, by="language", compare=("en", "fr"), width=0.1)
    wanted = totals(RECORDS, "binary", audit=AUDIT, by="language", compare=("en", "fr"), width=0.1)
    of_all = [it for it in found["totals"] if it["measure"] != "settled_accuracy"]
    assert (of_all, found["notes"]) == ([pytest.approx(it) for it in wanted], [])
    assert "settled_accuracy" in remote("totals").stdout
    refusal = httpx.get(f"{url}/v1/projects/{project}/totals?by=colour", timeout=60)
    assert refusal.status_code == 422
    assert "is for a FILE" in remote("totals", "--kind", "binary", status=2).stderr
    status = client.status(project)
    assert status["audited"] == 150
    assert "cannot be seen" not in str(status["notes"])
    assert next(client.annotators(project))["audit_n"] > 0


def test_audits_survive_a_backup_and_an_export_in_any_format(
    remote, cli, url, client, project, tmp_path
):
    client.send(project, [audit("i1", "pass"), gold("i2", "fail")])
    for name in ("copy.csv", "copy.jsonl", "copy.parquet", "copy.gz"):
        path, other = tmp_path / name, ("--url", url, "--project", f"{project}-copy")
        if name == "copy.gz":
            remote("backup", "-o", path)
            cli("restore", path, *other)
        else:
            remote("export", "--annotations", "-o", path)
            cli("send", path, *other, "--kind", "binary")
        client.resync(f"{project}-copy", wait=True)
        states = client.items(f"{project}-copy", state="gold")
        assert {it["item"]: "audit" in it for it in states} == {"i1": True, "i2": False}
        client.delete_project(f"{project}-copy")


def test_a_files_other_columns_filter_lists_and_are_hidden_from_players(
    remote, url, client, project
):
    assert client.item(project, "i1")["metadata"] == {"language": "fr", "text": "Is it so?"}
    french = {f"i{n}" for n in range(1, 600, 2)}
    assert {it["item"] for it in client.items(project, where={"language": "fr"})} == french
    assert len([*client.items(project, where={"language": ["fr", "en"]})]) == 600
    assert {it["item"] for it in client.annotations(project, where={"language": "fr"})} == french
    assert {
        it["item"] for it in rows_of(remote("export", "--where", "language=fr").stdout)
    } == french
    base = f"{url}/v1/projects/{project}"
    page = httpx.get(f"{base}/items?state=settled&where=language=fr&limit=7").json()["items"]
    assert [(it["state"], it["item"] in french) for it in page] == [("settled", True)] * 7
    assert {
        it["item"] for it in rows_of(httpx.get(f"{base}/export?where=language=fr").text)
    } == french
    assert httpx.get(f"{base}/items?where=language").status_code == 422

    headers = {"Authorization": f"Bearer {client.player_token(project, 'visitor')['token']}"}
    [handed] = httpx.get(f"{base}/play/next", headers=headers).json()["items"]
    assert handed["metadata"] == {"text": "Is it so?"}


def test_an_export_is_made_again_from_its_release_and_compared(
    remote, cli, url, client, project, tmp_path
):
    first, again, later = (tmp_path / name for name in ("first.csv", "again.csv", "later.parquet"))
    client.send(project, gold("i0", "fail"))
    remote("export", "--exact", "--probabilities", "-o", first)
    made = json.loads((tmp_path / "first.csv.release.json").read_text())
    assert (made["exact"], made["settings"]["settle"]["confidence"], made["bans"]) == (
        True,
        0.8,
        [],
    )
    row = rows_of(first.read_text())[0]
    assert (row["state"], row["is_gold"]) == ("settled", "true")

    changes = [gold("i0", "pass"), answer("new", "p1", "pass"), {"item": "i1", "delete": True}]
    client.send(project, changes)
    client.ban(project, "p0")
    client.create_project(**client.project(project) | {"settle": {"confidence": 0.999}})
    remote("export", "--exact", "-o", later)
    remote("export", "--at", made["release"], "--probabilities", "-o", again)
    assert again.read_bytes() == first.read_bytes()
    assert json.loads((tmp_path / "again.csv.release.json").read_text()) == made

    result = cli("diff", first, later)
    found = {it["item"]: it["change"] for it in rows_of(result.stdout)}
    assert [found[it] for it in ("i0", "new", "i1")] == ["estimate", "added", "removed"]
    assert "state" in found.values()
    assert 'bans: [], and then ["p0"]' in result.stderr
    assert rows_of(cli("diff", first, again).stdout) == []

    base = f"{url}/v1/projects/{project}"
    assert (
        httpx.get(f"{base}/export").headers["Livetally-Release"]
        == client.status(project)["release"]
    )
    for release, status in (("yesterday", 422), ("r0.0.0", 404), (made["release"] + "99", 404)):
        assert httpx.get(f"{base}/export?at={release}").status_code == status
