"""A simulated crowd for `boxes`."""

from livetally.kinds.box.simulation import BoxTask


class BoxesTask(BoxTask):
    """Simulates images with up to four objects, whose sides are 100 to 300.

    Honest annotators miss 15% of the objects, and invent one on 10% of images. They add Gaussian
    noise to each coordinate, with a standard deviation of 10 by default.
    """

    default_noise = 10.0
    sides = (100, 300)

    def truth(self) -> list[list[float]]:
        return [BoxTask.truth(self) for _ in range(self.rng.randint(0, 4))]

    def noisy(self, truth: list[list[float]]) -> list[list[float]]:
        invented = [BoxTask.truth(self)] if self.rng.random() < 0.1 else []
        return [self.jitter(box) for box in truth if self.rng.random() >= 0.15] + invented


TASK = BoxesTask
