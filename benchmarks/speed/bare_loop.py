"""The floor for a small request: the real engine, with the least that can carry it.

One process takes a POST with FastAPI, and sends its body to Kafka. A second feeds each fetch to
`Tally.add`, and stores the states and their events with one Lua script. The first process reads the
events with XREAD, and writes them to its subscribers. There are no checks, tokens, fences,
annotator events, output topics or resyncs, so this is a floor and not a design.
"""

import asyncio
import json
import sys
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import httpx
import msgspec
import redis.asyncio
import uvicorn
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import NewTopic
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

from benchmarks.speed.crowds import CLASSES
from benchmarks.speed.deployment import Deployment
from benchmarks.speed.installations import ROOT
from livetally import Tally
from scripts.local_service import eventually, running, wait_for_log
from scripts.ports import free_port

_TOPIC = "bare-loop"  # each message is one request's body, keyed by its project
_STORE = """
for at = 2, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1]) end
redis.call('XADD', KEYS[2], 'MAXLEN', '~', 1000, '*', 'events', ARGV[1])
"""


class BareLoop(NamedTuple):
    port: int
    pids: dict[str, int]  # by the name of the role that each process stands in for


def items_key(project: str) -> str:
    return f"bare-loop:{project}:items"


def _events_key(project: str) -> str:
    return f"bare-loop:{project}:events"


@contextmanager
def bare_loop(deployment: Deployment, methods: Mapping[str, str]) -> Iterator[BareLoop]:
    """Run both processes on a deployment's broker and Redis, for projects with these methods."""
    deployment.kafka.admin.create_topics([NewTopic(_TOPIC, 1)])[_TOPIC].result()
    port, pids = free_port(), {}
    with ExitStack() as stack:
        for role, setting in (("api", port), ("worker", methods)):
            arguments = json.dumps([deployment.kafka.address, deployment.redis_port, setting])
            log = deployment.folder / f"bare-{role}.log"
            command = [sys.executable, "-m", __name__, role, arguments]
            child = stack.enter_context(running(command, log, cwd=ROOT))
            stack.callback(child.process.kill)  # uvicorn would wait for the subscribers
            wait_for_log(child, log, "started", f"the bare loop's {role}")
            pids[role] = child.process.pid
        eventually(lambda: httpx.get(f"http://127.0.0.1:{port}"), "the bare loop to listen")
        yield BareLoop(port, pids)


def _run_api(kafka: str, redis_port: int, port: int) -> None:
    producer = Producer({"bootstrap.servers": kafka, "enable.idempotence": True, "linger.ms": 0})
    store, app = redis.asyncio.Redis(host="127.0.0.1", port=redis_port), FastAPI()
    subscribers: dict[str, list[asyncio.Queue[bytes]]] = defaultdict(list)
    readers: dict[str, asyncio.Task[None]] = {}

    @app.post("/v1/projects/{project}/annotations")
    async def post(project: str, request: Request) -> Response:
        loop = asyncio.get_running_loop()
        delivered = loop.create_future()

        def on_delivery(error: object, message: object) -> None:
            loop.call_soon_threadsafe(delivered.set_result, error)

        producer.produce(_TOPIC, await request.body(), project, on_delivery=on_delivery)
        return Response(b"{}", 503 if await delivered else 202)

    async def read_events(project: str) -> None:
        cursor = b"0"
        while True:
            found: Any = await store.xread({_events_key(project): cursor}, block=1000)
            if found:
                [(_, entries)] = found
                cursor, events = entries[-1][0], b"".join(it[b"events"] for _, it in entries)
                for queue in subscribers[project]:
                    queue.put_nowait(events)

    @app.get("/v1/projects/{project}/events")
    async def subscribe(project: str) -> Response:
        subscribers[project].append(queue := asyncio.Queue[bytes]())
        if project not in readers:
            readers[project] = asyncio.create_task(read_events(project))

        async def events() -> AsyncIterator[bytes]:
            yield b"event: ready\ndata: {}\n\n"
            while True:
                waiting = [await queue.get()]
                waiting += [queue.get_nowait() for _ in range(queue.qsize())]
                yield b"".join(waiting)

        return StreamingResponse(events(), media_type="text/event-stream")

    def report_deliveries() -> None:
        while True:
            producer.poll(1)

    threading.Thread(target=report_deliveries, daemon=True).start()
    print("started", flush=True)
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")


def _run_worker(kafka: str, redis_port: int, methods: dict[str, str]) -> None:
    tallies = {
        project: Tally(method=method, classes=CLASSES, auto_resync=False)
        for project, method in methods.items()
    }
    store = redis.Redis("127.0.0.1", redis_port).register_script(_STORE)
    consumer = Consumer(
        {"bootstrap.servers": kafka, "group.id": _TOPIC, "enable.auto.commit": False}
    )
    consumer.assign([TopicPartition(_TOPIC, 0, OFFSET_BEGINNING)])
    print("started", flush=True)
    while True:
        first, records = consumer.poll(1), defaultdict[str, list[Any]](list)
        for message in [first, *consumer.consume(1000, 0)] if first is not None else []:
            if message.error():
                raise KafkaException(message.error())
            records[bytes.decode(message.key() or b"")] += msgspec.json.decode(
                message.value() or b""
            )
        for project, own in records.items():
            states = {it["item"]: msgspec.json.encode(it) for it in tallies[project].add(own)}
            events = b"".join(b"event: estimate\ndata: %b\n\n" % it for it in states.values())
            fields = [part for pair in states.items() for part in pair]
            store([items_key(project), _events_key(project)], [events, *fields])


if __name__ == "__main__":
    (_run_api if sys.argv[1] == "api" else _run_worker)(*json.loads(sys.argv[2]))
