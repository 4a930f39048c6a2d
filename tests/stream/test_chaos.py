"""The fault harness, in its short form."""

import pytest

from benchmarks.chaos.faults import EMBEDDED, ON_KAFKA
from benchmarks.chaos.run import Plan, run


@pytest.mark.timeout(500)
@pytest.mark.usefixtures("redis_installed")
@pytest.mark.parametrize("embedded", [False, True], ids=["on-kafka", "embedded"])
def test_each_fault_once_under_load(request, tmp_path, embedded):
    if not embedded:
        request.getfixturevalue("kafka_installed")
    faults = EMBEDDED if embedded else ON_KAFKA
    plan = Plan(embedded, 1, len(faults), 8000, rate=400, longest_pause=1, patience=120)
    result = run(plan, tmp_path)
    assert result.recoveries.keys() == faults.keys()
    assert result.figures["annotations acknowledged"] >= 8000
    assert result.figures["verify"] == "game: ok"
