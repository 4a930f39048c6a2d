"""The methods for `points`, which match clicks within a distance that a batch learns."""

from livetally.kinds.number.methods import ScaledCoherence
from livetally.kinds.objects.column import Marks
from livetally.kinds.objects.detection import Detection
from livetally.kinds.objects.voting import ObjectCoherence, ObjectMajority
from livetally.kinds.points.reach import learn_reach
from livetally.mapreduce import MapReduce
from livetally.methods.block import Widths


class _WithinReach(ScaledCoherence[Marks]):
    def scale(self, values: Marks, *, is_whole: bool) -> MapReduce[float]:
        return learn_reach(values)


class PointDetection(_WithinReach, Detection):
    widths = Widths(item=2, annotation=6, annotator=6, project=8)


class PointCoherence(_WithinReach, ObjectCoherence):
    pass


class PointMajority(_WithinReach, ObjectMajority):
    pass


METHODS = (PointDetection, PointCoherence, PointMajority)
