"""Times `Tally.add` of single records, under whichever installation's Python runs it.

The arguments are how many records to store first, and how many more to time. It prints the seconds
of each call as JSON.
"""

import json
import sys
import time

from benchmarks.speed.crowds import CLASSES, Labels
from livetally import Tally


def time_adds(stored: int, timed: int) -> list[float]:
    records = list(Labels.of(stored + timed, annotators=500).records())
    tally, times = Tally(method="auto", classes=CLASSES), []
    tally.add(records[:stored])
    for record in records[stored:]:
        began = time.perf_counter()
        tally.add(record)
        times.append(time.perf_counter() - began)
    if (counted := sum(state["n"] for state in tally.items())) != len(records):
        sys.exit(f"{len(records):,} records were added, but {counted:,} were counted")
    return times


if __name__ == "__main__":
    print(json.dumps(time_adds(*map(int, sys.argv[1:]))))
