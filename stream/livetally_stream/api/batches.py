"""Batches this process's simultaneous requests, so that they share appends and reads."""

from collections.abc import Callable, Sequence
from functools import partial

from livetally_stream.games.answers import take_answers
from livetally_stream.games.asking import next_items
from livetally_stream.games.rounds import hand_out
from livetally_stream.games.standings import TablesSince
from livetally_stream.ingest.submit import SubmitResult, submit_together
from livetally_stream.runtime.batching import Batches, RequestT, ResultT
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.service import Service


class SharedWork:
    """The API's request batchers: one for appending records, and one for each game operation."""

    def __init__(self, service: Service) -> None:
        append = partial(submit_together, service)
        self.appends: Batches[list[object], SubmitResult] = Batches(append)
        self.asks = _in_threads(partial(next_items, service))
        self.rounds = _in_threads(partial(hand_out, service))
        self.answers = _in_threads(partial(take_answers, service))
        self.tables = _in_threads(TablesSince(service).tables)


def _in_threads(
    run: Callable[[str, list[RequestT]], Sequence[ResultT]],
) -> Batches[RequestT, ResultT]:
    return Batches(partial(run_reserved, "play", run))
