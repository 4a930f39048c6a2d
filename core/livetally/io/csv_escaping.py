"""Escaping against CSV injection, where a spreadsheet runs a cell's text as a formula."""

import re
from collections.abc import Iterable

# Where commas are decimal, a spreadsheet starts a cell after any semicolon or line break too.
_CELL_START = r"(?:\A|(?<=[;\r\n]))"
# Text that is already behind apostrophes gets one more, so that unescaping is exact.
_RISKY = r"""(?=['" ]*+(?:[=@\t]|[+-](?!(\d+(\.\d+)?)?\Z)))"""
_ESCAPE = re.compile(_CELL_START + _RISKY, re.ASCII)
_UNESCAPE = re.compile(f"{_CELL_START}'{_RISKY}", re.ASCII)
_RISKY_SEMICOLON = re.compile(f";{_RISKY}", re.ASCII)
_MAYBE_RISKY = re.compile(r"""[;\r\n]['" ]*+[=@\t+-]""")
_KEPT_AS_TEXT = re.compile(r'\s*="(\d+)"\s*', re.ASCII)  # how exports keep leading zeros in Excel


def escape(text: str) -> str:
    """Put an apostrophe before text that could run as a formula. Signed numbers are safe.

    >>> [escape(text) for text in ("=1+1", "@home", "-1", "+", "a;-b")]
    ["'=1+1", "'@home", '-1', '+', "a;'-b"]
    """
    return _ESCAPE.sub("'", text)


def may_escape(texts: Iterable[str]) -> bool:
    """Return False if `escape` would change none of the texts. This is quicker than trying each."""
    return bool(_MAYBE_RISKY.search(";" + ";".join(texts)))


def escape_json(text: str) -> str:
    r"""Escape the semicolons in JSON text after which a spreadsheet could start a formula.

    JSON's own escapes are used, so the text still parses to the same value.

    >>> print(escape_json('["a;-b", "a;b"]'))
    ["a\u003b-b", "a;b"]
    """
    return _RISKY_SEMICOLON.sub(r"\\u003b", text)


def unescape(cell: str) -> str:
    """Undo `escape`, and unwrap `="007"`, which is how exports keep leading zeros in Excel."""
    digits = _KEPT_AS_TEXT.fullmatch(cell)
    return digits[1] if digits else _UNESCAPE.sub("", cell)
