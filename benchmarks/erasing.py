"""Time erasing one person from a project, while answers and reads go on arriving."""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import click
import httpx

from livetally.simulation import simulate
from livetally_stream import Client
from scripts import local_kafka
from scripts.local_service import http_role
from scripts.ports import free_port

_PROJECT, _CLASSES, _ANSWERS_AN_ITEM = "erasing", ["bird", "cat", "dog", "fox"], 5
_PROBE_SECONDS = 0.05


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--answers", "sizes", multiple=True, default=[10_000, 1_000_000])
def main(sizes: list[int]) -> None:
    click.echo("| log | answers | until done, s | reads refused, s | slowest POST, s | merge, s |")
    click.echo("|---|---|---|---|---|---|")
    for log in ("SQLite", "Kafka"):
        for size in sizes:
            with ExitStack() as stack:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                options: list[object] = ["serve", "--data", folder / "data"]
                if log == "Kafka":
                    stack.enter_context(local_kafka.broker(folder / "kafka", port := free_port()))
                    options += ["--kafka", f"127.0.0.1:{port}"]
                _, url = stack.enter_context(http_role(folder / "serve.log", *options))
                figures = " | ".join(f"{it:.2f}" for it in _measure(url, size))
            click.echo(f"| {log} | {size:,} | {figures} |")


def _measure(url: str, size: int) -> list[float]:
    items, done = size // _ANSWERS_AN_ITEM, threading.Event()
    crowd = simulate("categorical", items=items, annotators=size // 200, classes=_CLASSES)
    with Client(url) as client, ThreadPoolExecutor() as threads:
        client.create_project(_PROJECT, "categorical", classes=_CLASSES, settle={})
        client.send(_PROJECT, crowd.annotations)
        client.resync(_PROJECT, wait=True)
        began = time.monotonic()
        client.merge(_PROJECT, "player-1", "player-2")
        merging = time.monotonic() - began
        client.resync(_PROJECT, wait=True)
        probing, began = threads.submit(_probe, url, done), time.monotonic()
        try:
            client.erase_annotator(_PROJECT, "player-3")
        finally:
            done.set()
        return [time.monotonic() - began, *probing.result(), merging]


def _probe(url: str, done: threading.Event) -> tuple[float, float]:
    """Post and read in turn. Returns the seconds of refused reads, and of the slowest POST."""
    refused = slowest = 0.0
    with httpx.Client(base_url=f"{url}/v1/projects/{_PROJECT}", timeout=60) as http:
        while not done.is_set():
            began = time.monotonic()
            answer = {"item": f"probe-{began}", "annotator": "probe", "value": _CLASSES[0]}
            http.post("/annotations", json=answer).raise_for_status()
            slowest = max(slowest, time.monotonic() - began)
            is_read = http.get("/items/item-1").is_success
            time.sleep(_PROBE_SECONDS)
            refused += 0 if is_read else time.monotonic() - began
    return refused, slowest


if __name__ == "__main__":
    main()
