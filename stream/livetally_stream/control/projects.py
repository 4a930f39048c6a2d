"""Projects and their settings, folded from the control topic."""

import logging
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from livetally.engine.model import Model
from livetally.errors import SettingsError, quoted
from livetally.settings import Settings
from livetally_stream import limits
from livetally_stream.control.entries import (
    AuditSize,
    Ban,
    ControlEntry,
    Declaration,
    PlayerKey,
    ProjectDeletion,
    Restoring,
    TopicIdentities,
    Unban,
    WebhookAddition,
    WebhookRemoval,
    check_name,
)
from livetally_stream.control.games import Play
from livetally_stream.control.marks import Mark
from livetally_stream.control.project import Project
from livetally_stream.control.topic import ControlTopic
from livetally_stream.control.webhooks import Webhook
from livetally_stream.errors import ConflictError, NotFoundError, StaleError, StorageError
from livetally_stream.log.base import CONTROL_TOPIC, Log, Message, Positions, topic_of

logger = logging.getLogger(__name__)

_OF_THE_METHOD: dict[str, Any] = {
    "method": None,
    "options": {},
    "settle": None,
    "starting_quality": None,
}


class _StandIn(Model):
    """Takes the place of settings that this installation cannot run, such as an unknown method.

    It reads values as their kind does, so the history folds as it does where they can be run.
    """

    def __init__(self, settings: Settings) -> None:
        try:
            super().__init__(msgspec.structs.replace(settings, **_OF_THE_METHOD))
        except SettingsError:
            super().__init__(Settings())
        self.settings = msgspec.structs.replace(settings, classes=self.settings.classes)

    def __reduce__(self) -> tuple[type[Model], tuple[Settings]]:
        return _StandIn, (self.settings,)


