"""Strike a real deployment with faults under load, then check that nothing was lost or doubled.

Everything runs on loopback. The seed fixes the records and the order of faults, but not the
scheduling of processes. A run that fails keeps its logs.
"""

import shutil
import statistics
import tempfile
from pathlib import Path
from typing import Any

import click

from benchmarks.chaos.faults import EMBEDDED, ON_KAFKA
from benchmarks.chaos.run import Plan, run


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--embedded", is_flag=True, help="Strike `serve`, with no Kafka.")
@click.option("--seed", default=Plan.seed)
@click.option("--faults", default=Plan.faults)
@click.option("--annotations", default=Plan.annotations)
@click.option("--rate", default=Plan.rate, help="Records a second.")
@click.option("--longest-pause", default=Plan.longest_pause, help="In seconds.")
@click.option("--only", type=click.Choice([*ON_KAFKA | EMBEDDED]), multiple=True)
def main(**plan: Any) -> None:
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    click.echo(f"the logs are in {folder}", err=True)
    result = run(Plan(**plan), folder, lambda line: click.echo(line, err=True))
    shutil.rmtree(folder)
    click.echo("| fault | times | median recovery, s | longest, s |\n|---|---|---|---|")
    for name, times in sorted(result.recoveries.items()):
        click.echo(f"| {name} | {len(times)} | {statistics.median(times):.1f} | {max(times):.1f} |")
    for name, figure in result.figures.items():
        click.echo(f"{name}: {figure}")


if __name__ == "__main__":
    main()
