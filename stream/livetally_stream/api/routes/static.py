"""Routes that serve static files: the dashboard, the players' client and the demo's game."""

from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse

router = APIRouter(include_in_schema=False)

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".ts": "text/plain",
}
_PACKAGE = Path(__file__).parents[2]
_FILES = {
    "/": _PACKAGE / "dashboard" / "index.html",
    "/game": _PACKAGE / "browser" / "game.html",
    **{
        f"{prefix}/{path.relative_to(_PACKAGE / folder)}": path
        for prefix, folder in (("/dashboard", "dashboard"), ("", "browser"))
        for path in (_PACKAGE / folder).rglob("*")
        if path.suffix in _TYPES
    },
}
_HEADERS = {
    # Items' pictures may be anywhere. Scripts and styles come only from here.
    "Content-Security-Policy": "default-src 'self'; img-src * data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


async def static_file(request: Request) -> FileResponse:
    path = _FILES[request.scope["route"].path]
    return FileResponse(path, media_type=_TYPES[path.suffix], headers=_HEADERS)


for address in _FILES:
    router.add_api_route(address, static_file)
