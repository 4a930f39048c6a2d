"""Strike real deployments with faults under load, then check that nothing was lost or doubled.

The sites run side by side, and share the faults. The replicated site's processes each have a
network namespace, and the other sites are on loopback. The seed fixes each site's records and
rounds of faults, but not the scheduling of processes. A run that fails keeps its logs.
"""

import logging
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

import click

from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.run import Plan, Result, run
from scripts.local_kafka import fetch_jars, why_unavailable
from scripts.local_network import is_isolated, isolated, why_no_namespaces

_NAMES = sorted({name for faults in FAULTS.values() for name in faults})


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--site", "sites", type=click.Choice([*FAULTS]), multiple=True, default=Plan.sites)
@click.option("--seed", default=Plan.seed)
@click.option("--faults", default=Plan.faults, help="On all the sites together.")
@click.option("--minutes", default=Plan.minutes, help="Go to the last checks after so long.")
@click.option("--overlap", default=Plan.overlap, help="The most faults in a round.")
@click.option("--rate", default=float(Plan.rate), help="Records a second to each site.")
@click.option("--longest-pause", default=Plan.longest_pause, help="In seconds.")
@click.option("--patience", default=Plan.patience, help="The longest wait, in seconds.")
@click.option("--only", type=click.Choice(_NAMES), multiple=True, metavar="FAULT")
def main(**options: Any) -> None:
    plan = Plan(**options)
    plan = replace(plan, sites=[site for site in plan.sites if plan.faults_of(site)])
    if not plan.sites:
        raise click.UsageError("none of those faults applies to these sites")
    if plan.sites.count("replicated") > 1:
        raise click.UsageError("only one replicated site can run at a time")
    if "replicated" in plan.sites and not is_isolated():
        if reason := why_unavailable() or why_no_namespaces():
            raise click.ClickException(reason)
        fetch_jars()  # while there is a network
        command = isolated([sys.executable, *sys.orig_argv[1:]])
        os.execvp(command[0], command)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no process stays paused

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # its outages are ours
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    _say(f"the logs are in {folder}")
    results = run(plan, folder, _say)
    _print_tables(results)
    if failed := [result.name for result in results if result.failure]:
        raise click.ClickException(f"{' and '.join(failed)} failed; the logs are in {folder}")
    shutil.rmtree(folder)


def _print_tables(results: Sequence[Result]) -> None:
    sites = [result.name for result in results]
    by_fault = {
        name: [result.recoveries.get(name, []) for result in results]
        for name in sorted({name for result in results for name in result.recoveries})
    }
    by_fault["every fault"] = [[*chain(*result.recoveries.values())] for result in results]
    by_fault["rounds"] = [result.rounds for result in results]
    _print_table(
        ["fault", *sites, "all", "median recovery, s", "longest, s"],
        (
            [name, *map(len, each), len(times), f"{median(times):.1f}", f"{max(times):.1f}"]
            for name, each in by_fault.items()
            if (times := [*chain(*each)])
        ),
    )
    figures = dict.fromkeys(name for result in results for name in result.figures)
    rows = ([name, *(f"{result.figures[name]:,}" for result in results)] for name in figures)
    _print_table(["figure", *sites], rows)


def _print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        click.echo(f"| {' | '.join(map(str, row))} |")
    click.echo()


def _say(line: str) -> None:
    click.echo(f"{time.strftime('%X')} {line}", err=True)


if __name__ == "__main__":
    main()
