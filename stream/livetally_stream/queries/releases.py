"""Releases: named points in a project's log, from which an export can be made again."""

import re
from importlib.metadata import version
from typing import Any

from livetally.errors import InputError, quoted
from livetally_stream.control.project import Project
from livetally_stream.control.projects import Projects
from livetally_stream.errors import NotFoundError
from livetally_stream.log.base import CONTROL_TOPIC, Log, Release, lag

_OFFSETS = r"((?:[0-9]{1,18}-)*[0-9]{1,18})"
_RELEASE = re.compile(rf"r([0-9]{{1,18}})\.{_OFFSETS}\.{_OFFSETS}")


def parse_release(text: str) -> Release:
    """Parse the name of a release (a point in a project's log) into the offsets that it encodes.

    >>> parse_release("r12.40-7.3-0")
    Release(revision=12, annotations={0: 40, 1: 7}, decisions={0: 3, 1: 0})
    """
    if not (parts := _RELEASE.fullmatch(text.strip())):
        raise InputError(
            f"{quoted(text)} does not name a release; an export gives one like r3.40.7"
        )
    annotations, decisions = (dict(enumerate(map(int, it.split("-")))) for it in parts.groups()[1:])
    return Release(int(parts[1]), annotations, decisions)


def project_at(log: Log, now: Project, release: Release) -> Project:
    """Return the project with its settings and bans as of a release (a point in its log)."""
    reached = (
        (CONTROL_TOPIC, {0: release.revision}),
        (now.topic, release.annotations),
        (now.decisions_topic, release.decisions),
    )
    if release.revision < now.born or any(lag(log.ends(topic), it) for topic, it in reached):
        raise NotFoundError(f"project {now.name} has had no release {release}")
    copies_end = now.erasing.compaction.ends if now.erasing.compaction else {}
    if release.revision < now.started_at or lag(release.annotations, copies_end):
        raise NotFoundError(
            f"release {release} cannot be made again, since project {now.name} has been compacted "
            "or has had something erased"
        )
    if release.revision >= now.revision:
        return now
    projects = Projects(log)
    projects.control.refresh(end=release.revision)
    return projects.find_usable(now.name) or now


def describe_release(project: Project, release: Release) -> dict[str, Any]:
    """Describe a release: its name, log offsets, settings and bans, and livetally's version.

    A release is a named point in a project's log, from which an export can be repeated. `project`
    must be the project as it was at that point.
    """
    settings = project.described()
    return {
        "release": str(release),
        "project": settings.pop("project"),
        "livetally": version("livetally"),
        "settings": settings,
        "bans": sorted(project.bans),
        "ends": release.annotations,
    }
