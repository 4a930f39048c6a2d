"""Runs a request's heavy work, which loads a whole project or file, in a separate process.

Exact exports, `GET /agreement`, a ban's preview and the export of annotators' work are such jobs.
"""

import tempfile
from collections.abc import Callable, Iterable
from typing import IO, TypeAlias

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from livetally_stream import limits
from livetally_stream.api.reads import until_hang_up
from livetally_stream.api.waiting import caught_up
from livetally_stream.errors import TooLargeError
from livetally_stream.runtime.subprocess_jobs import run_job

Job: TypeAlias = Callable[[], Iterable[bytes]]


async def job_in_turn(request: Request, file: IO[bytes], what: str, job: Job) -> None:
    """Wait for a free job slot, then run `job` in a new process and write its output to `file`.

    The job is cancelled if the client disconnects.
    """
    turn = request.app.state.lines.jobs.turn(request.path_params["project"])
    async with until_hang_up(request), turn:
        await run_job(file, what, job)


async def json_of_job(request: Request, what: str, job: Job) -> Response:
    with tempfile.TemporaryFile() as file:
        await job_in_turn(request, file, what, job)
        file.seek(0)
        return Response(file.read(), media_type="application/json")


async def ready_for_job(request: Request, project: str, advice: str) -> None:
    """Wait until the project's records so far are in Redis, where a background job can read them.

    Raises TooLargeError, with `advice` in its message, if the project has too many answers.
    """
    status = await run_in_threadpool(request.app.state.service.status, project)
    if status["annotations"] > limits.ANSWERS_FOR_A_JOB:
        raise TooLargeError(
            f"project {project} has over {limits.ANSWERS_FOR_A_JOB:,} answers; {advice}"
        )
    await caught_up(request, project)
