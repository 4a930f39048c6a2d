"""The API's schemas for a project's status and its resyncs (full recomputations)."""

from pydantic import BaseModel, Field


class StyleEffect(BaseModel):
    """How much a style, such as length, sways comparisons."""

    value: float = Field(
        description="What a side gains, as a score, when it has the style and the other side has "
        "none of it."
    )
    low: float = Field(description="The lower end of the effect's 95% interval.")
    high: float = Field(description="The upper end of the effect's 95% interval.")


class LeaderboardSummary(BaseModel):
    """Figures on a pairwise project's whole ranking, from a full recomputation (resync)."""

    left_bias: float = Field(description="What being shown on the left is worth, as a score.")
    groups: int = Field(
        description="The number of groups of competitors that no chain of comparisons connects."
    )
    style: dict[str, StyleEffect] = Field({}, description="The effect of each style, by name.")


class MethodChoice(BaseModel):
    """The aggregation model that was chosen for a project whose method is `auto`, and why."""

    model: str = Field(description="The name of the chosen model.")
    reason: str = Field(description="Why that model was chosen.")


class ResyncSummary(BaseModel):
    """A report on one resync: a recomputation of all a project's estimates in a batch."""

    finished_at: str = Field(description="When the resync ended.")
    seconds: float = Field(description="How long the whole resync took.")
    batch_seconds: float = Field(
        description="The part of `seconds` that went on reading items and running the method."
    )
    annotations: int = Field(description="The number of answers that the resync covered.")
    positions: dict[int, int] = Field(
        description="For each partition, the offset up to which the resync covers the log, at "
        "least."
    )
    drift: float = Field(
        description="The mean dissimilarity of the live estimates to the batch's, from 0 to 1. "
        "For labels, it is the share that differed."
    )
    agreement: float | None = Field(
        description="The mean of all answers' agreement with the others on their items."
    )
    sweeps: int = Field(description="The number of iterations that the method ran.")
    converged: bool = Field(description="Whether the method converged before its limit of sweeps.")
    choice: MethodChoice | None = Field(
        None, description="With the method `auto`, the model that it chose."
    )
    leaderboard: LeaderboardSummary | None = Field(
        None, description="For a pairwise project, what the resync found about the comparisons."
    )


class Resyncs(BaseModel):
    """A project's latest resyncs (recomputations of all its estimates in a batch)."""

    resyncs: list[ResyncSummary] = Field(description="The latest 100 resyncs, newest first.")


class ContentSummary(BaseModel):
    """How much the items' features helped to estimate their answers, in a full recomputation.

    See docs/guides/features.md.
    """

    used: bool = Field(
        description="Whether the estimates use the features. If not, the status's `notes` say why."
    )
    items: int = Field(description="The number of items that have features.")
    length: int = Field(description="The number of features that each item has.")
    explained: float = Field(
        description="The share of the estimates' variance that the features predict."
    )
    changed: int = Field(
        description="The number of estimates that differ from what the answers alone would give."
    )
    contested: int = Field(
        description="The number of items whose features are firmly against their answers."
    )
    predicted: int = Field(description="The number of items that have an estimate but no answers.")
    known: int = Field(
        description="The number of gold and audited items that `score_without` and `score_with` "
        "are measured on."
    )
    score_without: float | None = Field(
        description="The estimates' mean similarity to the known values, without the features."
    )
    score_with: float | None = Field(
        description="The estimates' mean similarity to the known values, with the features."
    )


class ProjectStatus(BaseModel):
    """A project's counts, and how current its estimates are."""

    annotations: int = Field(description="The number of answers in force.")
    items: int = Field(
        description="The number of items that have an answer in force, gold or metadata."
    )
    open: int = Field(description="The number of items that are open.")
    settled: int = Field(description="The number of items that are settled.")
    disputed: int = Field(description="The number of items that are disputed.")
    gold: int = Field(description="The number of items that have gold. They also count as settled.")
    annotators: int = Field(description="The number of annotators who have an answer in force.")
    flagged: int = Field(description="The number of annotators who have a flag.")
    processed: int = Field(description="The number of records counted so far, revisions included.")
    rejected: int = Field(description="The number of records refused so far.")
    lag: int = Field(
        description="The number of messages in the log that are not yet counted, plus any parts "
        "of messages that are on their way between workers."
    )
    ends: dict[int, int] = Field(
        description="The log's position, as the next offset of each partition."
    )
    failure: str | None = Field(
        description="What keeps a worker or the resync from going on, such as a lack of memory. "
        "It is null if nothing does."
    )
    exact: bool = Field(
        description="Whether there is no lag, and every estimate equals the batch's."
    )
    drift: float | None = Field(
        description="The mean dissimilarity of the live estimates to the batch's at the last "
        "resync, from 0 to 1. For labels, it is the share that differed."
    )
    choice: MethodChoice | None = Field(
        description="With the method `auto`, the model that it chose at the last resync."
    )
    leaderboard: LeaderboardSummary | None = Field(
        description="For a pairwise project, what the last resync found about the comparisons."
    )
    last_resync: ResyncSummary | None = Field(
        description="What the last resync did, if there has been one."
    )
    last_exact_at: str | None = Field(
        description="When the last complete resync ended, if there has been one."
    )
    epoch: int = Field(
        description="The present epoch, which rises whenever Redis may have lost data."
    )
    partitions: int = Field(description="The number of partitions that the items are spread over.")
    deciding: bool = Field(
        description="Whether the project is making decisions. It is false after a replay, a "
        "restore or a change of method or classes, until the next resync ends."
    )
    erasing: bool = Field(
        description="Whether an erasure or a compaction has been requested and is not yet done."
    )
    audited: int = Field(description="The number of audited items at the last resync.")
    notes: list[str] = Field(
        description="In plain words, what the audit, or the lack of one, means for the project, "
        "and what any features did."
    )
    content: ContentSummary | None = Field(
        description="If items have features, how much they helped at the last resync."
    )
    release: str = Field(
        description="The name of the present moment in the log. An export takes it as `at`."
    )
