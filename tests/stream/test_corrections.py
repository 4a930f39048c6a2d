"""Who hears of a change in a settled item's estimate, in every kind."""

from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from livetally.engine.live.announcing import ITEM_TOLERANCE, movement
from livetally.kinds import KINDS
from livetally.kinds.base import Outcome
from livetally.kinds.custom import custom_kind
from livetally.kinds.mask import Mask
from livetally.settings import Settings
from livetally_stream.control.webhooks import new_webhook
from livetally_stream.store.queues.deliveries import Deliveries
from tests.records import answer, gold

BOXES = [[20 * n, 0, 20 * n + 10, 10] for n in range(600)]
NUDGED, SHIFTED, ANOTHER = [0, 0, 10, 10.1], [3, 0, 13, 10], [0, 50, 10, 60]
POINTS = [[n, n] for n in range(1000)]
SPAN = {"start": 0, "end": 3, "label": "a"}


def cars(*boxes):
    return [{"box": box, "label": "car"} for box in boxes]


def squares(*places):
    polygons = [[x, x, x + side, x, x + side, x + side, x, x + side] for x, side in places]
    return {"size": [200, 200], "polygons": polygons}


# For each kind: a value, the changes to it that matter, and those that are too small to.
CHANGES = {
    **dict.fromkeys(["binary", "categorical", "ordinal", "choice"], ("a", ["b"], [])),
    "taxonomy": ("a/b/c", ["a/b", "a/b/d"], []),
    "multilabel": (["a"], [["a", "b"], []], []),
    "number": (50, [70], [50.1]),
    "vector": ([50] * 100, [[70] + [50] * 99], [[50.1] * 100]),
    "keypoints": (POINTS, [[None, *POINTS[1:]], [[200, 0], *POINTS[1:]]], [[[1, 0], *POINTS[1:]]]),
    "box": (BOXES[0], [SHIFTED], [NUDGED]),
    "boxes": (BOXES, [BOXES[1:], [*BOXES, ANOTHER], [SHIFTED, *BOXES[1:]]], [[NUDGED, *BOXES[1:]]]),
    "labelled-boxes": (
        cars(*BOXES),
        [
            [{"box": BOXES[0], "label": "truck"}, *cars(*BOXES[1:])],
            cars(*BOXES, ANOTHER),
            cars(SHIFTED, *BOXES[1:]),
        ],
        [cars(NUDGED, *BOXES[1:])],
    ),
    "mask": (
        squares((0, 100)),
        [squares((0, 100), (150, 10)), squares((0, 80))],
        [squares((0, 101))],
    ),
    "ranking": ([*range(200)], [[1, 0, *range(2, 200)]], []),
    "text": ("so " * 200 + "long", ["so " * 200 + "short"], []),
    "tags": (["a"], [["a", "b"]], []),
    "spans": ([SPAN], [[SPAN | {"end": 4}], [SPAN | {"label": "b"}], []], []),
    "segments": (
        [SPAN],
        [[SPAN | {"end": 4}], [SPAN | {"label": "b"}], []],
        [[SPAN | {"end": 3.1}]],
    ),
    "points": ([[9, 9], [900, 9]], [[[9, 9]], [[9, 9], [800, 9]]], [[[9, 9], [901, 9]]]),
    "pairwise": (0.0, [1.0], [0.01]),
    "own": (
        {"at": 1, "is": "a"},
        [{"at": 1, "is": "b"}, {"at": 9, "is": "a"}],
        [{"at": 1.01, "is": "a"}],
    ),
}
OWN = SimpleNamespace(
    aggregate=lambda values, weights: values[0],
    similarity=lambda first, second: 1 / (1 + abs(first["at"] - second["at"])),
)


def hooked(driver, kind):
    """Create a project, and return a function that lists its events since the last call."""
    has_classes = kind in ("binary", "categorical", "ordinal", "multilabel")
    driver.create(kind, ("a", "b") if has_classes else None, settle={"confidence": 0})
    webhook = new_webhook("http://127.0.0.1/never-posted-to", ("settled",), 0)
    driver.service.projects.add_webhook(driver.name, webhook)
    deliveries, seen = Deliveries(driver.open().store, webhook), {}

    def news():
        seen.update(found := deliveries.after(max(seen, default=0), 100))
        return [msgspec.json.decode(it.body)["data"] for it in found.values()]

    return news


def agreed(item, value):
    return [answer(item, name, value) for name in "pq"]


@pytest.mark.parametrize("kind", [*sorted(KINDS), "own"])
def test_a_change_that_matters_is_heard_and_a_tiny_move_is_not(driver, kind, monkeypatch):
    monkeypatch.setitem(KINDS, "own", custom_kind("own", OWN))
    (value, large, tiny), news = CHANGES[kind], hooked(driver, kind)
    if kind == "pairwise":  # a competitor's score is not an answer that can be given
        outcomes = [Outcome(it, 1.0, 2, False) for it in (value, *large, *tiny)]
        moves = [movement(outcomes[0], it, driver.open().model.kind) for it in outcomes[1:]]
        assert moves[0] > 0.1 > moves[1]
        return
    if kind in ("number", "vector"):  # for a spread
        driver.send([it for n in (0, 100) for it in agreed(n, np.full_like(value, n).tolist())])
    driver.send([it for n in range(len(large + tiny)) for it in agreed(f"i{n}", value)])
    driver.resync()
    news()
    for n, other in enumerate(large + tiny):
        [was] = driver.open().items.get([f"i{n}"]).values()
        driver.send(agreed(f"i{n}", other))
        [now] = driver.open().items.get([f"i{n}"]).values()
        assert was.outcome.estimate != now.outcome.estimate
        assert [it["estimate"] for it in news()] == [now.outcome.estimate] * (other in large)
        # A resync may change an estimate and nothing else. Subscribers then go by this.
        moved = msgspec.structs.replace(was.outcome, estimate=now.outcome.estimate)
        assert (
            other in tiny or movement(was.outcome, moved, driver.open().model.kind) > ITEM_TOLERANCE
        )


def test_small_moves_add_up_to_an_event_but_a_wobble_does_not(driver):
    news, heard = hooked(driver, "box"), []
    for width in (100, 104, 100, 104, 100, 104, 108, 112, 116, 120, 124, 128):
        driver.send(agreed("i", [0, 0, width, 10]))
        heard += [round(it["estimate"][2]) for it in news()]
    assert heard == [100, 112, 128]
    for width in (128, 128.1):
        driver.send(gold("i", [0, 0, width, 10]))
        assert [it["gold"] for it in news()] == [True]


@given(arrays(bool, (2, 6, 6)))
def test_a_masks_region_more_or_fewer_is_found_as_its_pixels_show(pictures):
    pictures[:, -1] = False  # a run from one column's foot to the next one's head is one region
    regions, count = ndimage.label(pictures.any(axis=0))
    is_apart = any(not it[regions == n + 1].any() for it in pictures for n in range(count))
    kind = Mask(Settings("mask"))
    old, new = (kind.certain(kind.parse(it)) for it in pictures)
    assert kind.largest_move(old, new) == (1 if is_apart else kind.distance(old, new))
