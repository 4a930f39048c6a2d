"""Names the projects for a task with several questions, where each question gets a project."""

import re
from collections.abc import Iterable

from livetally.errors import SettingsError, quoted


def projects_for(project: str, questions: Iterable[str]) -> dict[str, str]:
    """Name a project for each question.

    >>> projects_for("survey", ["T3.HOW MANY"])
    {'T3.HOW MANY': 'survey-T3-HOW-MANY'}
    """
    names = {it: f"{project}-{re.sub(r'[^A-Za-z0-9_]+', '-', it).strip('-')}" for it in questions}
    if len({*names.values()}) < len(names):
        raise SettingsError(f"two of the questions {quoted([*names])} would share a project's name")
    return names


def group_of(project: str, question: str | None) -> str | None:
    """Return the group of a project that is named for a question, as `projects_for` names it.

    >>> group_of("survey-T3-HOW-MANY", "T3.HOW MANY"), group_of("survey", "T3")
    ('survey', None)
    """
    group = project.removesuffix(projects_for("", [question])[question]) if question else project
    return group if group != project else None
