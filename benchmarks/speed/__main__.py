"""Time this checkout beside the last release, from outside. It needs Linux.

Name some sections, or none for the default ones. Each starts a fresh broker and Redis for
each installation. The table goes to stdout, and progress to stderr. A section that fails its checks
makes the exit status 1.
"""

import gc
import inspect
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from pathlib import Path

import click

from benchmarks.speed import awkward, batch, files
from benchmarks.speed.auto import auto
from benchmarks.speed.backlog import backlog
from benchmarks.speed.dask_workers import dask_files, dask_resync
from benchmarks.speed.features import features
from benchmarks.speed.idle import idle
from benchmarks.speed.installations import CHECKOUT, RELEASE, install_release
from benchmarks.speed.kinds import kinds
from benchmarks.speed.memory import memory
from benchmarks.speed.million import million
from benchmarks.speed.players import players
from benchmarks.speed.report import Report, quantity
from benchmarks.speed.resync import resync
from benchmarks.speed.rounds import asking, rounds
from benchmarks.speed.scale import scale_up
from benchmarks.speed.shards import shards
from benchmarks.speed.small_requests import small_requests
from benchmarks.speed.trial import Figure, Result, Trial
from scripts.local_kafka import why_unavailable

Section = Callable[[Trial], Iterator[Result]]

_DEFAULT: dict[str, Section] = {
    "requests": small_requests,
    "backlog": backlog,
    "million": million,
    "tally": batch.tally,
}
_ON_REQUEST: dict[str, Section] = {
    "players": players,
    "rounds": rounds,
    "resync": resync,
    "idle": idle,
    "memory": memory,
    "shards": shards,
    "asking": asking,
    "scale": scale_up,
    "dask-files": dask_files,
    "dask-resync": dask_resync,
    "kinds": kinds,
    "shapes": awkward.shapes,
    "heavy-items": awkward.heavy_items,
    "auto": auto,
    "features": features,
    "batch": batch.batch,
    "batch-masks": batch.batch_masks,
    "batch-growth": batch.batch_growth,
    "batch-shapes": batch.batch_shapes,
    "batch-files": files.batch_files,
    "batch-rows": files.batch_files_growth,
    "send": files.send_file,
}
_SECTIONS = _DEFAULT | _ON_REQUEST


def _listing(title: str, sections: Mapping[str, Section]) -> str:
    summaries = {name: (inspect.getdoc(it) or "").split("\n")[0] for name, it in sections.items()}
    return "\n".join(["\b", title, *(f"  {name:14}{text}" for name, text in summaries.items())])


@click.command(
    help=__doc__,
    epilog=f"{_listing('By default:', _DEFAULT)}\n\n{_listing('On request:', _ON_REQUEST)}",
)
@click.argument("sections", nargs=-1, type=click.Choice(list(_SECTIONS)), metavar="[SECTION]...")
@click.option("--only", type=click.Choice([RELEASE.name, CHECKOUT.name]), help="One installation.")
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Multiplies sizes and durations, but not rates, players or subscribers.",
)
@click.option(
    "--labels",
    type=click.IntRange(10_000),
    multiple=True,
    help="A size for `scale`, `asking` or `dask-…`, in place of their own. Repeat it for more.",
)
@click.option("--repeat", type=click.IntRange(1), default=1, help="Runs to take the median of.")
@click.option(
    "--datasets",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of public data sets.",
)
def main(
    sections: tuple[str, ...],
    only: str | None,
    scale: float,
    labels: tuple[int, ...],
    repeat: int,
    datasets: Path | None,
) -> None:
    names = sections or tuple(_DEFAULT)
    if "batch-masks" in names and not datasets:
        raise click.UsageError("batch-masks needs --datasets")
    needs_kafka = not all(name.startswith(("batch", "tally")) for name in names)
    if needs_kafka and (reason := why_unavailable()):
        raise click.ClickException(reason)
    installations = [it for it in (RELEASE, CHECKOUT) if only in (None, it.name)]
    if RELEASE in installations:
        install_release()
    report, failed = Report(), []
    try:
        # The installations alternate, so that a change in the machine's speed falls on both.
        for name, _, installation in product(names, range(repeat), installations):
            if not _run(name, Trial(installation, scale, datasets, labels), report):
                failed.append(f"{name} on the {installation.name}")
    finally:
        click.echo(report.markdown())
    if failed:
        raise click.ClickException(f"these failed: {', '.join(failed)}")


def _run(name: str, trial: Trial, report: Report) -> bool:
    """Run a section, and add its results to the report if it passes its checks."""
    click.echo(f"{name}, {trial.installation.name}", err=True)
    began, results = time.monotonic(), []
    gc.collect()
    gc.disable()  # a collection among a million records would stall the load
    try:
        for result in _SECTIONS[name](trial):
            results.append(result)
            if isinstance(result, Figure):
                click.echo(f"  {result.measure}: {quantity(result.value, result.unit)}", err=True)
    except Exception:
        traceback.print_exc()
        return False
    finally:
        gc.enable()
    click.echo(f"  took {time.monotonic() - began:.0f} s", err=True)
    for result in results:
        report.add(name, trial.installation, result)
    return True


if __name__ == "__main__":
    main()
