"""The HTTP routes, on a running `livetally serve`."""

import json
from itertools import islice

import httpx
import msgspec
import pytest
from httpx_sse import connect_sse

from livetally import aggregate
from livetally.simulation import simulate
from scripts.local_service import eventually
from tests.records import answer, assert_same_results, retraction

PETS = {"kind": "categorical", "classes": ["cat", "dog"]}
CROWD = simulate("categorical", items=50, annotators=12, classes=PETS["classes"]).annotations


@pytest.fixture
def http(url, project):
    with httpx.Client(base_url=f"{url}/v1/projects/{project}", timeout=30) as http:
        http.root = str(http.base_url).rstrip("/")
        assert http.put(http.root, json=PETS).status_code == 201
        yield http


def send(http, records):
    return http.post("annotations?wait=true", json=records)


def test_a_project_can_be_put_again_and_can_grow(http, url, project):
    again = http.put(http.root, json=PETS)
    assert (again.status_code, again.json()["method"]) == (200, "auto")
    assert send(http, answer("i", "p", "fox")).status_code == 422
    grown = http.put(http.root, json=PETS | {"classes": ["cat", "dog", "fox"]}).json()
    assert send(http, answer("i", "p", "fox")).json()["items"][0]["estimate"] == "fox"
    assert http.get(http.root).json() == grown
    assert grown in http.get(f"{url}/v1/projects").json()["projects"]


@pytest.mark.parametrize(
    ("settings", "status", "cause"),
    [
        ({"kind": "categorical"}, 422, "needs classes"),
        ({"kind": "colour"}, 422, "unknown kind"),
        ({"classes": ["a", "b"]}, 422, "body.kind"),
        (PETS | {"clases": []}, 422, "clases"),
        (PETS | {"method": "best"}, 422, "no method"),
        (PETS | {"classes": ["cat", "dog", "\ud800"]}, 422, "nicode|UTF-8"),
        (PETS | {"kind": "binary"}, 409, "cannot change"),
        (PETS | {"classes": ["cat", "fox"]}, 409, "'dog'"),
    ],
)
def test_bad_settings_are_refused(http, settings, status, cause):
    headers = {"Content-Type": "application/json"}
    response = http.put(http.root, content=json.dumps(settings), headers=headers)
    assert response.status_code == status
    assert any(part in response.json()["detail"] for part in cause.split("|"))


@pytest.mark.parametrize("name", ["a.b", "{x}", "-a", "a" * 65, "é", "a%0A"])
def test_a_name_that_cannot_be_in_a_topic_or_a_key_is_refused(url, name):
    assert httpx.put(f"{url}/v1/projects/{name}", json=PETS).status_code == 422


@pytest.mark.parametrize(
    "request_line",
    [
        "GET ",
        "GET /status",
        "GET /items",
        "GET /items/i",
        "GET /annotators",
        "GET /events",
        "GET /rejected",
        "POST /resync",
        "POST /annotations",
    ],
)
def test_an_unknown_project_is_404(url, request_line):
    method, path = request_line.split(" ")
    response = httpx.request(method, f"{url}/v1/projects/nowhere{path}")
    assert (response.status_code, "nowhere" in response.json()["detail"]) == (404, True)


def test_a_project_with_nothing_yet(http):
    status = http.get("status").json()
    assert [status[name] for name in ("annotations", "items", "lag", "exact")] == [0, 0, 0, True]
    assert http.get("items").json() == {"items": [], "next": None}
    assert http.get("annotators").json() == {"annotators": [], "next": None}
    assert http.get("items/i").status_code == http.get("annotators/p").status_code == 404


@pytest.mark.parametrize(
    "encode",
    [
        lambda records: json.dumps(records, indent=2),
        lambda records: "\r\n".join(map(json.dumps, records)),
        lambda records: json.dumps(records).encode("utf-8-sig"),
        msgspec.msgpack.encode,
    ],
    ids=["json", "lines", "bom", "msgpack"],
)
def test_good_records_are_taken_and_bad_ones_named(http, encode):
    records = [answer(7, "p1", "Cat"), answer(7, "p2", float("nan")), answer(7, "p3", "cat")]
    response = http.post("annotations", content=encode(records))
    assert response.status_code == 202
    assert response.json() == {
        "accepted": 2,
        "rejected": [{"index": 1, "reason": "value is missing"}],
    }
    eventually(lambda: not http.get("status").json()["lag"], "the records to be counted")
    state = http.get("items/7").json()
    assert list(state) == [
        *(
            "item",
            "estimate",
            "confidence",
            "n",
            "tie",
            "probabilities",
            "state",
            "version",
            "epoch",
        )
    ]
    assert (state["estimate"], state["n"], state["state"]) == ("cat", 2, "open")
    [kept] = http.get("rejected").json()["rejected"]
    assert (kept["reason"], "p2" in kept["record"]) == ("value is missing", True)


