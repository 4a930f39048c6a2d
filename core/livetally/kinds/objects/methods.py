"""The methods for kinds that mark objects."""

from livetally.kinds.objects.detection import Detection
from livetally.kinds.objects.voting import ObjectCoherence, ObjectMajority

METHODS = (ObjectCoherence, Detection, ObjectMajority)
