"""Tokens, and what guards a service that has none."""

import json
import re
import subprocess
import time

import httpx
import pytest
from fastapi import HTTPException

from livetally import SettingsError
from livetally_stream import Client, RequestError
from livetally_stream.api.middleware.rate_limit import RateLimit
from livetally_stream.api.server import check_exposure
from livetally_stream.control import tokens
from scripts.local_service import LIVETALLY, http_role
from tests.records import answer

ADMIN = "a-long-enough-secret"
WRITES = {
    "POST /annotations",
    "POST /upload",
    "POST /preview",
    "POST /webhooks/label-studio",
    "POST /resync",
    "POST /audits",
    "PUT /items/x",
    "DELETE /items/x",
    "POST /players/x/token",
    "POST /annotators/x/merge",
}


def bearing(secret):
    return {"Authorization": f"Bearer {secret}"}


def mint(api, scope, project=None):
    wanted = {"scope": scope, "project": project}
    return api.post("/v1/tokens", json=wanted, headers=bearing(ADMIN)).json()


@pytest.mark.config(admin_token=ADMIN)
def test_every_route_needs_its_scope_and_its_project(api, driver, monkeypatch):
    monkeypatch.setattr("livetally_stream.api.waiting.WAIT_SECONDS", 0.01)
    ours, prefix = "absent", "/v1/projects/{project}"
    secrets = {
        (scope, project): mint(api, scope, project)["token"]
        for scope in ("read", "write", "admin")
        for project in (None, ours, "other")
    }
    paths = api.get("/openapi.json").json()["paths"]
    routes = [(verb.upper(), path) for path in paths if path[-1] != "z" for verb in paths[path]]
    routes = [it for it in routes if not re.search("/play/|/players$", it[1])]  # only for players
    assert len(routes) > 25
    for method, path in routes:
        short = re.sub(r"\{\w+\}", "x", path.removeprefix(prefix))
        if path.startswith(prefix):
            needed = (
                "read" if method == "GET" else "write" if f"{method} {short}" in WRITES else "admin"
            )
            needed = "admin" if short in ("/webhooks", "/personal-data") else needed
            needed = "read" if short == "/rules/preview" else needed
            projects, url = (None, ours), f"/v1/projects/{ours}{short}"
        elif path.startswith(("/v1/tokens", "/v1/annotators")) and path != "/v1/tokens/own":
            needed, projects, url = "admin", (None,), short
        else:
            needed, projects, url = "read", (None, ours, "other"), short
        assert api.request(method, url).status_code == 401, url
        assert api.request(method, url, headers=bearing("lt_wrong")).status_code == 401
        for (scope, project), secret in secrets.items():
            is_enough = project in projects and (needed in (scope, "read") or scope == "admin")
            with api.stream(method, url, headers=bearing(secret)) as response:  # one never ends
                status = response.status_code
            assert (status not in (401, 403)) == is_enough, (method, url, scope, project)


@pytest.mark.config(admin_token=ADMIN)
def test_a_token_sees_only_its_project_in_lists_and_metrics(api, driver):
    hidden, shown = driver.create().name, driver.create().name
    for path in ("/v1/projects", "/metrics"):
        text = api.get(path, headers=bearing(mint(api, "read", shown)["token"])).text
        assert (shown in text, hidden in text) == (True, False)


@pytest.mark.config(admin_token=ADMIN)
def test_a_token_ends_with_its_project_and_may_come_before_it(api, project, cli, service):
    url, admin = f"/v1/projects/{project}", bearing(ADMIN)
    first, other = mint(api, "admin", project), mint(api, "read", "other")
    assert api.put(url, json={"kind": "number"}, headers=bearing(first["token"])).status_code == 201
    assert api.delete(url, headers=admin).status_code == 204
    second = mint(api, "read", project)
    assert api.delete(url, headers=admin).status_code == 204
    assert api.put(url, json={"kind": "number"}, headers=admin).status_code == 201
    statuses = [api.get(url, headers=bearing(it["token"])).status_code for it in (first, second)]
    assert statuses == [401, 200]
    listed = cli("token", "list", "--data", service.config.data).stdout
    assert [it["id"] in listed for it in (first, second, other)] == [False, True, True]


