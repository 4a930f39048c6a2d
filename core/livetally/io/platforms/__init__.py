"""Readers of labelling platforms' exports. Each is recognised by its columns."""

from collections.abc import Sequence

from livetally.io.platforms import label_studio, mturk, toloka, zooniverse
from livetally.io.platforms.submission import Platform

_PLATFORMS = (mturk.PLATFORM, toloka.PLATFORM, label_studio.PLATFORM, zooniverse.PLATFORM)


def recognise(header: Sequence[str]) -> Platform | None:
    names = {name.strip() for name in header}
    return next((platform for platform in _PLATFORMS if platform.recognises(names)), None)
