"""When a project first gets a list of classes, checks that they cover its existing labels."""

from collections.abc import Iterable, Iterator
from typing import Any

from livetally.engine.model import Model
from livetally.kinds.labelled import Labelled
from livetally.records import OPTIONS, Annotation, Edit, Registration
from livetally_stream.control.project import Project
from livetally_stream.ingest.validation import decode_slices
from livetally_stream.service import Service


def check_first_classes(service: Service, project: Project, model: Model) -> None:
    """Raise ConflictError if a project's first list of classes omits a label already in use.

    `model` has the proposed classes. This reads every answer. An answer that arrives during the
    check, and fits no class, is stored but does not affect its item's estimate.
    """
    kind, labels = project.model.kind, set[str]()
    if not model.settings.classes or not isinstance(kind, Labelled) or kind.classes:
        return
    with service.reading(project.name) as opened:
        for names in opened.items.ids():
            for item_id, item in opened.items.each(names):
                labels.update(_labels_in(kind, item.edits(item_id)))
    uncounted = service.log.scan(
        project.topic, opened.checkpoint.positions, service.log.ends(project.topic)
    )
    for read in uncounted:
        labels.update(_labels_in(kind, decode_slices(project, [read])[0]))
    project.check_has_classes_for(labels, model)


def _labels_in(kind: Labelled[Any], edits: Iterable[Edit]) -> Iterator[str]:
    for edit in edits:
        if isinstance(edit, Annotation) and edit.value is not None:
            yield from kind.labels_in(edit.value)
        elif isinstance(edit, Registration) and kind.takes_options:
            yield from (edit.metadata or {}).get(OPTIONS, ())
