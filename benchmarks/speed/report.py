"""Collects the results of every trial, and lays out their medians as Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from benchmarks.speed.installations import CHECKOUT, RELEASE, RELEASE_COMMIT, Installation
from benchmarks.speed.trial import Figure, Result

_PROCESSES = ("worker", "resync", "api", "redis", "broker", "benchmark")


class Report:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], Figure] = {}  # by section and measure
        self._values: dict[tuple[str, str, Installation], list[float]] = defaultdict(list)
        self._cpu: dict[tuple[str, Installation], list[list[float]]] = defaultdict(list)

    def add(self, section: str, installation: Installation, result: Result) -> None:
        if isinstance(result, Figure):
            self._rows[section, result.measure] = result
            self._values[section, result.measure, installation].append(result.value)
        else:
            each = [1e6 * result.seconds.get(name, 0) / result.annotations for name in _PROCESSES]
            self._cpu[result.load or section, installation].append([*each, sum(each)])

    def markdown(self) -> str:
        header = ["measure", f"release {RELEASE_COMMIT}", "this checkout", "ratio"]
        tables = [_table(header, self._figure_rows())]
        if self._cpu:
            tables.append(_table(["CPU µs an annotation", *_PROCESSES, "all"], self._cpu_rows()))
        return "\n\n".join(tables)

    def _figure_rows(self) -> Iterator[list[str]]:
        for (section, measure), figure in self._rows.items():
            old, new = (self._values[section, measure, it] for it in (RELEASE, CHECKOUT))
            ratio = median(new) / median(old) if old and new and median(old) else None
            cells = [_cell(values, figure.unit) for values in (old, new)]
            yield [measure, *cells, "" if ratio is None else f"{ratio:.3g}×"]

    def _cpu_rows(self) -> Iterator[list[str]]:
        for (load, installation), runs in self._cpu.items():
            medians = (_number(median(column)) for column in zip(*runs, strict=True))
            yield [f"{load}, {installation.name}", *medians]


def quantity(value: float, unit: str) -> str:
    """Format a number with its unit."""
    return f"{_number(value)}{' ' * unit[:1].isalpha()}{unit}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cell(values: Sequence[float], unit: str) -> str:
    """Format the median, and the range if there are several values."""
    if not values:
        return ""
    spread = f" ({_number(min(values))} to {_number(max(values))})" if len(values) > 1 else ""
    return quantity(median(values), unit) + spread


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
