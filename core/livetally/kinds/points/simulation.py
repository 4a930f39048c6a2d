"""A simulated crowd for `points`."""

from livetally.kinds.objects import Mark
from livetally.kinds.simulation import Task

_CANVAS = 1000


class PointsTask(Task):
    """Simulates images with up to twelve objects, on a canvas of 1,000.

    Honest annotators miss 15% of the objects, and invent one on 30% of images. They add Gaussian
    noise to each click, with a standard deviation of 5 by default.
    """

    default_noise = 5.0

    def truth(self) -> list[Mark]:
        return self._points(self.rng.randint(0, 12))

    def noisy(self, truth: list[Mark]) -> list[Mark]:
        seen = (it for it in truth if self.rng.random() >= 0.15)
        clicks = [it | {"point": self.jitter(it["point"])} for it in seen]
        return clicks + self._points(self.rng.random() < 0.3)

    def _points(self, count: int) -> list[Mark]:
        places = ([self.rng.randrange(_CANVAS) for _ in "xy"] for _ in range(count))
        return [
            {"point": it} | ({"label": self.rng.choice(self.classes)} if self.classes else {})
            for it in places
        ]


TASK = PointsTask
