"""`Client`, `AsyncClient`, and the commands built on them."""

import asyncio
import csv
import io
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from livetally import InputError, SettingsError, aggregate
from livetally.simulation import simulate
from livetally_stream import AsyncClient, Client, RequestError, UnavailableError
from livetally_stream.client import protocol
from scripts import generate_blocking_client as generator
from scripts.local_service import LIVETALLY, http_role
from scripts.ports import free_port
from tests.records import answer, assert_same_results, without_states

CROWD = simulate("categorical", items=1100, answers=3, classes=["cat", "dog"]).annotations


def test_the_blocking_client_is_generated_from_the_async_one():
    advice = "run: python -m scripts.generate_blocking_client"
    assert generator.TARGET.read_text() == generator.generate(), advice


def test_a_table_goes_in_parts_and_comes_back_in_pages(client, pets):
    records = [*CROWD[:2500], answer("i", "p", "cow"), *CROWD[2500:]]
    receipt = client.send(pets, pd.DataFrame(records), wait=True)
    assert (receipt["accepted"], len(receipt["items"])) == (3300, 1100)
    assert [fault["index"] for fault in receipt["rejected"]] == [2500]
    assert client.resync(pets, wait=True)["exact"]
    assert_same_results(client.items(pets), aggregate(CROWD), tolerance=0)


@pytest.mark.parametrize(
    "name",
    ["https://example.org/a b.png?x=1#y", "猫/🐈", "..", ".", "a%2Fb", "a\nb", "/a//b/", "{x}"],
)
def test_any_id_works_in_a_path(client, pets, name):
    client.send(pets, answer(name, name, "cat"), wait=True)
    assert client.item(pets, name)["item"] == client.annotator(pets, name)["annotator"] == name


def test_the_longest_ids_work_in_a_path_and_in_a_query(client, pets):
    name = "🐈" * 2048
    client.send(pets, answer(name, name, "cat"), wait=True)
    assert client.item(pets, name)["item"] == client.annotator(pets, name)["annotator"] == name
    assert client.next_items(pets, name) == []


def test_failures_are_livetally_errors(client, pets):
    with pytest.raises(RequestError, match="no project 'nowhere'") as caught:
        client.subscribe("nowhere")
    assert caught.value.status == 404
    with pytest.raises(InputError, match="cannot be sent"):
        client.send(pets, answer("i", "p", object()))
    with Client(f"http://127.0.0.1:{free_port()}") as nobody:
        for call in (nobody.status, nobody.subscribe):
            with pytest.raises(UnavailableError, match="cannot reach"):
                call(pets)
    with Client("livetally") as misspelt, pytest.raises(SettingsError, match="not a URL"):
        misspelt.status(pets)


def test_the_async_client(url, project):
    async def use():
        async with AsyncClient(url) as client:
            await client.create_project(project, "binary", classes=["no", "yes"])
            async with client.subscribe(project) as events:
                receipt = await client.send(project, answer("i", "p", "yes"), wait=True)
                event = await anext(events)
            assert [event.data] == receipt["items"] == [await client.item(project, "i")]
            async with client.subscribe(project, cursor=event.cursor) as events:
                heard = (await anext(events)).data
                assert heard | {"confusion": None} == await client.annotator(project, "p")
            await client.register(project, ["j"])
            assert [state["item"] for state in await client.next_items(project, "p")] == ["j"]
            await client.delete_item(project, "j")
            await client.ban(project, "p")
            assert (await client.annotator(project, "p"))["banned"]
            await client.unban(project, "p")
            assert (await client.resync(project, wait=True))["exact"]
            assert [state["item"] async for state in client.items(project)] == ["i"]
            assert [state["n"] async for state in client.annotators(project)] == [1]
            await client.delete_project(project)
            with pytest.raises(RequestError):
                await anext(client.subscribe(project))

    asyncio.run(use())


def test_waiting_for_a_resync_times_out(api, driver):
    driver.create().send([answer("i", "p", "cat")])
    with Client(str(api.base_url)) as client:
        assert not client.resync(driver.name)["exact"]
        with pytest.raises(UnavailableError, match="did not become exact"):
            client.resync(driver.name, wait=True, timeout=0.3)


@pytest.mark.config(rate_limit=1)
def test_the_async_client_waits_while_the_service_is_busy(api, driver):
    async def ask_twice(project):
        async with AsyncClient(str(api.base_url)) as client:
            return [(await client.status(project))["items"] for _ in range(2)]

    assert asyncio.run(ask_twice(driver.create().name)) == [0, 0]


@pytest.mark.system
def test_a_subscription_outlasts_an_outage_and_ends_with_its_client(redis_url, project, tmp_path):
    port = free_port()
    serve = (tmp_path / "serve.log", "serve", "--data", tmp_path / "data", "--redis", redis_url)
    with Client(f"http://127.0.0.1:{port}") as client, ThreadPoolExecutor() as threads:
        try:
            with http_role(*serve, port=port):
                client.create_project(project, "number")
                estimates = (it for it in client.subscribe(project) if it.type == "estimate")
                heard = threads.submit(next, estimates)
            with http_role(*serve, port=port):
                client.send(project, answer("i", "p", 1))
                assert heard.result(30).data["item"] == "i"
                rest = threads.submit(list, estimates)
        finally:
            client.close()
        rest.result(30)


