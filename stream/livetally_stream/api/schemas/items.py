"""The shapes of items and their answers."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue


class ItemRegistration(BaseModel):
    """What is known of an item apart from its answers."""

    model_config = ConfigDict(extra="forbid")

    metadata: dict[str, JsonValue] = Field(
        {},
        description="Any facts about the item, in up to 16 KiB. The dashboard shows its "
        "`image_url` and `text`.",
    )
    options: list[JsonValue] | None = Field(
        None, description="For the `choice` kind, the item's possible answers."
    )
    features: list[float] | None = Field(
        None,
        description="Numbers that describe the item's content, such as an embedding. If you give "
        "features and no `metadata`, the item keeps its metadata.",
    )


class SetAside(BaseModel):
    """An answer that is stored but left out of its item's estimate, with the reason.

    For example, it may not be among the item's options, or may only copy a suggested answer.
    """

    annotator: str = Field(description="The annotator who gave the answer.")
    reason: str = Field(description="Why the answer does not count.")


class Effect(BaseModel):
    """What one answer does to its item's estimate, found by leaving the answer out."""

    estimate: Any = Field(description="The item's estimate without this answer.")
    support: float = Field(
        description="How much the answer adds to the estimate's probability or, for values that "
        "are not single labels, to its confidence."
    )
    moved: float = Field(description="How far the answer moves the estimate, from 0 to 1.")


class WeightedAnswer(BaseModel):
    """One answer in force on an item, and how much it counts."""

    left: str = Field("", description="For a comparison, the left competitor.")
    right: str = Field("", description="For a comparison, the right competitor.")
    context: str = Field("", description="For a comparison, what it was made on.")
    style: dict[str, list[float]] = Field(
        {}, description="For a comparison, each style's numbers for the left and the right side."
    )
    id: str = Field("", description="For a comparison that named no annotator, its id.")
    annotator: str = Field(description="The annotator who gave the answer.")
    value: Any = Field(description="The value that the annotator gave.")
    weight: float = Field(
        description="The answer's weight in the estimate. A method with no single weight, such "
        "as `dawid-skene`, gives the annotator's quality."
    )
    agreement: float | None = Field(
        description="How far the answer agrees with the item's other answers, from 0 to 1. It is "
        "null for a lone answer."
    )
    flag: str | None = Field(None, description="With `effects=true`, the annotator's flag.")
    effect: Effect | None = Field(
        None,
        description="With `effects=true`, what the answer does to the estimate. On an item with "
        "many answers, only the heaviest have an effect.",
    )


class Word(BaseModel):
    """One word of an estimated text."""

    word: str = Field(description="The word's text.")
    confidence: float = Field(description="How sure the word is, from 0 to 1.")


class Pair(BaseModel):
    """Two competitors that an annotator is asked to compare."""

    left: str = Field(description="The competitor to show on the left.")
    right: str = Field(description="The competitor to show on the right.")
    context: str = Field(
        "",
        description="What to compare them on, if the project has registered contexts. Send it "
        "back with the answer.",
    )
    metadata: dict[str, Any] = Field(
        description="Any metadata of the competitors and the context, under `left`, `right` and "
        "`context`."
    )


class Chance(BaseModel):
    """The chance that one competitor in a pairwise project beats another of the same group.

    A group is a set of competitors that are linked to each other by comparisons.
    """

    item: str = Field(description="The competitor whose chances these are.")
    opponent: str = Field(description="The competitor that it is compared with.")
    wins: float = Field(
        description="The chance that `item` wins one more comparison, with a tie as half a win."
    )
    is_better: float = Field(description="The chance that `item` has the higher true score.")


class Chances(BaseModel):
    """For each two competitors, the chance that one beats the other."""

    chances: list[Chance] = Field(description="A row for each competitor and opponent.")


class ItemState(BaseModel):
    """An item's estimate, and all else that is known of it. See docs/reference/decisions.md.

    A state is emitted whole, as an event, whenever it changes. Two small changes emit no event. One
    is a change in a confidence or a probability, while such changes since the last event add up to
    no more than 0.001. The other is a resync's adjustment of numbers or boxes, if the old and new
    estimates have a similarity of at least 0.999. A read gives the stored numbers, which may
    therefore differ from the last event by that much.
    """

    item: str = Field(description="The item's id.")
    estimate: Any = Field(
        description="The estimated value, in the form of the project's kind. It is null for an "
        "item that is deleted, or only registered. A competitor's estimate is its score in log "
        "odds, so a lead of 1 wins 73% of the time."
    )
    confidence: float = Field(
        description="For a single label, the probability that the estimate is right. For a "
        "competitor, 1 minus its score's standard error. Otherwise, the estimate's expected "
        "similarity to the truth."
    )
    n: int = Field(
        description="The number of answers in force, which are those not retracted, banned or "
        "set aside."
    )
    tie: bool = Field(description="Whether another value was as well supported as the estimate.")
    probabilities: dict[str, float] | None = Field(
        None,
        description="For kinds with labels, the probability of every class, or of the 100 "
        "likeliest. For `choice`, `taxonomy` and `tags`, it lists only the item's own labels.",
    )
    words: list[Word] = Field(
        [], description="For text, each word of the estimate with its confidence."
    )
    low: float = Field(
        0, description="For a competitor, the lower end of its score's 95% interval."
    )
    high: float = Field(
        0, description="For a competitor, the upper end of its score's 95% interval."
    )
    group: int = Field(
        1,
        description="For a competitor, its group at the last resync. Scores can be compared only "
        "within a group, and the largest group is 1.",
    )
    best_rank: int = Field(
        1,
        description="For a competitor, the best rank in its group that the intervals allowed at "
        "the last resync.",
    )
    worst_rank: int = Field(
        1,
        description="For a competitor, the worst rank in its group that the intervals allowed at "
        "the last resync.",
    )
    gold: bool = Field(False, description="Present, and true, if the estimate is a known value.")
    audit: bool = Field(
        False, description="Present, and true, if the estimate is a known value from an audit."
    )
    predicted: bool = Field(
        False,
        description="Present, and true, if the estimate comes from the item's features alone.",
    )
    contested: bool = Field(
        False,
        description="Present, and true, if the item's features are firmly against its answers.",
    )
    decision: int = Field(
        0, description="The number of the item's last decision, if it has had one."
    )
    set_aside: list[SetAside] = Field(
        [],
        description="Any answers that do not count, because they are not of the item's size, are "
        "not among its options, or only copy a suggestion.",
    )
    answers: list[WeightedAnswer] = Field(
        [], description="With `answers=true` or `effects=true`, the answers in force."
    )
    metadata: dict[str, Any] = Field({}, description="The item's metadata, if it was registered.")
    state: Literal["open", "settled", "disputed", "deleted"] = Field(
        description="Where the item stands under the settle rule. `deleted` appears in the event "
        "that follows the loss of the item's last answer, gold and metadata."
    )
    version: int = Field(
        description="Rises each time the state is emitted. Of two states of an item, keep the "
        "one with the greater (`epoch`, `version`). See docs/reference/events.md."
    )
    epoch: int = Field(
        description="Rises whenever Redis may have lost data. Every state is then emitted again."
    )


class Items(BaseModel):
    items: list[ItemState] = Field(description="The states of the items.")


class NextItems(BaseModel):
    items: list[ItemState | Pair] = Field(
        description="The items to ask, best first. In a pairwise project, they are pairs."
    )


class ItemPage(Items):
    """One page of a list of items."""

    next: str | None = Field(description="The `cursor` of the next page, or null on the last page.")
