"""The options that say how a file is read."""

from typing import Any

import click

from livetally.batch.reading_help import READING_HELP
from livetally.io.column_names import NAMED_BY_OPTIONS
from livetally.io.options import ReadOptions
from livetally_stream.cli.options import Decorator, together


def _option(flag: str, **attributes: Any) -> Decorator:
    name = flag.removeprefix("--").replace("-", "_")
    return click.option(flag, **{"help": READING_HELP[name], **attributes})


read_options = together(
    _option("--item-column", metavar="NAME", multiple=True),
    *(_option(f"--{field}-column", metavar="NAME") for field in NAMED_BY_OPTIONS[1:]),
    _option("--question-column", metavar="NAME"),
    _option("--context-column", metavar="NAME", multiple=True),
    _option("--style", metavar="NAME", multiple=True),
    _option("--ignore-column", metavar="NAME", multiple=True),
    _option("--keep-column", metavar="NAME", multiple=True),
    _option("--wide", is_flag=True),
    _option("--raters-in-rows", is_flag=True),
    _option("--counts", is_flag=True),
    _option("--no-header", is_flag=True),
    _option("--answered-by", metavar="ID"),
    _option("--missing", metavar="TEXT", multiple=True),
    _option("--keep-empty", is_flag=True),
    _option("--box-format", type=click.Choice(["xyxy", "xywh", "cxcywh"])),
    _option("--separator", metavar="CHARACTER"),
    _option("--unquoted", is_flag=True),
    _option("--encoding", metavar="NAME"),
    _option("--sheet", metavar="NAME"),
    _option("--decimal", type=click.Choice([".", ","])),
    _option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"])),
    _option(
        "--question",
        metavar="NAME[=KIND]",
        multiple=True,
        help=f"{READING_HELP['question']} `all` reads every question, and `NAME=KIND` also gives "
        "the question's kind.",
    ),
    _option("--label", metavar="NAME"),
    _option(
        "--anonymous", type=click.Choice(["address", "each", "drop"]), default=ReadOptions.anonymous
    ),
    _option("--workflow-version", metavar="VERSION", multiple=True),
    _option("--accepted-as-gold", is_flag=True),
    _option(
        "--point-radius",
        type=click.FloatRange(0, 1e6, min_open=True),
        default=ReadOptions.point_radius,
        metavar="PIXELS",
    ),
    _option("--point", metavar="LABEL", multiple=True),
)
