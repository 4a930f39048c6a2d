"""The methods for `boxes`."""

from livetally.kinds.objects.detection import Detection
from livetally.kinds.objects.voting import ObjectCoherence, ObjectMajority
from livetally.methods.coherence import WeightedVoteOptions


class BoxCoherence(ObjectCoherence):
    """Also has the paper's own variant. With no label to agree on, it needs less support."""

    options_type = WeightedVoteOptions
    least_support = 0.25


METHODS = (BoxCoherence, Detection, ObjectMajority)
