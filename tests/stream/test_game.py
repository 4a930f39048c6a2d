"""The demo's game and the players' client, in a browser."""

import html
import re

import httpx
import pytest
from playwright.sync_api import expect

from livetally_stream import Client
from livetally_stream.demo.game import PROJECT
from scripts.local_service import eventually, http_role
from tests.games import Player
from tests.records import answer, gold

SHAPES = ["spiral", "ring"]
SHOWN = {"image_url": "dashboard/icon.svg", "options": SHAPES}


@pytest.fixture
def galaxies(client, project):
    """A project that visitors can play. The tests' fast clock would pass a limit on their rate."""
    play = {"anonymous": 9, "rate_limit": 0}
    client.create_project(project, "binary", classes=SHAPES, play=play)
    client.register(project, dict.fromkeys("abcdefgh", SHOWN))
    return project


@pytest.fixture
def clock(page):
    """The page's time stands still, but for what a test lets pass."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    yield page.clock
    page.clock.resume()


def let_time_pass_until(page, locator, words):
    def shows_words():
        page.clock.run_for(500)
        return any(words in it for it in locator.all_inner_texts())

    eventually(shows_words, repr(words))


def button(page, name):
    return page.get_by_role("button", name=name)


def answers_in(client, project):
    return client.status(project)["annotations"]


def test_a_visitor_plays_on_a_phone_earns_points_and_finds_their_answers(
    redis_installed, page, tmp_path
):
    page.set_viewport_size({"width": 360, "height": 640})
    demo = http_role(tmp_path / "log", "demo", "--items", 20, "--seconds", 0)
    with demo as (_, url), Client(url) as client:
        eventually(lambda: "Play at" in (tmp_path / "log").read_text(), "the game")
        routes = set()
        page.on(
            "request",
            lambda it: routes.update(re.findall(rf"/v1/projects/{PROJECT}/([^?]+)", it.url)),
        )
        page.goto(f"{url}/game")
        expect(button(page, "Skip")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        for count in range(1, 11):
            shown = page.get_by_role("img").get_attribute("src")
            [item] = (it for it in client.items(PROJECT) if it["metadata"]["image_url"] == shown)
            shape = item["estimate"] or ("spiral", "ring")[count % 2]  # right, if it is gold
            button(page, shape).click()
            expect(page.get_by_text(f"You have sorted {count}.")).to_be_visible()
            agreeing = [answer(item["item"], f"friend-{n}", shape) for n in range(6)]
            client.send(PROJECT, agreeing, wait=True)
        expect(page.locator("#points")).not_to_have_text("0")
        page.reload()
        expect(page.locator("#points")).not_to_have_text("0")
        assert routes == {"players", "play/next", "play/answers", "play/me", "leaderboard"}
        eventually(lambda: len(client.leaderboard(PROJECT)) > 2, "the simulated players' points")
        page.goto(page.get_by_role("link").evaluate("link => link.href"))
        expect(page.get_by_role("group", name="Answers", exact=True)).to_contain_text("10")
        page.goto("about:blank")
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_the_client_plays_with_a_servers_token_through_an_outage(page, url, client, pets):
    client.register(pets, ["a", "b"])
    client.send(pets, [answer("a", "q", "cat"), answer("b", "q", "cat")], wait=True)
    page.goto(url)
    page.route("**/play/answers", lambda route: route.abort(), times=1)
    found = page.evaluate(
        """async ([project, token]) => {
          const { Player, LivetallyError } = await import("/livetally.js");
          const player = new Player({ project, token });
          const [first, second] = await player.next(2);
          const taken = [await player.answer(first, "cat"), await player.answer(first, "dog")];
          const bad = await player.answer(second, "cow").catch((error) => error);
          return [
            taken, bad instanceof LivetallyError, bad.status, bad.message.includes("cow"),
            await player.skip(second), await player.next(),
            (await player.me({ since: new Date() })).rank,
          ];
        }""",
        [pets, client.player_token(pets, "p")["token"]],
    )
    assert found == [[True, False], True, 422, True, True, [], 1]


def test_the_game_teaches_tests_and_says_why_it_has_stopped(page, url, client, project):
    rules = [{"on": "test", "training": 1, "answers": 1}, {"on": "cap", "answers": 3}]
    client.create_project(project, "binary", classes=SHAPES, rules=rules, play={"anonymous": 9})
    client.register(project, dict.fromkeys("abcd", SHOWN))
    client.send(project, [gold(it, "ring") for it in "ab"], wait=True)
    page.goto(f"{url}/game?project={project}")
    for message, name in (
        ("Practice, 1 of 1.", "spiral"),
        ("The right answer is ring.", "Next"),
        ("Entry test, question 1 of at most 1.", "ring"),
        (re.compile("^What shape"), "ring"),
    ):
        expect(page.locator("#message")).to_contain_text(message)
        button(page, name).click()
    told = re.compile(r"You are paused until .*20\d\d.*: the limit is 3 answers a day\.")
    expect(page.locator("#message")).to_have_text(told)
    expect(page.get_by_role("button")).to_have_count(0)
    [visitor] = client.annotators(project)
    client.resume(project, visitor["annotator"])
    expect(page.locator("#message")).to_have_text("You have sorted 1.")
    client.ban(project, visitor["annotator"], reason="see our email")
    page.reload()
    expect(page.locator("#message")).to_have_text("You are banned: see our email.")


@pytest.mark.firefox_in_ci
def test_a_double_tap_or_a_held_key_answers_once(page, clock, url, client, galaxies):
    page.goto(f"{url}/game?project={galaxies}")
    message, link = page.locator("#message"), page.get_by_role("link")
    let_time_pass_until(page, page.locator("#rank"), "rank")
    expect(link).to_have_count(0)  # the dashboard has no page for them yet

    def repeat(press, count):
        """Press again only once the answer is stored, when the next item could have come."""
        with page.expect_response("**/play/answers"):
            press()
        for _ in range(3):
            assert answers_in(client, galaxies) == count
            clock.run_for(200)
            press()

    button(page, "ring").hover()
    repeat(lambda: (page.mouse.down(), page.mouse.up()), 1)
    let_time_pass_until(page, message, "You have sorted 1.")
    button(page, "spiral").focus()
    repeat(lambda: page.keyboard.down("Enter"), 2)
    page.keyboard.up("Enter")
    let_time_pass_until(page, message, "You have sorted 2.")
    let_time_pass_until(page, link, "See your answers")
    assert answers_in(client, galaxies) == 2


def test_a_game_that_moves_on_at_once_is_guarded_too(page, clock, url, client, galaxies):
    page.goto(f"{url}/game?project=closed")
    expect(page.locator("#message")).to_have_text("This game is not open.")
    page.evaluate(
        """async (project) => {
          const { Player } = await import("/livetally.js");
          const player = await Player.join({ project });
          const tasks = await player.next(3);
          const answer = async (task) => (await player.answer(task, "ring")) || task.refusal.code;
          window.results = [];
          document.querySelector("h1").onclick = () => results.push(answer(tasks.shift()));
        }""",
        galaxies,
    )
    page.get_by_role("heading", level=1).dblclick()
    clock.run_for(500)
    page.get_by_role("heading", level=1).click()
    clock.run_for(500)
    assert page.evaluate("Promise.all(results)") == [True, "double_tap", True]
    assert answers_in(client, galaxies) == 2


@pytest.mark.firefox_in_ci
def test_an_answer_is_sent_when_the_network_returns(page, clock, url, client, galaxies):
    page.goto(f"{url}/game?project={galaxies}")
    message, notice, lost = page.locator("#message"), page.get_by_role("alert"), []
    expect(button(page, "ring")).to_be_visible()
    page.route("**/play/answers", lambda route: (lost.append(route), route.abort()))
    button(page, "ring").click()
    expect(notice).to_contain_text("Reconnecting… Your answer will be sent")
    eventually(lambda: clock.run_for(5000) or len(lost) > 7, "more tries than a failure gets")
    page.unroute("**/play/answers")
    let_time_pass_until(page, message, "You have sorted 1.")
    assert answers_in(client, galaxies) == 1

    hung = []
    page.route("**/play/me?*", lambda route: hung.append(route), times=1)
    eventually(lambda: clock.run_for(1000) or hung, "a request for the points")
    let_time_pass_until(page, notice, "Reconnecting…")
    eventually(lambda: clock.run_for(1000) or not notice.count(), "another request in its place")


def test_a_player_is_told_why_and_plays_on(page, clock, url, client, galaxies):
    def press_and_read(words):
        with page.expect_response("**/play/answers"):
            button(page, "ring").click()
        expect(notice).to_contain_text(words)
        clock.run_for(500)

    message, notice = page.locator("#message"), page.get_by_role("alert")
    with page.expect_response("**/play/next?*") as handed:
        page.goto(f"{url}/game?project={galaxies}")
    [task] = handed.value.json()["items"]
    token = page.evaluate("Object.values(localStorage)[0]")
    with httpx.Client(base_url=url) as http:
        other_tab = Player(http, galaxies, token=token)
        other_tab.answer(task["item"], "spiral")
        press_and_read("Your first answer stands.")
        expect(button(page, "ring")).to_be_enabled()
        [withdrawn], visitor = other_tab.next(), other_tab.get("play/me")["annotator"]
    client.send(galaxies, {"item": withdrawn, "delete": True}, wait=True)
    press_and_read("That answer was not counted")

    client.ban(galaxies, visitor)
    page.reload()
    expect(message).to_have_text("You are banned.")
    client.unban(galaxies, visitor)
    let_time_pass_until(page, message, "What shape")
    assert page.evaluate("Object.values(localStorage)") == [token]

    client.create_project(galaxies, "binary", classes=SHAPES, play={"anonymous": 1})
    page.evaluate("localStorage.clear()")
    page.reload()
    expect(notice).to_contain_text("Many players have just joined")


@pytest.mark.config(cors_origin=("null",))
def test_a_visitor_joins_from_a_sandboxed_frame_and_stays_the_same(page, api, project):
    settings = {"kind": "binary", "classes": SHAPES, "play": {"anonymous": 9}}
    api.put(f"/v1/projects/{project}", json=settings).raise_for_status()
    script = f"""<body><script type="module">
      import {{ Player }} from "/livetally.js";
      const join = () => Player.join({{ project: "{project}" }}).then((player) => player.me());
      const [first, second] = [await join(), await join()];
      document.body.append(first.annotator === second.annotator ? "joined once" : "joined twice");
    </script>"""
    page.goto(str(api.base_url.join("/healthz")))  # a page with no policy against frames
    page.set_content(f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(script)}"></iframe>')
    expect(page.frame_locator("iframe").get_by_text("joined once")).to_be_visible()
