"""The methods for `multilabel`."""

from livetally.kinds.multilabel.methods.coherence import MultilabelCoherence, MultilabelMajority
from livetally.kinds.multilabel.methods.dawid_skene import MultilabelDawidSkene

METHODS = (MultilabelDawidSkene, MultilabelCoherence, MultilabelMajority)
