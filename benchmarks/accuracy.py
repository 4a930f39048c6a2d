"""The batch's accuracy with every label method, without gold and with it.

python -m benchmarks.accuracy DATASETS
"""

import random
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import click

from benchmarks.data import LABEL_SETS, Data, datasets_argument, in_parallel, print_table
from livetally.kinds import KINDS, methods_for

GOLD_SHARE = 0.1
FURTHER_SETS = ("millionaire", "llm_judges")
FURTHER_METHODS = ("auto", "dawid-skene", "bwa", "majority")
PANELS = (3, 10)  # answers an item


def measure(folder: Path, gold_share: float) -> dict[str, tuple[float, float]]:
    """Each method's accuracy and seconds."""
    data, results = Data.read_labels(folder).with_gold(gold_share), {}
    for name, method in methods_for(KINDS[data.kind]).items():
        if gold_share or not method.needs_gold:
            began = time.perf_counter()
            results[name] = data.figures(name)["accuracy"], time.perf_counter() - began
    return results


def measure_further(folder: Path) -> dict[str, object]:
    data = Data.read_labels(folder)
    return {"set": folder.name} | {it: data.figures(it)["accuracy"] for it in FURTHER_METHODS}


def lead_on_panels(folder: Path, size: int) -> float:
    """Return the default's lead over a vote, when each item keeps only so many random answers."""
    data, kept = Data.read_labels(folder), defaultdict(list)
    for edit in random.Random(0).sample(data.edits, len(data.edits)):
        kept[getattr(edit, "item", None)].append(edit)
    data = replace(data, edits=[edit for own in kept.values() for edit in own[:size]])
    return data.figures()["accuracy"] - data.figures("majority")["accuracy"]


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
    print_table(
        "Further sets", in_parallel(measure_further, ((datasets / it,) for it in FURTHER_SETS))
    )
    for size in PANELS:
        leads = in_parallel(lead_on_panels, ((datasets / name, size) for name in LABEL_SETS))
        row = dict(zip(LABEL_SETS, leads, strict=True)) | {"**mean**": fmean(leads)}
        print_table(f"The default's lead over a vote, with {size} answers an item at most", [row])


def _means(table: list[dict[str, tuple[float, float]]]) -> dict[str, float]:
    """For the methods that suit every set."""
    everywhere = (method for method in table[0] if all(method in results for results in table))
    return {method: fmean(results[method][0] for results in table) for method in everywhere}


if __name__ == "__main__":
    main()
