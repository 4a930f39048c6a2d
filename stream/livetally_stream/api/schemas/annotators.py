"""The shapes of annotators, and of their agreement with each other."""

from typing import Literal

from pydantic import BaseModel, Field


class AnnotatorState(BaseModel):
    """An annotator's quality, accuracy and standing. See docs/reference/annotators.md.

    `quality`, its interval and `n` are live. The accuracies, the flag, `left_bias`, `misses` and
    `inventions` are renewed at each resync. A move of up to 0.01 in `quality` emits no event, so a
    read may differ from the last event by that much.
    """

    annotator: str = Field(description="The annotator's id.")
    quality: float = Field(description="The method's score for the annotator, from 0 to 1.")
    n: int = Field(description="The number of the annotator's answers in force.")
    quality_low: float = Field(
        description="The lower end of Wilson's 95% interval for `quality`. Quality measures "
        "agreement with the others, so this is not an interval for accuracy."
    )
    quality_high: float = Field(description="The upper end of the interval for `quality`.")
    flag: (
        Literal["random", "constant", "contrary", "colluding", "declined", "copying", "rushing"]
        | None
    ) = Field(description="The sort of bad work that the annotator is suspected of, if any.")
    reason: str | None = Field(description="Why the annotator is flagged, in plain words.")
    gold_n: int = Field(description="The number of the annotator's answers on gold items.")
    gold_accuracy: float | None = Field(
        description="The mean similarity to the gold of the annotator's answers on gold items."
    )
    audit_n: int = Field(
        description="The number of the annotator's answers on audited items, which also count as "
        "gold."
    )
    audit_accuracy: float | None = Field(
        description="The mean similarity to the truth of the annotator's answers on audited "
        "items. Audited items are drawn at random, so this is the annotator's real accuracy."
    )
    audit_low: float | None = Field(
        description="The lower end of Wilson's 95% interval for `audit_accuracy`."
    )
    audit_high: float | None = Field(
        description="The upper end of the interval for `audit_accuracy`."
    )
    left_bias: float | None = Field(
        None,
        exclude_if=lambda it: it is None,
        description="For comparisons, how much the annotator favours the left side, as a score.",
    )
    misses: float | None = Field(
        None,
        exclude_if=lambda it: it is None,
        description="For kinds with objects, the share of objects that the annotator did not mark.",
    )
    inventions: float | None = Field(
        None,
        exclude_if=lambda it: it is None,
        description="For kinds with objects, the share of the annotator's marks that are on no "
        "object.",
    )
    banned: bool = Field(description="Whether the annotator is banned.")
    paused: bool = Field(
        False,
        exclude_if=lambda it: not it,
        description="Present, and true, while the annotator is paused.",
    )
    version: int = Field(
        description="Rises each time the state is emitted. Of two states of an annotator, keep "
        "the one with the greater (`epoch`, `version`)."
    )
    epoch: int = Field(
        description="Rises whenever Redis may have lost data. Every state is then emitted again."
    )


class AnnotatorDetail(AnnotatorState):
    """An annotator's state, with their confusion matrix."""

    confusion: dict[str, dict[str, int]] | None = Field(
        description="For kinds with labels, the annotator's answers at the last resync, counted "
        "by the item's estimate and then by the answer. For `multilabel`, all labels are counted "
        "together."
    )


class Qualities(BaseModel):
    """A histogram of the annotators' qualities."""

    counts: list[int] = Field(
        description="The number of annotators in each of 20 equal bins, from quality 0 to "
        "quality 1."
    )


class AnnotatorPage(BaseModel):
    """One page of a list of annotators."""

    annotators: list[AnnotatorState] = Field(description="The states of the annotators.")
    next: str | None = Field(description="The `cursor` of the next page, or null on the last page.")


class Coefficient(BaseModel):
    """A measure of agreement, with its interval."""

    value: float | None = Field(
        description="The measure, where 1 is full agreement and 0 is chance. It is null if it "
        "cannot be measured, as when all answers are the same."
    )
    low: float | None = Field(description="The lower end of the measure's 95% interval.")
    high: float | None = Field(description="The upper end of the measure's 95% interval.")


class ClassKappa(Coefficient):
    """Fleiss's kappa for choosing one class or not."""

    label: str = Field(alias="class", description="The class that was measured.")
    n: int = Field(description="The number of answers that chose the class.")


class PairKappa(Coefficient):
    """Cohen's kappa for two annotators."""

    first: str = Field(description="One annotator of the pair.")
    second: str = Field(description="The other annotator of the pair.")
    n: int = Field(description="The number of items that both annotators answered.")


class Agreement(BaseModel):
    """How far a project's annotators agree, beyond chance. See docs/reference/annotators.md."""

    level: Literal["nominal", "ordinal", "interval", "distance"] = Field(
        description="The level of measurement, which sets the distance between two answers."
    )
    items: int = Field(
        description="The number of items that count, which are those with two answers or more."
    )
    answers: int = Field(description="The number of answers on the items that count.")
    krippendorff_alpha: Coefficient = Field(
        description="Krippendorff's alpha, which allows for how far apart two answers are."
    )
    fleiss_kappa: Coefficient = Field(
        description="Fleiss's kappa, which takes answers as either equal or not."
    )
    classes: list[ClassKappa] = Field(description="For labels and sets, each class's own kappa.")
    pairs: list[PairKappa] = Field(
        description="Cohen's kappa for the pairs of annotators who share the most items."
    )
