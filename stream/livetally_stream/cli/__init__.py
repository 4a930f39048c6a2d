"""The `livetally` command. Results go to stdout; notices and progress go to stderr.

Commands import the service's libraries only when they run, so `aggregate` starts quickly.
"""

from typing import Any

import click

from livetally.errors import LivetallyError
from livetally_stream.cli import backups, demo, maintenance, privacy, remote, service
from livetally_stream.cli.aggregate import aggregate, replay
from livetally_stream.cli.agreement import agreement
from livetally_stream.cli.audits import sample, totals
from livetally_stream.cli.evaluate import evaluate
from livetally_stream.cli.releases import diff
from livetally_stream.cli.send import send
from livetally_stream.cli.simulate import simulate
from livetally_stream.cli.tokens import token


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LivetallyError as error:
            raise click.ClickException(str(error)) from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        aggregate,
        replay,
        simulate,
        evaluate,
        agreement,
        sample,
        totals,
        *service.COMMANDS,
        demo.demo,
        *maintenance.COMMANDS,
        token,
        send,
        *remote.COMMANDS,
        diff,
        *backups.COMMANDS,
        *privacy.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="livetally")
def main() -> None:
    """Trustworthy answers from a live stream of noisy crowd annotations.

    Commands write their results to standard output, and notices and progress to standard error. Add
    --help to any command to list its options, or see docs/reference/commands.md.
    """
