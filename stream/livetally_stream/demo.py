"""A simulated game, played against a running service."""

import random
import threading
import time
from collections.abc import Callable
from statistics import fmean

from livetally.simulation import Crowd, simulate
from livetally_stream.client import Client

CLASSES = ("bird", "cat", "dog", "fox")

_WEIGHTED, _MAJORITY = "demo", "demo-majority"
_ROUNDS = 20
_PLAYERS, _CHEATING = 100, 0.4
_TABLE = "{:>9}  {:>7}  {:>15}  {:>10}  {:>25}"


def play(
    url: str, items: int, seconds: float, stop: threading.Event, say: Callable[[str], None]
) -> None:
    """The same answers go to two projects. The truth stays here, and only scores them."""
    crowd = simulate(
        "categorical", items=items, annotators=_PLAYERS, cheaters=_CHEATING, classes=CLASSES
    )
    # Items come up roughly in turn, as in a game, with their answers mixed among their neighbours'.
    rng = random.Random(0)
    turns = [place + rng.uniform(0, 200) for place in range(len(crowd.annotations))]
    answers = [crowd.annotations[at] for at in sorted(range(len(turns)), key=turns.__getitem__)]

    with Client(url) as client:
        client.create_project(_WEIGHTED, "categorical", classes=CLASSES)
        client.create_project(_MAJORITY, "categorical", "majority", classes=CLASSES)
        say(
            f"{_PLAYERS} simulated players label {items:,} pictures as {', '.join(CLASSES)}. "
            f"{len(crowd.cheaters)} of them cheat, and livetally is not told which.\n"
        )
        say(
            _TABLE.format(
                "answers", "items", "majority vote", "weighted", "quality: honest, cheaters"
            )
        )
        began = time.monotonic()
        for done in range(1, _ROUNDS + 1):
            start, end = (len(answers) * part // _ROUNDS for part in (done - 1, done))
            for project in (_WEIGHTED, _MAJORITY):
                client.send(project, answers[start:end], wait=True)
            say(_score(client, crowd, f"{end:,}"))
            if stop.wait(began + seconds * done / _ROUNDS - time.monotonic()):
                return
        for project in (_WEIGHTED, _MAJORITY):
            client.resync(project, wait=True)
        say(_score(client, crowd, "exact"))


def _score(client: Client, crowd: Crowd, label: str) -> str:
    right = {
        project: [
            state["estimate"] == crowd.truth[state["item"]] for state in client.items(project)
        ]
        for project in (_MAJORITY, _WEIGHTED)
    }
    qualities: dict[bool, list[float]] = {False: [], True: []}
    for state in client.annotators(_WEIGHTED):
        qualities[state["annotator"] in crowd.cheaters].append(state["quality"])
    return _TABLE.format(
        label,
        f"{len(right[_WEIGHTED]):,}",
        *(f"{fmean(marks):.1%}" for marks in right.values()),
        ", ".join(f"{fmean(group):.2f}" if group else "-" for group in qualities.values()),
    )
