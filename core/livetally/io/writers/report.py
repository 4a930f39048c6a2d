"""Writes a report on a batch's results, as one HTML page that needs no other file.

The page shows agreement, confidence, the least sure items, flags, annotators and any totals. It
also records the version, the method, the options and each input's SHA-256.
"""

import heapq
import html
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from livetally.decisions import audits
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.totals import Question, Totals, totals_of
from livetally.io.writers.delimited import as_json
from livetally.reliability import measure_agreement

_LEAST_SURE, _ANNOTATORS, _CLASSES, _LONGEST = 25, 200, 50, 120
_BINS = np.linspace(0, 1, 11)


class Section(NamedTuple):
    """The figures that the HTML report shows for one question."""

    question: str | None
    settings: Mapping[str, Any]
    choice: Any
    converged: bool
    counts: Mapping[str, int]
    agreement: Mapping[str, Any]
    confidences: Sequence[tuple[float, float, int]]  # bins, each with its count of items
    flagged: Sequence[Mapping[str, Any]]
    annotators: Sequence[Mapping[str, Any]]
    least_sure: Sequence[Mapping[str, Any]]
    notices: Sequence[str]
    totals: Sequence[Mapping[str, Any]]  # only if there is an audit
    caveats: Sequence[str]

    @classmethod
    def of(cls, question: str | None, fit: Fit, notices: Sequence[str]) -> "Section":
        outcomes, annotators = (
            fit.outcomes,
            sorted(fit.annotator_rows(), key=lambda it: (-it["n"], it["annotator"])),
        )
        flagged = [it for it in annotators if it["flag"]]
        counts = {
            "items": len(outcomes),
            "answers": fit.annotation_count,
            "annotators": len(annotators),
            "flagged": len(flagged),
            "gold items": sum(map(attrgetter("gold"), outcomes.values())),
            "ties": sum(map(attrgetter("tie"), outcomes.values())),
        }
        if fit.model.rule:
            states = Counter(it.state for it in outcomes.values())
            counts |= {state: states[state] for state in ("settled", "disputed", "open")}
        sizes, _ = np.histogram([it.confidence for it in outcomes.values()], _BINS)
        agreement = measure_agreement(fit.model, *fit.answers(), most_pairs=0)
        agreement["classes"] = sorted(agreement["classes"], key=lambda it: -it["n"])[:_CLASSES]
        settings = {
            name: getattr(fit.model.settings, name) for name in fit.model.settings.__struct_fields__
        }
        totals, caveats = (
            Totals([], []),
            [] if fit.model.kind.compares else audits.caveats(fit.calibration),
        )
        if fit.calibration.audited:
            totals = totals_of(fit, Question())
            counts["audited"] = fit.calibration.audited
        return cls(
            question,
            {name.replace("_", " "): it for name, it in settings.items() if it not in (None, {})},
            fit.choice,
            fit.converged,
            counts,
            agreement,
            [*zip(_BINS[:-1].tolist(), _BINS[1:].tolist(), sizes.tolist(), strict=True)],
            flagged[:_ANNOTATORS],
            annotators[:_ANNOTATORS],
            _least_sure(fit, _LEAST_SURE),
            notices,
            totals.rows[: _CLASSES + 2],
            [*caveats, *totals.notes],
        )


def encode(
    sections: Sequence[Section], hashes: Mapping[str, str], options: Mapping[str, Any]
) -> bytes:
    """Render the report as an HTML page, with a section for each question.

    `hashes` has each input file's SHA-256. `options` has the command's options that are not among
    the sections' settings.
    """
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "decimal": _decimal,
        "count": "{:,}".format,
        "shown": _shown,
        "brief": _brief,
    }
    template = environment.from_string(
        files(__package__).joinpath("report.html").read_text("utf-8")
    )
    page = template.render(
        sections=sections,
        hashes=hashes,
        options=options,
        version=version("livetally"),
        day=datetime.now(UTC).date(),
    )
    return page.encode(errors="backslashreplace")


def least_sure_table(fit: Fit, count: int) -> str:
    """Return an HTML table of the least sure items, for a notebook."""
    rows = [("least sure items", "estimate", "confidence", "answers")] + [
        (it["item"], _brief(it["estimate"]), _decimal(it["confidence"]), str(it["n"]))
        for it in _least_sure(fit, count)
    ]
    cells = (
        "".join(f"<{tag}>{html.escape(it)}</{tag}>" for it in row)
        for row, tag in zip(rows, chain(["th"], repeat("td")), strict=False)
    )
    return f"<table><tr>{'</tr><tr>'.join(cells)}</tr></table>"


def _least_sure(fit: Fit, count: int) -> list[dict[str, Any]]:
    outcomes = fit.outcomes
    least = heapq.nsmallest(count, outcomes, key=lambda name: outcomes[name].confidence)
    return [outcomes[name].row(name) for name in least if not outcomes[name].gold]


def _decimal(number: float | None) -> str:
    return "–" if number is None else f"{number:.3f}"


def _shown(value: object) -> str:
    return value if isinstance(value, str) else as_json(value)


def _brief(value: object) -> str:
    if isinstance(value, dict) and "counts" in value:
        return "a mask of {} × {}".format(*reversed(value["size"]))
    text = _shown(value)
    return text[:_LONGEST] + "…" * (len(text) > _LONGEST)
