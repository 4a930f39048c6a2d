"""Rerun the thesis's chapter 5 and the slides' studies. Prints the tables, and draws the plots.

    python -m benchmarks.studies DATASETS

Without DATASETS, only the studies on simulated crowds run.
"""

from pathlib import Path

import click

from benchmarks.studies import slides, thesis


@click.command(help=__doc__)
@click.argument(
    "datasets", type=click.Path(exists=True, file_okay=False, path_type=Path), required=False
)
@click.option("--plots", type=click.Path(file_okay=False, path_type=Path), default="docs/plots")
@click.option(
    "--instances", type=click.IntRange(1), help="Crowds for each point, for a quick look."
)
def main(datasets: Path | None, plots: Path, instances: int | None) -> None:
    plots.mkdir(parents=True, exist_ok=True)
    thesis.run(plots, instances)
    slides.run(datasets, plots, instances or 10)


if __name__ == "__main__":
    main()
