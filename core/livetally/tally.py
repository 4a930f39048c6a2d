"""`Tally`: the live engine inside the caller's process, with no server."""

from collections.abc import Mapping, Sequence
from typing import Any

from livetally.engine.explain.weighing import with_answers
from livetally.engine.memory import MemoryProject
from livetally.engine.model import Model
from livetally.io.readers import python_data
from livetally.records.fields import parse_id
from livetally.records.intake import Intake, Skipped
from livetally.records.pairs import pairs_with
from livetally.records.stamps import limit_times
from livetally.settings import Settings


class Tally:
    """Keeps estimates current as annotations arrive, inside your own process.

    The cost of an annotation does not grow with the number before it. Estimates are approximate
    until the next `resync`, which refits them to all the answers. Use a tally from one thread at a
    time. It can be pickled.

    >>> tally = Tally(kind="binary", classes=["cat", "dog"])
    >>> [state] = tally.add({"item": "img-7", "annotator": "p1", "value": "cat"})
    >>> state["estimate"], round(state["confidence"], 2)
    ('cat', 0.67)
    >>> [state] = tally.add({"item": "img-7", "annotator": "p1", "retract": True})
    >>> state["state"], tally.item("img-7")
    ('deleted', None)

    Args:
        settle: The rule for each item's `state`, as a mapping such as `{"confidence": 0.9}`.
        auto_resync: Whether to resync each time the annotations have grown by a tenth.

    The other arguments are those of `fit`. Send gold and audits to `add`, as records.
    """

    def __init__(
        self,
        kind: str = "categorical",
        method: str | None = None,
        *,
        classes: Sequence[object] | None = None,
        positive: object = None,
        options: Mapping[str, object] | None = None,
        settle: Mapping[str, object] | None = None,
        aliases: Mapping[Any, object] | None = None,
        use_confidence: bool | None = None,
        starting_quality: Any = None,
        strict: bool = False,
        auto_resync: bool = True,
    ) -> None:
        qualities = python_data.table_as_dicts(starting_quality)
        model = Model(
            Settings.of(
                kind, method, classes, positive, options, settle, aliases, use_confidence, qualities
            )
        )
        self._project = MemoryProject(model, auto_resync=auto_resync)
        self._intake = Intake(model.kind)
        self._settings, self._strict = model.settings, strict

    @property
    def exact(self) -> bool:
        """Whether every estimate is known to equal that of a full refit to all the answers."""
        return self._project.exact

    def add(self, data: Any) -> list[dict[str, Any]]:
        """Apply a record, records or a table, and return the items' states that changed.

        An answer that does not fit its item, such as a mask of the wrong size, raises no error: it
        is not counted, and is listed in that item's `set_aside`. If the kind is binary and no
        `classes` were given, a third distinct label raises `SettingsError`, and none of that call's
        records are added.
        """
        skipped = Skipped("record", strict=self._strict)
        parsed = self._intake.parse([*python_data.records(data, self._settings)], skipped)
        limit_times(parsed.singly, self._intake.now)
        changed = self._project.apply(parsed.edits())
        skipped.warn(stacklevel=2)
        return changed

    def resync(self) -> list[dict[str, Any]]:
        """Refit the model to all the answers, and return the items' states that changed.

        `add` only approximates that fit. Afterwards, the estimates equal those of `aggregate`.
        """
        return self._project.resync()

    def item(self, item: str | int, *, answers: bool = False) -> dict[str, Any] | None:
        """Return an item's state, or None if it has no counted answer, gold or metadata.

        With `answers`, the state also lists the item's answers, each with its present weight.
        """
        name = parse_id(item, "item")
        stored = self._project.stored.get(name)
        if not stored or not stored.exists:
            return None
        if not answers:
            return stored.state(name)
        items, pairs = self._project.stored, [*self._project.items_using(0, [pairs_with(name)])]
        return with_answers(
            self._project, name, stored, pairs, lambda ids: {it: items[it] for it in ids}
        )

    def items(self) -> list[dict[str, Any]]:
        """Return every item's state, in order of id."""
        return self._project.item_states()

    def annotator(self, annotator: str | int) -> dict[str, Any] | None:
        """Return an annotator's quality, count and flag, or None if no answer of theirs counts."""
        return next(iter(self._project.annotator_states([parse_id(annotator, "annotator")])), None)

    def annotators(self) -> list[dict[str, Any]]:
        """Return every annotator's quality, count and flag, in order of id."""
        return self._project.annotator_states(self._project.answer_counts)

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, without the parser's `Kind`, which cannot be pickled."""
        return self.__dict__ | {"_intake": vars(self._intake) | {"kind": None}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_intake": Intake(kind := state["_project"].declared.kind)}
        vars(self._intake).update(state["_intake"], kind=kind)
