"""The runs in benchmarks/, in short forms."""

import pytest

from benchmarks.chaos.faults import EMBEDDED, ON_KAFKA
from benchmarks.chaos.run import Plan, run
from benchmarks.end_to_end import Deployment
from benchmarks.end_to_end import run as run_end_to_end


def test_a_killed_worker_loses_and_doubles_nothing(kafka, redis_url, cli, tmp_path, project):
    file = tmp_path / "annotations.csv"
    file.write_text(cli("simulate", "--items", 1200).stdout)
    figures = run_end_to_end(Deployment(tmp_path, project, redis_url, kafka), file)
    assert figures["answers counted"] == 6000
    assert figures["items equal to the batch"] == 1200
    assert figures["verify"] == f"{project}: ok"
    assert 3000 <= figures["counted when the worker was killed"] <= 4000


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
