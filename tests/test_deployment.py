"""The files in deploy/, against the code as it is."""

import json
import re
from pathlib import Path

import kubernetes_validate
import promql_parser
import pytest
import yaml

from livetally_stream.cli import main
from tests.records import answer

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"
SECRETS = {"LIVETALLY_ADMIN_TOKEN": "a-long-enough-secret", "LIVETALLY_REDIS": "redis://redis"}


def parsed(command, variables, monkeypatch):
    """The role's options. Every variable must be one that some role reads."""
    name, *arguments = command
    known = {it.envvar for role in ("api", "worker", "resync") for it in main.commands[role].params}
    assert variables.keys() <= known
    for variable, value in (variables | SECRETS).items():
        monkeypatch.setenv(variable, value)
    return main.commands[name].make_context(name, arguments).params


def test_the_compose_file(monkeypatch):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert {name for name in services if "build" in services[name]} == {"api", "worker", "resync"}
    assert all("healthcheck" in service for service in services.values())
    for service in (it for it in services.values() if "build" in it):
        options = parsed(service["command"], service["environment"], monkeypatch)
        port = options.get("port") or options["probe_port"]
        assert f":{port}/readyz" in service["healthcheck"]["test"][-1]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_image_copies_what_exists_and_runs_as_the_user_that_kubernetes_expects():
    text = (DEPLOY / "Dockerfile").read_text()
    sources = [it for line in re.findall(r"^COPY ([^-].*) \S+$", text, re.M) for it in line.split()]
    assert len(sources) > 3
    assert all((ROOT / source).exists() for source in sources)
    [user] = re.findall(r"^USER ([1-9]\d*)$", text, re.M)
    assert f"runAsUser: {user}\n" in (DEPLOY / "kubernetes" / "every-role.yaml").read_text()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the validator's own
@pytest.mark.parametrize("role", ["api", "worker", "resync"])
def test_the_kubernetes_manifests(role, monkeypatch, api):
    def load(name):
        return list(yaml.safe_load_all((DEPLOY / "kubernetes" / f"{name}.yaml").read_text()))

    [kustomization], [shared], resources = load("kustomization"), load("every-role"), load(role)
    assert f"{role}.yaml" in kustomization["resources"]
    pod = resources[0]["spec"]["template"]["spec"]
    [container] = shared["spec"]["template"]["spec"]["containers"]
    container |= pod["containers"][0]
    pod |= shared["spec"]["template"]["spec"]
    for resource in resources:
        kubernetes_validate.validate(
            resource, kubernetes_validate.utils.latest_version(), strict=True
        )
    variables = dict(it.split("=") for it in kustomization["configMapGenerator"][0]["literals"])
    options, prefix = parsed(container["args"], variables, monkeypatch), "probe_" * (role != "api")
    assert (options[f"{prefix}host"], options[f"{prefix}port"]) == (
        "0.0.0.0",
        container["ports"][0]["containerPort"],
    )
    assert container["resources"].keys() == {"requests", "limits"}
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert api.get(container[probe]["httpGet"]["path"]).is_success


def test_the_dashboard_the_alerts_and_the_manual_name_real_metrics(api, driver):
    driver.create().send(answer("i", "p", "cat"))
    driver.resync()
    api.get("/readyz")
    scraped = api.get("/metrics").text
    [group] = yaml.safe_load((DEPLOY / "monitoring" / "alerts.yaml").read_text())["groups"]
    panels = json.loads((DEPLOY / "monitoring" / "dashboard.json").read_text())["panels"]
    queries = [it["expr"] for it in [*group["rules"], *(t for p in panels for t in p["targets"])]]
    for query in queries:
        promql_parser.parse(query.replace("$__rate_interval", "1m"))
        names = re.findall(r"livetally_\w+", query)
        assert names
        labels = [it for by in re.findall(r"by \((.*?)\)", query) for it in by.split(", ")]
        for name in names:
            line = re.search(rf"^{name}[{{ ].*", scraped, re.M)[0]
            assert all(f'{label}="' in line for label in labels), query
    manual = (ROOT / "docs" / "operations.md").read_text()
    families = re.findall(r"# TYPE livetally_(\w+)", scraped)
    assert [it for it in families if f"`{it}`" not in manual and not it.endswith("_created")] == []
