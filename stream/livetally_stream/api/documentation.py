"""The parts of the API's documentation that belong to no single route.

They appear at /docs, and `make reference` copies them to docs/reference/http.md.
"""

from typing import Any

from livetally_stream.api.access import ANY_PROJECT, scope_needed

PROJECT_PATH = "/v1/projects/{project}"

COMMON_ERRORS = {
    400: "The request is malformed, or its connection closed before the body had arrived.",
    401: "The request has no token, or its token is unknown, revoked or expired.",
    403: "The token lacks the scope or the project that the route needs.",
    404: "There is no such project, item, annotator or other object.",
    409: "The request conflicts with the project's present state.",
    413: "The body, or the work that the request asks for, is past a limit.",
    422: "A parameter or the body is not valid.",
    429: "The service is at one of its limits. Try again after the time in `Retry-After`.",
    503: "The log or Redis cannot be used, or the project is being replayed from the log.",
}
_ERROR_ROWS = "\n".join(f"| {status} | {meaning} |" for status, meaning in COMMON_ERRORS.items())

DESCRIPTION = f"""
## Conventions

A project's routes are under `{PROJECT_PATH}`. A project's name is 1 to 64 letters, digits, `-` and
`_`. Percent-encode an item's or an annotator's id when it is part of a path. Bodies and answers are
JSON, unless a route says otherwise.

The service also serves its dashboard at `/`, the players' client at `/livetally.js`, and the demo's
game at `/game`. They need no token.

### Authorisation

A new service has no tokens, and listens only on loopback. From its first token on, send one as
`Authorization: Bearer TOKEN`. Each route names the scope that it needs. The scope `write` includes
`read`, and `admin` includes both. See docs/operations/access.md.

### Query parameters

A route answers 422, and does nothing, if a query parameter is unknown, is repeated although it
takes one value, or cannot apply, as `annotator` cannot to an export of items. The error names the
parameter: `unknown query parameter 'stat'; did you mean 'state'?`

### Paging

A route that takes a `cursor` answers with one page and a field `next`. Pass `next` as the following
request's `cursor`, until `next` is null.

- A page of items or annotations ends once it holds 2 MiB, or has read many items. So any page may
  be short or empty. `/next` and `/work` also list no more than 2 MiB.
- A page answers 503 if Redis has lost data since the first page.
- A page answers 409 if the project has been replaced since the first page or, for a list that is
  not in order of id, replayed. Start again with no cursor.
- A list in order of confidence can miss or repeat an item whose confidence moves between two pages.
  A list of annotators can miss or repeat any annotator, unless it is in ascending order of id.

### Errors

An error's body is `{{"detail": "…"}}`. Any route may give these, so routes list only their own:

| status | meaning |
|---|---|
{_ERROR_ROWS}

A `POST` that ends in 503 or in a broken connection may still have been stored. To send it again
safely, see docs/reference/records.md. For the limits, see docs/reference/limits.md.
"""

TOPICS = {
    "projects": "Create a project, change its settings, and follow its progress.",
    "annotations": "Send records, and read them back. See docs/reference/records.md.",
    "items": "Read estimates, register items, and ask what an annotator should answer next.",
    "annotators": "Read annotators' qualities, and ban or pause annotators. "
    "See docs/reference/annotators.md and docs/guides/rules.md.",
    "files": "Upload, export, back up and restore whole files. See docs/reference/files.md.",
    "audits": "Measure accuracy on a random sample of items. See docs/reference/audits.md.",
    "events": "Follow changes as server-sent events. See docs/reference/events.md.",
    "webhooks": "Have decisions, flags and actions posted to a URL. See docs/reference/events.md.",
    "players": "Let browsers play, with tokens that can do nothing else. "
    "See docs/reference/games.md.",
    "privacy": "Merge, export and erase a person, and compact the log. See docs/guides/privacy.md.",
    "tokens": "Create, list and revoke access tokens. See docs/operations/access.md.",
    "operations": "Probes and metrics. See docs/operations/watching.md.",
}

_PATH_PARAMETERS = {
    "project": "The project's name.",
    "item": "The item's id.",
    "annotator": "The annotator's id.",
    "release": "The release's name, from the project's status or from an earlier export.",
    "upload": "The id that the upload or the restore was given in its parameter `upload`.",
    "webhook": "The webhook's id.",
    "token_id": "The token's id, which is not its secret.",
}


def complete(openapi: dict[str, Any]) -> None:
    """Add to the OpenAPI document each route's path parameters, and the token that it needs."""
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            needs = _token_needed(method.upper(), path, operation)
            operation["description"] = f"{operation.get('description', '')}\n\n{needs}".lstrip()
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path" and parameter["name"] in _PATH_PARAMETERS:
                    parameter.setdefault("description", _PATH_PARAMETERS[parameter["name"]])


def _token_needed(method: str, path: str, operation: dict[str, Any]) -> str:
    route, has_project = operation["operationId"], path.startswith(PROJECT_PATH)
    if "security" not in operation:
        return "Needs no token."
    if path.startswith(f"{PROJECT_PATH}/play/"):
        return "Needs a player's token."
    needs = f"Needs the scope `{scope_needed(route, method, has_project)}`"
    if route == "get_leaderboard":
        return f"{needs}, or a player's token."
    return f"{needs}." if has_project or route in ANY_PROJECT else f"{needs} on every project."
