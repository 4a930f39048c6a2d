"""Turns errors into responses, each with a status and a `detail`."""

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from livetally.errors import InputError, LivetallyError, SettingsError
from livetally_stream.errors import (
    BusyError,
    ConflictError,
    NotFoundError,
    StaleError,
    TooLargeError,
)

_STATUS_OF = {
    NotFoundError: 404,
    StaleError: 412,
    ConflictError: 409,
    TooLargeError: 413,
    InputError: 422,
    SettingsError: 422,
    BusyError: 429,
}


async def explain_error(request: Request, error: LivetallyError) -> JSONResponse:
    status = next((code for sort, code in _STATUS_OF.items() if isinstance(error, sort)), 503)
    return _problem(str(error), status)


async def explain_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    if isinstance(error.body, bytes):
        return _problem(
            "send the body as JSON, with the header Content-Type: application/json", 422
        )
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return _problem("; ".join(faults)[:2000], 422)


def _problem(detail: str, status: int) -> JSONResponse:
    headers = {"Retry-After": "1"} if status in (429, 503) else None
    return JSONResponse(
        {"detail": detail.encode(errors="backslashreplace").decode()}, status, headers
    )
