"""Enhanced Bayesian classifier combination: Li, Rubinstein and Cohn (2019)."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints, fixed_point, row_sums
from livetally.arrays.links import Links
from livetally.errors import SettingsError
from livetally.kinds.categorical.methods.confusion_rows import starting_confusions
from livetally.kinds.categorical.methods.subtypes import SubtypeModel
from livetally.kinds.categorical.methods.voting import TOLERANCE, LabelMethod, accuracy, pin_gold
from livetally.kinds.categorical.votes import votes_of
from livetally.mapreduce import MapReduce, together, total
from livetally.methods.base import Options, Solution, Step
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths

MAX_CLASSES = 20
SUBTYPES = 10
PRIOR_WRONG, PRIOR_SUBTYPE = 1.0, 0.01
FEWEST_RESTARTS = 3
_DRAWS = 4096  # of initial subtypes, among which an item's id chooses
_WORK = 200_000_000  # numbers updated; counted, not timed, so that results can be repeated


class EbccOptions(Options, frozen=True):
    restarts: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 40


class _Restart(NamedTuple):
    bound: float
    joint: Floats  # [item, class and subtype]
    sweeps: int
    converged: bool


class Ebcc(LabelMethod):
    """Dawid-Skene in which each class has 10 hidden subtypes, so annotators can err together.

    An annotator has a row of answer probabilities for each class and subtype. The priors are
    Dirichlet: 4 on the right answer and 1 on the others, 0.01 on each subtype, and the summed vote
    shares on the classes. Mean-field inference runs until no posterior moves by 0.001, or for 500
    sweeps.

    Each item stores its posterior over classes and subtypes, followed by each class's share of its
    votes. Live updates work from running sums of those numbers.
    """

    name = "ebcc"
    options_type = EbccOptions
    options: EbccOptions
    max_sweeps = 500

    def __init__(self, kind: Any, options: Mapping[str, object]) -> None:
        super().__init__(kind, options)
        self._classes = classes = self.kind.class_count
        if classes > MAX_CLASSES:
            raise SettingsError(f"ebcc takes up to {MAX_CLASSES} classes; use dawid-skene")
        self._types = classes * SUBTYPES
        self._model = SubtypeModel(classes, SUBTYPES, PRIOR_WRONG, PRIOR_SUBTYPE)

    @property
    def widths(self) -> Widths:
        kept = self._types + self._classes
        return Widths(item=kept, annotation=0, annotator=self._classes * self._types, project=kept)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        of_types, of_answers = self._model.expected_logs(*statistics)
        evidence = self._links(block).to_items(of_answers)
        return self._step(block, self._normalised(block, evidence + of_types))

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        sums = self._links(block).to_rows(contributions.items[:, : self._types])
        return Statistics(sums.reshape(-1, self.widths.annotator), contributions.items.sum(axis=0))

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        """Convert the qualities that annotators were given in advance to confusion counts.

        Each class's counts are split among its hidden subtypes in proportion to how common each
        subtype is in the project.
        """
        types = project[: self._types].reshape(-1, SUBTYPES) + PRIOR_SUBTYPE
        shares = np.tile((types / row_sums(types)[:, None]).ravel(), self._classes)
        counts = starting_confusions(starting, np.ones(self._classes, bool))
        return counts.repeat(SUBTYPES, axis=1) * shares

    def quality(self, statistics: Statistics) -> Floats:
        shape = (-1, self._classes, self._classes, SUBTYPES)
        confusion = statistics.annotators.reshape(shape).sum(axis=3)
        return accuracy(confusion.trace(axis1=1, axis2=2), confusion.sum(axis=(1, 2)))

    def checked(self, statistics: Statistics) -> Floats:
        return statistics.annotators.sum(axis=1)

    def fit(self, block: Block[Ints]) -> MapReduce[Solution[Floats]]:
        """Fit from several random starts, and keep the fit with the best evidence lower bound.

        After the first three starts, more are tried only while a fixed budget of arithmetic lasts.
        A time limit would make the result depend on the machine's speed.
        """
        items, annotators = yield total((block.item_count, int(block.shared.is_first.sum())))
        cost = self._types * (items + 2 * annotators * self._classes)
        best = yield from self._restart(block, 0)
        work = cost * best.sweeps
        for number in range(1, self.options.restarts):
            if number >= FEWEST_RESTARTS and work > _WORK:
                break
            run = yield from self._restart(block, number)
            work += cost * run.sweeps
            best = run if run.bound > best.bound else best
        return Solution(self._step(block, best.joint), best.sweeps, best.converged)

    def _restart(self, block: Block[Ints], number: int) -> MapReduce[_Restart]:
        """Fit the model once, from the random start with this number.

        Each iteration gives the same result as calling `update` and summing its statistics over all
        items. It is faster than that, since it uses sparse matrix products.
        """
        links, checkable = self._links(block).for_many_sweeps(), block.checkable[:, None]
        posteriors = yield from self.initial_probabilities(block)
        shares = (fixed_point(self._vote_shares(block)) * checkable).sum(axis=0)

        def statistics(joint: Floats) -> MapReduce[Statistics]:
            kept = fixed_point(joint) * checkable
            rows = links.to_rows(kept).reshape(-1, self.widths.annotator)
            project = np.concatenate([np.einsum("ij->j", kept), shares])
            sums = yield together(block.total_by_annotator(rows), total(project))
            return self.with_start(Statistics(*sums), block.starting)

        joint = (posteriors[:, :, None] * _initial_subtypes(block, number)).reshape(-1, self._types)
        for sweep in range(1, self.max_sweeps + 1):  # noqa: B007
            of_types, of_answers = self._model.expected_logs(*(yield from statistics(joint)))
            joint = self._normalised(block, links.to_items(of_answers) + of_types)
            previous, posteriors = posteriors, self._model.by_class(joint)
            moving = yield total(np.count_nonzero(np.abs(posteriors - previous) >= TOLERANCE))
            if not moving:
                break
        bound = yield from self._bound(block, (yield from statistics(joint)), joint)
        return _Restart(bound, joint, sweep, converged=not moving)

    def _links(self, block: Block[Ints]) -> Links:
        """Return a sparse matrix from items to the (annotator, label) rows of the votes on them."""
        votes, size = votes_of(self.kind, block), block.annotator_count * self._classes
        rows = votes.annotator * self._classes + votes.label
        return Links(votes.item, block.item_count, rows, size, votes.share)

    def _bound(self, block: Block[Ints], statistics: Statistics, joint: Floats) -> MapReduce[float]:
        """Return the evidence lower bound."""
        from scipy.special import entr

        of_annotators, rest = self._model.log_evidence(*statistics)
        terms = (of_annotators[block.shared.is_first], row_sums(entr(joint[block.checkable])))
        # Summed exactly, so that no split changes which of two equal restarts wins.
        return rest + float((yield total(sum(fixed_point(it).sum() for it in terms))))

    def _normalised(self, block: Block[Ints], logits: Floats) -> Floats:
        if block.gold is not None:
            possible = pin_gold(block, np.ones((block.item_count, self._classes))) > 0
            logits[~possible.repeat(SUBTYPES, axis=1)] = -np.inf
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits, out=logits)
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def _vote_shares(self, block: Block[Ints]) -> Floats:
        return pin_gold(block, self.vote_shares(block))

    def _step(self, block: Block[Ints], joint: Floats) -> Step[Floats]:
        kept = fixed_point(np.hstack([joint, self._vote_shares(block)])) * block.checkable[:, None]
        posteriors = self._model.by_class(joint).clip(0, 1)
        contributions = Contributions(kept, np.zeros((len(block.item), 0)))
        return Step(posteriors, contributions, logits=np.log(posteriors.clip(1e-300)))


def _initial_subtypes(block: Block[Ints], restart: int) -> Floats:
    """Draw each item's starting shares of the subtypes, seeded by its id and the restart.

    Successive restarts spread the items over 1, 2, … 10 subtypes. That finds better fits, and
    sooner, than always starting with all ten. Every class of an item is split alike, so that a true
    tie stays a tie.
    """
    draws = -np.log1p(-np.random.default_rng(restart).random((_DRAWS, 1, SUBTYPES)))
    draws[:, :, 1 + restart % SUBTYPES :] = 0
    return (draws / draws.sum(axis=2, keepdims=True))[block.hashes % _DRAWS]
