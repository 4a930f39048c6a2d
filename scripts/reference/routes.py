"""Renders docs/reference/http.md from the API's OpenAPI document."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from livetally.batch.reading_help import READING_HELP
from livetally_stream.api.app import create_routes
from livetally_stream.api.documentation import COMMON_ERRORS, PROJECT_PATH
from scripts.reference import markdown
from scripts.reference.markdown import link, listed, paragraphs, prose, table

Json: TypeAlias = dict[str, Any]

_READING = "Parameters for reading a file"
_HUGE = 2**53  # a maximum this high only guards against overflow, and is not shown
_PLACES = ("path", "query", "header")
_FASTAPIS_DESCRIPTION = "Successful Response"


class Route(NamedTuple):
    method: str
    path: str
    operation: Json

    @property
    def heading(self) -> str:
        """The method and the path, without the prefix that all of a project's routes have."""
        return f"{self.method} {self.path.removeprefix(PROJECT_PATH) or self.path}"


def page() -> str:
    source = "the docstrings and descriptions in stream/livetally_stream/api"
    return markdown.document(source, _blocks(create_routes().openapi()))


def routes_of(api: Json) -> list[Route]:
    return [
        Route(method.upper(), path, operation)
        for path, operations in api["paths"].items()
        for method, operation in operations.items()
    ]


def objects_of(api: Json) -> dict[str, Json]:
    """Return the schemas that have fields, by name.

    Some versions of FastAPI give a model one schema for requests and another for responses. The
    request's is kept, since it has the defaults.
    """
    schemas = sorted(api["components"]["schemas"].items(), reverse=True)
    return dict(sorted({_name(name): it for name, it in schemas if "properties" in it}.items()))


def _blocks(api: Json) -> Iterator[str]:
    routes, objects = routes_of(api), objects_of(api)
    topics = [
        (
            f"Routes for {tag['name']}",
            tag,
            [r for r in routes if tag["name"] in r.operation["tags"]],
        )
        for tag in api["tags"]
    ]
    yield "# HTTP API"
    yield (
        "A running service shows this reference at `/docs`, and serves it as `/openapi.json`. "
        f"Headings leave out `{PROJECT_PATH}` from the paths of a project's routes."
    )
    yield table(
        ("topic", "routes"),
        (
            (link(heading, tag["name"]), ", ".join(link(it.heading) for it in own))
            for heading, tag, own in topics
        ),
    )
    yield from _text(api["info"]["description"])
    for heading, tag, own in topics:
        yield f"## {heading}"
        yield from _text(tag["description"])
        for route in own:
            yield from _route(route)
    yield f"## {_READING}"
    yield "Each is needed only if a file is unusual or ambiguous."
    parameters = (it for route in routes for it in route.operation.get("parameters", ()))
    yield _parameters_table({it["name"]: it for it in parameters if _is_for_reading(it)}.values())
    yield "## Objects"
    in_requests = _reachable([it.operation.get("requestBody") for it in routes], objects)
    for name, schema in objects.items():
        yield f"### {name}"
        yield from _text(schema.get("description"))
        yield _fields_table(schema, has_defaults=name in in_requests)


def _text(description: str | None) -> Iterator[str]:
    """Yield a description's paragraphs. A table or a list keeps its lines."""
    for paragraph in paragraphs(description):
        yield "\n".join(map(prose, re.split(r"\n(?=\||- )", paragraph)))


def _route(route: Route) -> Iterator[str]:
    operation = route.operation
    yield f"### {route.heading}"
    yield f"`{route.method} {route.path}`" if route.path not in route.heading else ""
    yield from _text(operation.get("description"))
    parameters = [
        it
        for it in operation.get("parameters", ())
        if (it["name"], it["in"]) != ("project", "path")
    ]
    yield _parameters_table(it for it in parameters if not _is_for_reading(it))
    if any(map(_is_for_reading, parameters)):
        yield f"It also takes the {link(_READING, _READING.lower())}."
    if body := operation.get("requestBody"):
        yield f"Body: {prose(body.get('description', '')) or _body(body)}"
        for example in filter(None, (it.get("example") for it in body["content"].values())):
            yield f"```json\n{json.dumps(example, sort_keys=True)}\n```"
    yield "\n".join(
        _answer(status, response)
        for status, response in sorted(operation["responses"].items())
        if response["description"] != COMMON_ERRORS.get(int(status))
    )


