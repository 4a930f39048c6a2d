"""The `raykar` method: the binary model of Raykar and others (2010), without item features."""

from typing import Annotated

import msgspec
import numpy as np

from livetally.arrays import Floats
from livetally.kinds.categorical.methods.dawid_skene import DawidSkene
from livetally.kinds.categorical.methods.one_coin import DawidSkeneOptions

_Rate = Annotated[float, msgspec.Meta(ge=0.001, le=0.999)]


class RaykarOptions(DawidSkeneOptions, frozen=True, omit_defaults=False):
    sensitivity: _Rate = 0.7
    specificity: _Rate = 0.7
    strength: Annotated[float, msgspec.Meta(ge=0.001, le=1e6)] = 10.0


class Raykar(DawidSkene):
    """Binary Dawid-Skene: each annotator has a sensitivity and a specificity, with Beta priors.

    The options `sensitivity` and `specificity` are the priors' modes, and `strength` is how many
    answers each prior is worth. EM finds the most probable rates, so this is Dawid-Skene with those
    priors as the pseudo-counts of each confusion matrix.
    """

    name = "raykar"
    options_type = RaykarOptions
    options: RaykarOptions

    def prior(self) -> Floats:
        hit, pass_over = self.options.sensitivity, self.options.specificity
        return self.options.strength * np.array([[hit, 1 - pass_over], [1 - hit, pass_over]])
