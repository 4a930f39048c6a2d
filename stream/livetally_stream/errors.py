"""The errors of the service and its clients."""

from livetally.errors import LivetallyError


class UnavailableError(LivetallyError):
    """Kafka, Redis or the service cannot be reached now. Trying again may work."""


class RefusedError(UnavailableError):
    """A server answered, and refused the login. A role that is starting does not wait for it."""


class FencedError(UnavailableError):
    """Another process, new settings or a loss in Redis overtook what this one was doing."""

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
    """The service is at one of its limits for now."""


class TooLargeError(LivetallyError):
    """A body or a file is past a limit."""


class StaleError(ConflictError):
    """The project's settings are no longer those that a request was based on."""


class DisplacedError(UnavailableError):
    """Messages were added to a topic, but not where it was thought to end."""
