"""The methods for `boxes`."""

from livetally.kinds.objects.detection import Detection
from livetally.kinds.objects.voting import ObjectCoherence, ObjectMajority
from livetally.methods.coherence import WeightedVoteOptions


class BoxCoherence(ObjectCoherence):
    """The coherence method for unlabelled boxes, in both its `tuned` and `paper` variants.

    `tuned` keeps an object that has 1/4 + 1/2n of the weight of an item's n answers, or half if
    that is less. That is a lower bar than labelled objects have, since there is no label to agree
    on. `paper` keeps the objects that have half the weight, at their weighted median.
    """

    options_type = WeightedVoteOptions
    least_support = 0.25


METHODS = (BoxCoherence, Detection, ObjectMajority)
