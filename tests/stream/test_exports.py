"""An export, or any other paged read, is whole or fails loudly; and it holds what was asked for."""

import json
import os
import re
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from livetally import aggregate, rate_annotators
from livetally_stream import Client, RequestError, UnavailableError, limits
from livetally_stream.queries import listing
from livetally_stream.queries.paging import Listing
from livetally_stream.store.keys import PartitionKeys
from tests.records import answer, assert_same_results, gold, retraction, rows_of

MANY = [answer(f"item-{number:04}", f"p{number:04}", "cat") for number in range(2100)]


@pytest.fixture
def path(driver):
    return f"/v1/projects/{driver.create(settle={'confidence': 0.6, 'min_answers': 2}).name}"


@pytest.fixture
def export(cli, api, driver, path):
    def run(*arguments, status=0):
        return cli(
            "export", "--url", api.base_url, "--project", driver.name, *arguments, status=status
        )

    return run


@pytest.fixture
def after_first_page(monkeypatch):
    """Have something happen once, before any list's second page is read."""

    def arrange(event):
        events, page = [event], Listing.page

        def interrupted(self, cursor):
            if cursor and events:
                events.pop()()
            return page(self, cursor)

        monkeypatch.setattr(Listing, "page", interrupted)

    return arrange


def lose_everything(driver):
    driver.service.connection.redis.unlink(*driver.store.keys, *PartitionKeys.of(driver.name, 0))


def lose_the_items(driver):
    driver.service.connection.redis.unlink(*PartitionKeys.of(driver.name, 0))


def replace_the_project(driver):
    driver.service.delete(driver.name)
    driver.declare()


LOSSES = [lose_everything, lose_the_items, replace_the_project]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("flags", [[], ["--annotations"], ["--annotators"]])
def test_a_loss_part_way_fails_and_leaves_the_old_file(
    driver, export, after_first_page, tmp_path, loss, flags
):
    driver.send(MANY)
    (folder := tmp_path / "out").mkdir()
    (folder / "backup.csv").write_text("last night's")
    after_first_page(lambda: loss(driver))
    assert "replay" in export(*flags, "-o", folder / "backup.csv", status=1).stderr
    assert [file.read_text() for file in folder.iterdir()] == ["last night's"]


@pytest.mark.parametrize("loss", LOSSES)
def test_a_download_that_fails_part_way_has_no_end(driver, api, path, after_first_page, loss):
    driver.send(MANY)
    after_first_page(lambda: loss(driver))
    with pytest.raises(httpx.RemoteProtocolError, match="incomplete"):
        api.get(f"{path}/export?of=annotations")


def test_after_a_replay_only_a_list_by_id_goes_on(driver, api, path, after_first_page):
    def replay():
        lose_everything(driver)
        driver.catch_up()

    driver.send(MANY)
    with Client(str(api.base_url)) as client:
        after_first_page(replay)
        assert len([*client.annotations(driver.name)]) == len(MANY)
        after_first_page(replay)
        with pytest.raises(RequestError, match="start again"):
            [*client.items(driver.name, state="open")]
        after_first_page(lambda: lose_everything(driver))
        with pytest.raises(UnavailableError, match="being replayed"):
            [*client.items(driver.name)]


