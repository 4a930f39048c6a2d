"""Projects and their settings, folded from the control topic."""

import logging
import re
import secrets
import threading
from dataclasses import dataclass, replace

import msgspec

from livetally.errors import SettingsError, quoted
from livetally.model import Model
from livetally.settings import Settings
from livetally_stream.errors import ConflictError, NotFoundError, StorageError
from livetally_stream.log.base import CONTROL_TOPIC, Log, Message, topic_of

logger = logging.getLogger(__name__)

FORMAT = 1

# No dots: they separate the parts of a topic's name, and Kafka confuses them with underscores.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


class _Versioned(msgspec.Struct):
    format: int


class _Declaration(_Versioned):
    project: str
    settings: Settings
    uid: str


@dataclass(frozen=True)
class Project:
    name: str
    uid: str  # tells this project from one of the same name in another log
    history: tuple[tuple[int, Model], ...]  # (log timestamp, model), oldest first

    @property
    def topic(self) -> str:
        return topic_of(self.name)

    @property
    def generation(self) -> int:
        return len(self.history)

    @property
    def model(self) -> Model:
        return self.history[-1][1]

    def model_at(self, timestamp: int) -> Model:
        """A message is judged by the settings of its time, so a rebuild judges it the same."""
        in_force = (model for since, model in reversed(self.history) if since <= timestamp)
        return next(in_force, self.history[0][1])

    def check_successor(self, model: Model) -> None:
        present = self.model.settings
        try:
            if model.settings.kind != present.kind:
                raise SettingsError(f"its kind is {present.kind}, and a kind cannot change")
            model.kind.check_follows(present)
        except SettingsError as error:
            raise ConflictError(f"project {self.name} exists: {error}") from None


class Projects:
    """Every process folds the same topic by the same rules, and so sees the same projects."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._position = 0
        self._projects: dict[str, Project] = {}
        self._unusable: dict[str, str] = {}  # why, for projects that this process cannot run

    def refresh(self) -> list[Project]:
        """Read the control topic to its end, and list every project."""
        ends = self._log.ends(CONTROL_TOPIC)
        with self._lock:
            for read in self._log.scan(CONTROL_TOPIC, {0: self._position}, ends):
                for message in read.messages:
                    self._fold(message)
                    self._position = message.offset + 1
            return list(self._projects.values())

    def get(self, name: str, *, fresh: bool = False) -> Project:
        if fresh or name not in self._projects:
            self.refresh()
        self._check_usable(name)
        if name not in self._projects:
            raise NotFoundError(f"there is no project {quoted(name)}; create it first")
        return self._projects[name]

    def declare(self, name: str, settings: Settings) -> tuple[Project, bool]:
        """Create a project or change its settings. Also says whether this call created it."""
        if not _NAME.fullmatch(name):
            raise SettingsError(
                f"{quoted(name)} cannot name a project: use 1 to 64 letters, digits, '-' and '_', "
                "starting with a letter or digit"
            )
        model = Model(settings)
        model.kind.check_complete()
        self.refresh()
        self._check_usable(name)
        existing = self._projects.get(name)
        if existing is None:
            self._log.create_project(name)
        elif existing.model.settings == model.settings:
            return existing, False
        else:
            existing.check_successor(model)
        declaration = _Declaration(FORMAT, name, model.settings, uid=secrets.token_hex(8))
        self._log.append(CONTROL_TOPIC, [(0, msgspec.json.encode(declaration))])
        project = self.get(name, fresh=True)
        project.check_successor(model)  # another replica's declaration may have come first
        return project, project.uid == declaration.uid

    def _check_usable(self, name: str) -> None:
        if name in self._unusable:
            raise StorageError(self._unusable[name])

    def _fold(self, message: Message) -> None:
        place = f"{CONTROL_TOPIC}, offset {message.offset},"
        try:
            found = msgspec.json.decode(message.value or b"", type=_Versioned).format
            if found > FORMAT:
                raise StorageError(f"{place} has format {found}; upgrade livetally to read it")
            declaration = msgspec.json.decode(message.value or b"", type=_Declaration)
        except ValueError as error:
            raise StorageError(f"{place} cannot be used by this version: {error}") from None
        name, project = declaration.project, self._projects.get(declaration.project)
        if name in self._unusable:
            return
        try:
            model = Model(declaration.settings)
        except SettingsError as error:
            # Such as a custom kind that is not installed here. The other projects go on.
            if project is None or project.model.settings.kind == declaration.settings.kind:
                self._unusable[name] = f"this installation cannot run project {name}: {error}"
                self._projects.pop(name, None)
                logger.error(self._unusable[name])
            return
        entry = (message.timestamp, model)
        if project is None:
            self._projects[name] = Project(name, declaration.uid, (entry,))
        elif project.model.settings != model.settings:
            try:
                project.check_successor(model)
            except ConflictError:
                return  # it lost a race, and its sender was told so
            self._projects[name] = replace(project, history=(*project.history, entry))
