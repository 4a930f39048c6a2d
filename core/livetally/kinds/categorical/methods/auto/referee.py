"""The referee: a richer model that judges `auto`'s candidate models when there is no truth.

Dawid-Skene assumes that annotators err independently. When they do not, it takes their shared
errors for the truth. The referee drops that assumption by giving each class three hidden subtypes,
as in EBCC (enhanced Bayesian classifier combination). It is a good test but an unsteady estimator,
so it only judges.

It runs for up to 80 iterations, on a sample of about 200,000 / K answers for K classes. Shared
errors are measured by how far its evidence lower bound exceeds that of Dawid-Skene, which is the
same model with one subtype. That measure leaves out the quarter of the answers that come from the
worst annotators. Colluding cheats err together too, but the cure for that is to give them less
weight.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from livetally.arrays import Bools, Floats, Ints, offsets_of, owners, row_sums, softmax, spans
from livetally.arrays.dictionary import take
from livetally.arrays.links import Links
from livetally.kinds.categorical.methods.subtypes import SubtypeModel
from livetally.kinds.categorical.methods.voting import TOLERANCE, accuracy
from livetally.mapreduce import MapReduce, Reduction, total
from livetally.methods.block import Block

SUBTYPES, MOST_SWEEPS = 3, 80
_PRIOR_SUBTYPE = 0.1
_SAMPLE = 200_000  # answers times classes
_FEWEST_ANSWERS = 2  # for each class; an annotator with fewer in the sample shows nothing


class Findings(NamedTuple):
    # How much better subtypes explain an answer, in nats, without the worst quarter of answers.
    shared_errors: float
    # For each model, the items on which the models differ and the referee sides with it.
    support: tuple[float, ...]


class _Sample(NamedTuple):
    ids: list[str]
    counts: Ints  # per item, as `gold` and `winners` are
    gold: Ints  # its class, or -1
    winners: Ints  # a row of the classes that the models estimate
    annotator: Ints  # per answer, as `label` is
    label: Ints


def consult(block: Block[Ints], is_used: Bools, winners: list[Ints]) -> MapReduce[Findings]:
    """Judge `auto`'s candidate models against a richer model that is fitted to sampled items.

    That richer model, the referee, allows for annotators who err together. `is_used` marks the
    classes in use, and `winners` has each candidate's estimated class for every item.
    """
    classes, number = np.count_nonzero(is_used), is_used.cumsum() - 1
    share = _SAMPLE / classes / max((yield total(block.counts[block.checkable].sum())), 1)
    items = np.flatnonzero(block.checkable & (block.hashes < 2**32 * share))
    rows, gold = spans(block.offsets[items], block.counts[items]), np.full(block.item_count, -1)
    if block.gold is not None:
        gold[block.item[block.gold.rows]] = number[block.gold.pairs[1::2]]
    sample = _Sample(
        list(take(block.ids, items)),
        block.counts[items],
        gold[items],
        number[np.column_stack(winners)[items]],
        block.shared.keys[block.annotator[rows]],
        number[block.values[rows]],
    )
    findings: Findings = yield Reduction(_judge, (sample, classes))
    return findings


def _judge(parts: list[tuple[_Sample, int]]) -> list[Findings]:
    samples, [classes, *_] = zip(*parts, strict=True)
    sample = _joined(samples, _FEWEST_ANSWERS * classes)
    if not len(sample.label):
        return [Findings(0.0, (0.0,) * sample.winners.shape[1])] * len(parts)
    plain, rich = (_Fit(sample, classes, subtypes) for subtypes in (1, SUBTYPES))

    # A ring of cheats errs together too, but weighting the others is the cure for that.
    answers = np.bincount(sample.annotator).astype(float)
    qualities = accuracy(np.einsum("jkk->j", plain.counts), answers)
    is_kept = qualities >= np.quantile(qualities[sample.annotator], 1 / 4)
    gain = (rich.of_annotators - plain.of_annotators)[is_kept].sum() / answers[is_kept].sum()
    cost = (plain.of_items - rich.of_items) / answers.sum()

    items = np.flatnonzero(np.ptp(sample.winners, axis=1))
    support = rich.posteriors[items[:, None], sample.winners[items]].sum(axis=0)
    return [Findings(float(gain - cost), tuple(support.tolist()))] * len(parts)


def _joined(samples: tuple[_Sample, ...], fewest: int) -> _Sample:
    """Join the items that each worker sampled, sorted by id so that the result is repeatable.

    Annotators with under `fewest` answers in the sample are dropped.
    """
    ids = list(chain.from_iterable(it.ids for it in samples))
    counts, gold, winners, annotator, label = map(np.concatenate, [*zip(*samples, strict=True)][1:])
    items = np.array(sorted(range(len(ids)), key=ids.__getitem__), np.intp)
    rows = spans(offsets_of(counts)[items], counts[items])
    is_kept = np.bincount(annotator)[annotator[rows]] >= fewest
    rows, counts = rows[is_kept], np.bincount(owners(counts[items])[is_kept], minlength=len(items))
    _, first, which = np.unique(annotator[rows], return_index=True, return_inverse=True)
    items, numbers = items[counts > 0], first.argsort().argsort()[which]
    return _Sample([], counts[counts > 0], gold[items], winners[items], numbers, label[rows])


class _Fit:
    """A mean-field fit of EBCC (Dawid-Skene with hidden subtypes of each class) to sampled items.

    It starts from each item's vote shares, split at random among the subtypes.
    """

    def __init__(self, sample: _Sample, classes: int, subtypes: int) -> None:
        from scipy.special import entr

        model = SubtypeModel(classes, subtypes, 1 / (classes - 1), _PRIOR_SUBTYPE)
        item, rows = owners(sample.counts), sample.annotator * classes + sample.label
        size = (sample.annotator.max() + 1) * classes
        links = Links(item, len(sample.counts), rows, size).for_many_sweeps()
        shares = links.to_items(np.eye(classes)[np.arange(size) % classes]) / sample.counts[:, None]
        is_gold = sample.gold >= 0
        shares[is_gold] = np.eye(classes)[sample.gold[is_gold]]
        ruled_out = (is_gold[:, None] & (shares == 0)).repeat(subtypes, axis=1)
        split = np.random.default_rng(0).dirichlet(np.ones(subtypes), (len(shares), 1))

        def statistics(joint: Floats) -> tuple[Floats, Floats]:
            return links.to_rows(joint), np.concatenate([joint.sum(axis=0), shares.sum(axis=0)])

        joint = (shares[:, :, None] * split).reshape(len(shares), -1)
        for _ in range(MOST_SWEEPS):
            of_types, of_answers = model.expected_logs(*statistics(joint))
            logits = links.to_items(of_answers) + of_types
            logits[ruled_out] = -np.inf
            previous, joint = joint, softmax(logits)
            if row_sums(np.abs(joint - previous)).mean() < TOLERANCE:
                break
        counts, project = statistics(joint)
        self.of_annotators, rest = model.log_evidence(counts, project)
        self.of_items = rest + entr(joint).sum()
        self.counts, self.posteriors = (
            counts.reshape(-1, classes, model.types),
            model.by_class(joint),
        )
