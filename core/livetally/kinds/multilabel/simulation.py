"""A simulated crowd for `multilabel`."""

from livetally.kinds.categorical.simulation import CategoricalTask


class MultilabelTask(CategoricalTask):
    """Simulates sets of labels, in which each label is true of 30% of the items.

    Honest annotators miss a true label at 1.5 times their error rate, and add a false one at half
    of it.
    """

    default_classes = ("beach", "city", "forest", "night", "people", "snow")

    def truth(self) -> list[str]:
        return [label for label in self.classes if self.rng.random() < 0.3]

    def noisy(self, truth: list[str], error_rate: float = 0.0) -> list[str]:
        return [
            label
            for label in self.classes
            if self.rng.random() < (1 - 1.5 * error_rate if label in truth else error_rate / 2)
        ]


TASK = MultilabelTask
