"""Combines annotators' boxes, points or segments into the objects that they agree on."""

from livetally.kinds.objects.detection import Detection
from livetally.kinds.objects.voting import ObjectCoherence, ObjectMajority

METHODS = (ObjectCoherence, Detection, ObjectMajority)
