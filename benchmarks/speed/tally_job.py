"""Times `Tally.add`, under whichever installation's Python runs it.

It reads a JSON list from standard input: `Tally`'s arguments, records to add in one call, and
records to add one by one. It prints the seconds of each call as JSON.
"""

import json
import sys
import time
from typing import Any

from livetally import Tally

_WARM_UP = 500  # records, on which the lazy imports are done


def time_adds(settings: dict[str, Any], together: list[Any], singly: list[Any]) -> list[float]:
    Tally(**settings).add(together[:_WARM_UP])
    tally, times = Tally(**settings), []
    for added in [together, *singly]:
        began = time.perf_counter()
        tally.add(added)
        times.append(time.perf_counter() - began)
    total = len(together) + len(singly)
    if (counted := sum(row["n"] for row in tally.annotators())) != total:
        sys.exit(f"{total:,} records were added, but {counted:,} were counted")
    return times


if __name__ == "__main__":
    print(json.dumps(time_adds(*json.load(sys.stdin))))
