"""All that a project holds about one person."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

import msgspec

from livetally.errors import InputError
from livetally.records import Annotation, as_record
from livetally.records.fields import EPOCH, parse_id
from livetally_stream.config import Config
from livetally_stream.control.actions import described
from livetally_stream.ingest.validation import decode_slices
from livetally_stream.queries.listing import annotator_states
from livetally_stream.service import Service, connect


class _RefusedRecord(msgspec.Struct):
    annotator: Any = None


def personal_data_as_json(config: Config, name: str, annotator: str) -> list[bytes]:
    with connect(config) as service:
        return [msgspec.json.encode(personal_data(service, name, annotator))]


def personal_data(service: Service, name: str, annotator: str) -> dict[str, Any]:
    """Gather a person's data under each of their ids. It reads the project's whole log."""
    with service.reading(name) as opened:
        project = opened.project
        ids, present = (
            project.actions.ids_of_person(annotator),
            project.actions.present_id(annotator),
        )
        states = annotator_states(opened, [present])
        confusion = opened.annotators.confusion(present)
        earnings = opened.points.earnings([present])[present]
    records, refused = list[Annotation](), list[str]()
    for read in service.log.scan(project.topic, project.starts, service.log.ends(project.topic)):
        edits, rejections = decode_slices(project, [read])
        if not ids.isdisjoint(edits.annotator):
            records += (it for it in edits if isinstance(it, Annotation) and it.annotator in ids)
        refused += (text for it in rejections for text in _refused_records(it, ids))
    qualities = project.model.settings.starting_quality or {}
    return {
        "project": name,
        "ids": [present, *sorted(ids - {present})],
        "state": states[0] | {"confusion": confusion} if states else None,
        "starting_quality": {it: qualities[it] for it in sorted(ids) if it in qualities},
        "points": [
            {"date": EPOCH.date() + timedelta(day), "points": it.points, "answers": it.paid}
            for day, it in sorted(earnings.items())
        ],
        "actions": [described(it) for it in project.actions if it.annotator in ids],
        "records": [as_record(it, timed=True) for it in sorted(records, key=lambda it: it.stamp)],
        "refused": refused,
    }


def _refused_records(rejection: Mapping[str, Any], ids: Collection[str]) -> Iterator[str]:
    """Yield the text of each record in a rejection whose `annotator` is one of `ids`.

    A record that cannot be decoded is left out, since it might be someone else's.
    """
    count = rejection.get("count", 1)
    for text in rejection["record"].split("\n") if count > 1 else [rejection["record"]] * count:
        with suppress(msgspec.DecodeError, InputError):
            if (
                parse_id(msgspec.json.decode(text, type=_RefusedRecord).annotator, "annotator")
                in ids
            ):
                yield text
