"""Renders docs/reference/python.md from the docstrings of the two packages' public names."""

import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import livetally
import livetally_stream
from livetally.batch.arguments import Options
from scripts.reference import markdown
from scripts.reference.markdown import link, paragraphs, prose, table

# Users get these from other calls, so their constructors are not public.
_RETURNED = (livetally.Result, livetally_stream.Event)
_TABLES = {"Args:": "argument", "Attributes:": "attribute"}
_LINE_LENGTH = 88
# `Client` is generated from `AsyncClient`, so their docstrings are the same.
_ASYNC = """A client for asynchronous code, with the arguments and methods of `Client`.

Await its calls, iterate over its lists and subscriptions with `async for`, and close it with
`aclose` or `async with`.
"""


def page() -> str:
    return markdown.document("the docstrings of the packages' public names", _blocks())


def public_names() -> dict[str, Any]:
    """Return the public objects by full name: functions, then classes, then errors."""
    named = [
        (f"{package.__name__}.{name}", getattr(package, name))
        for package in (livetally, livetally_stream)
        for name in package.__all__
    ]
    first = livetally.fit, livetally.Result, livetally.Tally, livetally_stream.Client
    named.sort(key=lambda it: first.index(it[1]) if it[1] in first else len(first))
    return dict(sorted(named, key=lambda it: (inspect.isclass(it[1]), _is_error(it[1]))))


def members_of(owner: object) -> dict[str, Any]:
    """Return a class's own public methods and properties, in the order of their definitions."""
    members = vars(owner).items() if inspect.isclass(owner) else ()
    return {name: it for name, it in members if not name.startswith("_")}


def _blocks() -> Iterator[str]:
    names = public_names()
    errors = {name: it for name, it in names.items() if _is_error(it)}
    others = {name: it for name, it in names.items() if name not in errors}
    yield "# Python"
    yield "These are the public names. Anything else in the two packages may change without notice."
    yield table(
        ("name", "purpose"),
        ((link(_short(name), f"`{name}`"), next(_docstring(it))) for name, it in others.items()),
    )
    for name, it in others.items():
        yield f"## {_short(name)}"
        yield "" if it in _RETURNED else _signature(name, it)
        yield from _docstring(it)
        yield from _members(it)
    yield "## Errors and warnings"
    yield table(
        ("name", "a subclass of", "meaning"),
        (
            (
                f"`{name}`",
                ", ".join(f"`{base.__name__}`" for base in it.__bases__),
                prose(it.__doc__),
            )
            for name, it in errors.items()
        ),
    )


def _members(owner: Any) -> Iterator[str]:
    members = {} if owner is livetally_stream.AsyncClient else members_of(owner)
    methods = {name: it for name, it in members.items() if inspect.isfunction(it)}
    properties = (
        (f"`{name}`", prose(it.__doc__ or ""))
        for name, it in members.items()
        if name not in methods
    )
    yield table(("attribute", "meaning"), properties)
    for name, method in methods.items():
        yield f"### {owner.__name__}.{name}"
        yield _signature(f"{owner.__name__.lower()}.{name}", method)
        yield from _docstring(method)


def _docstring(subject: object) -> Iterator[str]:
    """Yield a docstring's paragraphs, with doctests as code and `Args:` as a table."""
    for paragraph in paragraphs(
        _ASYNC if subject is livetally_stream.AsyncClient else subject.__doc__
    ):
        title, _, body = paragraph.partition("\n")
        if title.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif title in _TABLES:
            lines = re.sub(r"\n +", " ", textwrap.dedent(body)).splitlines()
            entries = (line.split(": ", 1) for line in lines)
            rows = ((f"`{name}`", prose(meaning)) for name, meaning in entries)
            yield table((_TABLES[title], "meaning"), rows)
        else:
            yield prose(paragraph)


def _signature(name: str, function: Any) -> str:
    """Show a call's parameters and defaults. Types are left out: each Python prints its own."""
    parameters = dict(inspect.signature(function).parameters)
    takes_options = parameters.keys() >= Options.__annotations__.keys()
    words: list[str] = []
    for it in parameters.values():
        if it.name == "self" or (takes_options and it.name in Options.__annotations__):
            continue
        if it.kind is it.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        default = json.dumps(it.default) if isinstance(it.default, str) else repr(it.default)
        stars = "*" if it.kind is it.VAR_POSITIONAL else "**" if it.kind is it.VAR_KEYWORD else ""
        words.append(stars + it.name + ("" if it.default is it.empty else f"={default}"))
    call = f"{name}({', '.join(words + ['**options'] * takes_options)})"
    lines = textwrap.fill(call, _LINE_LENGTH, subsequent_indent="    ", break_on_hyphens=False)
    return f"```py\n{lines}\n```"


def _short(name: str) -> str:
    return name.partition(".")[2]


def _is_error(subject: object) -> bool:
    return inspect.isclass(subject) and issubclass(subject, Exception)