class Projects:
    """Every project, as of the last read of the control topic, and the ways to change one."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.control = ControlTopic(log, self._fold)
        self._projects: dict[str, Project] = {}
        self._deleted: dict[str, Project] = {}  # the last of each name to be deleted
        self._unusable: dict[str, str] = {}  # why, for projects that this process cannot run

    def refresh(self) -> list[Project]:
        """Read the control topic to its end, and list every project."""
        self.control.refresh()
        return self.known()

    def known(self) -> list[Project]:
        """List the projects as of the last refresh."""
        return [it for it in list(self._projects.values()) if it.name not in self._unusable]

    def find(self, name: str) -> Project | None:
        """Return a project as of the last refresh, without reading the log."""
        return self._projects.get(name)

    def find_usable(self, name: str) -> Project | None:
        """Return a project if `get` would do so without reading the log."""
        return None if name in self._unusable else self._projects.get(name)

    def get(self, name: str, *, fresh: bool = False) -> Project:
        if fresh or not self.find_usable(name):
            self.refresh()
        if fault := self._unusable.get(name):
            raise StorageError(fault)
        if (project := self._projects.get(name)) is None:
            raise NotFoundError(f"there is no project {quoted(name)}; create it first")
        return project

    def declare(
        self,
        name: str,
        settings: Settings,
        partitions: int | None = None,
        working_set: int | None = None,
        play: Play | None = None,
        replaces: str | None = None,
        check_stored: Callable[[Project, Model], None] = lambda *_: None,
    ) -> tuple[Project, bool]:
        """Create a project, or change or grow it. Also says whether this call created it.

        With `replaces`, it is a compare-and-set on the project's `declaration`, or on "" for none.
        `check_stored` may raise if the project's stored answers would not fit the new model.
        """
        check_name(name)
        self.refresh()
        if not self._stands(name, replaces):
            raise _stale(name, replaces)
        if existing := self._projects.get(name):
            settings = existing.completed(settings)
        model = Model(settings)
        model.kind.check_complete()
        if model.kind.compares and (partitions or 1) > 1:
            raise SettingsError("a pairwise project has one partition, since its scores are linked")
        uid = secrets.token_hex(8)
        entry = Declaration(name, model.settings, uid, partitions, working_set, play, replaces)
        leftovers: dict[str, Positions] = {}
        if existing:
            # Only settings of the same kind may replace ones that cannot be run.
            if existing.model.settings.kind != model.settings.kind and name in self._unusable:
                raise StorageError(self._unusable[name])
            has_partitions = partitions in (None, existing.partitions)
            is_same = existing.model.settings == model.settings and has_partitions
            if is_same and not _changed_settings(existing, _with_choices(existing, entry)):
                return existing, False
            existing.check_successor(model)
            existing.check_keeps_labels(model)
            if name not in self._unusable:
                check_stored(existing, model)
            if not has_partitions:  # Redis will be wiped, and replayed into the new homes
                self._log.check_starts(existing.topic, existing.starts)
                self._grow(name, partitions)
        else:
            self._log.create_project(name, 1 if model.kind.compares else partitions)
            entry.topics = self._log.identities(name)
            self._grow(name, partitions)  # its topic may have been there already
            if name in self._deleted:  # a producer may have gone on writing since
                leftovers = self._log.project_ends(name)
                entry.starts = dict(leftovers[topic_of(name)])
                entry.decision_starts = dict(leftovers[topic_of(name, "decisions")])
        self.control.append(entry)
        if replaces is not None and not self._stands(name, entry.uid):
            raise _stale(name, replaces)
        project = self.get(name)
        if project.creator == entry.uid:  # or the winner's own messages might be among them
            self._erase(leftovers)
        project.check_successor(model)  # another replica's declaration may have come first
        return project, project.creator == entry.uid

    def set_ban(self, name: str, annotator: str, *, banned: bool) -> None:
        if (annotator in self.get(name, fresh=True).bans) != banned:
            self.control.append(Ban(name, annotator) if banned else Unban(name, annotator))

    def set_restoring(self, name: str, *, is_under_way: bool) -> None:
        self.control.append(Restoring(name, is_under_way))

    def set_audit_size(self, name: str, size: int) -> None:
        if self.get(name, fresh=True).audit_size != size:
            self.control.append(AuditSize(name, size))

    def add_webhook(self, name: str, webhook: Webhook) -> None:
        if len(self.get(name, fresh=True).webhooks) >= limits.WEBHOOKS:
            raise ConflictError(f"project {name} has {limits.WEBHOOKS} webhooks; remove one first")
        self.control.append(WebhookAddition(name, webhook))

    def webhook(self, name: str, webhook_id: str) -> Webhook:
        if (found := self.get(name, fresh=True).webhooks.get(webhook_id)) is None:
            raise NotFoundError(f"project {name} has no webhook {quoted(webhook_id)}")
        return found

    def remove_webhook(self, name: str, webhook: Webhook) -> None:
        self.control.append(WebhookRemoval(name, webhook.id))

    def with_player_key(self, name: str) -> Project:
        """Return the project, once it has a key. If several replicas make one, the first stands."""
        if not (project := self.get(name)).player_key:
            self.control.append(PlayerKey(project.creator, secrets.token_hex(32)))
        return self.get(name)

    def record_topics(self, project: Project, identities: Mapping[str, str]) -> None:
        self.control.append(TopicIdentities(project.creator, dict(identities)))

    def delete(self, name: str) -> Project:
        """Erase a project from the log, and return its last state. It can be repeated."""
        self.refresh()
        if name not in self._projects and name not in self._deleted:
            raise NotFoundError(f"there is no project {quoted(name)}")
        # Read first, so that nothing of a new project of this name can lie before them.
        ends = self._log.project_ends(name)
        self.control.append(ProjectDeletion(name, dict(ends[topic_of(name)])))
        self._erase(ends)
        return self._deleted[name]

    def _stands(self, name: str, declaration: str | None) -> bool:
        project = self._projects.get(name)
        return declaration in (None, project.declaration if project else "")

    def _grow(self, name: str, partitions: int | None) -> None:
        """Give the project's annotations topic this many partitions, if a number is given."""
        if partitions is None:
            return
        present = len(self._log.ends(topic_of(name)))
        if partitions < present:
            raise ConflictError(
                f"the topic of project {name} has {present} partitions, and Kafka cannot remove "
                f"any; ask for {present} or more, or send its export to a project of another name"
            )
        if partitions > present:
            self._log.grow(topic_of(name), partitions)

    def _erase(self, ends: Mapping[str, Positions]) -> None:
        for topic, positions in ends.items():
            self._log.erase(topic, positions)

    def _fold(self, entry: ControlEntry, message: Message) -> None:
        """Apply an entry to the projects. An entry for a project that has gone changes nothing."""
        projects, revision, time = self._projects, message.offset + 1, message.timestamp / 1000
        match entry:
            case Declaration(name) if self._stands(name, entry.replaces):
                self._fold_declaration(entry, message.timestamp, revision)
            case ProjectDeletion(name, starts) if it := projects.get(name, self._deleted.get(name)):
                self._deleted[name] = replace(it, revision=revision, starts=starts)
                projects.pop(name, None)
                self._unusable.pop(name, None)
                self._log.pin(it.topic, "")
            case Ban(name, annotator) if it := projects.get(name):
                it = it.with_mark(Mark(time, "ban", annotator))
                projects[name] = replace(it, bans=it.bans | {annotator}, revision=revision)
            case Unban(name, annotator) if it := projects.get(name):
                it = it.with_mark(Mark(time, "unban", annotator))
                projects[name] = replace(it, bans=it.bans - {annotator}, revision=revision)
            case Restoring(name, is_under_way) if it := projects.get(name):
                projects[name] = replace(it, is_restoring=is_under_way, revision=revision)
            case AuditSize(name, size) if it := projects.get(name):
                projects[name] = replace(it, audit_size=size)
            case WebhookAddition(name, webhook) if it := projects.get(name):
                added = {webhook.id: msgspec.structs.replace(webhook, revision=revision)}
                projects[name] = replace(it, webhooks={**it.webhooks, **added}, revision=revision)
            case WebhookRemoval(name, removed) if it := projects.get(name):
                kept = {id: webhook for id, webhook in it.webhooks.items() if id != removed}
                projects[name] = replace(it, webhooks=kept, revision=revision)
            case TopicIdentities(uid, identities) if it := self._created_by(uid):
                projects[it.name] = self._with_topics(it, identities)
            case PlayerKey(uid, key) if it := self._created_by(uid):
                projects[it.name] = replace(it, player_key=it.player_key or key)

    def _created_by(self, uid: str) -> Project | None:
        return next((it for it in self._projects.values() if it.creator == uid), None)

    def _with_topics(self, project: Project, identities: Mapping[str, str]) -> Project:
        self._log.pin(project.topic, identities.get(project.topic, ""))
        return replace(project, topics=identities)

    def _fold_declaration(self, entry: Declaration, since: int, revision: int) -> None:
        name, settings, project = entry.project, entry.settings, self._projects.get(entry.project)
        try:
            model, fault = Model(settings), ""
            model.kind.check_complete()
        except SettingsError as error:
            # Such as a custom kind that is not installed here. The other projects go on.
            model, fault = (
                _StandIn(settings),
                f"this installation cannot run project {name}: {error}",
            )
        if project is None:
            uid, starts = entry.uid, dict(entry.starts)
            if earlier := self._deleted.get(name):
                uid = earlier.uid
                # A topic that has been deleted and created again starts its offsets afresh.
                is_same = earlier.topics.get(earlier.topic) == entry.topics.get(earlier.topic)
                ends = earlier.starts if is_same or not starts else {}
                starts |= {at: max(end, starts.get(at, 0)) for at, end in ends.items()}
            project = Project(name, uid, ((since, model),), revision, revision, entry.uid, starts)
            project = replace(project, decision_starts=entry.decision_starts)
            project = self._with_topics(project, entry.topics)
        elif project.model.settings != model.settings:
            try:
                project.check_successor(model)
            except ConflictError as error:  # as if it lost a race, and its sender was told so
                logger.warning("%s, offset %d, is skipped: %s", CONTROL_TOPIC, revision - 1, error)
                return
            project = project.with_model(model, since, revision)
        if (entry.partitions or 0) > (project.partitions or 0):
            project = replace(project, partitions=entry.partitions, revision=revision)
        if fault:
            self._unusable[name] = fault
            logger.error(fault)
        project = replace(_with_choices(project, entry), declaration=entry.uid)
        if changed := _changed_settings(self._projects.get(name, project), project):
            project = project.with_mark(Mark(since / 1000, "settings", ", ".join(changed)))
        self._projects[name] = project
        if not fault and self._unusable.pop(name, ""):
            logger.warning("project %s has since been given settings that can be run", name)


def _with_choices(project: Project, entry: Declaration) -> Project:
    """Apply an entry's settings for asking and playing. Workers never read those."""
    size = project.chosen_working_set if entry.working_set is None else entry.working_set
    return replace(project, chosen_working_set=size, play=entry.play or project.play)


def _changed_settings(before: Project, after: Project) -> list[str]:
    old, new = before.described(), after.described()
    return [name for name in new if old[name] != new[name]]


def _stale(name: str, replaces: str | None) -> StaleError:
    if not replaces:
        return StaleError(f"there is already a project {name}")
    return StaleError(f"project {name} has been changed or deleted since its settings were read")
