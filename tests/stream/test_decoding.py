"""A worker parses its messages' records together, with the result that each message gives alone."""

import json

from livetally.records.edits import Edits
from livetally_stream.ingest.validation import decode_slices
from livetally_stream.log.base import Message, Slice
from tests.records import answer

NOW = 4_000_000_000  # seconds; later than the project's settings


def test_messages_keep_their_own_places_times_and_warnings(driver):
    project = driver.create().open().project
    records = [
        answer("i", "p", "dog", time=NOW + 200),
        answer("i", "q", "fox"),
        answer("i", "p", "cat", time=NOW + 100),
        *(answer(f"j{at}", "p", "Cat", confidence="high", time=at) for at in range(30)),
        {"item": "k", "delete": True, "time": NOW + 50},
    ]
    messages = [Message(at, (NOW + at) * 1000, json.dumps(records).encode()) for at in range(3)]
    slices = [Slice(partition, 0, 3, messages) for partition in (0, 1)]
    edits, rejections = decode_slices(project, slices)

    alone = [decode_slices(project, [Slice(p, 0, 3, [it])]) for p in (0, 1) for it in messages]
    assert sorted(map(repr, edits)) == sorted(map(repr, Edits.joined(it for it, _ in alone)))
    assert rejections == [rejection for _, own in alone for rejection in own]
    assert [(it["index"], it.get("count", 1)) for it in rejections] == [(1, 1), (3, 0)] * 6
    last = max((edit for edit in edits if edit.item == "i"), key=lambda edit: edit.stamp)
    assert (last.value, last.stamp[:3]) == ("dog", ((NOW + 2) * 10**6, 1, 2))
