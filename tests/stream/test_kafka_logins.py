"""The API, Faust, the relay and the upkeep of topics, each behind TLS and a login."""

import base64
import json
import logging
import ssl
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import jwt
import pytest

from livetally.errors import SettingsError
from livetally_stream.config import Config
from livetally_stream.errors import RefusedError, UnavailableError
from livetally_stream.log import open_log
from livetally_stream.log.base import topic_of
from livetally_stream.log.kafka.client_settings import ClientSettings
from livetally_stream.service import connect
from scripts.local_service import eventually
from scripts.ports import free_port
from tests.conftest import KAFKA_PASSWORD
from tests.kafka_tools import published, working
from tests.records import answer

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Faust's own

OPERATOR = {"kafka_user": "operator", "kafka_password": KAFKA_PASSWORD}


class TokenEndpoint(BaseHTTPRequestHandler):
    """Gives the operator unsigned tokens for any scope. The broker wants the scope `kafka`."""

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        client = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        is_known = client == f"operator:{KAFKA_PASSWORD}"
        is_right = is_known and form["grant_type"] == ["client_credentials"]
        self.server.expiry = int(time.time()) + self.server.seconds
        claims = {"sub": "operator", "scope": form.get("scope"), "exp": self.server.expiry}
        self.send_response(self.server.status if is_right else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": jwt.encode(claims, None, "none")}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer(certificates):
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificates[1])
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.status, server.seconds = 200, 8
        server.login = OPERATOR | {
            "kafka_oauth_url": f"https://127.0.0.1:{server.server_port}/token",
            "kafka_oauth_scope": "kafka",
            "kafka_ca": certificates[0],
        }
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def service(kafka, kafka_ports, certificates, redis_url, issuer, request):
    ca, identity = certificates
    pasted = f"security.protocol=sasl_ssl; ssl.ca.location={ca}; sasl.mechanisms=PLAIN; "
    pasted += f"sasl.username=operator; sasl.password={KAFKA_PASSWORD}; compression.type=zstd"
    login = {
        "password": {"kafka_ca": ca, **OPERATOR},
        "mutual": {"kafka_ca": ca, "kafka_cert": identity},
        "settings": {"kafka_setting": pasted},
        "oauth": issuer.login | {"kafka_setting": "sasl.oauthbearer.extensions=pool=a,cluster=b"},
    }[request.param]
    address = f"127.0.0.1:{kafka_ports['mutual' if request.param == 'mutual' else 'sasl']}"
    with connect(Config(kafka=address, redis=redis_url, **login)) as service:
        yield service


def send_and_relay(service, api, project, item):
    url, estimates = f"/v1/projects/{project}/annotations", topic_of(project, "estimates")
    assert api.post(url, json=answer(item, "p", 7)).status_code == 202
    eventually(lambda: item in {it["item"] for it in published(service, estimates)}, "the relay")


@pytest.mark.parametrize("service", ["password", "mutual", "settings"], indirect=True)
def test_an_annotation_reaches_the_estimates_topic(service, api, project):
    assert api.put(f"/v1/projects/{project}", json={"kind": "number"}).status_code == 201
    with working(service):
        send_and_relay(service, api, project, "i")
    assert api.delete(f"/v1/projects/{project}").status_code == 204


@pytest.mark.parametrize("service", ["oauth"], indirect=True)
def test_every_client_outlasts_its_oauth_token(service, api, project, issuer):
    assert api.put(f"/v1/projects/{project}", json={"kind": "number"}).status_code == 201
    with working(service):
        send_and_relay(service, api, project, "before")
        expiry, issuer.seconds = issuer.expiry, 600
        eventually(lambda: time.time() > expiry, "the token to expire")
        send_and_relay(service, api, project, "after")
    assert api.delete(f"/v1/projects/{project}").status_code == 204


def test_a_refusal_by_the_issuer_or_the_broker_is_told_from_an_outage(kafka, kafka_ports, issuer):
    def failure(**changes):
        with pytest.raises(UnavailableError) as raised:
            open_log(Config(kafka=f"127.0.0.1:{kafka_ports['sasl']}", **issuer.login | changes))
        assert KAFKA_PASSWORD not in str(raised.value)
        return raised.type is RefusedError and str(raised.value)

    assert "answered 401" in failure(kafka_password="wrong")
    assert "does not accept the OAuth token" in failure(kafka_oauth_scope="other")
    assert not failure(kafka_oauth_url=f"https://127.0.0.1:{free_port()}/token")
    issuer.status = 503
    assert not failure()


def test_a_token_serves_until_it_expires_while_the_issuer_is_away(issuer, monkeypatch):
    issuer.seconds = 1000
    tokens = ClientSettings(Config(**issuer.login)).oauth
    token, expiry = tokens.current()
    issuer.status = 503
    monkeypatch.setattr(time, "time", lambda: expiry - 1)
    assert tokens.current() == (token, expiry)
    monkeypatch.setattr(time, "time", lambda: expiry + 1)
    with pytest.raises(UnavailableError, match="answered 503"):
        tokens.current()


def test_a_setting_from_the_variable_reaches_librdkafka(kafka, cli, monkeypatch, caplog):
    monkeypatch.setenv("LIVETALLY_KAFKA_SETTING", "client.id=my app;compression.codec=hunter2")
    said = cli("token", "list", "--kafka", kafka, status=1).stderr
    assert ("compression.codec" in said, "hunter2" in said) == (True, False)
    with pytest.raises(SettingsError, match=r"max\.in\.flight"):
        open_log(Config(kafka=kafka, kafka_setting="max.in.flight=6"))
    config = Config(kafka=kafka, kafka_setting="client.id=my app;debug=conf", log_level="debug")
    with caplog.at_level(logging.DEBUG, "livetally_stream"), closing(open_log(config)):
        eventually(lambda: "client.id = my app" in caplog.text, "librdkafka's log")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"kafka_setting": "hunter2"}, "write NAME=VALUE"),
        ({"kafka_setting": "request.required.acks=1"}, "sets acks itself"),
        ({"kafka_setting": "topic.request.required.acks=1"}, "sets acks itself"),
        ({"kafka_setting": "sasl.oauthbearer.client.secret=hunter2"}, "use --kafka-oauth-url"),
        ({"kafka_setting": "sasl.mechanism=GSSAPI", **OPERATOR}, "must be one of"),
        ({"kafka_sasl": "OAUTHBEARER", **OPERATOR}, "needs --kafka-oauth-url"),
        ({"kafka_oauth_url": "https://issuer.example"}, "needs both"),
        ({"kafka_oauth_url": "issuer.example", **OPERATOR}, "write --kafka-oauth-url"),
        ({"kafka_password": "hunter2"}, "needs both"),
    ],
)
def test_options_that_cannot_work_are_refused_without_their_secrets(options, complaint):
    with pytest.raises(SettingsError, match=complaint) as raised:
        ClientSettings(config := Config(**options))
    assert "hunter2" not in f"{raised.value} {config}"
