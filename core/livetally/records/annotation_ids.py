"""Annotation ids that name their labelling task, so one retraction can withdraw a whole task.

That is needed for comparisons: each is stored under its pair of competitors, so deleting an item
cannot remove one task's comparisons.
"""

import re
from collections.abc import Collection

_IN_TASK = re.compile(r"(.+) of (task .+)")


def task_id(task: object) -> str:
    return f"task {str(task).strip()}"


def id_in_task(annotation: object, task: object) -> str:
    return f"{str(annotation).strip()} of {task_id(task)}"


def withdrawing_ids(annotation_id: str) -> tuple[str, ...]:
    """Return every id whose retraction withdraws this annotation.

    >>> withdrawing_ids("12"), withdrawing_ids(id_in_task(12, 7))
    (('12',), ('12 of task 7', '12', 'task 7'))
    """
    parts = " of task " in annotation_id and _IN_TASK.fullmatch(annotation_id)
    return (annotation_id, *parts.groups()) if parts else (annotation_id,)


def is_withdrawn(retracted: Collection[str], annotation_id: str | None) -> bool:
    return annotation_id is not None and any(
        it in retracted for it in withdrawing_ids(annotation_id)
    )
