"""The kinds other than single labels: every method in batch, and the default live.

python -m benchmarks.kinds DATASETS [SET]...
"""

import math
from dataclasses import replace
from pathlib import Path

import click
import msgspec
import numpy as np
from scipy.stats import spearmanr

from benchmarks.data import Data, datasets_argument, in_parallel, print_table
from livetally.engine.batch.fit import Fit
from livetally.evaluation import score
from livetally.evaluation.measures import LOWER_IS_BETTER, measure
from livetally.evaluation.replay import replay
from livetally.kinds import KINDS, methods_for
from livetally.kinds.measures import Case
from livetally.records import Annotation
from livetally.simulation import simulate

SETS = {
    "emotion": ("number", "error"),
    "emotion6": ("vector", "error"),
    "boxes_matched": ("box", "iou"),
    "crowdseg_boxes": ("box", "iou"),
    "boxes_multi": ("boxes", "f1"),
    "crowdseg": ("mask", "iou"),
    "rankings_lee": ("ranking", "kendall_distance"),
    "emotion6 as sets": ("multilabel", "f1"),
    "simulated multilabel": ("multilabel", "f1"),
    "speech_clean": ("text", "word_error_rate"),
    "translation_t1": ("text", "word_error_rate"),
    "translation_j1": ("text", "word_error_rate"),
    "ner_val": ("spans", "f1"),
    "pico": ("spans", "f1"),
    "reading": ("pairwise", "kendall_tau"),
    "web as ordinal": ("ordinal", "error"),
    "llm_judges as ordinal": ("ordinal", "error"),
    "fish_students": ("keypoints", "error"),
    "cells_asthma": ("labelled-boxes", "f1"),
    "millionaire as choice": ("choice", "accuracy"),
    "simulated taxonomy": ("taxonomy", "f1"),
    "simulated tags": ("tags", "f1"),
}
MOST_MICRO_BATCHES = 3000  # in a replay
EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
FELT = 25  # on a scale of 100


def load(datasets: Path, name: str) -> Data:
    kind, _ = SETS[name]
    if name.startswith("simulated"):
        return Data.of(simulate(kind), kind)
    if name != "emotion6 as sets":
        return Data.read(datasets / name.split()[0], kind)

    def felt(ratings: list[float]) -> list[str]:
        return [label for label, rating in zip(EMOTIONS, ratings, strict=True) if rating >= FELT]

    data = Data.read(datasets / "emotion6", "vector")
    answers = (edit for edit in data.edits if isinstance(edit, Annotation))
    return replace(
        data,
        kind="multilabel",
        edits=[msgspec.structs.replace(edit, value=felt(edit.value)) for edit in answers],
        truth={item: felt(ratings) for item, ratings in data.truth.items()},
    )


def measure_set(datasets: Path, name: str) -> dict[str, object]:
    data, (kind, figure) = load(datasets, name), SETS[name]
    fit = data.fit()
    exact = score(fit, data.truth)[figure]
    others = [method for method in methods_for(KINDS[kind]) if method != fit.model.method.name]
    size = math.ceil(len(data.edits) / MOST_MICRO_BATCHES)
    resynced, never = (
        score(
            replay(data.model(), data.edits, shuffle=0, auto_resync=auto, batch_size=size),
            data.truth,
        )[figure]
        for auto in (True, False)
    )
    coherence = methods_for(KINDS[kind]).get("coherence")
    as_printed = (
        {"as printed": data.figures("coherence", variant="paper")[figure]}
        if coherence and "variant" in coherence.options_type.__struct_fields__
        else {}
    )
    return {
        "set": name,
        "kind": kind,
        "figure": figure,
        "default": exact,
        **as_printed,
        "other methods": ", ".join(f"{m} {data.figures(m)[figure]:.4f}" for m in others),
        "live": f"{resynced / exact - 1:+.2%}",
        "live, never resynced": f"{never / exact - 1:+.2%}",
        "confidence": ""
        if kind == "pairwise"
        else f"{_confidence_correlation(fit, data, figure):.2f}",
    }


def _confidence_correlation(fit: Fit, data: Data, figure: str) -> float:
    """Spearman's, between the items' confidences and how good their estimates are."""
    kind, pairs = fit.model.kind, []
    for item in sorted(data.truth.keys() & fit.outcomes.keys()):
        outcome = fit.outcomes[item]
        own = measure(kind, {item: Case(outcome, data.truth[item])}, fit)[figure]
        pairs.append((outcome.confidence, -own if figure in LOWER_IS_BETTER else own))
    return float(spearmanr(np.array(pairs)).statistic)


@click.command(help=__doc__)
@datasets_argument
@click.argument("sets", nargs=-1, type=click.Choice(list(SETS)))
def main(datasets: Path, sets: tuple[str, ...]) -> None:
    print_table("Kinds", in_parallel(measure_set, ((datasets, name) for name in sets or SETS)))
    tags = load(datasets, "simulated tags")
    votes = {f"{it:g}": tags.figures("majority", threshold=it)["f1"] for it in (0.2, 0.4, 0.6)}
    print_table("F1 of a vote on the simulated tags, by threshold", [votes])


if __name__ == "__main__":
    main()
