"""ZenCrowd: Demartini, Difallah and Cudré-Mauroux (2012)."""

import numpy as np

from livetally.arrays import Floats
from livetally.kinds.categorical.methods.dawid_skene import DawidSkene
from livetally.methods.block import Statistics


class ZenCrowd(DawidSkene):
    """One reliability for each annotator, and all classes equally likely."""

    name = "zencrowd"
    keeps_confusion = False

    def log_prevalence(self, statistics: Statistics) -> Floats:
        return np.zeros_like(statistics.project)
