"""The commands on large files, from start to exit."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.speed.crowds import Labels
from benchmarks.speed.deployment import deploy
from benchmarks.speed.installations import CHECKOUT, ROOT
from benchmarks.speed.trial import Figure, Result, Trial, check

_GOLD = 50
# A child's peak memory starts at its parent's, so the command is run by a small process.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "wb"), stderr=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss / 1024, used.ru_utime + used.ru_stime)
"""


class CommandRun(NamedTuple):
    seconds: float
    mebibytes: float
    cpu_seconds: float
    lines: int


def batch_files(trial: Trial) -> Iterator[Result]:
    """`aggregate` on 500,000 rows in each format, beside a script of crowd-kit."""
    total, is_checkout = trial.size(500_000), trial.installation == CHECKOUT
    with _files(total, others=True) as folder:
        timed = _aggregate(trial, folder / "timed.csv", total)
        yield Figure(f"`aggregate`, CSV of {total:,} with times and gold", timed.seconds, "s")
        yield Figure("… its memory", timed.mebibytes, "MiB")
        for name in ("plain.csv", "timed.parquet", "timed.jsonl"):
            yield Figure(
                f"`aggregate`, {name}", _aggregate(trial, folder / name, total).seconds, "s"
            )
        if is_checkout:
            script = [sys.executable, "-m", "benchmarks.speed.crowd_kit_script"]
            theirs = run_command([*script, folder / "timed.csv", folder / "gold.csv"], folder)
            check(theirs.lines == timed.lines, "the script left items out")
            yield Figure("pandas and crowd-kit, on the first", theirs.seconds, "s")
            yield Figure("… its time over ours", theirs.seconds / timed.seconds, "×")


def batch_files_growth(trial: Trial) -> Iterator[Result]:
    """`aggregate` on CSV of 1M, 3M and 10M rows with times and gold."""
    for total in (trial.size(millions * 10**6) for millions in (1, 3, 10)):
        with _files(total) as folder:
            run = _aggregate(trial, folder / "timed.csv", total)
        yield Figure(f"`aggregate`, CSV of {total:,}", run.seconds, "s")
        yield Figure(f"`aggregate`, CSV of {total:,}: memory", run.mebibytes, "MiB")


def send_file(trial: Trial) -> Iterator[Result]:
    """`send` of a CSV of 1M rows with times, and the share of that which is the command's own."""
    total = trial.size(10**6)
    with _files(total) as folder, deploy(trial.installation) as deployment:
        deployment.create("labels")
        deployment.start("worker")
        options = ("--project", "labels", "--url", deployment.url)
        run = run_command(
            trial.installation.command("send", folder / "timed.csv", *options), folder
        )
        deployment.wait_until_counted("labels", total)
    yield Figure(f"`send`, CSV of {total:,}", run.seconds, "s")
    yield Figure("… the command's CPU time", run.cpu_seconds, "s")
    yield Figure("… its memory", run.mebibytes, "MiB")


@contextmanager
def _files(total: int, *, others: bool = False) -> Iterator[Path]:
    crowd = Labels.of(total)
    with tempfile.TemporaryDirectory() as name:
        folder, plain = Path(name), crowd.frame(as_text=True)
        timed = plain.assign(time=crowd.times())
        spelled = plain.assign(time=timed["time"].dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ"))
        spelled.to_csv(folder / "timed.csv", index=False)
        gold = [(f"item-{at}", crowd.classes[crowd.truth[at]]) for at in range(_GOLD)]
        pd.DataFrame(gold, columns=["task", "label"]).to_csv(folder / "gold.csv", index=False)
        if others:
            plain.to_csv(folder / "plain.csv", index=False)
            timed.to_parquet(folder / "timed.parquet")
            spelled.to_json(folder / "timed.jsonl", orient="records", lines=True)
        del crowd, plain, timed, spelled
        yield folder


def _aggregate(trial: Trial, file: Path, total: int) -> CommandRun:
    gold = ["--gold", file.with_name("gold.csv")] * (file.stem == "timed")
    command = trial.installation.command("aggregate", file, "--method", "dawid-skene", *gold)
    run = run_command(command, file.parent)
    check(run.lines == 1 + total // 5, "the command left items out")
    return run


def run_command(command: Sequence[object], folder: Path) -> CommandRun:
    """Run a command from start to exit, with its output in a file in the folder."""
    out, began = folder / "out", time.perf_counter()
    measured = [sys.executable, "-S", "-c", _MEASURED, str(out), *map(str, command)]
    mebibytes, cpu_seconds = map(float, subprocess.check_output(measured, cwd=ROOT).split())
    return CommandRun(
        time.perf_counter() - began, mebibytes, cpu_seconds, out.read_bytes().count(b"\n")
    )
