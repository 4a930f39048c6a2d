"""Groups of projects, which share their rules, and their annotators' bans and other actions.

Each member has entries of its own in the control topic, so any member can be backed up or erased
without the others.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from msgspec.structs import replace

from livetally_stream.control.actions import Actions
from livetally_stream.control.entries import Action, SharedSettings
from livetally_stream.control.project import Project


def members(project: Project, everyone: Iterable[Project]) -> list[Project]:
    """List the project, and then the others in its group."""
    others = (it for it in everyone if it.group == project.group and it.name != project.name)
    return [project, *others] if project.group else [project]


def for_each(group: Sequence[Project], actions: Iterable[Action]) -> Iterator[Action]:
    """Yield a copy of each action for each project in the group."""
    return (replace(action, project=it.name) for action in actions for it in group)


def to_share_rules(source: Project, group: Sequence[Project]) -> Iterator[SharedSettings]:
    """Yield the control entries that give every project in the group the rules of `source`."""
    for it in group:
        if it.rules != source.rules:
            yield SharedSettings(it.name, secrets.token_hex(8), rules=source.rules)


def to_share_actions(group: Sequence[Project]) -> Iterator[Action]:
    """Yield the actions that the group's projects lack, so that they agree on every annotator.

    For each annotator, the latest ban, pause, pass or merge in any of the projects applies to all.
    """
    merged = Actions()
    for action in sorted((own for it in group for own in it.actions), key=attrgetter("time")):
        merged.add(action, 0, 0)
    for action in filter(lambda it: it is merged.latest(it.annotator, type(it)), merged):
        yield from for_each([it for it in group if it.actions.is_news(action)], [action])
