"""Trustworthy answers from noisy crowd annotations, in batch and one at a time."""

from livetally.batch.functions import (
    aggregate,
    agreement,
    chances,
    fit,
    rate_annotators,
    sample,
    totals,
    weigh_annotations,
)
from livetally.batch.result import Result
from livetally.errors import (
    InputError,
    LivetallyError,
    RecordWarning,
    SettingsError,
    SkippedRecordsWarning,
)
from livetally.tally import Tally

__all__ = [
    "InputError",
    "LivetallyError",
    "RecordWarning",
    "Result",
    "SettingsError",
    "SkippedRecordsWarning",
    "Tally",
    "aggregate",
    "agreement",
    "chances",
    "fit",
    "rate_annotators",
    "sample",
    "totals",
    "weigh_annotations",
]
