"""The registry of methods."""

from typing import Any

from livetally.errors import SettingsError, quoted
from livetally.kinds import KINDS
from livetally.kinds.base import Kind
from livetally.methods.base import Method
from livetally.methods.coherence.custom import CustomCoherence, Unweighted
from livetally.methods.coherence.labels import LabelCoherence
from livetally.methods.coherence.masks import MaskCoherence, MaskMajority
from livetally.methods.coherence.multilabel import MultilabelCoherence, MultilabelMajority
from livetally.methods.coherence.numbers import Mean, Median, NumericCoherence
from livetally.methods.coherence.objects import ObjectCoherence, ObjectMajority
from livetally.methods.coherence.rankings import Borda, MedianRank, RankingCoherence
from livetally.methods.dawid_skene import DawidSkene
from livetally.methods.dawid_skene_multilabel import MultilabelDawidSkene
from livetally.methods.ebcc import Ebcc
from livetally.methods.elice import Elice
from livetally.methods.glad import Glad
from livetally.methods.honeypot import Honeypot
from livetally.methods.kos import Kos
from livetally.methods.majority import Majority
from livetally.methods.raykar import Raykar
from livetally.methods.worker_history import WorkerHistory
from livetally.methods.zencrowd import ZenCrowd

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


def methods_for(kind: type[Kind[Any]]) -> dict[str, type[Method[Any, Any]]]:
    return {method.name: method for method in METHODS if issubclass(kind, method.suits)}


def find_method(name: str, kind: Kind[Any]) -> type[Method[Any, Any]]:
    suitable = methods_for(type(kind))
    if name not in suitable:
        others = ", ".join(other for other in KINDS if name in methods_for(KINDS[other]))
        raise SettingsError(
            f"the {kind.name} kind has no method {quoted(name)}; choose from {', '.join(suitable)}"
            + (f" ({name} suits {others})" if others else "")
        )
    return suitable[name]
