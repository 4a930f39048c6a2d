"""The demo's game and the players' client, in Chromium."""

import re

from playwright.sync_api import expect

from livetally_stream import Client
from livetally_stream.demo.game import PROJECT
from scripts.local_service import eventually, http_role
from tests.records import answer, gold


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
        expect(page.get_by_role("button", name="Skip")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        for count in range(1, 11):
            shown = page.get_by_role("img").get_attribute("src")
            [item] = (it for it in client.items(PROJECT) if it["metadata"]["image_url"] == shown)
            shape = item["estimate"] or ("spiral", "ring")[count % 2]  # right, if it is gold
            page.get_by_role("button", name=shape).click()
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
    shapes = ["spiral", "ring"]
    client.create_project(project, "binary", classes=shapes, rules=rules, play={"anonymous": 9})
    shown = {"image_url": "dashboard/icon.svg", "options": shapes}
    client.register(project, dict.fromkeys("abcd", shown))
    client.send(project, [gold(it, "ring") for it in "ab"], wait=True)
    page.goto(f"{url}/game?project={project}")
    for message, button in (
        ("Practice, 1 of 1.", "spiral"),
        ("The right answer is ring.", "Next"),
        ("Entry test, question 1 of at most 1.", "ring"),
        (re.compile("^What shape"), "ring"),
    ):
        expect(page.locator("#message")).to_contain_text(message)
        page.get_by_role("button", name=button).click()
    told = re.compile(r"You are paused until .*20\d\d.*: the limit is 3 answers a day\.")
    expect(page.locator("#message")).to_have_text(told)
    expect(page.get_by_role("button")).to_have_count(0)
    [visitor] = client.annotators(project)
    client.resume(project, visitor["annotator"])
    expect(page.locator("#message")).to_have_text("You have sorted 1.")
    client.ban(project, visitor["annotator"], reason="see our email")
    page.reload()
    expect(page.locator("#message")).to_have_text("You are banned: see our email.")
