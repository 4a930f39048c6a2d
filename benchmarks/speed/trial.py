"""What a section of the benchmark is given, what it reports, and how it checks its work."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.installations import Installation


@dataclass(frozen=True)
class Trial:
    """One run of one section against one installation."""

    installation: Installation
    scale: float
    datasets: Path | None
    labels: tuple[int, ...] = ()  # sizes that replace a section's own

    def size(self, full: int, step: int = 100) -> int:
        """Scale a size, to a positive multiple of the step."""
        return max(round(full * self.scale / step), 1) * step

    def seconds(self, full: float) -> float:
        """Scale a duration, to no less than 3 s."""
        return max(full * self.scale, 3.0)


@dataclass(frozen=True)
class Figure:
    """A row of the table."""

    measure: str
    value: float
    unit: str = ""


@dataclass(frozen=True)
class CpuUse:
    """The CPU seconds that each process spent on some annotations."""

    seconds: Mapping[str, float]
    annotations: int
    load: str = ""  # names the row, in a section that has several


Result = Figure | CpuUse


class CheckError(Exception):
    """The work that a figure stands for was not done."""


def check(holds: object, failure: str) -> None:
    """Fail the section unless the condition holds."""
    if not holds:
        raise CheckError(failure)
