"""A worker's resident memory as a project grows."""

from collections.abc import Iterator

from benchmarks.speed.crowds import Labels
from benchmarks.speed.deployment import deploy
from benchmarks.speed.installations import CHECKOUT
from benchmarks.speed.processes import mebibytes
from benchmarks.speed.topics import in_lists, topic_of
from benchmarks.speed.trial import Figure, Result, Trial

_STEPS = 10


def memory(trial: Trial) -> Iterator[Result]:
    """A worker's memory with 1M and 10M stored; this checkout only.

    The project grows by the same crowd on new items, and is resynced before each reading.
    """
    if trial.installation != CHECKOUT:
        return
    size, resident = trial.size(10**6), []
    crowd = Labels.of(size)
    with deploy(trial.installation) as deployment:
        project = deployment.create("labels")
        deployment.start_warm()
        worker = deployment.processes["worker"].pid
        for step in range(1, _STEPS + 1):
            deployment.kafka.send(topic_of(project), in_lists(crowd.records(f"item-{step}-")))
            deployment.wait_until_counted(project, step * size)
            if step in (1, _STEPS):
                deployment.make_exact(project, every=1)
                deployment.wait_until_published(project)
                resident.append(mebibytes(worker))
                measure = f"A worker's resident memory with {step * size:,} stored"
                yield Figure(measure, resident[-1], "MiB")
                yield Figure(f"{measure}: its peak so far", mebibytes(worker, peak=True), "MiB")
    yield Figure("… its growth between the two", resident[1] / resident[0], "×")
