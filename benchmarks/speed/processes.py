"""Processes' CPU time, threads and memory, from Linux's /proc."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


def family(pid: int) -> list[int]:
    """Return a process and its living descendants."""
    found = [pid]
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            for child in (thread / "children").read_text().split():
                found += family(int(child))
    return found


def threads(pid: int) -> int:
    """Count the threads of a process and its descendants."""
    return sum(_status(member, "Threads") for member in family(pid))


def mebibytes(pid: int, *, peak: bool = False) -> float:
    """Return the resident memory of a process and its descendants, now or at its peak."""
    return sum(_status(member, "VmHWM" if peak else "VmRSS") for member in family(pid)) / 1024


def largest_peak(pid: int) -> float:
    """Return the highest peak of resident memory in a process's family, in MiB."""
    return max(_status(member, "VmHWM") for member in family(pid)) / 1024


class CpuMeter:
    """Counts the CPU seconds that named processes, and this one, spend from its creation on."""

    def __init__(self, pids: Mapping[str, int]) -> None:
        self._families = {name: family(pid) for name, pid in pids.items()}
        self.restart()

    def restart(self) -> None:
        self._start = self._totals()

    def read(self) -> dict[str, float]:
        return {name: total - self._start[name] for name, total in self._totals().items()}

    def _totals(self) -> dict[str, float]:
        totals = {name: sum(map(_cpu_seconds, pids)) for name, pids in self._families.items()}
        own = os.times()
        return totals | {"benchmark": own.user + own.system}


def _cpu_seconds(pid: int) -> float:
    """Return user and system time, with that of the children that it has waited for."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):  # its time has passed to its parent
        return 0.0
    return sum(map(int, fields[11:15])) / _TICKS_A_SECOND


def _status(pid: int, field: str) -> int:
    [number] = re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(number)
