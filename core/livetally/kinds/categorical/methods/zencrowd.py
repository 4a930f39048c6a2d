"""ZenCrowd: EM with one accuracy per annotator, by Demartini, Difallah and Cudré-Mauroux (2012)."""

import numpy as np

from livetally.arrays import Floats
from livetally.kinds.categorical.methods.one_coin import OneCoin
from livetally.methods.block import Statistics


class ZenCrowd(OneCoin):
    """EM with one accuracy for each annotator, and all classes equally likely beforehand."""

    name = "zencrowd"

    def prevalence(self, statistics: Statistics) -> Floats:
        return np.ones_like(statistics.project)
