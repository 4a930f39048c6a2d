"""Commands that erase, merge and export a person, and that compact a project's log."""

import json

import click

import livetally_stream
from livetally_stream.cli.outputs import OUTPUT_FILE, Output
from livetally_stream.cli.service_options import remote_project, remote_projects
from livetally_stream.cli.terminal import notice, showing_elapsed

_no_wait = click.option(
    "--no-wait",
    is_flag=True,
    help="Return once the service has stored the request, without waiting for it to finish.",
)


@click.command()
@remote_projects
@click.option(
    "--annotator",
    metavar="ID",
    help="Erase this annotator, under every id that has been merged with theirs.",
)
@click.option(
    "--item", metavar="ID", help="Erase this item, with its answers, gold, metadata and decisions."
)
@click.option(
    "--whole-project",
    is_flag=True,
    help="Erase the project itself, with its settings and all its records.",
)
@_no_wait
@click.confirmation_option(
    prompt="Erasing cannot be undone. Go on?", help="Erase without asking for confirmation."
)
def erase(
    project: str | None,
    all_projects: bool,
    url: str,
    token: str | None,
    annotator: str | None,
    item: str | None,
    whole_project: bool,
    no_wait: bool,
) -> None:
    """Erase a person, an item or a project, for good.

    Erasing covers everything that the service stores. Choose one of --annotator, --item and
    --whole-project. The command asks for confirmation, and then waits until the erasure is done.
    See docs/guides/privacy.md.
    """
    if (annotator is not None) + (item is not None) + whole_project != 1:
        raise click.UsageError("choose one of --annotator, --item and --whole-project")
    _check_scope(project, all_projects)
    with livetally_stream.Client(url, token=token) as client, showing_elapsed("erasing"):
        if annotator is not None:
            projects = client.erase_annotator(project, annotator, wait=not no_wait)
        elif project is None:
            raise click.UsageError("--all-projects is only for --annotator")
        elif item is not None:
            client.erase_item(project, item, wait=not no_wait)
            projects = [project]
        else:
            client.delete_project(project)
            notice(f"erased {project}")
            return
    done = "erasing has begun in" if no_wait else "erased from"
    notice(f"{done} {', '.join(projects)}" if projects else "there is no project")


@click.command()
@remote_project
@_no_wait
def compact(project: str, url: str, token: str | None, no_wait: bool) -> None:
    """Drop the records that no longer count from a project's log.

    Those are the replaced, retracted and deleted records. The command waits until they are gone.
    See docs/guides/privacy.md.
    """
    with livetally_stream.Client(url, token=token) as client, showing_elapsed("compacting"):
        client.compact(project, wait=not no_wait)
    notice(f"compacting {project}" if no_wait else f"compacted {project}")


@click.command()
@click.argument("annotator")
@click.option(
    "--into", metavar="ID", required=True, help="The annotator's id that remains after the merge."
)
@remote_project
def merge(annotator: str, into: str, project: str, url: str, token: str | None) -> None:
    """Merge two annotators' ids that belong to the same person.

    The answers, quality and points of ANNOTATOR move to the id --into. A merge cannot be undone.
    See docs/guides/privacy.md.
    """
    with livetally_stream.Client(url, token=token) as client:
        merged = client.merge(project, annotator, into)
    notice(f"merged {annotator} into {merged['annotator']}, with {merged['moved']:,} answers")


@click.command("personal-data")
@click.argument("annotator")
@remote_projects
@click.option(
    "--output",
    "-o",
    type=OUTPUT_FILE,
    default="-",
    metavar="OUT",
    help="The file to write the JSON to. `-` is standard output.",
)
def personal_data(
    annotator: str,
    project: str | None,
    all_projects: bool,
    url: str,
    token: str | None,
    output: str,
) -> None:
    """Print all that the service holds about a person, as JSON.

    ANNOTATOR is the person's id. See docs/guides/privacy.md.
    """
    _check_scope(project, all_projects)
    with livetally_stream.Client(url, token=token) as client:
        found = client.personal_data(project, annotator)
    Output(output).write_bytes([json.dumps(found, indent=2, ensure_ascii=False).encode(), b"\n"])


def _check_scope(project: str | None, all_projects: bool) -> None:
    if (project is not None) == all_projects:
        raise click.UsageError("give either --project or --all-projects")


COMMANDS = (erase, compact, merge, personal_data)
