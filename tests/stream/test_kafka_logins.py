"""The API, Faust, the relay and the upkeep of topics, each behind TLS and a login."""

import pytest

from livetally_stream.config import Config
from livetally_stream.log.base import topic_of
from livetally_stream.service import connect
from scripts.local_service import eventually
from tests.conftest import KAFKA_PASSWORD
from tests.kafka_tools import published, working
from tests.records import answer

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Faust's own


@pytest.fixture(params=["sasl", "mutual"])
def service(kafka, kafka_ports, certificates, redis_url, request):
    ca, identity = certificates
    password = {"kafka_user": "operator", "kafka_password": KAFKA_PASSWORD}
    login = password if request.param == "sasl" else {"kafka_cert": identity}
    address = f"127.0.0.1:{kafka_ports[request.param]}"
    with connect(Config(kafka=address, redis=redis_url, kafka_ca=ca, **login)) as service:
        yield service


def test_an_annotation_reaches_the_estimates_topic(service, api, project):
    url, estimates = f"/v1/projects/{project}", topic_of(project, "estimates")
    assert api.put(url, json={"kind": "number"}).status_code == 201
    with working(service):
        assert api.post(f"{url}/annotations", json=answer("i", "p", 7)).status_code == 202
        assert eventually(lambda: published(service, estimates), "the relay")[0]["estimate"] == 7
    assert api.delete(url).status_code == 204
