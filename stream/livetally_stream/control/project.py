"""One project, as the control topic describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from livetally.engine.model import Model
from livetally.errors import SettingsError
from livetally.settings import NEWER_FIELDS, Settings
from livetally_stream.adapters.log import Positions, topic_of
from livetally_stream.control.games import USUAL_WORKING_SET, Play
from livetally_stream.control.marks import MARKS_KEPT, Mark
from livetally_stream.control.webhooks import Webhook
from livetally_stream.errors import ConflictError

OF_THE_SERVICE = ("partitions", "working_set", "play")  # settings that the library lacks

_NOT_IN_STATISTICS = dict.fromkeys(("settle", "use_confidence", "starting_quality"))


@dataclass(frozen=True)
class Project:
    name: str
    uid: str  # tells this project from one of the same name in another log
    history: tuple[tuple[int, Model], ...]  # (log timestamp, model), oldest first
    revision: int  # the control topic's position after its latest change
    born: int  # the revision that created it
    creator: str  # the uid of that entry
    starts: Positions  # what lies before belonged to a deleted project of this name
    generation: int = 1  # rises when statistics made before would no longer fit
    bans: frozenset[str] = frozenset()
    partitions: int | None = None  # the most that a declaration has asked for
    topics: Mapping[str, str] = field(default_factory=dict)  # their identities in the log
    has_old_defaults: bool = False  # whether 0.1.0 created it
    has_working_set: bool = False  # by default, once it has a settle rule
    chosen_working_set: int | None = None
    chosen_play: Play | None = None
    player_key: str = field(default="", repr=False)  # signs players' tokens
    webhooks: Mapping[str, Webhook] = field(default_factory=dict, repr=False)
    declaration: str = ""  # the uid of the entry that last gave it settings
    marks: tuple[Mark, ...] = ()

    @property
    def working_set(self) -> int:
        """How many items are worked on at a time, or 0 if there is no such bound."""
        if self.chosen_working_set is not None:
            return self.chosen_working_set
        return USUAL_WORKING_SET if self.has_working_set and self.model.rule else 0

    @property
    def play(self) -> Play:
        return self.chosen_play or Play()

    @property
    def has_one_home(self) -> bool:
        """Whether all its items are in one partition, as pairs and their competitors must be."""
        return self.model.kind.compares

    @property
    def topic(self) -> str:
        return topic_of(self.name)

    @property
    def model(self) -> Model:
        return self.history[-1][1]

    def described(self) -> dict[str, Any]:
        """Return its name and settings, as the API shows them."""
        # Newer fields only if chosen: 0.1.0 passes this to its `create_project`, which lacks them.
        fields = msgspec.to_builtins(self.model.settings) | {
            "partitions": self.partitions,
            "working_set": self.chosen_working_set,
            "play": msgspec.to_builtins(self.chosen_play),
        }
        if fields["use_confidence"] is not self.has_old_defaults:
            fields["use_confidence"] = None
        unchosen = {name for name in (*NEWER_FIELDS, *OF_THE_SERVICE) if fields[name] is None}
        return {"project": self.name} | {it: fields[it] for it in fields if it not in unchosen}

    def described_in_full(self) -> dict[str, Any]:
        """Also give the settings that it has by default, where a new project's could differ."""
        implied = {"use_confidence": self.model.settings.use_confidence}
        return (
            self.described()
            | implied
            | ({} if self.has_working_set else {"working_set": self.working_set})
        )

    def with_mark(self, mark: Mark) -> "Project":
        return replace(self, marks=(*self.marks, mark)[-MARKS_KEPT:])

    def model_at(self, timestamp: int) -> Model:
        """Return the model in force at this log time, by which a rebuild too checks a message."""
        in_force = (model for since, model in reversed(self.history) if since <= timestamp)
        return next(in_force, self.history[0][1])

    def completed(self, settings: Settings) -> Settings:
        """Fill in what new settings leave out, so that an older program's request changes none."""
        present = self.model.settings
        if settings.kind != present.kind:
            return settings
        kept = {it: getattr(present, it) for it in NEWER_FIELDS if getattr(settings, it) is None}
        if not settings.method and self.has_old_defaults and present.method != "auto":
            kept["method"] = "dawid-skene"
        return msgspec.structs.replace(settings, **kept)

    def check_successor(self, model: Model) -> None:
        present = self.model.settings
        try:
            if model.settings.kind != present.kind:
                raise SettingsError(f"its kind is {present.kind}, and a kind cannot change")
            model.kind.check_follows(present)
        except SettingsError as error:
            raise ConflictError(f"project {self.name} exists: {error}") from None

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
