"""The methods for `boxes`."""

from livetally.kinds.objects.detection import Detection
from livetally.kinds.objects.voting import ObjectCoherence, ObjectMajority
from livetally.methods.coherence import WeightedVoteOptions


class BoxCoherence(ObjectCoherence):
    """A vote on unlabelled boxes, with annotators weighted by how well they agree with the others.

    On an item with n answers, the variant `tuned` keeps an object if the answers that mark it have
    at least min(1/4 + 1/(2n), 1/2) of the total weight. That is a lower bar than labelled objects
    have, since there is no label to agree on. The variant `paper` keeps the objects that have half
    the weight, and places each at the weighted median of its boxes.
    """

    options_type = WeightedVoteOptions
    least_support = 0.25


METHODS = (BoxCoherence, Detection, ObjectMajority)
