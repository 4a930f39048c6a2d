"""Commands that back up a project of a running service, and restore one."""

from typing import IO

import click

from livetally_stream.cli.outputs import OUTPUT_FILE, Output
from livetally_stream.cli.service_options import remote_project
from livetally_stream.cli.terminal import notice, showing_elapsed


@click.command()
@remote_project
@click.option(
    "--output",
    "-o",
    type=OUTPUT_FILE,
    metavar="OUT",
    help="The file to write. By default, it is PROJECT.backup.gz.",
)
def backup(project: str, url: str, token: str | None, output: str | None) -> None:
    """Save a running project in one file.

    A backup has the settings, bans, records and decisions. It leaves out replaced answers, history,
    webhooks and tokens. See docs/operations/recovering.md.
    """
    from livetally_stream.client.transfers import transfer

    path = output or f"{project}.backup.gz"
    with showing_elapsed("saving"), transfer(url, token, project, "backup") as response:
        Output(path).write_bytes(response.iter_bytes())
    notice(f"saved {project} in {path}")


@click.command()
@click.argument("file", type=click.File("rb"))
@remote_project
def restore(file: IO[bytes], project: str, url: str, token: str | None) -> None:
    """Create a project from a backup.

    FILE is what `livetally backup` wrote. The service must not already have a project of the name
    that you give.
    """
    from livetally_stream.client.transfers import transfer

    with showing_elapsed("restoring"), transfer(url, token, project, "restore", file) as response:
        response.read()
        receipt = response.json()
    for fault in receipt["faults"]:
        notice(f"{fault['place']}: {fault['reason']}")
    notice(f"restored {receipt['accepted']:,} records to {project}")
    if receipt["rejected"]:
        raise click.ClickException(f"{receipt['rejected']:,} records were refused")


COMMANDS = (backup, restore)
