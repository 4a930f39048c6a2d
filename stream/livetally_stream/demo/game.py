"""The demo's game of sorting galaxies, which a visitor can play beside simulated players."""

import random
import secrets
import threading
from collections.abc import Callable
from itertools import count

import httpx

from livetally_stream.client import Client
from livetally_stream.demo.galaxies import SHAPES, draw
from livetally_stream.errors import RequestError, UnavailableError

PROJECT = "demo-game"

_PLAYERS = {f"bot-{n}": skill for n, skill in enumerate((0.95, 0.9, 0.9, 0.85, 0.8, 0.7), 1)}
_PLAYERS |= {"bot-guessing": 0.0, "bot-constant": 0.0}
_TURN_SECONDS = 0.3  # between one simulated player's answer and the next one's
_GOLD, _ADDED_AT_ONCE = 40, 150


class Game:
    """Creates the demo's game project, keeps it stocked with galaxies, and runs its bots.

    The service is told the true shapes of only the gold items.
    """

    def __init__(self, client: Client, url: str) -> None:
        self._client, self._url, self._rng = client, f"{url}/v1/projects/{PROJECT}", random.Random()
        self._truth: dict[str, str] = {}
        client.create_project(
            PROJECT,
            "categorical",
            classes=SHAPES,
            settle={"confidence": 0.85, "max_answers": 7},
            working_set=20,
            play={"anonymous": 30, "show_ids": True},
        )
        known = self._add_galaxies(_GOLD)
        client.send(PROJECT, [{"item": it, "gold": True, "value": self._truth[it]} for it in known])
        self._add_galaxies(_ADDED_AT_ONCE)
        self._tokens = {
            name: client.player_token(PROJECT, name, seconds=30 * 86_400)["token"]
            for name in _PLAYERS
        }

    def play(self, stop: threading.Event, say: Callable[[str], None]) -> None:
        """Have the simulated players take turns, until the demo stops or the project is deleted.

        Any other error, as when a visitor changes the project on the dashboard, only skips a turn.
        """
        with httpx.Client(base_url=self._url, timeout=60) as http:
            for turn in count(1):
                if stop.wait(_TURN_SECONDS):
                    return
                try:
                    was_served = self._take_turn(http, self._rng.choice([*_PLAYERS]))
                    if turn % 50 == 0 or not was_served:
                        self._keep_stocked()
                except (RequestError, UnavailableError, httpx.TransportError) as error:
                    if isinstance(error, RequestError) and error.status == 404:
                        say(f"{PROJECT} was deleted, so its simulated players have left.")
                        return

    def _take_turn(self, http: httpx.Client, player: str) -> bool:
        """Answer one galaxy through the players' routes. Return whether the player was served."""
        http.headers["Authorization"] = f"Bearer {self._tokens[player]}"
        if not (response := http.get("play/next")).is_success:
            return False
        for task in response.json()["items"]:
            answer = {"item": task["item"], "value": self._answer(player, task["item"])}
            http.post("play/answers", json=answer)
        return True

    def _keep_stocked(self) -> None:
        if self._client.status(PROJECT)["open"] < _ADDED_AT_ONCE / 2:
            self._add_galaxies(_ADDED_AT_ONCE)

    def _answer(self, player: str, item: str) -> str:
        if player == "bot-constant":
            return SHAPES[0]
        sees_it = item in self._truth and self._rng.random() < _PLAYERS[player]
        return self._truth[item] if sees_it else self._rng.choice(SHAPES)

    def _add_galaxies(self, number: int) -> list[str]:
        new = {f"galaxy-{secrets.token_hex(4)}": self._rng.choice(SHAPES) for _ in range(number)}
        self._truth |= new
        pictures = {item: draw(shape, self._rng) for item, shape in new.items()}
        self._client.register(
            PROJECT, {item: {"image_url": it, "options": SHAPES} for item, it in pictures.items()}
        )
        return [*new]
