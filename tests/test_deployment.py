"""The files in deploy/, against the code as it is."""

import json
import re
from copy import deepcopy
from ipaddress import ip_network
from pathlib import Path

import kubernetes_validate
import promql_parser
import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from livetally_stream.cli import main
from tests.records import answer

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"
SECRETS = {"LIVETALLY_ADMIN_TOKEN": "a-long-enough-secret", "LIVETALLY_REDIS": "redis://redis"}
DASK_CONFIG = yaml.safe_load((DEPLOY / "kubernetes" / "dask" / "dask.yaml").read_text())
DASK_KEY = DASK_CONFIG["distributed"]["comm"]["tls"]["ca-file"]


def parsed(command, variables, monkeypatch):
    """The role's options. Every variable must be one that some role reads."""
    name, *arguments = command
    known = {it.envvar for role in ("api", "worker", "resync") for it in main.commands[role].params}
    assert variables.keys() <= {*known, "FORWARDED_ALLOW_IPS"}
    for variable, value in (variables | SECRETS).items():
        monkeypatch.setenv(variable, value)
    return main.commands[name].make_context(name, arguments).params


def documents(path):
    return list(yaml.safe_load_all(path.read_text().replace("!override ", "")))


def with_defaults(text):
    """Put in the defaults of Compose's variables."""
    while (filled := re.sub(r"\$\{\w+:?-([^${}]*)}", r"\1", text)) != text:
        text = filled
    return text


def is_trusted(address, variables):
    """Whether uvicorn believes this caller's X-Forwarded-For."""
    return address in ProxyHeadersMiddleware(None, variables["FORWARDED_ALLOW_IPS"]).trusted_hosts


def validate(resource):
    kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)


def apply_patch(deployment, patch):
    """Merge a patch's pod into a Deployment's, and return its one container."""
    pod, shared = (copy["spec"]["template"]["spec"] for copy in (deployment, deepcopy(patch)))
    [container] = shared["containers"]
    container |= pod["containers"][0]
    pod |= shared
    return container


def parsed_by_dask(arguments):
    """The options of `dask scheduler` or `dask worker`."""
    name, *rest = arguments
    command = {"scheduler": dask_scheduler, "worker": dask_worker}[name].main
    return command.make_context(name, rest).params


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


def test_compose_trusts_only_its_gateway_and_tells_redis_its_limit():
    compose = yaml.safe_load(with_defaults((ROOT / "docker-compose.yml").read_text()))
    api, redis = (compose["services"][name] for name in ("api", "redis"))
    [network] = compose["networks"]["default"]["ipam"]["config"]
    callers = [*map(str, ip_network(network["subnet"]).hosts()), "192.168.1.7", "203.0.113.7"]
    assert [it for it in callers if is_trusted(it, api["environment"])] == [network["gateway"]]
    assert "redis" not in api["depends_on"]
    assert redis["mem_limit"] == f"{redis['environment']['MEMORY_MIB']}m"
    [script] = redis["configs"]
    assert redis["entrypoint"] == ["sh", script["target"]]
    assert (ROOT / compose["configs"][script["source"]]["file"]).name == "start-redis.sh"


def test_the_compose_file_of_the_cluster(monkeypatch):
    [base], [added] = (documents(ROOT / f"docker-compose{it}.yml") for it in ("", ".cluster"))
    services = added["services"]
    assert all((ROOT / it["file"]).exists() for it in (base["configs"] | added["configs"]).values())
    shards = services["redis"]["environment"]["SHARDS"].split()
    assert [services[name]["environment"]["OWN_HOST"] for name in shards] == shards
    assert len({services[name]["volumes"][0] for name in shards}) == 3
    options = {
        name: parsed_by_dask(services[name]["command"])
        for name in ("dask-scheduler", "dask-worker")
    }
    for name, own in options.items():
        assert f"{own['dashboard_address']}/health" in services[name]["healthcheck"]["test"][-1]
    for name in ("api", "api-2", "worker", "resync"):
        role, variables = base["services"][name.removesuffix("-2")], services[name]["environment"]
        assert re.findall(r"([\w-]+):6379", variables["LIVETALLY_REDIS"]) == shards
        options[name] = parsed(role["command"], role["environment"] | variables, monkeypatch)
    scheduler = "{protocol}://dask-scheduler:{port}".format(**options["dask-scheduler"])
    assert services["dask-key"]["entrypoint"][-1] == DASK_KEY
    for name in ("resync", "dask-scheduler", "dask-worker"):
        assert services[name]["configs"] == [{"source": "dask", "target": "/etc/dask/dask.yaml"}]
        assert f"dask-key:{Path(DASK_KEY).parent}:ro" in services[name]["volumes"]
    assert options["resync"]["dask"] == options["dask-worker"]["scheduler"] == scheduler
    published = {name: it["ports"] for name, it in services.items() if "ports" in it}
    assert published == {"api-2": ["127.0.0.1:8001:8000"]}


