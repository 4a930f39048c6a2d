"""Time livetally beside crowd-kit and beside simpler pipelines. It needs Linux.

Name some parts, or none for all of them. `masks` needs --datasets.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import click

from benchmarks.speed import awkward, batch, intake
from benchmarks.speed.latency import latency
from benchmarks.speed.rig import Rig

_IN_PROCESS = {"batch": batch.labels, "batch-growth": batch.growth, "batch-shapes": batch.shapes}
_ON_KAFKA: dict[str, Callable[[Rig], Iterator[batch.Row]]] = {
    "intake": intake.million,
    "singles": intake.singles,
    "workers": intake.second_worker,
    "latency": latency,
    "kinds": awkward.kinds,
    "shapes": awkward.shapes,
    "growth": intake.growth,
}
_PARTS = ("masks", *_IN_PROCESS, *_ON_KAFKA)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--datasets", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(parts: tuple[str, ...], datasets: Path | None) -> None:
    with ExitStack() as stack:
        rig = cache(lambda: Rig(stack))
        for part in parts or _PARTS:
            if part == "masks":
                rows = (
                    batch.masks(datasets)
                    if datasets
                    else iter([("masks", "not run: no --datasets")])
                )
            else:
                rows = _IN_PROCESS[part]() if part in _IN_PROCESS else _ON_KAFKA[part](rig())
            for what, figure in rows:
                click.echo(f"| {what} | {figure} |")


if __name__ == "__main__":
    main()
