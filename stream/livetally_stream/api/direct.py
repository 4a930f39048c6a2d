"""Takes the commonest requests straight to their endpoints, past FastAPI's routing.

FastAPI's middleware, router and dependencies would cost more than checking ten annotations does.
"""

import re
from collections.abc import Iterable
from typing import TypeVar

import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send

from livetally.errors import InputError, LivetallyError
from livetally_stream.api.parameters import check_parameters
from livetally_stream.api.problems import explain_error

T = TypeVar("T")

PROJECT = {"name": "project", "in": "path", "required": True, "schema": {"type": "string"}}

_PATH = re.compile("/v1/projects/([^/]+)(/.+)")


class DirectRoute(APIRoute):
    """A route that bypasses FastAPI's routing and dependencies, for speed.

    Its endpoint takes only the request, and must check access itself.
    """


class DirectRouter:
    """ASGI app that calls each `DirectRoute` itself, and passes other requests to FastAPI."""

    def __init__(self, app: FastAPI, routes: Iterable[BaseRoute]) -> None:
        self._app = app
        self._routes = {
            (method, route.path.removeprefix("/{project}")): route
            for route in routes
            if isinstance(route, DirectRoute)
            for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        parts = _PATH.fullmatch(scope.get("path", ""))
        if not parts or not (route := self._routes.get((scope["method"], parts[2]))):
            return await self._app(scope, receive, send)
        scope.update(app=self._app, route=route, path_params={"project": parts[1]})
        request = Request(scope, receive)
        try:
            await check_parameters(request)
            response: Response = await route.endpoint(request)
        except LivetallyError as error:
            response = await explain_error(request, error)
        except HTTPException as refusal:
            response = await http_exception_handler(request, refusal)
        except ClientDisconnect:
            response = Response(status_code=400)
        return await response(scope, receive, send)


def query(request: Request, name: str, adapter: TypeAdapter[T], default: T) -> T:
    if not request.scope["query_string"]:
        return default
    try:
        return adapter.validate_python(request.query_params.get(name, default))
    except ValidationError as error:
        raise InputError(f"query.{name}: {error.errors()[0]['msg']}") from None


def as_json(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, media_type="application/json")
