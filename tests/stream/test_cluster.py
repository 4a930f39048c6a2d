"""One project across three real shards, which lose data and trade slots."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing
from functools import partial

import pytest
from httpx_sse import connect_sse

from livetally import aggregate
from livetally.simulation import simulate
from livetally_stream.api import waiting
from livetally_stream.api.routes import items as item_routes
from livetally_stream.config import Config
from livetally_stream.control.webhooks import new_webhook
from livetally_stream.errors import FencedError, UnavailableError
from livetally_stream.resync import run as resync_module
from livetally_stream.roles import maintenance
from livetally_stream.service import connect
from livetally_stream.store.keys import PartitionKeys, ProjectKeys, home_of
from livetally_stream.store.queues.deliveries import Deliveries
from livetally_stream.store.queues.inbox import is_replaying
from livetally_stream.store.queues.outbox_reader import OutboxReader
from livetally_stream.store.server.async_connection import AsyncConnection
from scripts.local_kafka import broker
from scripts.local_redis import redis_cluster
from scripts.local_service import eventually, http_role
from scripts.ports import free_port
from tests.driver import Driver, SteppedOwner
from tests.games import ask, say
from tests.load import PETS, Load
from tests.records import answer, assert_same_results
from tests.shards import Shards

pytestmark = pytest.mark.xdist_group("cluster")  # its broker is its own

CROWD = simulate("categorical", items=40, annotators=10, classes=PETS).annotations
PARTITIONS = 4
READS = (
    *("items", "items?order=confidence", "items?state=open", "items/item-1", "export"),
    *("annotators", "annotators/player-1", "qualities", "export?of=annotators"),
    *("annotations?cursor=00", "next?annotator=new&limit=100"),
)


@pytest.fixture(scope="module")
def kafka(kafka_installed, tmp_path_factory):
    """A broker of its own, or each loss would have other tests' projects replayed too."""
    with broker(tmp_path_factory.mktemp("kafka"), port := free_port()) as child:
        yield f"127.0.0.1:{port}"
        child.process.kill()  # a clean stop would only take time


