"""Schemathesis on the running API: whatever it sends, there is no server error."""

import os
import subprocess
import sys
from pathlib import Path

from livetally_stream import Client
from scripts.local_service import http_role
from tests.records import answer

EXAMPLES = os.environ.get("LIVETALLY_FUZZ_EXAMPLES", "8")
PHASES = "examples,fuzzing" + ",coverage" * (EXAMPLES != "8")  # only a long run has time for it
CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"
# Most requests go to a project that exists.
SETTINGS = '[parameters]\n"path.project" = "pets"\n'


def test_no_request_gives_a_server_error(redis_installed, tmp_path):
    secret, log = "a-long-enough-secret", tmp_path / "serve.log"
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    with http_role(log, "serve", "--data", tmp_path / "data", "--admin-token", secret) as (_, url):
        with Client(url, token=secret) as client:
            client.create_project("pets", "categorical", classes=["cat", "dog"])
            client.send("pets", answer("0", "0", "cat"), wait=True)
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {secret}", "--checks", CHECKS]
        command += ["--seed", "1", "--max-examples", EXAMPLES, "--phases", PHASES]
        for endless_or_fatal in ("follow_events", "follow_changes", "delete_project"):
            command += ["--exclude-operation-id", endless_or_fatal]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Traceback" not in log.read_text()
