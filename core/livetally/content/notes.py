"""Reports, in figures and in words, how a batch used the items' features."""

from typing import Any

from livetally.decisions.calibration import Content


def summary_of(content: Content | None) -> dict[str, Any] | None:
    if content is None:
        return None
    count, without, using = content.on_known or (0, None, None)
    counts = ("items", "length", "explained", "changed", "contested", "predicted")
    return {
        "used": not content.why_unused,
        **{name: getattr(content, name) for name in counts},
        "known": count,
        "score_without": without,
        "score_with": using,
    }


def notes_on(content: Content | None) -> list[str]:
    if content is None:
        return []
    subject = f"The features of {content.items:,} items"
    if content.why_unused:
        notes = [f"{subject} are not used, since {content.why_unused}."]
    else:
        notes = [
            f"{subject} predict {content.explained:.0%} of the variance in the crowd's estimates. "
            f"They changed {content.changed:,} estimates, contest the answers on "
            f"{content.contested:,} items, and estimate {content.predicted:,} that have no answers."
        ]
    if content.on_known:
        count, without, using = content.on_known
        notes.append(
            f"On {count:,} items of known value, estimates score {using:.1%} with the features, "
            f"and {without:.1%} without."
        )
    if content.other_lengths:
        notes.append(
            f"The features of {content.other_lengths:,} items are ignored, since they do not have "
            f"{content.length:,} numbers as the others do."
        )
    return notes