@pytest.mark.parametrize("body", [b"", b"{", b"\xc1", b"5", b"[" * 100_000, b'{\n"a": [\n{}\n'])
def test_a_body_with_nothing_valid_is_422(http, body):
    response = http.post("annotations?wait=true", content=body)
    assert response.status_code == 422
    assert (response.json()["accepted"], len(response.json()["rejected"])) == (0, 1)


def test_waiting_returns_the_new_states(http):
    first = send(http, answer("i", "p1", "cat", id="x"))
    assert (first.status_code, first.json()["items"]) == (200, [http.get("items/i").json()])
    assert send(http, answer("i", "p1", "dog", id="x")).json()["items"][0]["estimate"] == "dog"
    [gone] = send(http, {"id": "x", "retract": True}).json()["items"]
    assert (gone["state"], gone["estimate"], gone["version"]) == ("deleted", None, 3)
    assert http.get("items/i").status_code == 404


def test_pages_list_each_item_once(http):
    gone = [retraction(r["item"], r["annotator"]) for r in CROWD[:100]]
    send(http, CROWD + gone)
    pages = [http.get("items", params={"limit": 10}).json()]
    while cursor := pages[-1]["next"]:
        pages.append(http.get("items", params={"limit": 10, "cursor": cursor}).json())
    assert [len(page["items"]) for page in pages] == [10, 10, 10]
    listed = [state["item"] for page in pages for state in page["items"]]
    assert listed == sorted({record["item"] for record in CROWD[100:]})
    assert http.get("items?cursor=zz").status_code == http.get("items?limit=0").status_code == 422


def test_a_requested_resync_makes_the_results_exact(http):
    http.post("annotations", json=CROWD[:90])
    assert http.post("resync").status_code == 202
    eventually(lambda: http.get("status").json()["exact"], "the resync", seconds=20)
    assert_same_results(http.get("items").json()["items"], aggregate(CROWD[:90]), tolerance=0)


def test_growth_brings_a_resync_unasked(http):
    send(http, CROWD)
    eventually(lambda: http.get("status").json()["exact"], "the resync", seconds=20)
    assert http.get("status").json()["last_resync"]["annotations"] == len(CROWD)


def test_a_subscriber_can_resume_after_any_event(http):
    def read(count, **headers):
        with connect_sse(http, "GET", "events", headers=dict(headers)) as source:
            if not headers:
                send(http, [answer(item, "p1", "cat") for item in "abc"])
                send(http, [answer("a", "p2", "cat"), answer("a", "p3", "cow")])
                http.post("resync")
            return [(e.id, e.event, e.json()) for e in islice(source.iter_sse(), count)]

    send(http, answer("before", "p1", "cat"))
    events = read(9)
    assert [kind for _, kind, _ in events] == [
        *("ready", "estimate", "estimate", "estimate", "annotator"),
        *("estimate", "rejected", "annotator", "annotator"),
    ]
    for place, (cursor, _, _) in enumerate(events):
        assert read(9 - place, **{"Last-Event-ID": cursor})[1:] == events[place + 1 :]


@pytest.mark.parametrize("cursor", ["1-1", "99999999-1.5", "nonsense", "9" * 40 + "-1"])
def test_an_unknown_cursor_gets_a_reset_and_a_snapshot(http, cursor):
    [state] = send(http, answer("i", "p", "cat")).json()["items"]
    with connect_sse(http, "GET", "events", headers={"Last-Event-ID": cursor}) as source:
        events = list(islice(source.iter_sse(), 4))
    assert [event.event for event in events] == ["reset", "estimate", "annotator", "ready"]
    assert events[1].json() == state


def test_an_id_cannot_forge_an_event(http):
    name = "a\n\nevent: forged\u2028data: x\x85y"
    with http.stream("GET", "events") as response:
        send(http, answer(name, "p", "cat"))
        lines = list(islice(response.iter_lines(), 7))
    assert lines[5] == "event: estimate"
    assert json.loads(lines[6].removeprefix("data: "))["item"] == name


def test_root_routes(http, url, project):
    send(http, answer("i", "p", "cat"))
    for path in ("/", "/docs", "/healthz", "/readyz"):
        assert httpx.get(url + path, follow_redirects=True).status_code == 200
    assert f'livetally_annotations{{project="{project}"}} 1.0' in httpx.get(f"{url}/metrics").text
    paths = httpx.get(f"{url}/openapi.json").json()["paths"]
    assert {"/v1/projects/{project}/items/{item}", "/v1/projects/{project}/events"} < paths.keys()
