"""A simulated crowd for `keypoints`."""

from livetally.kinds.keypoints.landmarks import Points
from livetally.kinds.simulation import Task


class KeypointsTask(Task):
    """Simulates five landmarks on a canvas of 1,000, of which a tenth are hidden.

    Honest annotators miss 5% of the visible points, and add Gaussian noise to the rest, with a
    standard deviation of 10 by default.
    """

    default_noise = 10.0

    def truth(self) -> Points:
        points = ([round(self.rng.uniform(0, 1000), 2) for _ in "xy"] for _ in range(5))
        return [point if self.rng.random() < 0.9 else None for point in points]

    def noisy(self, truth: Points) -> Points:
        return [self.jitter(it) if it and self.rng.random() < 0.95 else None for it in truth]


TASK = KeypointsTask
