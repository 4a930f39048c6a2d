"""The options that say how a file is read."""

import click

from livetally.io.column_names import NAMED_BY_OPTIONS
from livetally.io.options import ReadOptions
from livetally_stream.cli.options import together

read_options = together(
    click.option(
        "--item-column",
        metavar="NAME",
        multiple=True,
        help="The column of the item. Repeat it if several make the id.",
    ),
    *(
        click.option(f"--{field}-column", metavar="NAME", help=f"The column of the {field}.")
        for field in NAMED_BY_OPTIONS[1:]
    ),
    click.option(
        "--question-column", metavar="NAME", help="The column that names each row's question."
    ),
    click.option(
        "--context-column",
        metavar="NAME",
        multiple=True,
        help="What a pair was compared on, such as a prompt.",
    ),
    click.option(
        "--style",
        metavar="NAME",
        multiple=True,
        help="Correct scores for the columns left_NAME and right_NAME.",
    ),
    click.option("--ignore-column", metavar="NAME", multiple=True, help="A column not to read."),
    click.option(
        "--keep-column", metavar="NAME", multiple=True, help="Of a wide table: it holds answers."
    ),
    click.option("--wide", is_flag=True, help="Each annotator has a column."),
    click.option("--raters-in-rows", is_flag=True, help="Each annotator has a row."),
    click.option("--counts", is_flag=True, help="Each class has a column that counts its answers."),
    click.option("--no-header", is_flag=True, help="The first row is data. Columns count from 1."),
    click.option("--answered-by", metavar="ID", help="The annotator of a file that names none."),
    click.option("--missing", metavar="TEXT", multiple=True, help="Means no answer, such as NA."),
    click.option("--keep-empty", is_flag=True, help="An annotator's last empty answers count too."),
    click.option(
        "--box-format",
        type=click.Choice(["xyxy", "xywh", "cxcywh"]),
        help="What a box's four numbers are.",
    ),
    click.option("--separator", metavar="CHARACTER", help="Between cells; or the word tab."),
    click.option("--unquoted", is_flag=True, help="Quotes are ordinary text."),
    click.option("--encoding", metavar="NAME", help="Of the text, such as cp1251."),
    click.option("--sheet", metavar="NAME", help="Of a workbook; or the word all."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="Of dates like 1/2/26."
    ),
    click.option(
        "--question",
        metavar="NAME[=KIND]",
        multiple=True,
        help="Of a file that has several. It can be repeated, or be all.",
    ),
    click.option("--label", metavar="NAME", help="Keep only the drawn marks with this label."),
    click.option(
        "--anonymous",
        type=click.Choice(["address", "each", "drop"]),
        default=ReadOptions.anonymous,
        help="How Zooniverse's anonymous volunteers are grouped into annotators.",
    ),
    click.option(
        "--workflow-version",
        metavar="VERSION",
        multiple=True,
        help="Of Zooniverse's, such as 81.67, 81 or 51-83.",
    ),
    click.option(
        "--accepted-as-gold", is_flag=True, help="Answers that a reviewer accepted are gold."
    ),
    click.option(
        "--point-radius",
        type=click.FloatRange(0, 1e6, min_open=True),
        default=ReadOptions.point_radius,
        metavar="PIXELS",
        help="The size of a drawn point.",
    ),
    click.option("--point", metavar="LABEL", multiple=True, help="Of each keypoint, in order."),
)
