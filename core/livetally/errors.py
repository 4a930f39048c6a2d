"""The library's errors and warnings, and `quoted`, which shows a user's value in a message."""

import reprlib


class LivetallyError(Exception):
    """The base class of every error that livetally raises on purpose."""


class SettingsError(LivetallyError, ValueError):
    """A kind, method, option or list of classes cannot be used."""


class InputError(LivetallyError, ValueError):
    """A record, a file or a table cannot be read."""


class AmbiguityError(InputError):
    """A file could be read in two ways, so it is refused until an option says which is meant."""


class SkippedRecordsWarning(UserWarning):
    """Some records could not be used and were left out. The other records were used."""


class RecordWarning(UserWarning):
    """Some records were used, but perhaps not as they were meant."""


class _Short(reprlib.Repr):
    def repr_instance(self, value: object, level: int) -> str:
        """Return an object's short repr. An `InputError` in place of a value shows its message."""
        if isinstance(value, InputError):
            return f"<{value}>"
        return super().repr_instance(value, level)


_SHORT = _Short()
_SHORT.maxstring = _SHORT.maxother = 80
_SHORT.maxlist = _SHORT.maxtuple = 12
_SHORT.maxlevel = 1


def quoted(value: object) -> str:
    """Show a user's value in a message: short, on one line, control characters escaped."""
    return _SHORT.repr(value)
