"""Answers a request with a job that reads every answer of a project, in a process of its own."""

import tempfile
from collections.abc import Callable, Iterable

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from livetally_stream import limits
from livetally_stream.api.waiting import caught_up
from livetally_stream.errors import TooLargeError
from livetally_stream.operations.subprocess_jobs import run_job


async def json_of_job(
    request: Request, project: str, what: str, job: Callable[[], Iterable[bytes]], advice: str
) -> Response:
    """Run the job once all that was sent is counted. `advice` is for a project past the limit."""
    status = await run_in_threadpool(request.app.state.service.status, project)
    if status["annotations"] > limits.ANSWERS_FOR_A_JOB:
        raise TooLargeError(
            f"project {project} has over {limits.ANSWERS_FOR_A_JOB:,} answers; {advice}"
        )
    await caught_up(request, project)
    with tempfile.TemporaryFile() as file:
        async with request.app.state.one_job:
            if not await request.is_disconnected():  # as after a dialog was closed
                await run_job(file, what, job)
        file.seek(0)
        return Response(file.read(), media_type="application/json")
