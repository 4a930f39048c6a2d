"""Looks up projects, and changes them by appending to the control topic."""

import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import islice

import msgspec

from livetally.engine.model import Model
from livetally.errors import SettingsError, quoted
from livetally.settings import Settings
from livetally_stream import limits
from livetally_stream.control import groups
from livetally_stream.control.actions import LIFTED_BY
from livetally_stream.control.catalog import Catalog, changed_settings, with_choices
from livetally_stream.control.entries import (
    Action,
    AuditSize,
    Ban,
    Compaction,
    Declaration,
    Erasure,
    PlayerKey,
    ProjectDeletion,
    Restoring,
    SharedSettings,
    TopicIdentities,
    WebhookAddition,
    WebhookRemoval,
    check_name,
)
from livetally_stream.control.games import Play
from livetally_stream.control.project import Project
from livetally_stream.control.rules import Rules
from livetally_stream.control.topic import ControlTopic
from livetally_stream.control.webhooks import Webhook
from livetally_stream.errors import ConflictError, NotFoundError, StaleError, StorageError
from livetally_stream.log.base import CONTROL_TOPIC, Log, NewMessage, Positions, topic_of

_ENTRIES_AN_APPEND = 1000


class Projects:
    """Looks up projects as of the last read of the control topic, and logs changes to them."""

    def __init__(self, log: Log) -> None:
        self._log, self._catalog = log, Catalog(log)
        self.control = ControlTopic(log, lambda *it: self._catalog.fold(*it), self._fold_again)

    def refresh(self) -> list[Project]:
        """Read the control topic to its end, and list every project."""
        self.control.refresh()
        return self.known()

    def known(self) -> list[Project]:
        """List the projects as of this process's last read of the control topic."""
        return [
            it
            for it in list(self._catalog.projects.values())
            if it.name not in self._catalog.unusable
        ]

    def unfinished_deletions(self) -> dict[str, int]:
        """Find the deleted projects whose data may still be stored.

        Returns the position of each deletion in the control topic, by project name.
        """
        return dict(self._catalog.undropped)

    @property
    def needs_purge(self) -> bool:
        """Whether something that was erased may still be in the control topic, or in a file."""
        return self._catalog.dropped_at > self._catalog.purged_to

    def is_erasing(self, project: Project) -> bool:
        return (
            bool(project.erasing.requests) or project.erasing.dropped_at > self._catalog.purged_to
        )

    def find(self, name: str) -> Project | None:
        """Return a project as of the last read of the control topic, without reading it again."""
        return self._catalog.projects.get(name)

    def find_usable(self, name: str) -> Project | None:
        """Return a project as of the last read of the control topic, or None if it is unknown.

        It is also None if this installation cannot run the project, as when it lacks its method.
        """
        return None if name in self._catalog.unusable else self._catalog.projects.get(name)

    def get(self, name: str, *, fresh: bool = False) -> Project:
        if fresh or not self.find_usable(name):
            self.refresh()
        if fault := self._catalog.unusable.get(name):
            raise StorageError(fault)
        if (project := self._catalog.projects.get(name)) is None:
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
        rules: Rules | None = None,
        group: str | None = None,
    ) -> tuple[Project, bool]:
        """Create a project or change its settings. Returns the project, and whether it is new.

        With `replaces`, this is a compare-and-set: it raises StaleError unless `replaces` is the id
        of the entry that last set the project's settings. Pass "" to require that the project is
        new. `check_stored` may raise if the project's stored answers would not fit the new model.

        `rules` apply to the project's whole group. A project that joins a group and gives no rules
        takes the group's.

        More `partitions` are first added to the annotations topic, and then recorded in the control
        topic. Whoever next opens the project in Redis then has it counted again from the log.
        """
        check_name(name)
        self.refresh()
        if not self._catalog.stands(name, replaces):
            raise _stale(name, replaces)
        if existing := self._catalog.projects.get(name):
            settings = existing.completed(settings)
        model = Model(settings)
        model.kind.check_complete()
        if model.kind.compares and (partitions or 1) > 1:
            raise SettingsError("a pairwise project has one partition, since its scores are linked")
        uid = secrets.token_hex(8)
        entry = Declaration(name, model.settings, uid, partitions, working_set, play, replaces)
        entry.rules, entry.group = rules, group
        leftovers: dict[str, Positions] = {}
        if existing:
            # Only settings of the same kind may replace ones that cannot be run.
            if (
                existing.model.settings.kind != model.settings.kind
                and name in self._catalog.unusable
            ):
                raise StorageError(self._catalog.unusable[name])
            has_partitions = partitions in (None, existing.partitions)
            is_same = existing.model.settings == model.settings and has_partitions
            if is_same and not changed_settings(existing, with_choices(existing, entry)):
                return self._share(existing, has_new_rules=rules is not None), False
            existing.check_successor(model)
            existing.check_keeps_labels(model)
            if name not in self._catalog.unusable:
                check_stored(existing, model)
            if not has_partitions:  # Redis will be wiped, and replayed into the new homes
                self._log.check_starts(existing.topic, existing.starts)
                self._grow(name, partitions)
        else:
            self._log.create_project(name, 1 if model.kind.compares else partitions)
            entry.topics = self._log.identities(name)
            self._grow(name, partitions)  # its topic may have been there already
            if name in self._catalog.undropped:
                self.empty_topics(name)
            if name in self._catalog.deleted:  # a producer may have gone on writing since
                leftovers = self._log.project_ends(name)
                entry.starts = dict(leftovers[topic_of(name)])
                entry.decision_starts = dict(leftovers[topic_of(name, "decisions")])
        self.control.append(entry)
        if replaces is not None and not self._catalog.stands(name, entry.uid):
            raise _stale(name, replaces)
        project = self.get(name)
        if project.creator == entry.uid:  # or the winner's own messages might be among them
            self._erase(leftovers)
        project.check_successor(model)  # another replica's declaration may have come first
        was_member = existing is not None and existing.group == project.group
        has_new_rules = bool(rules) or (was_member and rules is not None)
        return self._share(project, has_new_rules=has_new_rules), project.creator == entry.uid

    def members(self, name: str) -> list[Project]:
        """List a project, and then the others that share its rules and actions."""
        return groups.members(self.get(name), list(self._catalog.projects.values()))

    def join(self, name: str, group: str) -> bool:
        """Put a project in a group, unless its `group` is already set.

        Returns whether it joined.
        """
        if self.get(name).group is not None or self.get(name, fresh=True).group is not None:
            return False
        self.control.append(SharedSettings(name, secrets.token_hex(8), group=group))
        self._share(self.get(name), has_new_rules=False)
        return True

    def act(self, name: str, actions: Iterable[Action]) -> None:
        """Log bans, pauses or other actions on annotators, for the project and its whole group."""
        self._append_all(groups.for_each(self.members(name), actions))

    def stop(self, action: Action) -> None:
        """Ban or pause an annotator by hand, unless that would change nothing."""
        actions = self.get(action.project, fresh=True).actions
        found = actions.in_force(action.annotator, type(action), time.time())
        if not found or found.until != action.until or action.reason not in ("", found.reason):
            self.act(action.project, [action])

    def lift(self, name: str, annotator: str, sort: type[Action]) -> None:
        """End an annotator's ban or pause, if they have one."""
        if found := self.get(name, fresh=True).actions.in_force(annotator, sort, time.time()):
            self.act(name, [LIFTED_BY[sort](name, annotator, found.rule)])

    def set_ban(self, name: str, annotator: str, *, banned: bool) -> None:
        if banned:
            self.stop(Ban(name, annotator))
        else:
            self.lift(name, annotator, Ban)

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
        """Return the project, first giving it a key to sign players' tokens if it has none.

        If several API replicas make a key at once, the first in the log stands.
        """
        if not (project := self.get(name)).player_key:
            self.control.append(PlayerKey(project.creator, secrets.token_hex(32)))
        return self.get(name)

    def record_topics(self, project: Project, identities: Mapping[str, str]) -> None:
        self.control.append(TopicIdentities(project.creator, dict(identities)))

    def delete(self, name: str) -> Project:
        """Delete a project, and return its last state. Calling this again is safe."""
        self.refresh()
        if name not in self._catalog.projects and name not in self._catalog.deleted:
            raise NotFoundError(f"there is no project {quoted(name)}")
        ends = self._log.project_ends(name)
        self.control.append(ProjectDeletion(name, dict(ends[topic_of(name)])))
        return self._catalog.deleted[name]

    def request_erasure(
        self, name: str, annotators: Iterable[str] = (), items: Iterable[str] = ()
    ) -> None:
        """Request that these annotators and items be erased from the project's log.

        Any ids that were merged with the annotators' are erased too.
        """
        actions = self.get(name, fresh=True).actions
        ids = {id for annotator in annotators for id in actions.ids_of_person(annotator)}
        self.control.append(Erasure(name, sorted(ids), [*items]))

    def request_erasure_from_all(self, annotator: str) -> list[str]:
        """Request that a person be erased from every project, and return the projects' names.

        That includes projects which this installation cannot run, as when it lacks their method.
        """
        self.refresh()
        projects = [*self._catalog.projects.values()]
        # An id that was merged into theirs in one project may be someone else's in another.
        self._append_all(
            Erasure(it.name, sorted(it.actions.ids_of_person(annotator))) for it in projects
        )
        return [it.name for it in projects]

    def deleted(self, name: str) -> Project:
        """Return the most recently deleted project of this name, as it was when it was deleted."""
        return self._catalog.deleted[name]

    def empty_topics(self, name: str) -> None:
        """Erase a deleted project's topics, unless its name has been used again."""
        if name in self._catalog.projects:
            return
        # The ends go into the log first, so that a new project of this name starts after them.
        ends, deleted = self._log.seal([*self._log.project_ends(name)]), self._catalog.deleted[name]
        starts = dict(ends[deleted.topic]), dict(ends[deleted.decisions_topic])
        self.control.append(Compaction(name, deleted.started_at, *starts))
        if name not in self._catalog.projects:
            self._erase(ends)

    def _share(self, project: Project, *, has_new_rules: bool) -> Project:
        """Give all the projects in this project's group the same rules and actions.

        Returns the updated project. It is safe to repeat.
        """
        if len(group := self.members(project.name)) == 1:
            return project
        with_rules = (it for it in group[1:] if it.rules and not has_new_rules)
        self._append_all(groups.to_share_rules(next(with_rules, project), group))
        self._append_all(groups.to_share_actions(group))
        return self.get(project.name)

    def _append_all(self, entries: Iterable[Action | SharedSettings | Erasure]) -> None:
        """Log many small entries. One append takes about as long for a thousand as for one."""
        messages = (NewMessage(0, msgspec.json.encode(entry)) for entry in entries)
        while some := [*islice(messages, _ENTRIES_AN_APPEND)]:
            self._log.append(CONTROL_TOPIC, some)
            self.control.refresh()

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

    def _fold_again(self) -> ControlTopic:
        """Rebuild the projects from the whole control topic. Meanwhile readers see the old ones."""
        fresh = Catalog(self._log)
        topic = ControlTopic(self._log, fresh.fold).refreshed()
        for name, project in fresh.projects.items():
            known = self.find(name)  # owners take a new `history` for a change of settings
            if known and (known.born, len(known.history)) == (project.born, len(project.history)):
                fresh.projects[name] = replace(project, history=known.history)
        self._catalog = fresh
        return topic


def _stale(name: str, replaces: str | None) -> StaleError:
    if not replaces:
        return StaleError(f"there is already a project {name}")
    return StaleError(f"project {name} has been changed or deleted since its settings were read")
