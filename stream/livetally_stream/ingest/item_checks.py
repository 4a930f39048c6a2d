"""Checks a request's answers against their stored items: each item's options and size limit."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

from livetally.engine.store.items import BLANK, Item
from livetally.errors import InputError
from livetally.kinds.base import Kind
from livetally.records import (
    OPTIONS,
    Annotation,
    Deletion,
    Edit,
    Registration,
)
from livetally_stream.control.project import Project
from livetally_stream.errors import UnavailableError
from livetally_stream.ingest.answer_limit import (
    CROWDED,
    ItemLimit,
    among_crowded,
    places_by_item,
    surplus,
)
from livetally_stream.service import OpenProject, Service

Checked: TypeAlias = Edit | InputError

_LEAST_LOAD = 0.001  # of an item's limit; a request's smaller ones are not added up


def refuse_unlisted(service: Service, project: Project, checked: list[Checked]) -> None:
    """Replace with an error each answer in `checked` that is not among its item's options.

    An answer can escape this check, if it is sent straight to the log or before its item's options
    are stored. The worker then sets that answer aside.
    """
    if not project.model.kind.takes_options:
        return
    answered = {edit.item for edit in checked if isinstance(edit, Annotation)}
    _refuse_by_item(service, project, checked, answered, partial(_unlisted, project.model.kind))


def refuse_surplus(service: Service, project: Project, checked: list[Checked]) -> dict[str, float]:
    """Replace with an error each answer in `checked` that would take its item past the size limit.

    Returns the fraction of the limit that the remaining answers add to each item, where that is not
    negligible.
    """
    loads, at_risk = loads_and_risks(project, checked, service.backlog.crowded_items(project.name))
    if not at_risk:
        return loads
    limit = ItemLimit.of(project.model.kind)
    _refuse_by_item(service, project, checked, at_risk, partial(surplus, limit=limit))
    return limit.loads(*_items_and_values(checked), _LEAST_LOAD)


def loads_and_risks(
    project: Project, checked: list[Checked], crowded: Collection[str]
) -> tuple[dict[str, float], set[str]]:
    """Return the fraction of the size limit that the answers add to items, and the items at risk.

    Negligible fractions are left out. An item is at risk of passing the limit if its fraction is
    large, or if it is `crowded`, which means nearly full already.
    """
    items, values = _items_and_values(checked)
    loads = ItemLimit.of(project.model.kind).loads(items, values, _LEAST_LOAD)
    heavy = {item for item, load in loads.items() if load > 1 - CROWDED}
    return loads, heavy | among_crowded(items, crowded)


def _items_and_values(checked: Iterable[Checked]) -> tuple[list[str], list[Any]]:
    answers = [edit for edit in checked if isinstance(edit, Annotation)]
    return [it.item for it in answers], [it.value for it in answers]


def _refuse_by_item(
    service: Service,
    project: Project,
    checked: list[Checked],
    names: Collection[str],
    faults_of: Callable[[list[Checked], Mapping[str, Item]], dict[int, str]],
) -> None:
    """Load the items in `names`, and replace with errors the edits that `faults_of` refuses."""
    places = places_by_item(checked, names)
    for items in _stored_or_blank(service, project, [*places]):
        own = [at for name in items for at in places[name]]
        for index, reason in faults_of([checked[at] for at in own], items).items():
            checked[own[index]] = InputError(reason)


def _stored_or_blank(
    service: Service, project: Project, names: list[str]
) -> Iterator[Mapping[str, Item]]:
    """Yield these items from Redis in chunks. If Redis is slow or down, the rest come as empty."""
    done = 0
    with suppress(UnavailableError):
        while done < len(names):
            rest = partial(_first_chunk, islice(names, done, None))
            yield (items := service.read_briefly(project.name, rest))
            done += len(items)
    yield dict.fromkeys(names[done:], BLANK)


def _first_chunk(names: Iterable[str], opened: OpenProject) -> Mapping[str, Item]:
    return next(opened.items.chunks(names))


def _unlisted(
    kind: Kind[Any], edits: Sequence[object], items: Mapping[str, Item]
) -> dict[int, str]:
    """Find the answers that are not among their items' options. Returns reasons by index."""
    metadata, refused = {name: item.metadata for name, item in items.items()}, {}
    for place, edit in enumerate(edits):
        if isinstance(edit, Registration | Deletion):
            metadata[edit.item] = edit.metadata if isinstance(edit, Registration) else None
        elif isinstance(edit, Annotation) and edit.value is not None:
            options = (metadata.get(edit.item) or {}).get(OPTIONS)
            if options and (reason := kind.why_unlisted(edit.value, options)):
                refused[place] = reason
    return refused