def test_an_output_keeps_its_link_and_its_mode_and_may_be_a_pipe(driver, export, tmp_path):
    driver.send(MANY[:1])
    (file := tmp_path / "file.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(file)
    export("-o", link)
    assert (link.is_symlink(), stat.S_IMODE(file.stat().st_mode)) == (True, 0o600)
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    export("-o", pipe)
    assert os.read(reader, 1000) == file.read_bytes() != b""
    os.close(reader)


def test_exports_by_state_and_by_annotator(driver, api, path, monkeypatch):
    def exported(query, *columns):
        response = api.get(f"{path}/export?{query}")
        return ["".join(row[column] for column in columns) for row in rows_of(response.text)]

    pairs = ["ax", "ay", "bx", "cz"]
    driver.send([*(answer(*pair, "cat") for pair in pairs), gold("d", "dog")])
    assert exported("state=settled", "item") == ["a", "d"]
    assert exported("state=open", "item") == ["b", "c"]
    assert exported("state=gold", "item") == ["d"]
    assert exported("of=annotations&annotator=x", "item", "annotator") == ["ax", "bx"]
    assert exported("of=annotations&annotator=x&state=open", "item", "annotator") == ["bx"]
    assert exported("of=annotators&annotator=y", "annotator") == ["y"]
    assert api.get(f"{path}/export?state=done").status_code == 422

    monkeypatch.setattr(listing, "_CHUNK", 1)
    monkeypatch.setattr(listing, "_MOST_CHUNKS", 2)
    monkeypatch.setattr(listing, "_IDS_FOR_AN_ITEM", 0)  # so that it scans, as for a busy annotator
    first = api.get(f"{path}/annotations", params={"annotator": " z "}).json()
    second = api.get(
        f"{path}/annotations", params={"annotator": "z", "cursor": first["next"]}
    ).json()
    assert (first["annotations"], [it["item"] for it in second["annotations"]]) == ([], ["c"])


def test_a_page_does_not_read_what_was_deleted_or_retracted(driver, api, path, monkeypatch):
    def redis_bytes(route):
        sent = driver.service.connection.redis.info("stats")["total_net_output_bytes"]
        assert len(api.get(f"{path}/{route}?limit=1").json()[route]) == 1
        return driver.service.connection.redis.info("stats")["total_net_output_bytes"] - sent

    driver.send([*MANY, answer("z", "z", "cat")])
    driver.send([{"item": it["item"], "delete": True} for it in MANY[::2]])
    driver.send([retraction(it["item"], it["annotator"]) for it in MANY[1::2]])
    assert max(map(redis_bytes, ["items", "annotators"])) < 20_000
    driver.send(MANY[5])
    assert api.get(f"{path}/items?limit=1").json()["items"][0]["item"] == MANY[5]["item"]
    assert api.get(f"{path}/annotators?limit=1").json()["annotators"][0]["annotator"] == "p0005"
    assert driver.verify() == []


def test_an_exact_download_is_the_batch_on_the_whole_log(driver, api, path, monkeypatch):
    records = [answer(n % 7, f"p{n % 5}", "cat" if n % 3 else "dog") for n in range(35)]
    driver.send([*records[:20], answer(1, "spammer", "dog")])
    driver.ban("spammer")
    driver.append(records[20:])  # not counted yet
    response = api.get(f"{path}/export?exact=true&format=jsonl")
    assert response.headers["Livetally-Position"] == "0:2"
    classes = {"classes": ["cat", "dog"]}
    assert_same_results(map(json.loads, response.iter_lines()), aggregate(records, **classes))
    rated = rows_of(api.get(f"{path}/export?exact=true&of=annotators").text)
    wanted = [row["quality"] for row in rate_annotators(records, **classes)]
    assert [float(row["quality"]) for row in rated] == pytest.approx(wanted, abs=1e-6)
    monkeypatch.setattr(limits, "RECORDS_AN_EXACT_EXPORT", 20)
    assert "over 20 records" in api.get(f"{path}/export?exact=true").json()["detail"]


def test_exact_results_come_while_answers_and_bans_keep_arriving(cli, client, url, pets, file):
    sent, stop = [], threading.Event()

    def play():
        for number in range(3000):
            sent.append(answer(number % 50, f"p{number % 61}", "cat" if number % 3 else "dog"))
            client.send(pets, sent[-1])  # one message each
            client.ban(pets, f"bystander-{number}")
            if stop.wait(0.01):
                return
        raise AssertionError("the commands waited for the answers to stop")

    remote = ("--url", url, "--project", pets)
    sent.append([answer(n, "first", "cat") for n in range(2000)])
    client.send(pets, sent[0])
    first = client.status(pets)["ends"]["0"]  # the messages that the list took
    with ThreadPoolExecutor() as threads:
        playing = threads.submit(play)
        try:
            result = cli("export", *remote, "--exact", "--format", "jsonl")
            messages = int(re.search(r"release r\d+\.(\d+)", result.stderr)[1])
            cli("send", file("item,annotator,value\nlate,p,cat\n"), *remote, "--wait")
        finally:
            stop.set()
    playing.result()
    assert client.item(pets, "late")["n"] == 1
    wanted = aggregate([*sent[0], *sent[1 : 1 + messages - first]], classes=["cat", "dog"])
    assert_same_results(map(json.loads, result.stdout.splitlines()), wanted)