@pytest.fixture(scope="module")
def shards(redis_installed, tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster")) as cluster, ExitStack() as stack:
        yield Shards(cluster, stack)


@pytest.fixture(scope="module")
def service(kafka, shards):
    with connect(Config(kafka=kafka, redis=shards.url, partitions=PARTITIONS)) as service:
        yield service


def key_of(project, holding):
    """Return a key on the shard with the shared keys, or on one with some of the items."""
    return (
        ProjectKeys.of(project) if holding == "shared" else PartitionKeys.of(project, 1)
    ).checkpoint


def assert_exact(driver, records=CROWD):
    assert (driver.status()["exact"], driver.verify()) == (True, [])
    assert_same_results(driver.items(), aggregate(records), tolerance=0)


class TestByHand:
    @pytest.fixture
    def driver(self, service, monkeypatch):
        monkeypatch.setattr(item_routes, "_CATCH_UP_SECONDS", 0.01)
        driver = Driver(service).create()
        yield driver
        service.delete(driver.name)

    def test_a_game_is_played_across_the_shards(self, driver):
        driver.declare(settle={"confidence": 0.6})
        webhook = new_webhook("http://127.0.0.1:9", ("settled",), driver.open().checkpoint.epoch)
        driver.service.projects.add_webhook(driver.name, webhook)  # which nothing sends to
        driver.send([{"item": n, "metadata": {"priority": n}} for n in range(20)])
        for player in "pq":
            [item] = ask(driver, player)
            say(driver, player, item=item, value="cat")
        assert (item, driver.open().points.leaders()) == ("19", [("p", 25), ("q", 25)])
        deliveries = Deliveries(driver.store, webhook)
        assert [it.subject for it in deliveries.after(0, 9).values()] == ["item:19"]
        with deliveries.hold() as token:
            deliveries.save(token, deliveries.progress(), [webhook.id])

    @pytest.mark.parametrize("loss", ["flush", "roll_back"])
    @pytest.mark.parametrize("holding", ["shared", "items"])
    def test_reads_are_refused_from_a_loss_until_its_replay_ends(
        self, driver, api, shards, holding, loss
    ):
        def codes():
            return {api.get(f"/v1/projects/{driver.name}/{it}").status_code for it in READS}

        shard = shards.holding(key_of(driver.name, holding))
        driver.send(CROWD[:50])
        shard.save()
        driver.send(CROWD[50:])
        driver.resync()
        epoch = driver.status()["epoch"]
        getattr(shards, loss)(shard)
        assert codes() == {503}
        SteppedOwner(driver, 0, 1).step()
        assert (codes(), driver.status()["exact"]) == ({503}, False)
        driver.catch_up()
        assert codes() == {200}
        driver.resync()
        assert_exact(driver)
        assert driver.status()["epoch"] > epoch

    def test_a_resync_that_read_a_lost_shard_posts_nothing(self, driver, shards, monkeypatch):
        driver.send(CROWD)
        load_parts = resync_module.load_parts

        def lose_then_load(*arguments):
            shards.flush(shards.holding(key_of(driver.name, "items")))
            return load_parts(*arguments)

        monkeypatch.setattr(resync_module, "load_parts", lose_then_load)
        monkeypatch.setattr(resync_module, "post_results", None)
        assert driver.resync() is None
        monkeypatch.undo()
        driver.catch_up()
        driver.resync()
        assert_exact(driver)

    def test_status_is_not_exact_if_a_shard_goes_while_it_counts(self, driver, shards, monkeypatch):
        driver.send(CROWD)
        driver.resync()
        run_each, connection = driver.service.connection.run_each, driver.service.connection

        def lose_then_run(script, calls):
            monkeypatch.setattr(connection, "run_each", run_each)
            shards.flush(shards.holding(key_of(driver.name, "items")))
            return run_each(script, calls)

        monkeypatch.setattr(connection, "run_each", lose_then_run)
        assert not driver.status()["exact"]

    def test_a_loss_is_reported_even_once_it_has_healed(self, driver, shards):
        opened = driver.open()
        driver.send(CROWD)
        opened.check_intact()
        shards.flush(shards.holding(key_of(driver.name, "items")))
        for _ in ("lost", "healed"):
            with pytest.raises(FencedError):
                opened.check_intact()
            driver.catch_up()
        driver.open().check_intact()

    def test_a_snapshot_from_before_a_rebuild_is_a_loss_though_it_has_more_commits(
        self, driver, shards
    ):
        shard = shards.holding(key_of(driver.name, "items"))
        for start in range(0, 100, 10):
            driver.send(CROWD[start : start + 10])
        shard.save()
        driver.send(CROWD[100:])
        maintenance.rebuild(driver.service, driver.name)
        shards.roll_back(shard)
        assert not driver.status()["exact"]

    def test_what_an_earlier_instance_left_is_not_listed(self, driver, api, shards):
        keys = PartitionKeys.of(driver.name, 1)
        shards.holding(keys.checkpoint).hset(
            keys.checkpoint, mapping={"instance": "earlier", "commits": 1}
        )
        shards.holding(keys.checkpoint).zadd(keys.by_confidence, {"gone": 0})
        assert driver.status()["items"] == 0

    def test_a_snapshot_and_a_wait_hold_until_the_replay_ends(
        self, driver, api, shards, monkeypatch
    ):
        monkeypatch.setattr(waiting, "WAIT_SECONDS", 1.0)
        path = f"/v1/projects/{driver.name}"
        driver.append(CROWD, partition=3)
        driver.catch_up()
        shards.flush(shards.holding(key_of(driver.name, "shared")))
        item = next(it["item"] for it in CROWD if home_of(it["item"], PARTITIONS) == 0)
        with (
            connect_sse(api, "GET", f"{path}/events?snapshot=true") as source,
            ThreadPoolExecutor() as threads,
        ):
            record = answer(item, "new", "cat")
            posted = threads.submit(api.post, f"{path}/annotations?wait=true", json=record)
            owner = SteppedOwner(driver, 0)
            eventually(lambda: owner.step() or posted.done(), "the request's answer")
            assert posted.result().status_code == 202
            driver.catch_up()
            events = source.iter_sse()
            kinds = [*iter(lambda: next(events).event, "ready")]
        assert kinds.count("estimate") == 40

    def test_a_replay_ends_though_edits_are_always_on_their_way(self, driver):
        driver.send(CROWD)
        driver.store.wipe()
        first, second = SteppedOwner(driver, 0, 1), SteppedOwner(driver, 2, 3)
        for _ in range(3):
            driver.append(CROWD)
            second.step()
            first.step()
        assert driver.status()["lag"]
        assert not is_replaying(driver.open().checkpoint)

    @pytest.mark.parametrize("holding", ["shared", "items"])
    def test_verify_and_rebuild_outlast_a_loss(self, driver, shards, monkeypatch, holding):
        def lose_a_shard_before(name):
            function = getattr(maintenance, name)

            def lose_then_call(*arguments, **options):
                monkeypatch.setattr(maintenance, name, function)
                shards.flush(shards.holding(key_of(driver.name, holding)))
                return function(*arguments, **options)

            monkeypatch.setattr(maintenance, name, lose_then_call)

        driver.append(CROWD)
        lose_a_shard_before("_check_sums")
        assert (driver.verify(), driver.status()["annotations"]) == ([], len(CROWD))
        lose_a_shard_before("resync")
        maintenance.rebuild(driver.service, driver.name)
        assert_exact(driver)

    def test_a_shard_that_lacks_a_script_fences_no_one_out(self, driver, shards):
        owner = SteppedOwner(driver, *range(PARTITIONS))
        owner.step()
        driver.append(CROWD[:100])
        owner.step()
        shards.holding(key_of(driver.name, "items")).script_flush()
        driver.append(CROWD[100:])
        owner.step()
        assert driver.status()["annotations"] == len(CROWD)

    def test_a_half_moved_partition_is_read_whole_and_written_once_it_has_moved(
        self, driver, api, shards
    ):
        driver.send(CROWD[:100])
        paths = [f"/v1/projects/{driver.name}/{it}" for it in (*READS[:3], "status")]
        before, epoch = [api.get(path).json() for path in paths], driver.status()["epoch"]
        with shards.moving(PartitionKeys.of(driver.name, 1).by_confidence):
            assert [api.get(path).json() for path in paths] == before
            with pytest.raises(UnavailableError):
                driver.send(CROWD[100:])
        driver.catch_up()
        driver.resync()
        assert_exact(driver)
        assert driver.status()["epoch"] == epoch

    def test_a_cursor_follows_the_outbox_to_another_shard(self, driver, shards):
        head = driver.open().checkpoint.outbox_head

        async def follow():
            async with aclosing(AsyncConnection(driver.service.connection)) as connection:
                following = partial(OutboxReader(connection).following, driver.name, head)
                assert await following() == []  # so that it knows the shard that is about to change
                blocked = asyncio.create_task(following())
                await asyncio.sleep(0.05)
                with shards.moving(driver.store.keys.outbox):
                    assert await following() == []
                assert await blocked == []
                driver.send(CROWD)
                assert (await following())[0].after == head

        asyncio.run(follow())


class TestWithRolesRunning:
    @pytest.fixture(scope="class")
    @staticmethod
    def url(kafka, shards, tmp_path_factory):
        log = tmp_path_factory.mktemp("serve") / "serve.log"
        where = ["--kafka", kafka, "--redis", shards.url, "--partitions", PARTITIONS]
        with http_role(log, "serve", *where) as (_, url):
            yield url
        assert "Traceback" not in log.read_text()

    def test_an_idle_project_heals_though_no_one_reads_it(self, client, pets, shards, service):
        client.send(pets, CROWD)
        epoch = client.resync(pets, wait=True)["epoch"]
        for holding in ("items", "shared"):
            shards.flush(shards.holding(key_of(pets, holding)))

            def healed(epoch=epoch):
                checkpoint = service.store(pets).checkpoint()
                return (
                    checkpoint.epoch > epoch
                    and checkpoint.last_resync
                    and checkpoint.is_synced
                    and checkpoint.epoch
                )

            epoch = eventually(healed, "the project to heal")
        assert_same_results(client.items(pets), aggregate(CROWD), tolerance=0)

    def test_shards_lose_data_under_load(self, client, pets, shards):
        with Load(client, pets).running() as load:
            for holding in ("items", "shared"):
                for lose in (shards.roll_back, shards.flush):
                    (shard := shards.holding(key_of(pets, holding))).save()
                    load.wait_for_progress()
                    lose(shard)
                    load.wait_for_progress()

    def test_slots_move_under_load(self, client, pets, shards, service):
        shared, homes = ProjectKeys.of(pets), [PartitionKeys.of(pets, at) for at in (0, 1)]
        keys = [homes[0].items, homes[1].checkpoint, shared.outbox, shared.checkpoint]
        instance = service.open(pets).checkpoint.instance
        with Load(client, pets).running() as load:
            for key in (*keys, service.connection.channel):
                sent = len(load.sent)
                with shards.moving(key):
                    eventually(lambda sent=sent: len(load.sent) > sent + 50, "more answers")
                load.wait_for_progress()
        assert service.open(pets).checkpoint.instance == instance  # so nothing was replayed
