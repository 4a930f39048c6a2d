"""The clients' retry policies. Each decorates a plain or an async function."""

import random
import time
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NoReturn, TypeAlias

import httpx
from tenacity import (
    RetryCallState,
    retry,
    retry_if_exception,
    retry_if_result,
    stop_after_attempt,
    stop_after_delay,
    wait_exponential,
    wait_fixed,
)

from livetally_stream.client.protocol import AGE_HEADER
from livetally_stream.errors import RequestError, UnavailableError

_Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

TIMEOUT_SECONDS = 600.0
PAUSE_SECONDS = 0.1

_ATTEMPTS, _RETRY_SECONDS = 4, 30.0  # for records that may or may not have been stored
_FIRST_ATTEMPT = "livetally_first_attempt"  # in a request's extensions, once an attempt has failed


def _last_response(state: RetryCallState) -> httpx.Response:
    """Return the response to the last attempt, or raise its error."""
    assert state.outcome is not None
    response: httpx.Response = state.outcome.result()
    return response


def _retry_after(state: RetryCallState) -> float:
    """Return the wait that the service asks for, with jitter to spread out clients' retries."""
    assert state.outcome is not None
    asked = "" if state.outcome.failed else _last_response(state).headers.get("Retry-After", "")
    return min(int(asked) if asked.isdecimal() else 1, 60) * random.uniform(1, 1.25)


def _tell_age(state: RetryCallState) -> None:
    """Tell the service how long ago a request that may have been stored was first sent."""
    request: httpx.Request = state.args[-1]
    if (first := request.extensions.get(_FIRST_ATTEMPT)) is not None:
        request.headers[AGE_HEADER] = str(round(1000 * (time.monotonic() - first)))


while_busy = retry(
    retry=retry_if_result(lambda response: response.status_code == 429),
    before=_tell_age,
    wait=_retry_after,
    stop=stop_after_delay(TIMEOUT_SECONDS),
    retry_error_callback=_last_response,
)
"""Send a request again while the answer is 429. On timing out, return that answer."""


def _is_in_doubt(state: RetryCallState) -> bool:
    """Return whether the records may have been stored, although no attempt has confirmed it."""
    assert state.outcome is not None
    if (error := state.outcome.exception()) is None:
        return _last_response(state).status_code in (502, 503, 504)
    was_never_sent = isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
    return isinstance(error, UnavailableError) and (state.attempt_number > 1 or not was_never_sent)


def _note_first_attempt(state: RetryCallState) -> None:
    state.args[-1].extensions[_FIRST_ATTEMPT] = state.start_time


while_in_doubt = retry(
    retry=_is_in_doubt,
    after=_note_first_attempt,
    wait=_retry_after,
    stop=stop_after_attempt(_ATTEMPTS) | stop_after_delay(_RETRY_SECONDS),
    retry_error_callback=_last_response,
)
"""Send records again after a 503 or a broken connection, so that they count as of the first try."""


def until_exact(
    project: str,
    timeout: float = TIMEOUT_SECONDS,
    is_done: Callable[[Any], bool] = itemgetter("exact"),
) -> _Decorator:
    """Return a decorator that polls a function for a project's status, until `is_done` holds.

    The timeout starts at this call.
    """
    deadline = time.monotonic() + timeout

    def give_up(_: RetryCallState) -> NoReturn:
        raise UnavailableError(
            f"project {project} did not become exact in time: annotations are still arriving, "
            "or no worker or no resync process is running"
        )

    return retry(
        retry=retry_if_result(lambda status: not is_done(status)),
        wait=wait_fixed(PAUSE_SECONDS),
        stop=lambda _: time.monotonic() > deadline,
        retry_error_callback=give_up,
    )


def until_erased(timeout: float) -> _Decorator:
    """Return a decorator that polls a function for a project's status, until erasing has ended."""
    deadline = time.monotonic() + timeout

    def give_up(state: RetryCallState) -> NoReturn:
        assert state.outcome is not None
        cause = state.outcome.result()["failure"] or "it needs a worker and a resync process"
        raise UnavailableError(f"project {state.args[-1]} is still being erased; {cause}")

    return retry(
        retry=retry_if_result(itemgetter("erasing")) | retry_if_exception(_is_temporary),
        wait=wait_fixed(PAUSE_SECONDS),
        stop=lambda _: time.monotonic() > deadline,
        retry_error_callback=give_up,
    )


def through_outages(has_connected: Callable[[], bool]) -> _Decorator:
    """Return a decorator that reconnects with exponential backoff, for as long as it takes.

    A failure before the first connection is raised, since the address may simply be wrong.
    """
    return retry(
        retry=retry_if_exception(lambda error: has_connected() and _is_temporary(error)),
        wait=wait_exponential(2 * PAUSE_SECONDS, max=3.2),
    )


def _is_temporary(error: BaseException) -> bool:
    is_busy = isinstance(error, RequestError) and error.status == 429
    return is_busy or isinstance(error, UnavailableError)
