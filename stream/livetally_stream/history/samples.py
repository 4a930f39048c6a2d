"""Takes samples of a project's figures, and reads back those of the last hour, day or month."""

from bisect import bisect_right
from operator import attrgetter

from livetally_stream.service import OpenProject, Service
from livetally_stream.store.history import ACTIVE_SECONDS, SPANS, History, Sample, SpanName
from livetally_stream.store.queues.inbox import is_replaying


def sample_of(service: Service, opened: OpenProject, now: float) -> Sample | None:
    """Return a sample of the project's present figures.

    Returns None while the project is being replayed from the log, when the figures are too low.
    """
    if is_replaying(opened.checkpoint):
        return None
    status = service.status(opened.project.name)
    return Sample(
        time=round(now, 3),
        answers=status["annotations"],
        items=status["items"],
        settled=status["settled"],
        agreement=status["last_resync"] and status["last_resync"]["agreement"],
        active=opened.annotators.active_since(now - ACTIVE_SECONDS),
        flagged=status["flagged"],
        lag=status["lag"],
    )


def samples_over(service: Service, opened: OpenProject, span: SpanName, now: float) -> list[Sample]:
    """Return the project's samples for the last hour, day or month, oldest first.

    They start with the last sample before that span, and end with the present figures.
    """
    created = opened.project.history[0][0] / 1000
    kept = [it for it in History(opened.store).samples(span) if created <= it.time < now]
    first = bisect_right(kept, now - SPANS[span].seconds, key=attrgetter("time"))
    present = sample_of(service, opened, now)
    return kept[max(first - 1, 0) :] + ([present] if present else [])
