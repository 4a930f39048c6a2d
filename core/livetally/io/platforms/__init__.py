"""Readers of labelling platforms' exports. Each is recognised by its columns."""

from collections.abc import Sequence

from livetally.io.platforms import (
    appen,
    argilla,
    cvat,
    doccano,
    label_studio,
    label_studio_flat,
    mturk,
    prodigy,
    sagemaker,
    toloka,
    zooniverse,
)
from livetally.io.platforms.submission import Platform

_MODULES = (
    mturk,
    toloka,
    label_studio,
    zooniverse,
    label_studio_flat,
    appen,
    prodigy,
    argilla,
    sagemaker,
    cvat,
    doccano,
)
_PLATFORMS: list[Platform] = [module.PLATFORM for module in _MODULES]


def recognise(header: Sequence[str]) -> Platform | None:
    return next((it for it in _PLATFORMS if it.recognises({*it.spellings(header)})), None)
