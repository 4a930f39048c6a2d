"""The errors that the service and its clients raise. All derive from `LivetallyError`."""

from livetally.errors import LivetallyError


class UnavailableError(LivetallyError):
    """Kafka, Redis or the service cannot be reached now. Trying again may work."""


class RefusedError(UnavailableError):
    """Kafka or Redis refused the connection's login or setup.

    A process that is starting fails at once on this error, where it would wait out an outage.
    """


class FencedError(UnavailableError):
    """An operation was abandoned, because the project changed under it. Trying again may work.

    Another process took over the project's partitions, its settings changed, or Redis lost data.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message or "another process has taken over the project's partitions; try again"
        )


class RequestError(LivetallyError):
    """The service refused a request. The attribute `status` is the response's HTTP status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NotFoundError(LivetallyError):
    """There is no such project, item or annotator."""


class ConflictError(LivetallyError):
    """The new settings cannot follow the project's present ones."""


class StorageError(LivetallyError):
    """Stored data or a server is not as livetally needs it. An operator must act."""


class BusyError(LivetallyError):
    """The service is overloaded, or at one of its limits. Trying again later may work."""


class TooLargeError(LivetallyError):
    """A body or a file is past a limit."""


class StaleError(ConflictError):
    """The project's settings are no longer those that a request was based on."""


class DisplacedError(UnavailableError):
    """Messages were appended at unexpected offsets, as when another process wrote first."""
