"""Keeps text in a CSV file from running as a spreadsheet formula, and reads it back."""

import re

# Where commas are decimal, a spreadsheet starts a cell after any semicolon or line break too.
_CELL_START = r"(?:\A|(?<=[;\r\n]))"
# Text that is already behind apostrophes gets one more, so that unescaping is exact.
_RISKY = r"""(?=['" ]*+(?:[=@\t]|[+-](?!(\d+(\.\d+)?)?\Z)))"""
_ESCAPE = re.compile(_CELL_START + _RISKY, re.ASCII)
_UNESCAPE = re.compile(f"{_CELL_START}'{_RISKY}", re.ASCII)
_KEPT_AS_TEXT = re.compile(r'\s*="(\d+)"\s*', re.ASCII)  # how exports keep leading zeros in Excel


def escape(text: str) -> str:
    """Signs and signed numbers are harmless, and stay as they are.

    >>> [escape(text) for text in ("=1+1", "@home", "-1", "+", "a;-b")]
    ["'=1+1", "'@home", '-1', '+', "a;'-b"]
    """
    return _ESCAPE.sub("'", text)


def unescape(cell: str) -> str:
    digits = _KEPT_AS_TEXT.fullmatch(cell)
    return digits[1] if digits else _UNESCAPE.sub("", cell)
