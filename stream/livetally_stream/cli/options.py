"""Options that several commands share."""

import csv
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import click

from livetally.errors import InputError, LivetallyError
from livetally.io.readers.qualities import read_starting_qualities
from livetally.kinds import KINDS
from livetally.kinds.built_in_methods import METHODS
from livetally.settings.starting import by_annotator

Decorator: TypeAlias = Callable[[Any], Any]

FILE_OR_STDIN = click.Path(exists=True, dir_okay=False, allow_dash=True)


def files(*, required: bool = True) -> Decorator:
    path = click.Path(exists=True, allow_dash=True)
    return click.argument(
        "files",
        metavar="FILE..." if required else "[FILE]...",
        type=path,
        nargs=-1,
        required=required,
    )


def together(*decorators: Decorator) -> Decorator:
    """Combine decorators into one, keeping their order in --help."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _split_classes(ctx: object, parameter: object, text: str | None) -> tuple[str, ...] | None:
    if text is None:
        return None
    return tuple(
        cell for row in csv.reader(text.splitlines(), skipinitialspace=True) for cell in row
    )


def _split_options(ctx: object, parameter: object, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def _split_aliases(ctx: object, parameter: object, pairs: tuple[str, ...]) -> dict[str, str] | None:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as LABEL=CLASS")
    return dict(pair.split("=", 1) for pair in pairs) or None


def _split_class_rules(
    ctx: object, parameter: object, given: tuple[str, ...]
) -> dict[str, dict[str, float]] | None:
    rules: dict[str, dict[str, float]] = {}
    for text in given:
        if not (parts := re.fullmatch(r"(.+)=(\d*\.?\d+)(?::(\d+))?", text, re.ASCII)):
            raise click.BadParameter("write it as CLASS=CONFIDENCE, or as in planet=0.99:5")
        rules[parts[1]] = {"confidence": float(parts[2])}
        if parts[3]:
            rules[parts[1]]["min_answers"] = int(parts[3])
    return rules or None


def _read_qualities(
    ctx: object, parameter: object, given: tuple[str, ...]
) -> dict[str, Any] | None:
    found: dict[str, Any] = {}
    for text in given:
        annotator, has_quality, numbers = text.rpartition("=")
        try:
            if Path(text).is_file():
                found |= read_starting_qualities(Path(text))
            elif has_quality:
                fields = zip(("quality", "worth"), numbers.split(":", 1), strict=False)
                found |= by_annotator({annotator: dict(fields)})
            else:
                raise InputError("it is no file, nor like ID=QUALITY or ID=QUALITY:WORTH")
        except LivetallyError as error:
            raise click.BadParameter(f"{text}: {error}") from None
    return found or None


aliases = click.option(
    "--alias",
    "aliases",
    metavar="LABEL=CLASS",
    multiple=True,
    callback=_split_aliases,
    help="Count this label as that class, as in `kitten=cat`.",
)
people_and_models = together(
    click.option(
        "--use-confidence/--ignore-confidence",
        default=None,
        help="Whether to weigh each label by the `confidence` that came with it. By default, "
        "labels are weighed.",
    ),
    click.option(
        "--starting-quality",
        metavar="FILE|ID=QUALITY[:WORTH]",
        multiple=True,
        callback=_read_qualities,
        help="Start an annotator at a known quality from 0 to 1, which counts for WORTH answers "
        "(by default, 20). Or name a file of qualities, such as --annotators wrote. See "
        "docs/reference/annotators.md.",
    ),
)
classes = click.option(
    "--classes",
    metavar="A,B",
    callback=_split_classes,
    help="The labels that an answer may have. Rows with any other label are skipped. Quote a "
    "label that holds a comma, as in CSV.",
)


positive = click.option(
    "--positive", metavar="LABEL", help="For the binary kind, the class that counts as positive."
)
METHOD_NAMES = ", ".join(dict.fromkeys(method.name for method in METHODS))


kind = click.option(
    "--kind",
    metavar="NAME",
    help=f"The kind of answer: {', '.join(KINDS)}, or a kind of your own. By default, it is "
    "inferred. See docs/reference/kinds.md.",
)


def method_options(metavar: str, explanation: str) -> Decorator:
    return click.option(
        "--set",
        "options",
        metavar=metavar,
        multiple=True,
        callback=_split_options,
        help=explanation,
    )


# The arguments of `Settings.of`.
settings = together(
    kind,
    click.option(
        "--method",
        metavar="NAME",
        help=f"The method that estimates the items: {METHOD_NAMES}. Each kind has a default. See "
        "docs/internals/methods.md.",
    ),
    method_options("NAME=VALUE", "Set one of the method's options."),
    classes,
    positive,
    aliases,
    people_and_models,
)
KNOWN_VALUES = ("gold", "audit", "features")
known_values = together(
    click.option(
        "--gold",
        type=FILE_OR_STDIN,
        metavar="FILE",
        help="A file of known values, in the columns `item` and `value`. They fix their items' "
        "estimates, and rate the annotators who answered those items.",
    ),
    click.option(
        "--audit",
        type=FILE_OR_STDIN,
        metavar="FILE",
        help="A file of known values for items that were drawn at random, as by `livetally "
        "sample`. See docs/reference/audits.md.",
    ),
    click.option(
        "--features",
        type=FILE_OR_STDIN,
        metavar="FILE",
        help="A file of numbers that describe each item's content, such as embeddings, to learn "
        "from. See docs/guides/features.md.",
    ),
)
settle_rule = together(
    click.option(
        "--settle",
        type=click.FloatRange(0, 1),
        metavar="CONFIDENCE",
        help="Settle an item once its estimate has this confidence. See "
        "docs/reference/decisions.md.",
    ),
    click.option(
        "--min-answers",
        type=int,
        help="The number of answers that an item needs before it can settle. By default, it "
        "needs 2.",
    ),
    click.option(
        "--max-answers",
        type=int,
        help="Mark an item as disputed if it has this many answers and has not settled. By "
        "default, there is no limit.",
    ),
    click.option(
        "--settle-class",
        metavar="CLASS=CONFIDENCE[:MIN_ANSWERS]",
        multiple=True,
        callback=_split_class_rules,
        help="Give items whose estimate is this class their own settle rule, as in "
        "`planet=0.99:5`.",
    ),
)


def take_settle_rule(arguments: dict[str, Any]) -> None:
    """Merge --settle and its related options in `arguments` into one `settle` dict, in place."""
    confidence = arguments.pop("settle", None)
    fields = {name: arguments.pop(name, None) for name in ("min_answers", "max_answers")}
    fields["classes"] = arguments.pop("settle_class", None)
    given = {name: it for name, it in fields.items() if it is not None}
    if given and confidence is None:
        raise click.UsageError("--min-answers, --max-answers and --settle-class need --settle")
    arguments["settle"] = None if confidence is None else {"confidence": confidence, **given}


ban = click.option(
    "--ban",
    metavar="ID",
    multiple=True,
    callback=lambda _ctx, _parameter, names: {name.strip() for name in names},
    help="Leave out all of this annotator's answers.",
)
strict = click.option(
    "--strict",
    is_flag=True,
    help="Stop at the first bad record, instead of skipping it with a notice.",
)
probabilities = click.option(
    "--probabilities",
    is_flag=True,
    help="Add a column with each label's probability: as JSON in CSV, and as a map in Parquet. "
    "For the method `worker-history`, these are its soft labels.",
)
