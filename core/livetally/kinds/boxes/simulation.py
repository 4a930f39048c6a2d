"""A simulated crowd for `boxes`."""

from livetally.kinds.box.simulation import BoxTask


class BoxesTask(BoxTask):
    """Up to four objects. The honest miss 15% of them, and invent one on 10% of images."""

    default_noise = 10.0
    sides = (100, 300)

    def truth(self) -> list[list[float]]:
        return [BoxTask.truth(self) for _ in range(self.rng.randint(0, 4))]

    def noisy(self, truth: list[list[float]]) -> list[list[float]]:
        invented = [BoxTask.truth(self)] if self.rng.random() < 0.1 else []
        return [self.jitter(box) for box in truth if self.rng.random() >= 0.15] + invented


TASK = BoxesTask
