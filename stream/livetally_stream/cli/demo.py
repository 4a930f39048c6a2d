"""The command that runs the demo."""

import ipaddress
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TYPE_CHECKING

import click

import livetally_stream
from livetally_stream.cli import service_options as options
from livetally_stream.cli.service import run_until_signalled
from livetally_stream.cli.terminal import notice
from livetally_stream.config import DEFAULT_PORT, Config
from livetally_stream.errors import UnavailableError
from livetally_stream.runtime.temporary import temporary_folder

if TYPE_CHECKING:
    from livetally_stream.client import Client

_REDIS_STOP_SECONDS = 5  # if the demo is killed, its Redis needs the folder for a last snapshot


@click.command()
@options.listening
@click.option(
    "--items",
    type=click.IntRange(20),
    default=2000,
    help="The number of items for the crowd that gives labels. Each other crowd gets a tenth as "
    "many.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0),
    default=30,
    help="The number of seconds over which the crowds send their answers.",
)
@click.option(
    "--exit", "then_exit", is_flag=True, help="Stop the service when the crowds are done."
)
def demo(host: str, port: int, items: int, seconds: float, then_exit: bool) -> None:
    """Run the service with simulated crowds and a game to play.

    The crowds give labels, boxes, masks and rankings. The dashboard is at `/`, and the game, with
    simulated players, is at `/game`. All data is in a temporary folder, which is removed at the
    end.

    To play on a phone, give this machine's address on your network as --host. The command then
    prints a token for the dashboard.
    """
    from livetally_stream.api.server import url_of
    from livetally_stream.demo import crowds
    from livetally_stream.demo.game import Game
    from livetally_stream.roles.serve import serve

    listener = _listen(host, port)
    url, is_local = url_of(listener), ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    # The simulated players use it even on loopback, in case someone makes the first token there.
    token = secrets.token_urlsafe(16)

    def play_game(client: "Client") -> None:
        game = Game(client, url)
        notice(f"The dashboard is at {url}/" + f", with the token {token}" * (not is_local))
        notice(f"Play at {url}/game")
        parts.append(threads.submit(_as_client, url, token, stop, play_crowds))
        game.play(stop, notice)

    def play_crowds(client: "Client") -> None:
        crowds.play(client, items, seconds, stop, click.echo)
        if then_exit:
            stop.set()
        elif not stop.is_set():
            notice(f"\nThe crowds are done. The game goes on at {url}/game; Ctrl-C stops it.")

    with (
        temporary_folder(_REDIS_STOP_SECONDS) as data,
        ThreadPoolExecutor() as threads,
        closing(listener),
    ):
        admin_token = None if is_local else token
        config = Config(data, admin_token=admin_token, demo_token=token, log_level="warning")
        stop = run_until_signalled(config)
        parts = [threads.submit(_as_client, url, token, stop, play_game)]
        try:
            serve(config, listener, stop)
        finally:
            stop.set()
    for part in parts:
        part.result()


def _listen(host: str, port: int) -> socket.socket:
    from livetally_stream.api.server import listen

    try:
        return listen(host, port)
    except UnavailableError:
        if port != DEFAULT_PORT:
            raise
        return listen(host, 0)


def _as_client(
    url: str, token: str, stop: threading.Event, play: Callable[["Client"], None]
) -> None:
    """Run `play` with a client of the demo's service. If it fails, stop the whole demo.

    A failure is ignored if the demo was already stopping.
    """
    try:
        with livetally_stream.Client(url, token=token) as client:
            play(client)
    except BaseException:
        was_stopped = stop.is_set()
        stop.set()
        if not was_stopped:
            raise
