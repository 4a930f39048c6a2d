"""Simulated crowds, whose answers are sent in bulk."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any
from urllib.parse import quote

from livetally import aggregate
from livetally.simulation import TASKS, Crowd, simulate
from livetally_stream.client import Client
from livetally_stream.errors import RequestError, UnavailableError

LABELS = "demo-labels"
PROJECTS = {
    LABELS: "categorical",
    "demo-boxes": "box",
    "demo-masks": "mask",
    "demo-rankings": "ranking",
}

_SETTLE = {"confidence": 0.85, "max_answers": 5}
_SETTLE_SHAPES = {"confidence": 0.7, "max_answers": 5}
_ROUNDS = 20
_PLAYERS, _CHEATER_SHARE = 100, 0.4
_TABLE = "{:>9}  {:>7}  {:>15}  {:>10}  {:>25}"


def play(
    client: Client, items: int, seconds: float, stop: threading.Event, say: Callable[[str], None]
) -> None:
    """Send simulated answers in rounds, and report the accuracy after each.

    The truth is never sent as data. It only scores the labels, and is drawn in the pictures.
    """
    crowds = {
        name: simulate(kind, items=items, annotators=_PLAYERS, cheaters=_CHEATER_SHARE)
        if name == LABELS
        else simulate(kind, items=items // 10, annotators=_PLAYERS // 4, cheaters=_CHEATER_SHARE)
        for name, kind in PROJECTS.items()
    }
    answers = {name: _in_arrival_order(crowd) for name, crowd in crowds.items()}
    labels = crowds[LABELS]

    for name, kind in PROJECTS.items():
        rule = _SETTLE_SHAPES if kind in ("box", "mask") else _SETTLE
        client.create_project(name, kind, classes=TASKS[kind].default_classes or None, settle=rule)
        if name == LABELS:  # so that the forecast knows what is to come
            client.register(name, [*labels.truth])
        elif kind in ("box", "mask"):
            truths = crowds[name].truth.items()
            client.register(name, {item: {"image_url": _image_url(it)} for item, it in truths})
    say(
        f"{_PLAYERS} simulated players label {items:,} pictures. {len(labels.cheaters)} of "
        "them cheat, and livetally is not told which.\n"
        "Others draw boxes and masks, and rank options: see the dashboard.\n"
    )
    say(_TABLE.format("answers", "items", "majority vote", "weighted", "quality: honest, cheaters"))
    playing = {*PROJECTS}

    @contextmanager
    def leaving_on_failure(name: str) -> Iterator[None]:
        """Stop simulating this project's crowd if a request in the `with` block fails.

        That happens if a visitor deletes or changes the project. The other crowds go on.
        """
        try:
            yield
        except (RequestError, UnavailableError) as error:
            playing.remove(name)
            if not stop.is_set():
                say(f"The crowd of {name} has left: {error}")

    began = time.monotonic()
    for done in range(1, _ROUNDS + 1):
        for name in filter(playing.__contains__, PROJECTS):
            start, end = (len(answers[name]) * part // _ROUNDS for part in (done - 1, done))
            with leaving_on_failure(name):
                client.send(name, answers[name][start:end], wait=name == LABELS)
                if name == LABELS:
                    say(_accuracy_row(client, labels, answers[name][:end], f"{end:,}"))
        if stop.wait(began + seconds * done / _ROUNDS - time.monotonic()):
            return
    for name in filter(playing.__contains__, PROJECTS):
        with leaving_on_failure(name):
            client.resync(name, wait=True)
            if name == LABELS:
                say(_accuracy_row(client, labels, answers[name], "exact"))


def _in_arrival_order(crowd: Crowd) -> list[dict[str, Any]]:
    """Return the crowd's annotations slightly shuffled, so that items stay roughly in order."""
    rng = random.Random(0)
    turns = [place + rng.uniform(0, 200) for place in range(len(crowd.annotations))]
    return [crowd.annotations[at] for at in sorted(range(len(turns)), key=turns.__getitem__)]


def _image_url(truth: Any) -> str:
    """Return a data URL of an SVG that shows the true box or mask."""
    if isinstance(truth, dict):
        side, points = truth["size"][0], " ".join(map(str, truth["polygons"][0]))
        shape = f'<polygon points="{points}"/>'
    else:
        side, (left, top, right, bottom) = 1000, truth
        centre = f'cx="{(left + right) / 2:.0f}" cy="{(top + bottom) / 2:.0f}"'
        shape = f'<ellipse {centre} rx="{(right - left) / 2:.0f}" ry="{(bottom - top) / 2:.0f}"/>'
    return "data:image/svg+xml," + quote(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{side}" height="{side}" '
        f'viewBox="0 0 {side} {side}" fill="#9c9584">'
        f'<rect width="100%" height="100%" fill="#e8e4da"/>{shape}</svg>'
    )


def _accuracy_row(client: Client, crowd: Crowd, answers: list[dict[str, Any]], label: str) -> str:
    right = [
        [state["estimate"] == crowd.truth.get(state["item"]) for state in states if state["n"]]
        for states in (aggregate(answers, method="majority"), client.items(LABELS))
    ]
    qualities: dict[bool, list[float]] = {False: [], True: []}
    for state in client.annotators(LABELS):
        qualities[state["annotator"] in crowd.cheaters].append(state["quality"])
    return _TABLE.format(
        label,
        f"{len(right[1]):,}",
        *(f"{fmean(marks):.1%}" if marks else "-" for marks in right),
        ", ".join(f"{fmean(group):.2f}" if group else "-" for group in qualities.values()),
    )
