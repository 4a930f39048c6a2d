"""Trustworthy answers from noisy crowd annotations, in batch and one at a time."""

from livetally.batch import (
    aggregate,
    agreement,
    chances,
    rate_annotators,
    sample,
    totals,
    weigh_annotations,
)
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
    "SettingsError",
    "SkippedRecordsWarning",
    "Tally",
    "aggregate",
    "agreement",
    "chances",
    "rate_annotators",
    "sample",
    "totals",
    "weigh_annotations",
]
