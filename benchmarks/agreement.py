"""How often a live replay of a label set ends on the batch's estimate.

python -m benchmarks.agreement DATASETS                 every method, on six sets
python -m benchmarks.agreement DATASETS --method auto   one method, on all sixteen
"""

from itertools import product
from pathlib import Path
from statistics import fmean

import click

from benchmarks.accuracy import GOLD_SHARE
from benchmarks.data import LABEL_SETS, Data, datasets_argument, in_parallel, print_table
from livetally.evaluation.replay import replay
from livetally.kinds import KINDS, methods_for

SMALL_SETS = ("rte", "temp", "bluebird", "bm", "dog", "labelme")


def measure(method: str, auto_resync: bool, folder: Path, seed: int) -> float | None:
    data = Data.read_labels(folder)
    suitable = methods_for(KINDS[data.kind])
    if method not in suitable:
        return None
    edits = data.with_gold(GOLD_SHARE * suitable[method].needs_gold).edits
    return replay(data.model(method), edits, shuffle=seed, auto_resync=auto_resync).agreement


@click.command(help=__doc__)
@datasets_argument
@click.option("--method")
@click.option("--seeds", default=1, show_default=True, help="Shuffles of each set.")
def main(datasets: Path, method: str | None, seeds: int) -> None:
    folders = [datasets / name for name in (LABEL_SETS if method else SMALL_SETS)]
    rows = []
    for name in [method] if method else methods_for(KINDS["binary"]):
        row = {"method": name}
        for mode, auto_resync in (("resynced", True), ("never resynced", False)):
            found = in_parallel(measure, product([name], [auto_resync], folders, range(seeds)))
            shares = [share for share in found if share is not None]
            row |= {mode: f"{fmean(shares):.1%}", f"{mode}, worst": f"{min(shares):.1%}"}
        rows.append(row)
    print_table("Agreement with the batch", rows)


if __name__ == "__main__":
    main()
