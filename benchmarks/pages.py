"""How long the dashboard's requests take on a very large project.

python -m benchmarks.pages
"""

import random
import tempfile
import time
from pathlib import Path
from statistics import median

import click
import httpx

from benchmarks.data import print_table
from livetally_stream import Client
from scripts.local_service import eventually, http_role

REPEATS, MOST_SECONDS = 20, 5  # for each request


@click.command(help=__doc__)
@click.option("--items", default=1_000_000, show_default=True)
@click.option("--annotators", default=10_000, show_default=True)
def main(items: int, annotators: int) -> None:
    rng, rows = random.Random(0), []
    records = (
        {
            "item": f"item-{n}",
            "annotator": f"p{rng.randrange(annotators)}",
            "value": rng.choice("ab"),
        }
        for n in range(items)
    )
    requests = (
        "status",
        "items?order=confidence&limit=25",
        f"items?state=open&limit=25&cursor=0.5_{b'item-5'.hex()}",
        "items?prefix=item-77&limit=25",
        "items?search=ITEM-77&limit=25",
        "items?search=absent&limit=25",
        "items/item-7?effects=true",
        "history",
        "annotators?order=quality&limit=25",
        "annotators?search=99&limit=25",
        "qualities",
        "next?annotator=p7",
        "work?annotator=p7",
        "ban-preview?annotator=p7",
    )
    with (
        tempfile.TemporaryDirectory() as data,
        http_role(Path(data, "log"), "serve", "--data", data) as (_, url),
        Client(url) as client,
        httpx.Client(base_url=f"{url}/v1/projects/large", timeout=300) as http,
    ):
        client.create_project("large", "binary", classes=["a", "b"])
        client.send("large", records)
        eventually(lambda: client.status("large")["exact"], "the resync", seconds=1200)
        for request in requests:
            times: list[float] = []
            while len(times) < REPEATS and sum(times) < 1000 * MOST_SECONDS:
                began = time.perf_counter()
                http.get(request).raise_for_status()
                times.append(1000 * (time.perf_counter() - began))
            rows.append({"request": request, "median ms": median(times)})
    print_table(f"{items:,} items", rows, decimals=0)


if __name__ == "__main__":
    main()
