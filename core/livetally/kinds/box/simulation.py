"""A simulated crowd for `box`, after Bernaschina (2014).

A true box has sides of 100 to 500, on a canvas of 1,000. Honest annotators add Gaussian noise to
each coordinate, with a standard deviation of 20 by default.
"""

from typing import Any, ClassVar

from livetally.kinds.simulation import Task


class BoxTask(Task):
    default_noise = 20.0
    sides: ClassVar[tuple[int, int]] = (100, 500)
    canvas = 1000

    def truth(self) -> Any:
        width, height = (self.rng.uniform(*self.sides) for _ in range(2))
        left, top = (self.rng.uniform(0, self.canvas - side) for side in (width, height))
        return [round(edge, 2) for edge in (left, top, left + width, top + height)]

    def noisy(self, truth: Any) -> Any:
        return self.jitter(truth)


TASK = BoxTask
