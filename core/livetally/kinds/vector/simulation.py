"""A simulated crowd for `vector`.

A true value is four numbers from 0 to 100. Honest annotators add Gaussian noise to each, with a
standard deviation of 5 by default.
"""

from livetally.kinds.simulation import Task


class VectorTask(Task):
    default_noise = 5.0

    def truth(self) -> list[float]:
        return [round(self.rng.uniform(0, 100), 2) for _ in range(4)]

    def noisy(self, truth: list[float]) -> list[float]:
        return self.jitter(truth)


TASK = VectorTask
