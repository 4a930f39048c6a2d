"""A simulated crowd for `labelled-boxes`."""

from livetally.kinds.box.simulation import BoxTask
from livetally.kinds.objects import Mark


class LabelledBoxesTask(BoxTask):
    """Simulates images with up to four boxes, each with one of four labels.

    Honest annotators miss 15% of the objects, guess 15% of the labels, and invent an object on 10%
    of images. They add Gaussian noise to each coordinate, with a standard deviation of 10 by
    default.
    """

    default_noise = 10.0
    default_classes = ("bicycle", "car", "dog", "person")
    sides = (100, 300)

    def truth(self) -> list[Mark]:
        return self._objects(self.rng.randint(0, 4))

    def noisy(self, truth: list[Mark]) -> list[Mark]:
        def label(true: str) -> str:
            return self.rng.choice(self.classes) if self.rng.random() < 0.15 else true

        seen = (it for it in truth if self.rng.random() >= 0.15)
        drawn = [{"box": self.jitter(it["box"]), "label": label(it["label"])} for it in seen]
        return drawn + self._objects(self.rng.random() < 0.1)

    def _objects(self, count: int) -> list[Mark]:
        boxes = [BoxTask.truth(self) for _ in range(count)]
        return [{"box": box, "label": self.rng.choice(self.classes)} for box in boxes]


TASK = LabelledBoxesTask
