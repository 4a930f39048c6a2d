"""The commands `verify` and `rebuild`: check Redis against the log, and rebuild it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from livetally_stream.cli import service_options as options
from livetally_stream.cli.terminal import notice, progress
from livetally_stream.config import Config

if TYPE_CHECKING:
    from livetally_stream.service import Service

_PROBLEMS_SHOWN = 20

_projects = click.option(
    "--project",
    "projects",
    multiple=True,
    metavar="NAME",
    help="A project to work on. By default, the command takes every project.",
)


@click.command()
@options.storage(redis_required=False)
@_projects
@click.option(
    "--repair", is_flag=True, help="Rebuild any project that fails the check, and check it again."
)
def verify(projects: tuple[str, ...], repair: bool, **settings: Any) -> None:
    """Check that projects' state in Redis agrees with the log.

    It also checks that the stored statistics equal the sum of what each item adds to them. It exits
    with the status 1 if any project fails. See docs/operations/recovering.md.
    """
    from livetally_stream.roles import maintenance
    from livetally_stream.roles.serve import attach

    def check(name: str) -> bool:
        with _reporting(f"verifying {name}") as report:
            problems = maintenance.verify(service, name, report)
        click.echo(f"{name}: {f'{len(problems):,} found wrong' if problems else 'ok'}")
        for problem in problems[:_PROBLEMS_SHOWN]:
            click.echo(f"  {problem}")
        return not problems

    with attach(Config(**settings)) as service:
        failed = [name for name in _chosen(service, projects) if not check(name)]
        if repair:
            for name in failed:
                _rebuild(service, name)
            failed = [name for name in failed if not check(name)]
    if failed:
        advice = "" if repair else "; --repair rebuilds from the log"
        raise click.ClickException(f"{', '.join(failed)} failed{advice}")


@click.command()
@options.storage(redis_required=False)
@options.dask
@_projects
def rebuild(projects: tuple[str, ...], **settings: Any) -> None:
    """Rebuild projects' state in Redis, by replaying the log.

    See docs/operations/recovering.md.
    """
    from livetally_stream.roles.serve import attach

    with attach(Config(**settings)) as service:
        for name in _chosen(service, projects):
            _rebuild(service, name)


def _rebuild(service: "Service", name: str) -> None:
    from livetally_stream.roles import maintenance

    with _reporting(f"rebuilding {name}") as report:
        maintenance.rebuild(service, name, report)
    click.echo(f"{name}: rebuilt, with {service.status(name)['annotations']:,} annotations")


def _chosen(service: "Service", projects: tuple[str, ...]) -> list[str]:
    names = list(projects) or [project.name for project in service.projects.refresh()]
    if not names:
        notice("there are no projects")
    return names


@contextmanager
def _reporting(task: str) -> Iterator[Callable[[int, int], None]]:
    with progress(task, " messages") as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report


COMMANDS = (verify, rebuild)
