"""From a POST to a subscriber, at 1,000 annotations a second."""

import asyncio
import json
import re
import time
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from benchmarks.speed.batch import Row
from benchmarks.speed.crowds import Labels
from benchmarks.speed.rig import Rig

_SECONDS, _POSTS_A_SECOND, _RECORDS_A_POST = 15, 100, 10
_WARMING = 200  # posts
_TIMED = 5  # subscribers; the others only read, so that measuring costs little
_MARK = re.compile(rb'"item":"post-(\d+)"')


def latency(rig: Rig) -> Iterator[Row]:
    for subscribers, resyncs in ((1, True), (500, True), (1, False)):
        with (
            rig.project(classes=Labels.of(5).classes) as name,
            rig.workers(name),
            rig.resync_role() if resyncs else nullcontext(),
        ):
            waits = asyncio.run(_play(rig.url, name, subscribers))
        p50, p99 = np.percentile(waits, [50, 99]) * 1000
        what = f"POST to subscriber, with {subscribers}{'' if resyncs else ' and no resync'}"
        yield what, f"p50 {p50:.0f} ms, p99 {p99:.0f} ms"


async def _play(url: str, project: str, subscribers: int) -> list[float]:
    """Raw sockets, since a client library would take much of the machine.

    Posts go out on schedule whether or not earlier ones are answered, and are timed from then.
    """
    address, path = urlsplit(url), f"/v1/projects/{project}"
    posts, idle, opened = _SECONDS * _POSTS_A_SECOND, list[Any](), []
    records = list(Labels.of(posts * _RECORDS_A_POST).records())

    async def connect() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        opened.append(await asyncio.open_connection(address.hostname, address.port))
        return opened[-1]

    async def listen(reader: asyncio.StreamReader, *, is_timed: bool) -> list[float]:
        heard, tail = dict[int, float](), b""
        while len(heard) < posts and (data := await reader.read(2**20)):
            for number in _MARK.findall(tail + data) if is_timed else ():
                heard.setdefault(int(number), time.perf_counter())
            tail = data[-30:]
        return [at - due(number) for number, at in heard.items() if number >= _WARMING]

    async def post(number: int) -> None:
        part = records[number * _RECORDS_A_POST :][:_RECORDS_A_POST]
        body = json.dumps([*part[1:], part[0] | {"item": f"post-{number}"}])
        idle[:] = [it for it in idle if not it[0].at_eof()]  # the server closes unused ones
        reader, writer = connection = idle.pop() if idle else await connect()
        head = f"POST {path}/annotations HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\n\r\n{body}".encode())
        assert (await reader.readuntil(b"]}")).startswith(b"HTTP/1.1 202")
        idle.append(connection)

    def due(number: int) -> float:
        return began + number / _POSTS_A_SECOND

    listeners = []
    for number in range(subscribers):
        reader, writer = await connect()
        writer.write(f"GET {path}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        await reader.readuntil(b"event: ready")
        is_timed = number % max(subscribers // _TIMED, 1) == 0
        listeners.append((is_timed, asyncio.create_task(listen(reader, is_timed=is_timed))))
    began, sent = time.perf_counter(), []
    for number in range(posts):
        await asyncio.sleep(due(number) - time.perf_counter())
        sent.append(asyncio.create_task(post(number)))
    await asyncio.gather(*sent)
    timed = asyncio.gather(*(task for is_timed, task in listeners if is_timed))
    waits = [wait for found in await asyncio.wait_for(timed, 120) for wait in found]
    for _, writer in opened:
        writer.close()
    return waits
