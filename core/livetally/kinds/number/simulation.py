"""A simulated crowd for `number`.

A true value is from 0 to 100. Honest annotators add Gaussian noise, with a standard deviation of 5
by default.
"""

from livetally.kinds.simulation import Task


class NumberTask(Task):
    default_noise = 5.0

    def truth(self) -> float:
        return round(self.rng.uniform(0, 100), 2)

    def noisy(self, truth: float) -> float:
        return self.jitter([truth])[0]


TASK = NumberTask
