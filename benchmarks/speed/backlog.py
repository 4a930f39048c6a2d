"""Labels a second from Kafka in to Kafka out, beside the rate of only copying them to Redis."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean

from benchmarks.speed.copy_limit import time_copying
from benchmarks.speed.crowds import Labels
from benchmarks.speed.deployment import SERVICE, Deployment, deploy
from benchmarks.speed.intake import Sample, time_intake
from benchmarks.speed.topics import LIST_LENGTH, Messages, Record, by_player, in_lists
from benchmarks.speed.trial import CpuUse, Figure, Result, Trial

_RULE = {"confidence": 0.87}
_START_SECONDS = 2  # for a worker that has just been assigned a new topic to fetch from it


def backlog(trial: Trial) -> Iterator[Result]:
    """Kafka in to Kafka out: in lists, with a settle rule, and one a message.

    Lists go twice with the rule and twice without, in an order that cancels a drift in the
    machine's speed.
    """
    many, few = (list(Labels.of(trial.size(total)).records()) for total in (400_000, 100_000))
    with deploy(trial.installation) as deployment:
        deployment.start_warm()
        count = partial(_count_in_new_project, deployment)
        plain = [count("plain-1", many, in_lists)]
        settling = [count(f"settling-{turn}", many, in_lists, _RULE) for turn in (1, 2)]
        plain.append(count("plain-2", many, in_lists))
        singles = [count("singles", few, by_player)]
        copying_lists = time_copying(deployment, "copied-lists", in_lists(many), len(many))
        copying_singles = time_copying(deployment, "copied-singles", by_player(few), len(few))

    yield from _rates(f"in unkeyed lists of {LIST_LENGTH}", len(many), plain, copying_lists)
    yield from _rates("in lists, with a settle rule", len(many), settling)
    added_time = _seconds(settling) / _seconds(plain) - 1
    added_cpu = _service_cpu(settling) / _service_cpu(plain) - 1
    yield Figure("What a settle rule adds to the time", 100 * added_time, "%")
    yield Figure("What a settle rule adds to the service's CPU", 100 * added_cpu, "%")
    yield from _rates("one a message, keyed by player", len(few), singles, copying_singles)


def _count_in_new_project(
    deployment: Deployment,
    project: str,
    records: Sequence[Record],
    encode: Callable[[Sequence[Record]], Messages],
    settle: dict[str, float] | None = None,
) -> Sample:
    deployment.create(project, settle=settle)
    deployment.wait_for_workers(1)
    time.sleep(_START_SECONDS)
    end = time_intake(deployment, project, records, encode)
    deployment.delete(project)  # or its resync and its cache would weigh on the next project
    return end


def _rates(
    form: str, total: int, runs: Sequence[Sample], copying_seconds: float | None = None
) -> Iterator[Result]:
    measure = f"Kafka in to Kafka out, {total:,} labels {form}"
    yield Figure(measure, total / _seconds(runs), "a second")
    if copying_seconds:
        yield Figure(f"{measure}: only copying them to Redis", total / copying_seconds, "a second")
    yield from (CpuUse(run.cpu, total, f"Labels {form}") for run in runs)


def _seconds(runs: Sequence[Sample]) -> float:
    return fmean(run.seconds for run in runs)


def _service_cpu(runs: Sequence[Sample]) -> float:
    return fmean(sum(run.cpu[name] for name in SERVICE) for run in runs)
