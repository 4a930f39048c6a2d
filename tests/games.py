"""Players, as a browser would be one, and a game with cheats in it."""

import random
from collections import Counter

from livetally_stream.games.answers import PlayerAnswers, take_answers
from livetally_stream.games.rounds import Round, hand_out

CLASSES = ("cat", "dog")
HONEST = [f"honest-{n}" for n in range(6)]
CHEATS = ["random", "constant"]


class Player:
    def __init__(self, http, project, name=None, token=None):
        self._http, self._base = http, f"/v1/projects/{project}"
        self.token = token or http.post(f"{self._base}/players/{name}/token").json()["token"]

    def request(self, method, route, **how):
        headers = {"Authorization": f"Bearer {self.token}"}
        return self._http.request(method, f"{self._base}/{route}", headers=headers, **how)

    def get(self, route, **query):
        return self.request("GET", route, params=query).raise_for_status().json()

    def next(self, limit=1):
        return [task["item"] for task in self.get("play/next", limit=limit)["items"]]

    def answer(self, item, value):
        return self.request("POST", "play/answers", json={"item": item, "value": value})


def ask(driver, annotator, limit=1):
    [reply] = hand_out(driver.service, driver.name, [Round(annotator, limit)])
    return [task["item"] for task in reply.get("items", ())]


def say(driver, annotator, **answer):
    [outcome] = take_answers(driver.service, driver.name, [PlayerAnswers(annotator, [answer])])
    assert not outcome.invalid | outcome.conflicts
    driver.catch_up()


def play_with_cheats(driver, seed, items=500, answers=480, common=0.5):
    """Six players who are 85% right, one who guesses and one who always says cat take turns."""
    rng, asked = random.Random(seed), Counter()
    random.seed(seed)
    truth = {f"i{n}": CLASSES[rng.random() >= common] for n in range(items)}
    driver.send([{"item": item, "metadata": {}} for item in truth])
    players = [*HONEST, *CHEATS]
    for turn in range(answers):
        if turn % len(players) == 0:
            rng.shuffle(players)
        [item] = ask(driver, player := players[turn % len(players)])
        chance = 0.85 if player in HONEST else 0.5
        value = CLASSES[(truth[item] == "dog") == (rng.random() < chance)]
        say(driver, player, item=item, value="cat" if player == "constant" else value)
        asked[item] += 1
        if turn % 100 == 99:
            driver.resync()
    driver.resync()
    return truth, asked
