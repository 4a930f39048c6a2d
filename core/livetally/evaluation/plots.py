"""Plots, for which matplotlib must be installed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from livetally.errors import SettingsError
from livetally.evaluation.measures import LOWER_IS_BETTER

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
BEST, OTHERS = "#1b6fc2", "#9aa5b1"


def new_figure(width: float, height: float) -> "Figure":
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise SettingsError("plots need matplotlib; run: pip install matplotlib") from None
    return Figure((width, height), dpi=110, layout="constrained")


def check_can_plot(path: Path) -> None:
    """Raise SettingsError if a plot could not be saved here, before a long comparison starts."""
    new_figure(1, 1)
    if path.suffix.lower() not in FORMATS:
        raise SettingsError(f"the plot's name must end in one of {', '.join(FORMATS)}")
    if not path.parent.is_dir():
        raise SettingsError(f"the plot's folder {path.parent} does not exist")


def plot_comparison(rows: Sequence[Mapping[str, Any]], figures: Sequence[str], path: Path) -> None:
    """Save a dot plot of methods' scores: a panel for each measure, and a dot for each row."""
    labels = [f"{row['method']} {row['options']}".strip() for row in rows]
    width = 0.08 * max(map(len, labels)) + 3.5 * len(figures)
    figure = new_figure(width, 1 + 0.3 * len(rows))
    panels = figure.subplots(1, len(figures), sharey=True, squeeze=False)[0]
    for panel, name in zip(panels, figures, strict=True):
        values, lower = [row[name] for row in rows], name in LOWER_IS_BETTER
        best = min(values) if lower else max(values)
        panel.scatter(values, range(len(rows)), c=[BEST if v == best else OTHERS for v in values])
        for place, value in enumerate(values):
            style = {"textcoords": "offset points", "va": "center", "size": 8}
            panel.annotate(f"{value:.4g}", (value, place), (7, 0), **style)
        panel.set_title(f"{name} ({'lower' if lower else 'higher'} is better)", size=10)
        panel.margins(x=0.2)
        panel.grid(axis="y", alpha=0.2)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), labels, size=9)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.savefig(path)
