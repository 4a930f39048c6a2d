"""Erases a person and an item amid the other faults, and checks that the log has lost them."""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import cycle
from typing import Any

import httpx

from benchmarks.chaos.following import ERASED
from benchmarks.chaos.load import CLASSES
from benchmarks.chaos.sites import PROJECT, TOKEN, Site
from benchmarks.chaos.strikes import Dice, kill
from livetally_stream.config import Config
from livetally_stream.log import open_log
from livetally_stream.log.base import CONTROL_TOPIC

_ANSWERS = 6  # enough for a decision on the item, whatever they are
_GAME_ITEMS = 200  # of which every run has at least so many
_LATEST_KILL_SECONDS = 8.0  # about what an erasure takes


def erase(site: Site, dice: Dice, *, kills: bool = False) -> None:
    """Add a person and an item, and erase both. If it `kills`, the resync role dies meanwhile."""
    person, item = (f"{ERASED}{secrets.token_hex(6)}" for _ in range(2))
    pairs = [(item, f"{ERASED}other-{n}") for n in range(_ANSWERS)]
    pairs += [(f"item-{n}", person) for n in dice.sample(range(_GAME_ITEMS), _ANSWERS)]
    records = [{"item": it, "annotator": by, "value": CLASSES[0], "time": 1e9} for it, by in pairs]
    site.note_doubtful(records)
    with httpx.Client(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=30) as http:
        requests = _Requests(site, http)
        requests.send("POST", "annotations?wait=true", records)
        requests.send("PUT", f"bans/{person}")
        requests.send("DELETE", f"items/{item}?erase=true")
        requests.send("DELETE", f"annotators/{person}")
        is_in_doubt = requests.has_failed
        if kills:
            time.sleep(dice.uniform(0, _LATEST_KILL_SECONDS))
            kill("resync", site, dice)
        site.wait(lambda: not requests.send("GET", "status").json()["erasing"], "the erasure")
    # A request that seemed to fail may be logged after the erasure, and is then new data.
    if not is_in_doubt:
        found = site.wait(partial(_search, site, [person.encode(), item.encode()]), "the log")
        if left := [topic for topic, has_id in found.items() if has_id]:
            raise AssertionError(f"{person} or {item} is still in {', '.join(left)}")
        site.note(f"  {person} and {item} are in no topic")


class _Requests:
    """Sends each request to the replicas in turn, until one accepts it."""

    def __init__(self, site: Site, http: httpx.Client) -> None:
        self._site, self._http, self._urls = site, http, cycle(site.urls)
        self.has_failed = False

    def send(self, method: str, route: str, body: Any = None) -> httpx.Response:
        def attempt() -> httpx.Response | None:
            had_failed, self.has_failed = self.has_failed, True
            url = f"{next(self._urls)}/v1/projects/{PROJECT}/{route}"
            response = self._http.request(method, url, json=body)
            if response.status_code in (httpx.codes.SERVICE_UNAVAILABLE, 429):
                return None
            self.has_failed = had_failed
            return response.raise_for_status()

        return self._site.wait(attempt, f"{method} {route}")


def _search(site: Site, ids: list[bytes]) -> dict[str, bool]:
    """Say of each topic whether it holds one of the ids."""
    with closing(open_log(Config(site.folder / "data", kafka=site.kafka))) as log:

        def bodies(topic: str) -> Iterator[bytes]:
            found = log.messages(topic, log.starts(topic), log.ends(topic))
            return (message.value or b"" for message in found)

        topics = [CONTROL_TOPIC, *log.project_ends(PROJECT)]
        return {it: any(id in body for body in bodies(it) for id in ids) for it in topics}
