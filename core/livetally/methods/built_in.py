"""Every built-in method, in the order that users see."""

from typing import Any

from livetally.kinds.binary.methods.kos import Kos
from livetally.kinds.binary.methods.raykar import Raykar
from livetally.kinds.boxes.methods import ObjectCoherence, ObjectMajority
from livetally.kinds.categorical.methods.coherence import LabelCoherence
from livetally.kinds.categorical.methods.dawid_skene import DawidSkene
from livetally.kinds.categorical.methods.ebcc import Ebcc
from livetally.kinds.categorical.methods.elice import Elice
from livetally.kinds.categorical.methods.glad import Glad
from livetally.kinds.categorical.methods.honeypot import Honeypot
from livetally.kinds.categorical.methods.majority import Majority
from livetally.kinds.categorical.methods.worker_history import WorkerHistory
from livetally.kinds.categorical.methods.zencrowd import ZenCrowd
from livetally.kinds.custom.methods import CustomCoherence, Unweighted
from livetally.kinds.mask.methods import MaskCoherence, MaskMajority
from livetally.kinds.multilabel.methods.coherence import MultilabelCoherence, MultilabelMajority
from livetally.kinds.multilabel.methods.dawid_skene import MultilabelDawidSkene
from livetally.kinds.number.methods import Mean, Median, NumericCoherence
from livetally.kinds.ranking.methods import Borda, MedianRank, RankingCoherence
from livetally.methods.base import Method

# Methods may share a name if they suit different kinds.
METHODS: tuple[type[Method[Any, Any]], ...] = (
    *(DawidSkene, Ebcc, LabelCoherence, WorkerHistory, ZenCrowd, Raykar, Glad, Kos),
    *(Honeypot, Elice, Majority),
    *(MultilabelDawidSkene, MultilabelCoherence, MultilabelMajority),
    *(NumericCoherence, Mean, Median),
    *(ObjectCoherence, ObjectMajority),
    *(MaskCoherence, MaskMajority),
    *(RankingCoherence, Borda, MedianRank),
    *(CustomCoherence, Unweighted),
)
