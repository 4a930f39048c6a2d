"""A simulated crowd for `binary`."""

from livetally.kinds.categorical.simulation import CategoricalTask


class BinaryTask(CategoricalTask):
    default_classes = ("no", "yes")


TASK = BinaryTask
