"""The demo, while a visitor changes things on its dashboard."""

import httpx
import pytest

from livetally_stream import Client
from livetally_stream.demo.crowds import LABELS
from livetally_stream.demo.game import PROJECT
from scripts.local_service import eventually, http_role


@pytest.mark.system
def test_the_demo_goes_on_after_a_first_token_and_deleted_projects(redis_installed, tmp_path):
    log = tmp_path / "log"

    def wait_for(words):
        eventually(lambda: words in log.read_text(), words)

    # The crowds are slow, so that they are still at work when their project is deleted.
    with http_role(log, "demo", "--items", 20, "--seconds", 100) as (demo, url):
        wait_for("majority vote")
        token = httpx.post(f"{url}/v1/tokens", json={"scope": "admin"}).json()["token"]
        assert httpx.get(f"{url}/v1/projects").status_code == 401
        with Client(url, token=token) as client:
            client.delete_project(LABELS)
            client.delete_project(PROJECT)
            wait_for(f"{PROJECT} was deleted")
            wait_for(f"The crowd of {LABELS} has left")
            sent = client.status("demo-boxes")["annotations"]
            eventually(lambda: client.status("demo-boxes")["annotations"] > sent, "more boxes")
        assert demo.running
    assert "Traceback" not in log.read_text()
