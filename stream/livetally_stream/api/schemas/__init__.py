"""The shapes of requests and responses, as OpenAPI shows them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from livetally_stream.control.tokens import Scope


class KindDescription(BaseModel):
    kind: str
    methods: list[str]
    has_classes: bool = Field(description="Whether a project needs them.")
    takes_classes: bool
    takes_confidence: bool
    options: dict[str, dict[str, Any]] = Field(description="By method, each one's JSON Schema.")


class Kinds(BaseModel):
    kinds: list[KindDescription]


class ItemRegistration(BaseModel):
    model_config = ConfigDict(extra="forbid")

    metadata: dict[str, JsonValue] = Field({}, description="The dashboard shows `image_url`.")
    options: list[JsonValue] | None = Field(None, description="For an item of the choice kind.")
    features: list[float] | None = Field(None, description="Its content, such as an embedding.")


class SetAside(BaseModel):
    annotator: str
    reason: str


class Effect(BaseModel):
    estimate: Any = Field(description="What it would be without this answer.")
    support: float = Field(description="What the answer adds to its probability or confidence.")
    moved: float = Field(description="How far the answer moves it, from 0 to 1.")


class WeightedAnswer(BaseModel):
    left: str = Field("", description="For a comparison, like `right`.")
    right: str = ""
    context: str = ""
    style: dict[str, list[float]] = {}
    id: str = Field("", description="Of a vote that had no annotator.")
    annotator: str
    value: Any
    weight: float
    agreement: float | None = Field(description="With the other answers, 0 to 1; null if alone.")
    flag: str | None = Field(None, description="With `effects=true`: the annotator's flag.")
    effect: Effect | None = Field(None, description="With `effects=true`, for the heaviest.")


class Word(BaseModel):
    word: str
    confidence: float


class Pair(BaseModel):
    left: str
    right: str
    context: str = Field("", description="If the project has registered any.")
    metadata: dict[str, Any] = Field(description="Under left, right and context, if they have any.")


class Chance(BaseModel):
    item: str
    opponent: str
    wins: float = Field(description="The chance of winning one more comparison.")
    is_better: float = Field(description="The chance that its true score is the higher.")


class Chances(BaseModel):
    chances: list[Chance]


class StyleEffect(BaseModel):
    value: float = Field(description="What a side gains, as a score, by having all of it.")
    low: float
    high: float


class LeaderboardSummary(BaseModel):
    left_bias: float = Field(description="What being on the left is worth, as a score.")
    groups: int = Field(description="Of competitors, which were never compared with each other.")
    style: dict[str, StyleEffect] = {}


class ItemState(BaseModel):
    item: str
    estimate: Any
    confidence: float
    n: int = Field(description="The answers in force.")
    tie: bool
    probabilities: dict[str, float] | None = Field(None, description="For label kinds.")
    words: list[Word] = Field([], description="For text.")
    low: float = Field(0, description="For a competitor: its score's 95% interval.")
    high: float = 0
    group: int = Field(1, description="For a competitor. Scores compare only within a group.")
    best_rank: int = Field(1, description="For a competitor: the ranks that its interval allows.")
    worst_rank: int = 1
    gold: bool = Field(False, description="Present, and true, if the estimate is a known value.")
    audit: bool = Field(False, description="Present, and true, if that value is an audit's.")
    predicted: bool = Field(False, description="Present, and true, if it has only features.")
    contested: bool = Field(False, description="Present, and true, if they oppose its answers.")
    decision: int = Field(0, description="The number of its last decision, if it has had one.")
    set_aside: list[SetAside] = Field([], description="Answers that do not fit, or are copies.")
    answers: list[WeightedAnswer] = Field([], description="With `answers=true`.")
    metadata: dict[str, Any] = Field({}, description="If the item was registered.")
    state: Literal["open", "settled", "disputed", "deleted"]
    version: int = Field(description="Rises with each event. Compare (epoch, version).")
    epoch: int = Field(description="Rises when Redis may have lost data.")


class AnnotatorState(BaseModel):
    annotator: str
    quality: float = Field(description="From 0 to 1.")
    n: int = Field(description="The answers in force.")
    quality_low: float = Field(description="The quality's 95% interval. It is not of accuracy.")
    quality_high: float
    flag: (
        Literal["random", "constant", "contrary", "colluding", "declined", "copying", "rushing"]
        | None
    )
    reason: str | None = Field(description="Why they are flagged.")
    gold_n: int = Field(description="Their answers on gold items.")
    gold_accuracy: float | None
    audit_n: int = Field(description="Their answers on audited items, which are among the gold.")
    audit_accuracy: float | None
    audit_low: float | None = Field(description="The audited accuracy's 95% interval.")
    audit_high: float | None
    left_bias: float | None = Field(
        None, description="In comparisons.", exclude_if=lambda it: it is None
    )
    misses: float | None = Field(
        None, description="The share of objects not marked.", exclude_if=lambda it: it is None
    )
    inventions: float | None = Field(
        None, description="The share of marks on no object.", exclude_if=lambda it: it is None
    )
    banned: bool
    paused: bool = Field(
        False, description="Present, and true, during a pause.", exclude_if=lambda it: not it
    )
    version: int
    epoch: int


class AnnotatorDetail(AnnotatorState):
    confusion: dict[str, dict[str, int]] | None = Field(
        description="For label kinds: counts by estimate, then by their answer."
    )


class Qualities(BaseModel):
    counts: list[int]


class Items(BaseModel):
    items: list[ItemState]


class NextItems(BaseModel):
    items: list[ItemState | Pair]


class ItemPage(Items):
    next: str | None = Field(description="The cursor of the next page, if there is one.")


class AnnotatorPage(BaseModel):
    annotators: list[AnnotatorState]
    next: str | None = Field(description="The cursor of the next page, if there is one.")


class RecordProblem(BaseModel):
    index: int = Field(description="The record's place in its message, from 0.")
    reason: str


class Score(BaseModel):
    item: str = Field("", description="A comparison has `left` and `right` instead.")
    left: str = ""
    right: str = ""
    context: str = ""
    id: str = ""
    annotator: str
    agreement: float | None = Field(description="With the other answers, 0 to 1; null if alone.")
    quality: float = Field(description="The annotator's current quality.")


class Fault(BaseModel):
    line: int = Field(description="Or the number of its row, record or task; else 0.")
    place: str = Field(description="Such as `line 7` or `task 12`.")
    reason: str


class AnnotationPage(BaseModel):
    annotations: list[dict[str, Any]]
    next: str | None


class UploadReceipt(BaseModel):
    accepted: int
    rejected: int
    faults: list[Fault] = Field(description="The first of the rejected records.")
    notes: list[str] = Field(description="How the file was read, and what was left out.")


class UploadProgress(BaseModel):
    accepted: int
    rejected: int
    ended: bool


class Receipt(BaseModel):
    accepted: int
    rejected: list[RecordProblem]
    warnings: list[RecordProblem] | None = Field(
        None, description="Records that count, but perhaps not as meant."
    )
    items: list[ItemState] | None = Field(None, description="With `wait=true`: the new states.")
    scores: list[Score] | None = Field(None, description="With `wait=true`: one for each answer.")


class Rejection(RecordProblem):
    partition: int
    offset: int
    record: str = Field(description="The start of what was refused, as text.")
    count: int = Field(
        1, description="Of the records refused, each a line of `record`. 0 marks a warning."
    )


class Rejections(BaseModel):
    rejected: list[Rejection]


class MethodChoice(BaseModel):
    model: str
    reason: str


class ResyncSummary(BaseModel):
    finished_at: str
    seconds: float
    batch_seconds: float = Field(description="Of those, reading items and running the method.")
    annotations: int
    positions: dict[int, int] = Field(description="It covers the log at least up to these.")
    drift: float
    agreement: float | None = Field(description="The mean over all answers.")
    sweeps: int
    converged: bool
    choice: MethodChoice | None = Field(None, description="What `auto` chose.")
    leaderboard: LeaderboardSummary | None = None


class Resyncs(BaseModel):
    resyncs: list[ResyncSummary]


class ContentSummary(BaseModel):
    used: bool = Field(description="If not, the status's `notes` say why.")
    items: int = Field(description="That have features.")
    length: int = Field(description="How many features each has.")
    explained: float = Field(description="The share of the estimates' variance that they predict.")
    changed: int = Field(description="Estimates that differ from those of the answers alone.")
    contested: int = Field(description="Items whose features are firmly against their answers.")
    predicted: int = Field(description="Items that have an estimate, but no answers.")
    known: int = Field(description="The gold and audited items that the next two are scored on.")
    score_without: float | None = Field(description="The mean similarity to the known values.")
    score_with: float | None


class ProjectStatus(BaseModel):
    annotations: int
    items: int
    open: int
    settled: int
    disputed: int
    gold: int = Field(description="These are among the settled.")
    annotators: int
    flagged: int
    processed: int = Field(description="Every record counted so far, revisions included.")
    rejected: int
    lag: int = Field(description="Messages in the log that are not yet counted.")
    ends: dict[int, int] = Field(description="For each partition, the log's next offset.")
    failure: str | None = Field(description="What keeps a worker or the resync from going on.")
    exact: bool = Field(description="Whether every estimate equals the batch's.")
    drift: float | None = Field(description="How far the last resync moved estimates, 0 to 1.")
    choice: MethodChoice | None = Field(
        description="What `auto` chose at the last resync, and why."
    )
    leaderboard: LeaderboardSummary | None = Field(
        description="For pairwise, as of the last resync."
    )
    last_resync: ResyncSummary | None
    last_exact_at: str | None = Field(description="When the last complete resync ended.")
    epoch: int
    partitions: int = Field(description="How many the items are spread over.")
    deciding: bool = Field(description="False from a replay or a restore until the next resync.")
    erasing: bool = Field(description="Whether an erasure or a compaction is still under way.")
    audited: int = Field(description="Audited items, as of the last resync.")
    notes: list[str] = Field(description="What the audit, or the lack of one, and any features do.")
    content: ContentSummary | None = Field(description="What features did at the last resync.")
    release: str = Field(description="Names all that has been sent. An export takes it as `at`.")


class Coefficient(BaseModel):
    value: float | None = Field(description="1 is full agreement, and 0 is chance.")
    low: float | None = Field(description="Its 95% interval.")
    high: float | None


class ClassKappa(Coefficient):
    label: str = Field(alias="class")
    n: int = Field(description="The answers that chose it.")


class PairKappa(Coefficient):
    first: str
    second: str
    n: int = Field(description="The items that both answered.")


class Agreement(BaseModel):
    level: Literal["nominal", "ordinal", "interval", "distance"]
    items: int = Field(description="Those with two answers or more; no others count.")
    answers: int
    krippendorff_alpha: Coefficient
    fleiss_kappa: Coefficient
    classes: list[ClassKappa]
    pairs: list[PairKappa] = Field(description="Cohen's kappa, for the greatest overlaps.")


class TokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    scope: Scope = Field(description="Each of read, write and admin includes those before it.")
    project: str | None = Field(None, description="Limits the token to this project.")
    name: str = Field("", max_length=200, description="A note, such as who holds it.")


class Token(TokenRequest):
    id: str
    name: str
    created_at: str


class NewToken(Token):
    token: str = Field(description="The secret.")


class Tokens(BaseModel):
    tokens: list[Token]


class Problem(BaseModel):
    detail: str


ANNOTATIONS_BODY: dict[str, Any] = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"type": ["array", "object"], "items": {"type": "object"}},
            "example": [
                {"item": "img-7", "annotator": "p1", "value": "cat"},
                {"item": "img-8", "annotator": "p1", "retract": True},
                {"item": "img-9", "gold": True, "value": "dog"},
            ],
        },
        "application/x-ndjson": {"schema": {"type": "string"}},
        "application/msgpack": {"schema": {"type": "string", "format": "binary"}},
    },
}
