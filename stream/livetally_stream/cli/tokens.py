"""Commands that manage tokens directly in the log, so that they work before any API runs."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from livetally.records.fields import checked_text
from livetally_stream.cli import service_options as options
from livetally_stream.cli.outputs import Output
from livetally_stream.cli.terminal import notice
from livetally_stream.config import Config
from livetally_stream.control.tokens import SCOPES, Scope, mint

if TYPE_CHECKING:
    from livetally_stream.control.topic import ControlTopic

_COLUMNS = ("id", "scope", "project", "name", "created_at")
_PROPAGATION_SECONDS = 0.8  # by then a running API has read the change


@click.group()
def token() -> None:
    """Create, list and revoke access tokens.

    These commands work on the log itself, so give them the same --data or --kafka as the service.
    See docs/operations/access.md.
    """


@token.command()
@click.option(
    "--scope",
    type=click.Choice(SCOPES),
    default="admin",
    help="What the token allows: `read` to read, `write` also to send records, and `admin` also "
    "to manage projects, bans and tokens.",
)
@click.option(
    "--project",
    metavar="NAME",
    help="Limit the token to this project. By default, it opens every project.",
)
@click.option(
    "--name",
    default="",
    metavar="TEXT",
    help="A note to keep with the token, such as who holds it.",
)
@options.log_location
def create(scope: Scope, project: str | None, name: str, **settings: Any) -> None:
    """Create a token, and print its secret.

    The secret is shown only this once. Once a service has had a token, every request needs one.
    """
    from livetally_stream.control.entries import check_name

    if project is not None:
        check_name(project)
    config = Config(**settings)
    made, secret = mint(scope, project, checked_text(name, "the name"))
    with _open_control(config, may_be_new=True) as control:
        control.add_token(made)
    time.sleep(_PROPAGATION_SECONDS)
    notice(f"token {made.id} is in {config.kafka or config.data}; it cannot be shown again")
    click.echo(secret)


@token.command("list")
@options.log_location
def list_tokens(**settings: Any) -> None:
    """List the tokens, without their secrets."""
    with _open_control(Config(**settings)) as control:
        Output("-").write([it.described() for it in control.tokens.values()], _COLUMNS)


@token.command()
@click.argument("token_id", metavar="ID")
@options.log_location
def revoke(token_id: str, **settings: Any) -> None:
    """Revoke the token with this ID, and end its subscriptions.

    `livetally token list` shows each token's id.
    """
    with _open_control(Config(**settings)) as control:
        control.revoke_token(token_id)
    time.sleep(_PROPAGATION_SECONDS)


@contextmanager
def _open_control(config: Config, *, may_be_new: bool = False) -> Iterator["ControlTopic"]:
    from livetally_stream.control.topic import ControlTopic
    from livetally_stream.log import open_log

    if not may_be_new:
        config.check_has_log()
    with closing(open_log(config)) as log:
        control = ControlTopic(log)
        control.refresh()
        yield control
