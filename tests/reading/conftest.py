import json
from pathlib import Path

import pytest

from livetally.io import batches, formats

CASES = {path.name[:2]: path for path in (Path(__file__).parent.parent / "cases").iterdir()}


@pytest.fixture
def run(cli, file):
    """The estimates, by question if there is one and by item. `run.said` has the notices."""

    def aggregate(content, *options):
        path = content if isinstance(content, Path) else file(content)
        outcome = cli("aggregate", path, "--format", "jsonl", *options)
        aggregate.said = outcome.stderr
        aggregate.states = [*map(json.loads, outcome.stdout.splitlines())]
        aggregate.counts = [state["n"] for state in aggregate.states]
        return {
            (it["question"], it["item"]) if "question" in it else it["item"]: it["estimate"]
            for it in aggregate.states
        }

    return aggregate


@pytest.fixture
def refusal(cli, file):
    def aggregate(content, *options):
        path = content if isinstance(content, Path) else file(content)
        outcome = cli("aggregate", path, *options, status=1)
        assert not outcome.stdout
        return outcome.stderr

    return aggregate


@pytest.fixture
def as_if_large(monkeypatch):
    """From its call on, even a small file is read by Arrow."""

    def switch(on=True):
        monkeypatch.setattr(formats, "_SMALL_BYTES", 0 if on else 2**19)
        monkeypatch.setattr(batches, "_WORTH_ARROW", 1 if on else 20_000)

    return switch
