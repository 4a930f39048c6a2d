"""Reads many files in parallel, and divides their records by item among a batch job's workers."""

import time
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np

from livetally.arrays.dictionary import encoded
from livetally.engine.batch.part import BatchPart
from livetally.engine.model import Model
from livetally.engine.store.standing import standing_answers
from livetally.io.options import Notes
from livetally.io.readers.files import Files
from livetally.io.readers.inference import ValueCounts
from livetally.io.readers.source import Source
from livetally.kinds.base import Kind
from livetally.kinds.classes import LabelKind
from livetally.mapreduce.parts import Executor, Parts
from livetally.records import Registration
from livetally.records.edits import Edits
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings

_MOST_RECORDS_A_FILE = 2**40


class SourceReport(NamedTuple):
    """The notes and the skipped records from reading one file or sheet."""

    notes: Notes
    skipped: Skipped


def count_values(executor: Executor, inputs: Sequence[Files]) -> ValueCounts:
    """Read all the files' values, and return the counts from which their kind is inferred."""
    counts = ValueCounts(())
    for files in inputs:
        submit = _submitter(executor, files)
        own = [submit(Source.value_counts, source) for source in files.sources]
        for found in executor.results(own):
            counts.include(found)
    return counts


def parsed_columns(inputs: Sequence[Files], kind: Kind[Any], *, strict: bool) -> Iterator[Edits]:
    for files in inputs:
        for source in files.sources:
            intake, skipped = Intake(kind), files.skipped(source, strict=strict)
            yield from read_edits(source, kind, intake, skipped)


def read_edits(
    source: Source, kind: Kind[Any], intake: Intake, skipped: Skipped
) -> Iterator[Edits]:
    """Parse one file or sheet, and yield its answers, gold and other changes in batches.

    If the file is a project's backup, its values are taken exactly as they were stored. Bad rows
    are added to `skipped`.
    """
    intake.kind = kind.verbatim() if source.backup else kind
    for batch in source.batches(kind.settings):
        yield batch.edits(intake, skipped)


def classes_in(inputs: Sequence[Files], model: Model) -> Settings:
    """Return the model's settings, with classes learned from the files if the kind needs them."""
    labels = Counter[str]()
    if isinstance(model.kind, LabelKind) and not model.settings.classes:
        for edits in parsed_columns(inputs, model.kind, strict=False):
            values = encoded(edits.value)
            answers = np.flatnonzero(values.test(lambda it: it is not None))
            labels += model.kind.count_labels(values.take(answers))
    return model.kind.learn(labels)


def load_files(
    executor: Executor,
    model: Model,
    inputs: Sequence[Files],
    banned: Collection[str],
    strict: bool,
    report: Callable[[Files, Sequence[SourceReport]], None],
) -> tuple[Parts, int]:
    """Read the files, and divide their answers by item into one part for each worker.

    The result is the same as if all the rows were in one file. Returns the parts, and the number of
    answers that a later answer replaced. Each file is read whole by one worker, so there should be
    at least as many files as workers.
    """
    now, count, splits = time.time_ns() // 1000, executor.worker_count, list[Any]()
    for files in inputs:
        submit, first = _submitter(executor, files), len(splits)
        splits += (
            submit(
                _read, source, model, files.skipped(source, strict=strict), now, first + at, count
            )
            for at, source in enumerate(files.sources)
        )
        report(
            files, executor.results([executor.submit(itemgetter(-1), it) for it in splits[first:]])
        )
    each = [([executor.submit(itemgetter(at), it) for it in splits], banned) for at in range(count)]
    del splits  # so that each is freed once its pieces have been taken
    parts = executor.load(_FilesPart, each)
    return parts, sum(parts.map(attrgetter("repeats")))


def _submitter(executor: Executor, files: Files) -> Callable[..., Any]:
    """Return the function with which to submit a task that reads these files.

    Gold and truth are read in this process, so that Dask's workers need no access to those files.
    """
    if files.role:
        return lambda function, *arguments: executor.submit(_same, function(*arguments))
    return executor.submit


def _same(value: Any) -> Any:
    return value


class _FilesPart(BatchPart):
    def __init__(self, pieces: Sequence[Sequence[Edits]], banned: Collection[str]) -> None:
        answers, annotators, self.repeats, _ = standing_answers(
            [it for own in pieces for it in own], banned
        )
        super().__init__(answers, annotators)


def _read(
    source: Source, model: Model, skipped: Skipped, now: int, number: int, part_count: int
) -> list[list[Edits] | SourceReport]:
    """Read one file or sheet, and divide its records by item among `part_count` workers.

    Returns a list of `Edits` (batches of parsed records) for each worker, followed by a
    `SourceReport` of the notes and the skipped rows.
    """
    intake = Intake(model.kind, now, number * _MOST_RECORDS_A_FILE)
    pieces: list[list[Edits]] = [[] for _ in range(part_count)]
    for edits in read_edits(source, model.kind, intake, skipped):
        for part, piece in _split(edits, part_count).items():
            pieces[part].append(piece)
    return [*pieces, SourceReport(source.notes, skipped)]


def _split(edits: Edits, count: int) -> dict[int, Edits]:
    """Divide a batch of parsed records among `count` workers, by a hash of the item's id.

    A record that concerns no single item goes to every worker.
    """
    if count == 1:
        return {0: edits}

    def home(item: str) -> int:
        return zlib.crc32(item.encode()) % count

    return edits.split(
        home, lambda it: [home(it.item)] if isinstance(it, Registration) else range(count)
    )
