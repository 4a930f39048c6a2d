"""The run in benchmarks/end_to_end.py, on a small simulated crowd."""

import pytest

from benchmarks.end_to_end import Deployment, run


@pytest.mark.parametrize("mode", ["embedded", "kafka"])
def test_a_killed_worker_loses_and_doubles_nothing(
    mode, request, redis_url, cli, tmp_path, project
):
    kafka = request.getfixturevalue("kafka") if mode == "kafka" else None
    file = tmp_path / "annotations.csv"
    file.write_text(cli("simulate", "--items", 2400).stdout)
    figures = run(Deployment(tmp_path, project, redis_url, kafka), file)
    assert figures["answers counted"] == 12_000
    assert figures["items equal to the batch"] == 2400
    assert figures["verify"] == f"{project}: ok"
    assert 6000 <= figures["counted when the worker was killed"] <= 8000