def test_the_image_copies_what_exists_and_runs_as_the_user_that_kubernetes_expects():
    text = (DEPLOY / "Dockerfile").read_text()
    sources = [it for line in re.findall(r"^COPY ([^-].*) \S+$", text, re.M) for it in line.split()]
    assert len(sources) > 3
    assert "'.[dask]'" in text
    assert all((ROOT / source).exists() for source in sources)
    [user] = re.findall(r"^USER ([1-9]\d*)$", text, re.M)
    assert f"runAsUser: {user}\n" in (DEPLOY / "kubernetes" / "every-role.yaml").read_text()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the validator's own
@pytest.mark.parametrize("role", ["api", "worker", "resync"])
def test_the_kubernetes_manifests(role, monkeypatch, api):
    def load(name):
        return documents(DEPLOY / "kubernetes" / f"{name}.yaml")

    [kustomization], [shared], resources = load("kustomization"), load("every-role"), load(role)
    assert f"{role}.yaml" in kustomization["resources"]
    container = apply_patch(resources[0], shared)
    for resource in resources:
        validate(resource)
    variables = dict(it.split("=") for it in kustomization["configMapGenerator"][0]["literals"])
    options, prefix = parsed(container["args"], variables, monkeypatch), "probe_" * (role != "api")
    assert (options[f"{prefix}host"], options[f"{prefix}port"]) == (
        "0.0.0.0",
        container["ports"][0]["containerPort"],
    )
    pods = ("10.244.1.7", "192.168.3.4", "100.96.0.9", "fd00:10:244::7")  # an ingress's, say
    assert all(is_trusted(it, variables) for it in pods)
    assert not any(is_trusted(it, variables) for it in ("203.0.113.7", "2001:db8::7"))
    assert container["resources"].keys() == {"requests", "limits"}
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert api.get(container[probe]["httpGet"]["path"]).is_success


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_kubernetes_component_of_dask(monkeypatch):
    folder = DEPLOY / "kubernetes" / "dask"
    [component] = documents(folder / "kustomization.yaml")
    assert component["images"] == documents(folder.parent / "kustomization.yaml")[0]["images"]
    resources = [it for name in component["resources"] for it in documents(folder / name)]
    scheduler, service, worker, policy = resources
    [shared], [resync] = (documents(folder / patch["path"]) for patch in component["patches"])
    options = []
    for deployment in (scheduler, worker):
        container = apply_patch(deployment, shared)
        options.append(parsed_by_dask(container["args"]))
        probed = container["readinessProbe"]["httpGet"]["port"]
        assert options[-1]["dashboard_address"] == f":{probed}"
        labels = deployment["spec"]["template"]["metadata"]["labels"]
        assert policy["spec"]["podSelector"]["matchLabels"].items() <= labels.items()
    for resource in resources:
        validate(resource)
    assert "type" not in service["spec"]  # so it is not reachable from outside
    assert int(options[0]["port"]) == service["spec"]["ports"][0]["port"]
    [variable] = resync["spec"]["template"]["spec"]["containers"][0]["env"]
    address = parsed(["resync"], {variable["name"]: variable["value"]}, monkeypatch)["dask"]
    assert address == options[1]["scheduler"]
    assert address == f"{options[0]['protocol']}://{service['metadata']['name']}:8786"
    for patch in (shared, resync):
        pod = patch["spec"]["template"]["spec"]
        paths = {it["name"]: it["mountPath"] for it in pod["containers"][0]["volumeMounts"]}
        assert paths.keys() == {volume["name"] for volume in pod["volumes"]}
        assert (paths["dask-config"], f"{paths['dask-key']}/dask.pem") == ("/etc/dask", DASK_KEY)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_kubernetes_component_of_the_redis_cluster():
    folder = DEPLOY / "kubernetes" / "redis-cluster"
    [clients], resources = (documents(folder / f"{it}.yaml") for it in ("clients", "shards"))
    for resource in resources:
        validate(resource)
    name, spec = resources[0]["metadata"]["name"], resources[0]["spec"]
    hosts = [f"{name}-{number}.{spec['serviceName']}" for number in range(spec["replicas"])]
    [container] = spec["template"]["spec"]["containers"]
    variables = {it["name"]: it.get("value") or it["valueFrom"] for it in container["env"]}
    assert variables["SHARDS"] == " ".join(hosts)
    limit = {"resource": "limits.memory", "divisor": "1Mi"}
    assert variables["MEMORY_MIB"] == {"resourceFieldRef": limit}
    password = variables["REDISCLI_AUTH"]["secretKeyRef"]["key"]
    url = f"redis+cluster://:$({password})@" + ",".join(f"{host}:6379" for host in hosts)
    [client] = clients["spec"]["template"]["spec"]["containers"]
    assert client["env"] == [{"name": "LIVETALLY_REDIS", "value": url}]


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
    manual = (ROOT / "docs" / "operations" / "watching.md").read_text()
    families = re.findall(r"# TYPE livetally_(\w+)", scraped)
    assert [it for it in families if f"`{it}`" not in manual and not it.endswith("_created")] == []