def test_revoking_the_last_token_ends_its_stream_and_opens_nothing(api, driver):
    made, project = mint(api, "admin"), f"/v1/projects/{driver.create().name}"
    assert api.get(f"{project}/status?token={made['token']}").status_code == 401
    assert api.delete(f"/v1/projects/events?token={made['token']}").status_code == 401
    with api.stream("GET", f"{project}/events?token={made['token']}") as stream:
        assert stream.status_code == 200
        api.delete(f"/v1/tokens/{made['id']}", headers=bearing(made["token"]))
        assert b"event: ready" in stream.read()
    assert api.get(project, headers=bearing(made["token"])).status_code == 401
    assert api.get(project).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.example.org", "Origin": "http://rebound.example.org"}, 403),
        ({"Host": "127.0.0.1.example.org"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_with_no_tokens_only_local_pages_are_served(api, headers, status):
    response = api.get("/v1/projects", headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


@pytest.mark.config(cors_origin=("https://game.example.org",))
def test_cors_lets_in_only_what_is_configured(api):
    game = {"Origin": "https://game.example.org"}
    asking = game | {"Access-Control-Request-Method": "POST"}
    for response in (
        api.get("/v1/projects", headers=game),
        api.options("/v1/projects", headers=asking),
    ):
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (
            200,
            game["Origin"],
        )
    assert api.get("/v1/projects", headers={"Origin": "https://example.org"}).status_code == 403


def test_listening_beyond_loopback_needs_a_token(service):
    check_exposure(service, "127.0.0.1")
    for address in ("0.0.0.0", "::", "192.0.2.1"):
        with pytest.raises(SettingsError, match="livetally token create"):
            check_exposure(service, address)
    service.control.add_token(tokens.mint("read", None, "")[0])
    check_exposure(service, "0.0.0.0")


def test_tokens_from_the_command_line_are_never_kept_or_logged(cli, file, redis_url, tmp_path):
    data, log = ["--data", tmp_path / "data"], tmp_path / "serve.log"
    assert "there is no log" in cli("token", "list", *data, status=1).stderr
    admin = cli("token", "create", *data).stdout.strip()
    options = [*data, "--redis", redis_url, "--log-level", "debug", "--log-format", "json"]
    with http_role(log, "serve", *options) as (child, url):
        made = subprocess.check_output([*LIVETALLY, "token", "create", "--scope", "write", *data])
        game, project = made.decode().strip(), tmp_path.name[-20:].strip("_")
        send = ["send", file("item,annotator,value\ni,p,1\n"), "--kind", "number"]
        send += ["--url", url, "--project", project, "--token"]
        assert "scope admin" in cli(*send, game, status=1).stderr
        cli(*send, admin)
        cli(*send, game, "--wait")
        with Client(url, token=game) as client, client.subscribe(project) as events:
            client.send(project, answer("j", "p", 2))
            assert next(it for it in events if it.type == "estimate").data["item"] == "j"
            listed = cli("token", "list", *data).stdout
            cli("token", "revoke", listed.splitlines()[-1].split(",")[0], *data)
            with pytest.raises(RequestError, match="revoked"):
                list(events)
        assert httpx.get(f"{url}/v1/projects/{project}/events?token={game}").status_code == 401
    assert child.process.returncode == 0
    assert {json.loads(line)["role"] for line in log.read_text().splitlines()} == {
        "serve",
        "worker",
        "resync",
    }
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert [it for it in (admin, game) if it.encode() in kept or it in listed] == []


def test_the_rate_is_counted_for_each_caller_and_idle_callers_are_forgotten():
    limit = RateLimit()
    for caller in range(1000):
        limit.check(str(caller), 1, "a second")
    with pytest.raises(HTTPException, match="429"):
        limit.check("999", 1, "a second")
    time.sleep(1.1)
    limit.check("999", 1, "a second")
    assert [*limit._windows] == ["999"]
