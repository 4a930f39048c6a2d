"""Renders docs/reference/commands.md from the Click commands."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

import click

from livetally_stream.cli import main, options, service_options
from livetally_stream.cli.outputs import output_options
from livetally_stream.cli.read_options import read_options
from scripts.reference import markdown
from scripts.reference.markdown import link, listed, paragraphs, prose, table

# The options that the page lists once, under these headings, and not with each command.
_SHARED = {
    "Model options": options.together(options.settings, options.ban),
    "Known values": options.known_values,
    "Settle rule": options.settle_rule,
    "Reading a file": options.together(options.strict, read_options),
    "Output options": options.together(output_options, options.probabilities),
    "Client options": service_options.remote_project,
    "Storage options": service_options.storage(redis_required=False),
    "API options": options.together(
        service_options.listening, service_options.access, service_options.new_topics
    ),
    "Process options": options.together(
        service_options.webhooks,
        service_options.resync_timer,
        service_options.dask,
        service_options.probes,
        service_options.logs,
    ),
}


def page() -> str:
    return markdown.document("the help texts in stream/livetally_stream/cli", _blocks())


def each_command(group: click.Group = main, path: str = "") -> Iterator[tuple[str, click.Command]]:
    """Yield every command with its full name, such as "token create"."""
    for name, command in group.commands.items():
        yield path + name, command
        if isinstance(command, click.Group):
            yield from each_command(command, f"{path}{name} ")


def options_of(command: click.Command) -> list[click.Option]:
    return [it for it in command.params if isinstance(it, click.Option)]


def _blocks() -> Iterator[str]:
    shared = {
        heading: options_of(click.command()(decorate(lambda: None)))
        for heading, decorate in _SHARED.items()
    }
    yield "# Commands"
    yield from [*_help(main.help)][1:]
    yield table(
        ("command", "what it does"),
        ((link(name), next(_help(it.help))) for name, it in main.commands.items()),
    )
    yield f"Options that commands share are listed once: {listed(map(link, shared), 'and')}."
    for name, command in each_command():
        yield f"{'###' if ' ' in name else '##'} {name}"
        yield f"```text\n{_usage(name, command)}\n```"
        yield from _help(command.help)
        yield from _own_and_shared_options(command, shared)
        yield from _help(command.epilog)
    for heading, group in shared.items():
        yield f"## {heading}"
        yield _options_table(group)


def _usage(name: str, command: click.Command) -> str:
    words = ["livetally", name, "COMMAND" if isinstance(command, click.Group) else "[OPTIONS]"]
    words += (f"{it.opts[0]} {_value(it)}" for it in options_of(command) if it.required)
    arguments = (it for it in command.params if isinstance(it, click.Argument))
    return " ".join([*words, *(it.metavar or str(it.name).upper() for it in arguments)])


def _help(text: str | None) -> Iterator[str]:
    r"""Yield a help text's paragraphs.

    Click does not rewrap a paragraph that starts with \b. Here such a paragraph is an example if
    it starts with "livetally", and otherwise a table whose columns are two or more spaces apart.
    """
    for paragraph in paragraphs(text):
        marker, _, body = paragraph.partition("\n")
        if marker != "\b":
            yield prose(paragraph)
        elif body.startswith("livetally"):
            yield f"```text\n{body}\n```"
        else:
            lines = re.sub(r"\n +", " ", body).splitlines()  # an indented line continues a row
            header, *rows = ([*map(prose, re.split("  +", line))] for line in lines)
            yield table(header, rows)


def _own_and_shared_options(
    command: click.Command, shared: dict[str, list[click.Option]]
) -> Iterator[str]:
    own, references = {(it.name, it.help): it for it in options_of(command)}, []
    for heading, group in shared.items():
        taken = [f"`{it.opts[0]}`" for it in group if own.pop((it.name, it.help), None)]
        lacked = [flag for it in group if (flag := f"`{it.opts[0]}`") not in taken]
        if not lacked:
            references.append(f"- {link(heading)}")
        elif len(lacked) < len(taken) / 2:
            references.append(f"- {link(heading)}: all but {listed(lacked, 'and')}")
        elif taken:
            references.append(f"- {link(heading)}: only {listed(taken, 'and')}")
    yield _options_table(own.values())
    if references:
        yield f"It {'also ' if own else ''}takes these shared options:"
        yield "\n".join(references)


def _options_table(group: Iterable[click.Option]) -> str:
    return table(("option", "default", "meaning"), map(_row, group))


def _row(option: click.Option) -> tuple[str, str, str]:
    value = "" if option.is_flag else f" {_value(option)}"
    flags = ", ".join(f"`{it}{value}`" for it in (*option.opts, *option.secondary_opts))
    notes = [prose(option.help or "")]
    if option.multiple:
        notes.append("It can be repeated.")
    if isinstance(kind := option.type, click.IntRange | click.FloatRange) and kind.max:
        notes.append(f"Range: {markdown.bounds(kind.min, kind.max, excludes_low=kind.min_open)}.")
    if option.envvar:
        notes.append(f"Variable: `{option.envvar}`.")
    return flags, _default(option), " ".join(notes)


def _value(option: click.Option) -> str:
    """Return the placeholder for an option's value."""
    if option.metavar:
        return option.metavar
    if isinstance(option.type, click.Choice):
        return "|".join(map(str, option.type.choices))
    if isinstance(option.type, click.types.IntParamType | click.types.FloatParamType):
        return "N"
    return "FILE" if isinstance(option.type, click.Path) else option.opts[0].lstrip("-").upper()


def _default(option: click.Option) -> str:
    # Each version of Click marks the lack of a default in its own way, so go by the type.
    if option.required:
        return "required"
    if isinstance(option.default, int | float) and not option.is_flag:
        return f"`{markdown.number(option.default)}`"
    is_text = isinstance(option.default, str | PurePath) and option.default
    return f"`{option.default}`" if is_text else ""
