"""The batch's accuracy with every label method, without gold and with it.

python -m benchmarks.accuracy DATASETS
"""

import time
from pathlib import Path
from statistics import fmean

import click

from benchmarks.data import LABEL_SETS, Data, datasets_argument, in_parallel, print_table
from livetally.kinds import KINDS
from livetally.methods import methods_for

GOLD_SHARE = 0.1


def measure(folder: Path, gold_share: float) -> dict[str, tuple[float, float]]:
    """Each method's accuracy and seconds."""
    data, results = Data.read_labels(folder).with_gold(gold_share), {}
    for name, method in methods_for(KINDS[data.kind]).items():
        if gold_share or not method.needs_gold:
            began = time.perf_counter()
            results[name] = data.figures(name)["accuracy"], time.perf_counter() - began
    return results


@click.command(help=__doc__)
@datasets_argument
def main(datasets: Path) -> None:
    plain, with_gold = (
        in_parallel(measure, ((datasets / name, share) for name in LABEL_SETS))
        for share in (0.0, GOLD_SHARE)
    )
    rows: list[dict[str, object]] = [
        {"set": name, **{method: accuracy for method, (accuracy, _) in results.items()}}
        for name, results in zip(LABEL_SETS, plain, strict=True)
    ]
    slowest = {
        m: f"{max(results[m][1] for results in plain if m in results):.1f}" for m in plain[0]
    }
    print_table("Accuracy", [*rows, {"set": "**mean**", **_means(plain)}])
    print_table("Seconds for the slowest set", [slowest])
    print_table(f"Mean accuracy with {GOLD_SHARE:.0%} of the truth as gold", [_means(with_gold)])


def _means(table: list[dict[str, tuple[float, float]]]) -> dict[str, float]:
    """For the methods that suit every set."""
    everywhere = (method for method in table[0] if all(method in results for results in table))
    return {method: fmean(results[method][0] for results in table) for method in everywhere}


if __name__ == "__main__":
    main()
