"""Players who ask for items with their tokens and answer them, and the points that are due."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import httpx

from benchmarks.chaos.following import State
from benchmarks.chaos.load import CLASSES, Load, Record, truth_of
from benchmarks.chaos.sites import PROJECT

PLAYERS = [f"player-{number}" for number in range(30)]

_ITEMS_A_ROUND = 3
_SKIP_RATE, _SKILL = 0.05, 0.8
_TIMEOUT_SECONDS = 3


class Players:
    """Plays one round at a time, on each replica in turn, and enters it in the load's account."""

    def __init__(
        self, http: httpx.Client, urls: Iterable[str], tokens: Mapping[str, str], load: Load
    ) -> None:
        self._http, self._urls, self._load = http, cycle(urls), load
        self._tokens = cycle(tokens.items())

    def play_round(self) -> None:
        """Ask for items, and send the answers until a replica accepts or refuses each."""
        load, (player, token) = self._load, next(self._tokens)
        handed = self._request("GET", f"next?limit={_ITEMS_A_ROUND}", token) or {"items": []}
        records = load.announce_unless_held(_answer(player, it["item"]) for it in handed["items"])
        if not records:
            return
        answers = [
            {"item": it["item"]} | ({"value": it["value"]} if it["value"] else {"skip": True})
            for it in records
        ]
        if_refused = load.refused
        while not (receipt := self._request("POST", "answers", token, answers)):
            # This attempt may be in the log. If Redis then loses what the player holds, the next
            # attempt is refused all the same.
            if_refused = load.doubtful
            if load.is_closed_after_pause():
                return
        refused = {refusal["index"] for refusal in receipt["rejected"]}
        for index, record in enumerate(records):
            (if_refused if index in refused else load.acknowledged).append(record)

    def _request(self, method: str, route: str, token: str, body: object = None) -> Any:
        """Return the response's body, or None if the service is unavailable."""
        url = f"{next(self._urls)}/v1/projects/{PROJECT}/play/{route}"
        headers = {"Authorization": f"Bearer {token}"}
        try:
            response = self._http.request(
                method, url, json=body, headers=headers, timeout=_TIMEOUT_SECONDS
            )
        except httpx.TransportError:
            return None
        if response.status_code in (429, 503):
            return None
        if not response.is_success and response.status_code != 409:
            raise AssertionError(f"{url} answered {response.status_code}: {response.text}")
        return response.json()


def _answer(player: str, item: str) -> Record:
    """Make a player's answer, which is the same whenever they are handed this item."""
    dice = random.Random(f"{player} {item}")
    record = {"item": item, "annotator": player, "time": 0}
    if dice.random() < _SKIP_RATE:
        return record | {"value": None, "retract": True}
    return record | {"value": truth_of(item) if dice.random() < _SKILL else dice.choice(CLASSES)}


def mispaid(
    leaders: Iterable[Record], answers: Iterable[Record], states: Mapping[str, State]
) -> list[str]:
    """List the annotators whose points break the manual's rule, with none of livetally's code."""
    paid = defaultdict(list)  # pairs of a value and an estimate, by annotator and day
    for answer in answers:
        if (state := states.get(answer["item"], {})).get("state") == "settled":
            day = answer["time"].partition("T")[0]
            paid[answer["annotator"], day].append((answer["value"], state["estimate"]))
    due = defaultdict(list)
    for (annotator, _), pairs in paid.items():
        n, estimates = len(pairs), Counter(estimate for _, estimate in pairs)
        chance = max(sum(estimates[value] for value, _ in pairs) / (n + 3), n / len(CLASSES))
        credit = sum(value == estimate for value, estimate in pairs)
        due[annotator].append(100 * max(credit - chance, 0) ** 2 / n)
    found = {row["annotator"]: row["points"] for row in leaders}
    return [
        f"{annotator} has {found.get(annotator)} points, but is due {sum(due[annotator]):.1f}"
        for annotator in sorted(found.keys() | due.keys())
        # Each day's points are rounded.
        if abs(found.get(annotator, 0) - sum(due[annotator])) > 0.501 * len(due[annotator])
    ]
