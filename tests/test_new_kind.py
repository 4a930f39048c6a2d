"""Adding a kind is adding one folder: nothing else in the library or its tests is edited."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from livetally.kinds import KINDS, methods_for

ROOT = Path(__file__).parent.parent
BUILT_IN = "binary categorical multilabel number vector box boxes mask ranking"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python on a copy of the library that has the folder `point` too."""
    site = tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT / "core" / "livetally", site / "livetally")
    shutil.copytree(ROOT / "tests" / "new_kind", site / "livetally" / "kinds", dirs_exist_ok=True)

    def run(*arguments):
        variables = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_every_registry_finds_the_folder(python):
    script = """
from livetally.evaluation.measures import LOWER_IS_BETTER
from livetally.kinds import KINDS
from livetally.kinds.built_in_methods import METHODS
from livetally.simulation import TASKS

assert [*KINDS][-1] == [*TASKS][-1] == "point"
assert "centroid" in [method.name for method in METHODS]
assert "euclidean_distance" in LOWER_IS_BETTER
"""
    python("-c", script)


@pytest.mark.system
def test_the_conformance_suite_checks_the_folder(python, redis_installed):
    report = python("-m", "pytest", "tests/test_conformance.py", "-k", "point", "-v")
    passed = [line for line in report.splitlines() if "PASSED" in line]
    for case in ("point-coherence", "point-coherence-paper", "point-centroid"):
        assert any(f"test_redis_follows_any_history_as_memory_does[{case}]" in it for it in passed)


def test_the_commonest_kinds_keep_their_order():
    assert [name for name in KINDS if name in BUILT_IN.split()] == BUILT_IN.split()


def test_binary_has_every_method_of_categorical():
    assert methods_for(KINDS["categorical"]).items() <= methods_for(KINDS["binary"]).items()
