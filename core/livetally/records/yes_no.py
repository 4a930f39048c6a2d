"""The spellings of yes and no."""

_YES = ("yes", "y", "true", "1", "ja", "oui", "sí", "sì", "si", "wahr", "vrai", "verdadero", "vero")
_NO = ("no", "n", "false", "0", "nein", "non", "falsch", "faux", "falso")
_TRUTHS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


def yes_or_no(raw: object) -> bool | None:
    """Return True for a spelling of yes, False for one of no, and otherwise None.

    >>> [yes_or_no(raw) for raw in (" Y ", "FALSE", 1.0, "maybe")]
    [True, False, True, None]
    """
    return _TRUTHS.get(str(raw).strip().casefold().removesuffix(".0"))
