"""How far the forecast of the answers still needed is from what it then takes.

python -m benchmarks.forecast
"""

import random
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import httpx

from benchmarks.data import print_table
from livetally.simulation import TASKS, simulate
from livetally_stream import Client
from scripts.local_service import http_role

ITEMS, MOST_ANSWERS, A_ROUND = 1000, 12, 100
CLOSED = (0.2, 0.5, 0.8)  # the shares of the items at which it is read


def errors(client: Client, url: str, kind: str, order: str, seed: int) -> list[float]:
    """Answer open items until none is left. Returns each forecast's relative error."""
    name, rng = f"{kind}-{seed}-{len(order)}", random.Random(seed)
    crowd = simulate(kind, items=ITEMS, answers=MOST_ANSWERS, seed=seed)
    waiting: dict[str, list[Any]] = {item: [] for item in crowd.truth}
    for record in rng.sample(crowd.annotations, len(crowd.annotations)):
        waiting[record["item"]].append(record)
    rule = {"confidence": 0.87, "max_answers": MOST_ANSWERS}
    client.create_project(name, kind, classes=TASKS[kind].default_classes or None, settle=rule)
    client.register(name, [*waiting])
    used, forecasts = 0, list[tuple[int, int]]()
    while items := sorted(it["item"] for it in client.items(name, state="open")):
        if len(forecasts) < sum(1 - len(items) / ITEMS >= share for share in CLOSED):
            found = httpx.get(f"{url}/v1/projects/{name}/history").json()["forecast"]
            forecasts.append((used, found["answers"]))
        if order == "at random":
            rng.shuffle(items)
        answers = [waiting[it].pop() for it in items[:A_ROUND]]
        used += client.send(name, answers, wait=True)["accepted"]
    client.delete_project(name)
    return [needed / (used - before) - 1 for before, needed in forecasts]


@click.command(help=__doc__)
@click.option("--seeds", default=3, show_default=True)
def main(seeds: int) -> None:
    rows = []
    with (
        tempfile.TemporaryDirectory() as data,
        http_role(Path(data, "log"), "serve", "--data", data) as (_, url),
        Client(url) as client,
    ):
        for kind in ("binary", "categorical"):
            for order in ("100 at a time", "at random"):
                runs = [errors(client, url, kind, order, seed) for seed in range(seeds)]
                means = (100 * fmean(own) for own in zip(*runs, strict=True))
                shares = (f"at {share:.0%}" for share in CLOSED)
                rows.append({"kind": kind, "asked": order, **dict(zip(shares, means, strict=True))})
    print_table("The forecast's error, in percent", rows, decimals=0)


if __name__ == "__main__":
    main()