def _body(body: Json) -> str:
    types = (
        _type(it["schema"]) if media_type == "application/json" else f"`{media_type}`"
        for media_type, it in body["content"].items()
    )
    return f"{listed(types, 'or')}."


def _answer(status: str, response: Json) -> str:
    schema = response.get("content", {}).get("application/json", {}).get("schema", {})
    body = f" with {_type(schema)}" if "$ref" in json.dumps(schema) else ""
    meaning = response["description"].removeprefix(_FASTAPIS_DESCRIPTION)
    return f"- Answers **{status}**{body}. {prose(meaning)}".rstrip()


def _is_for_reading(parameter: Json) -> bool:
    return (parameter["name"], parameter.get("description")) in READING_HELP.items()


def _parameters_table(parameters: Iterable[Json]) -> str:
    def row(it: Json) -> tuple[str, ...]:
        name = f"`{it['name']}`" + ("" if it["in"] == "query" else f" ({it['in']})")
        default = "required" if it.get("required") else _default(it["schema"])
        kind = _type(it["schema"], is_parameter=True)
        return name, kind, default, prose(it.get("description", ""))

    # FastAPI's own order depends on how it walks the dependencies.
    ordered = sorted(
        parameters, key=lambda it: (_PLACES.index(it["in"]), not it.get("required"), it["name"])
    )
    return table(("parameter", "type", "default", "meaning"), map(row, ordered))


def _fields_table(schema: Json, *, has_defaults: bool) -> str:
    """List an object's fields. In a response a default would mislead: the field is just absent."""

    def row(name: str, field: Json) -> tuple[str, ...]:
        is_required = name in schema.get("required", ())
        default = "required" if is_required else _default(field)
        return (
            f"`{name}`" + ("" if is_required or has_defaults else " (optional)"),
            _type(field),
            default if has_defaults else "",
            prose(field.get("description", "")),
        )

    rows = (row(*it) for it in schema["properties"].items())
    return table(("field", "type", "default", "meaning"), rows)


def _type(schema: Json, *, is_parameter: bool = False) -> str:
    """Describe a JSON Schema in words. A parameter is never null, and repeats to give a list."""
    if "$ref" in schema:
        name = _name(schema["$ref"])
        return "any JSON" if name == "JsonValue" else link(name)
    if alternatives := schema.get("anyOf"):
        kept = (it for it in alternatives if not (is_parameter and it.get("type") == "null"))
        return listed((_type(it, is_parameter=is_parameter) for it in kept), "or")
    if "enum" in schema or "const" in schema:
        return listed((f"`{it}`" for it in schema.get("enum") or [schema["const"]]), "or")
    kind: str | list[str] = schema.get("type", "any JSON")
    if isinstance(kind, list):
        return listed((_type(schema | {"type": it}) for it in kind), "or")
    if kind == "array":
        each = _type(schema.get("items", {}))
        return (
            f"{each}, repeatable"
            if is_parameter
            else f"list of {each}".removesuffix(" of any JSON")
        )
    if kind == "object" and isinstance(values := schema.get("additionalProperties"), dict):
        return "object" if (each := _type(values)) == "any JSON" else f"map to {each}"
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema["maximum"] if schema.get("maximum", _HUGE) < _HUGE else None
    limits = markdown.bounds(low, high, excludes_low="exclusiveMinimum" in schema)
    if "maxLength" in schema:
        limits = f"up to {schema['maxLength']} characters"
    return f"{kind} ({limits})" if limits else kind


def _default(schema: Json) -> str:
    default = schema.get("default")
    if default in (None, "", [], (), {}):
        return ""
    if type(default) in (int, float):
        return f"`{markdown.number(default)}`"
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _name(reference: str) -> str:
    return re.sub(r".*/|-(Input|Output)$", "", reference)


def _reachable(start: object, objects: dict[str, Json]) -> set[str]:
    """Return the names of the objects that part of the document refers to, at any depth."""
    names = {*map(_name, re.findall(r'"\$ref": "(.*?)"', json.dumps(start)))} & objects.keys()
    others = {name: it for name, it in objects.items() if name not in names}
    return names and names | _reachable([objects[it] for it in names], others)
