"""One project, as the control topic describes it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from livetally.engine.model import Model
from livetally.errors import SettingsError, quoted
from livetally.kinds.labelled import Labelled
from livetally.settings import Settings
from livetally_stream.control.actions import Actions
from livetally_stream.control.entries import Compaction
from livetally_stream.control.erasing import Erasing, Subjects
from livetally_stream.control.games import USUAL_WORKING_SET, Play
from livetally_stream.control.marks import MARKS_KEPT, Mark
from livetally_stream.control.rules import Rules
from livetally_stream.control.webhooks import Webhook
from livetally_stream.errors import ConflictError
from livetally_stream.log.base import Positions, topic_of

OF_THE_SERVICE = ("partitions", "working_set", "play", "rules", "group")  # not the library's

_KEPT_IF_LEFT_OUT = ("aliases", "use_confidence", "starting_quality")
_NOT_IN_STATISTICS = dict.fromkeys(("settle", "use_confidence", "starting_quality"))


@dataclass(frozen=True)
class Project:
    name: str
    uid: str  # tells this project from one of the same name in another log
    history: tuple[tuple[int, Model], ...]  # (log timestamp, model), oldest first
    revision: int  # the control topic's position after its latest change
    born: int  # the revision that created it
    creator: str  # the uid of that entry
    starts: Positions  # what lies before was compacted, or was of a deleted project of this name
    generation: int = 1  # rises when statistics made before would no longer fit
    bans: frozenset[str] = frozenset()  # those whose ban in `actions` stands
    partitions: int | None = None  # the most that a declaration has asked for
    topics: Mapping[str, str] = field(default_factory=dict)  # their identities in the log
    chosen_working_set: int | None = None
    play: Play = field(default_factory=Play)
    player_key: str = field(default="", repr=False)  # signs players' tokens
    webhooks: Mapping[str, Webhook] = field(default_factory=dict, repr=False)
    declaration: str = ""  # the uid of the entry that last gave it settings
    marks: tuple[Mark, ...] = ()
    decision_starts: Positions = field(default_factory=dict)  # like `starts`
    is_restoring: bool = False
    audit_size: int = 0  # that the last draw is to reach
    rules: Rules = ()
    group: str | None = None  # "" keeps it out of the group of a file's questions
    actions: Actions = field(default_factory=Actions, repr=False, compare=False)
    erasing: Erasing = field(default_factory=Erasing, repr=False)

    @property
    def started_at(self) -> int:
        """The control topic's position at which the project was created or last compacted.

        Compacting rewrites the project's log without its outdated records. Whatever Redis held for
        the project before that position is discarded.
        """
        return max(self.born, self.erasing.compacted_at)

    @property
    def working_set(self) -> int:
        """How many items are worked on at a time, or 0 if there is no such bound."""
        if self.chosen_working_set is not None:
            return self.chosen_working_set
        return USUAL_WORKING_SET if self.model.rule else 0

    @property
    def has_one_home(self) -> bool:
        """Whether all the project's items are stored in one partition, as in a pairwise project.

        There, a comparison and the two competitors that it compares must be written in one Redis
        commit.
        """
        return self.model.kind.compares

    @property
    def topic(self) -> str:
        return topic_of(self.name)

    @property
    def decisions_topic(self) -> str:
        return topic_of(self.name, "decisions")

    def decisions_from(self, ends: Positions) -> dict[int, int]:
        """Return the offsets at which the project's decisions begin in its decisions topic.

        A decision is a change of an item's state, such as settling. `ends` has the topic's present
        end offsets. A partition that now ends before its recorded start must have been recreated,
        so it is left out.
        """
        return {at: it for at, it in self.decision_starts.items() if it <= ends.get(at, 0)}

    @property
    def model(self) -> Model:
        return self.history[-1][1]

    def described(self) -> dict[str, Any]:
        """Return the project's name and all its settings, in the form that a PUT takes."""
        settings = self.model.settings
        return {
            "project": self.name,
            **msgspec.to_builtins(settings),
            "aliases": settings.aliases or {},
            "starting_quality": settings.starting_quality or {},
            "partitions": self.partitions,
            # Null, not 0, if there is no rule: adding a rule must then bring the usual working set.
            "working_set": self.working_set or self.chosen_working_set,
            "play": msgspec.to_builtins(self.play),
            "rules": msgspec.json.decode(msgspec.json.encode(self.rules)),
            "group": self.group,
        }

    @property
    def unfinished_restore(self) -> str | None:
        """Why the project may hold only part of its backup, or None if it is whole."""
        if not self.is_restoring:
            return None
        return (
            f"the restore of project {self.name} has not finished; if it was interrupted, delete "
            "the project and restore the backup again"
        )

    def check_restored(self) -> None:
        """Raise ConflictError if the project holds only part of a backup."""
        if reason := self.unfinished_restore:
            raise ConflictError(reason)

    def with_mark(self, mark: Mark) -> "Project":
        return replace(self, marks=(*self.marks, mark)[-MARKS_KEPT:])

    def with_compaction(self, entry: Compaction, revision: int) -> "Project":
        """Return the project as it is once its log is compacted and starts at later offsets.

        A compaction copies the records still in force to the end of the log, and deletes the
        originals. Any annotators whom it erased are removed from the returned project.
        """
        erased = Subjects.of(self.erasing.requests_up_to(entry.covers)).annotators
        return replace(
            self,
            revision=revision,
            starts=entry.starts,
            decision_starts=entry.decision_starts,
            erasing=replace(self.erasing, compaction=entry, compacted_at=revision),
            bans=self.bans - erased,
            actions=self.actions.without(erased),
            marks=tuple(
                it for it in self.marks if it.type == "settings" or it.subject not in erased
            ),
        )

    def model_at(self, timestamp: int) -> Model:
        """Return the model that was in force at this log time, in milliseconds.

        A message's records are validated by the settings that applied when it was logged, so
        replaying the log accepts the same records as before.
        """
        in_force = (model for since, model in reversed(self.history) if since <= timestamp)
        return next(in_force, self.history[0][1])

    def completed(self, settings: Settings) -> Settings:
        """Return `settings` with omitted fields, such as `aliases`, kept as they are now."""
        present = self.model.settings
        if settings.kind != present.kind:
            return settings
        left_out = (name for name in _KEPT_IF_LEFT_OUT if getattr(settings, name) is None)
        return msgspec.structs.replace(settings, **{it: getattr(present, it) for it in left_out})

    def check_successor(self, model: Model) -> None:
        present = self.model.settings
        try:
            if model.settings.kind != present.kind:
                raise SettingsError(f"its kind is {present.kind}, and a kind cannot change")
            model.kind.check_follows(present)
        except SettingsError as error:
            raise ConflictError(f"project {self.name} exists: {error}") from None

    def check_keeps_labels(self, model: Model) -> None:
        """Raise ConflictError if the new model's classes lack a label that was allowed before."""
        earlier = (it.kind for _, it in self.history if isinstance(it.kind, Labelled))
        self.check_has_classes_for({it for kind in earlier for it in kind.possible_labels()}, model)

    def check_has_classes_for(self, labels: Iterable[str], model: Model) -> None:
        """Raise ConflictError if the model has classes, and one of these labels fits none."""
        kind = model.kind
        if isinstance(kind, Labelled) and kind.classes and (lost := kind.unknown_labels(labels)):
            raise ConflictError(
                f"project {self.name} has the labels {quoted(sorted(lost))}; "
                "make each a class, or an alias of one"
            )

    def with_model(self, model: Model, since: int, revision: int) -> "Project":
        old, new = (
            msgspec.structs.replace(it.settings, **_NOT_IN_STATISTICS) for it in (self.model, model)
        )
        return replace(
            self,
            history=(*self.history, (since, model)),
            revision=revision,
            generation=self.generation + (old != new),
        )
