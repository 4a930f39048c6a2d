"""Keeps text in a CSV file from running as a spreadsheet formula, and reads it back."""

import re

# Text that is already behind apostrophes gets one more, so that unescaping is exact.
_RISKY = re.compile(r"'*(?:[=@\t\r]|[+-](?!(\d+(\.\d+)?)?\Z))", re.ASCII)


def escape(text: str) -> str:
    """Signs and signed numbers are harmless, and stay as they are.

    >>> [escape(text) for text in ("=1+1", "@home", "-1", "+", "-a")]
    ["'=1+1", "'@home", '-1', '+', "'-a"]
    """
    return "'" + text if _RISKY.match(text) else text


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell
