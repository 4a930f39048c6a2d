"""Builds every project's present settings by applying the control topic's entries in order."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from livetally.engine.model import Model
from livetally.errors import SettingsError
from livetally.settings import Settings
from livetally_stream.control.entries import (
    Action,
    AuditSize,
    Ban,
    Compaction,
    ControlEntry,
    Declaration,
    Dropped,
    Erasure,
    Merge,
    PlayerKey,
    ProjectDeletion,
    Purged,
    Restoring,
    SharedSettings,
    TopicIdentities,
    Unban,
    WebhookAddition,
    WebhookRemoval,
)
from livetally_stream.control.marks import Mark
from livetally_stream.control.project import Project
from livetally_stream.errors import ConflictError
from livetally_stream.log.base import CONTROL_TOPIC, Log, Message, Positions

logger = logging.getLogger(__name__)

_OF_THE_METHOD: dict[str, Any] = {
    "method": None,
    "options": {},
    "settle": None,
    "starting_quality": None,
}


class _StandIn(Model):
    """A placeholder model for settings that this installation cannot run, such as a custom method.

    It parses values as the real kind would, if that kind is installed. So later entries are
    accepted or skipped just as in a process that can run the settings.
    """

    def __init__(self, settings: Settings) -> None:
        try:
            super().__init__(msgspec.structs.replace(settings, **_OF_THE_METHOD))
        except SettingsError:
            super().__init__(Settings())
        self.settings = msgspec.structs.replace(settings, classes=self.settings.classes)

    def __reduce__(self) -> tuple[type[Model], tuple[Settings]]:
        return _StandIn, (self.settings,)


class Catalog:
    """All the projects as of some position in the control topic. Every process builds the same."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.projects: dict[str, Project] = {}
        self.deleted: dict[str, Project] = {}  # the last of each name to be deleted
        self.unusable: dict[str, str] = {}  # why, for projects that this process cannot run
        self.undropped: dict[str, int] = {}  # the revisions of the deletions that are unfinished
        self.dropped_at = 0  # the revision of the last `Dropped`
        self.purged_to = 0  # and the last one that a purge has covered

    def stands(self, name: str, declaration: str | None) -> bool:
        """Return whether `declaration` is the id of the entry that last set a project's settings.

        `name` is the project's name. A `declaration` of "" gives True only if that project does not
        exist, and None always gives True.
        """
        project = self.projects.get(name)
        return declaration in (None, project.declaration if project else "")

    def fold(self, entry: ControlEntry, message: Message) -> None:
        """Apply an entry to the projects. An entry for a project that has gone changes nothing."""
        projects, revision, logged = self.projects, message.offset + 1, message.timestamp / 1000
        match entry:
            case Declaration(name) if self.stands(name, entry.replaces):
                self._fold_declaration(entry, message.timestamp, revision)
            case ProjectDeletion(name, starts) if it := projects.get(name, self.deleted.get(name)):
                self.deleted[name] = replace(it, revision=revision, starts=starts)
                projects.pop(name, None)
                self.unusable.pop(name, None)
                self.undropped[name] = revision
                self._log.pin(it.topic, "")
            case SharedSettings(name) if it := projects.get(name):
                projects[name] = _with_mark_of_changes(it, _with_shared(it, entry), logged)
            case Action(name) if it := projects.get(name):
                if it.actions.add(entry, revision, logged):
                    projects[name] = _with_action(it, entry, revision, logged)
            case Erasure(name) if it := projects.get(name):
                projects[name] = replace(it, erasing=it.erasing.with_request(entry, revision))
            case Compaction(name, follows) if (it := projects.get(name)) and entry.id:
                if follows == it.started_at:
                    projects[name] = it.with_compaction(entry, revision)
            case Compaction(name, id="") if name not in projects and (it := self.deleted.get(name)):
                self.deleted[name] = replace(
                    it,
                    starts=_latest(it.starts, entry.starts),
                    decision_starts=_latest(it.decision_starts, entry.decision_starts),
                )
            case Dropped(name, covers):
                self.dropped_at = revision
                if self.undropped.get(name, 0) <= covers:
                    self.undropped.pop(name, None)
                if it := projects.get(name):
                    projects[name] = replace(it, erasing=it.erasing.with_drop(covers, revision))
            case Purged(covers):
                self.purged_to = max(self.purged_to, covers)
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
        return next((it for it in self.projects.values() if it.creator == uid), None)

    def _with_topics(self, project: Project, identities: Mapping[str, str]) -> Project:
        self._log.pin(project.topic, identities.get(project.topic, ""))
        return replace(project, topics=identities)

    def _fold_declaration(self, entry: Declaration, since: int, revision: int) -> None:
        name, settings, project = entry.project, entry.settings, self.projects.get(entry.project)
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
            uid, starts, decision_starts = entry.uid, entry.starts, entry.decision_starts
            if earlier := self.deleted.get(name):
                uid = earlier.uid
                # A topic that has been deleted and created again starts its offsets afresh.
                same = {it for it, _ in earlier.topics.items() & entry.topics.items()}
                if earlier.topic in same or not (starts and entry.topics):
                    starts = _latest(starts, earlier.starts)
                if earlier.decisions_topic in same or not entry.topics:
                    decision_starts = _latest(decision_starts, earlier.decision_starts)
            project = Project(name, uid, ((since, model),), revision, revision, entry.uid, starts)
            project = replace(project, decision_starts=decision_starts)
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
            self.unusable[name] = fault
            logger.error(fault)
        project = with_choices(project, entry)
        before = self.projects.get(name, project)
        self.projects[name] = _with_mark_of_changes(before, project, since / 1000)
        if not fault and self.unusable.pop(name, ""):
            logger.warning("project %s has since been given settings that can be run", name)


def with_choices(project: Project, entry: Declaration) -> Project:
    """Return the project updated with those of the entry's settings that affect no estimate.

    Those settings are how many items are worked on at a time, the players' settings, the rules and
    the group.
    """
    size = project.chosen_working_set if entry.working_set is None else entry.working_set
    project = replace(project, chosen_working_set=size, play=entry.play or project.play)
    return _with_shared(project, entry)


def _with_shared(project: Project, entry: Declaration | SharedSettings) -> Project:
    return replace(
        project,
        rules=project.rules if entry.rules is None else entry.rules,
        group=project.group if entry.group is None else entry.group,
        declaration=entry.uid,
    )


def _with_action(project: Project, action: Action, revision: int, logged: float) -> Project:
    """Return the project as it is after a ban, merge or other action on an annotator.

    A merge, or the start or end of a ban, records `revision`, the action's position in the control
    topic, as the project's latest change. That has its estimates recomputed.
    """
    if isinstance(action, Merge):
        return replace(project, revision=revision)
    is_ban, who = isinstance(action, Ban), action.annotator
    if not isinstance(action, Ban | Unban) or is_ban == (who in project.bans):
        return project
    project = project.with_mark(Mark(logged, "ban" if is_ban else "unban", who))
    return replace(project, bans=project.bans ^ {who}, revision=revision)


def _with_mark_of_changes(before: Project, after: Project, logged: float) -> Project:
    changed = changed_settings(before, after)
    return after.with_mark(Mark(logged, "settings", ", ".join(changed))) if changed else after


def _latest(some: Positions, others: Positions) -> dict[int, int]:
    return {at: max(some.get(at, 0), others.get(at, 0)) for at in {*some, *others}}


def changed_settings(before: Project, after: Project) -> list[str]:
    """List the names of the settings that differ between two versions of a project."""
    old, new = before.described(), after.described()
    return [name for name in new if old[name] != new[name]]