def test_send_then_export_prints_what_aggregate_prints(cli, url, project, tmp_path):
    file, rated, where = (
        tmp_path / "a.csv",
        tmp_path / "r.csv",
        ["--url", url, "--project", project],
    )
    file.write_text(cli("simulate", "--items", 500).stdout + "item-1,,cat\nitem-1,a,b,c\n")
    notices = cli("send", file, *where).stderr
    assert "line 2502: annotator is missing\n  line 2503: 4 cells" in notices
    assert "sent 2,500 records" in notices
    batch = cli("aggregate", file, "--annotators", rated).stdout
    assert without_states(cli("export", *where, "--exact").stdout) == batch
    assert cli("export", *where, "--annotators").stdout == rated.read_text()


def test_send_keeps_the_settings_that_it_is_not_given(cli, client, url, project, tmp_path):
    file, where = tmp_path / "a.csv", ["--url", url, "--project", project]
    file.write_text("item,annotator,value\ni,p1,cat\n")
    created = client.create_project(project, "binary", "coherence", classes=["cat", "dog"])
    cli("send", file, *where, "--kind", "binary")
    assert client.project(project) == created
    cli("send", file, *where, "--method", "majority")
    assert client.project(project) == created | {"method": "majority", "options": {}}


def test_send_from_a_pipe(cli, url, pets):
    where = ["--url", url, "--project", pets]
    cli("send", "-", *where, "--wait", stdin=json.dumps(answer("i", "p", "cat")))
    assert next(csv.DictReader(io.StringIO(cli("export", *where).stdout)))["estimate"] == "cat"
    refused = cli("send", "-", *where, stdin=json.dumps(answer("i", "p", "cow")), status=1)
    assert "no record was valid" in refused.stderr


def test_watch_prints_events_as_they_happen(client, url, pets):
    command = [*LIVETALLY, "watch", "--url", url, "--project", pets]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        try:
            assert b"watching" in watch.stderr.readline()
            client.send(pets, answer("i", "p", "cat"))
            event = json.loads(watch.stdout.readline())
        finally:
            watch.send_signal(signal.SIGINT)
    assert (event["event"], event["estimate"], watch.returncode) == ("estimate", "cat", 0)


def test_gold_comes_and_goes_by_file_and_by_record(cli, client, url, project, tmp_path):
    answers, known = tmp_path / "answers.csv", tmp_path / "gold.csv"
    answers.write_text("item,annotator,value\ni,a,1\ni,b,9\nj,a,2\nj,b,8\n")
    known.write_text("item,value\ni,1\nk,5\n")
    where = ["--project", project, "--url", url]
    cli("send", "-", "--kind", "number", *where, stdin=answers.read_text())
    assert "sent 2 gold records" in cli("send", "--gold", known, "--wait", *where).stderr
    batch = cli("aggregate", answers, "--kind", "number", "--gold", known)
    assert without_states(cli("export", *where).stdout) == batch.stdout
    assert (client.item(project, "k")["gold"], client.status(project)["items"]) == (True, 3)
    trusted, doubted = client.item(project, "j", answers=True)["answers"]
    assert (trusted["annotator"], trusted["value"]) == ("a", 2)
    assert trusted["weight"] > 10 * doubted["weight"]

    [gone] = client.send(project, {"item": "k", "gold": True, "retract": True}, wait=True)["items"]
    assert (gone["state"], client.status(project)["items"]) == ("deleted", 2)


def test_large_values_are_sent_in_requests_of_bounded_size(client, project, monkeypatch):
    monkeypatch.setattr(protocol, "_BYTES_A_REQUEST", 100)
    client.create_project(project, "vector")
    records = [answer(number, "p", [1.5] * 10 if number != 7 else "none") for number in range(9)]
    assert [start for start, _ in client._requests.send(project, records, False)] == [*range(9)]
    receipt = client.send(project, records)
    assert (receipt["accepted"], receipt["rejected"][0]["index"]) == (8, 7)


def test_requests_that_share_an_append_each_get_their_own_answer(client, pets):
    def play(number):
        records = [answer(f"i{number}", f"p{number}", "cat")] * (1 + number % 3)
        receipt = client.send(pets, [*records, answer("i", "p", f"bad {number}")], wait=True)
        [fault], [state], [score] = receipt["rejected"], receipt["items"], receipt["scores"]
        assert receipt["accepted"] == fault["index"] == len(records)
        assert f"'bad {number}'" in fault["reason"]
        assert (state["item"], score["annotator"]) == (f"i{number}", f"p{number}")

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(play, range(64)))
