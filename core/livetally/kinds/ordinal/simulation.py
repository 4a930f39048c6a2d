"""A simulated crowd for `ordinal`."""

from livetally.kinds.categorical.simulation import CategoricalTask


class OrdinalTask(CategoricalTask):
    """Simulates ratings from 1 to 5, in which most errors are off by one class.

    Each honest annotator errs at a rate of their own: 1/3 to 5/3 of the noise, which is 0.25 by
    default.
    """

    default_noise = 0.25
    default_classes = ("1", "2", "3", "4", "5")

    def noisy(self, truth: str, error_rate: float = 0.0) -> str:
        place, direction = self.classes.index(truth), self.rng.choice((-1, 1))
        while self.rng.random() < error_rate and 0 <= place + direction < len(self.classes):
            place += direction
        return self.classes[place]


TASK = OrdinalTask
