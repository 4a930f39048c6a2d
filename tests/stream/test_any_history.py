"""Records, changes of settings, bans, erasures and restores in any order, for every kind.

After each step `verify` must find nothing. After each resync the results must equal `aggregate`,
and a restored copy must equal its original. The history then goes on in the copy.

The steps come from a seeded generator, since the few examples that a quick run can afford would
be Hypothesis's plainest. A failure prints the steps that led to it.
"""

import random
import warnings

import pytest

from livetally import SkippedRecordsWarning, aggregate
from livetally.kinds import KINDS, methods_for
from livetally.kinds.classes import LabelKind
from livetally.kinds.labelled import Labelled
from livetally.simulation import simulate
from tests.properties import examples
from tests.records import assert_same_results

ITEMS, ANNOTATORS = "abc", "uvwx"
WORDS = ["cat", "dog", "GRFF", "giraffe", "Cat", "[Other]"]
PATHS = ["cat", "dog", "cat/GRFF", "cat/giraffe", "dog / Cat", "[Other]/b", "/"]
OF_ANOTHER_SIZE = {"vector": [1.0, 2.0], "keypoints": [[1, 2], None], "mask": [[0, 1], [1, 1]]}
SETTINGS_OF_A_BATCH = ("kind", "method", "classes", "positive", "options", "aliases")


class Chooser:
    """Makes up a kind's records and changes of settings. Many of them must be refused."""

    def __init__(self, kind, seed):
        self.kind, self.rng = kind, random.Random(f"{kind} {seed}")
        self.labels = PATHS if kind == "taxonomy" else WORDS
        crowd = simulate(kind, items=2, annotators=3, answers=3)
        self.values = [it["value"] for it in crowd.annotations]
        self.values += [OF_ANOTHER_SIZE[kind]] if kind in OF_ANOTHER_SIZE else []

    def some_labels(self, fewest, most):
        return self.rng.sample(self.labels, self.rng.randint(fewest, most))

    def value(self):
        pick, label, labels = self.rng.choice, self.rng.choice(self.labels), self.some_labels(0, 2)
        match self.kind:
            case "binary" | "categorical" | "ordinal":
                return pick([label, label, dict.fromkeys(labels, 0.4)])
            case "choice":
                return label
            case "taxonomy":
                return pick([label, label.split("/")])
            case "multilabel" | "tags":
                return labels
            case "spans" | "segments":
                return [{"start": pick([0, 1]), "end": 5, "label": it} for it in labels]
            case "labelled-boxes":
                return [{"box": [pick([0, 1]), 0, 9, 9], "label": it} for it in labels]
            case "points":
                return [{"point": [pick([0, 1]), 9], "label": it} for it in labels]
            case "pairwise":
                return pick(["left", "right", "draw"])
        return pick(self.values)

    def record(self):
        rng = self.rng
        item = subject = {"item": rng.choice(ITEMS)}
        if self.kind == "pairwise":
            subject = dict(zip(("left", "right"), rng.sample(ITEMS, 2), strict=True))
            subject["context"] = rng.choice([None, "q"])
        author, gold = {"annotator": rng.choice(ANNOTATORS)}, {"gold": True}
        value, retract, id = (
            {"value": self.value()},
            {"retract": True},
            {"id": rng.choice("123456")},
        )
        weighted = [
            (10, subject | author | value),
            (3, subject | author | value | id),
            (2, subject | author | value | {"confidence": 0.8}),
            (2, subject | author | retract),
            (0.5, id | retract),
            (1, subject | gold | value),
            (1, subject | gold | retract),
            (0.7, item | {"delete": True}),
            (0.7, item | {"metadata": {"note": rng.random()}}),
            (3 * (self.kind == "choice"), item | {"options": self.some_labels(2, 3)}),
        ]
        weights, records = zip(*weighted, strict=True)
        return rng.choices(records, weights)[0]

    def change(self, now):
        rng = self.rng
        added = rng.choice([self.some_labels(1, 2), self.labels[:6]])
        changes = [
            {"method": rng.choice([*methods_for(KINDS[self.kind])]), "options": {}},
            {"settle": None if now["settle"] else {"confidence": 0.5}},
        ]
        if issubclass(KINDS[self.kind], Labelled):
            changes += [{"aliases": now["aliases"] | dict([self.some_labels(2, 2)])}] * 4
            changes.append(
                {
                    "classes": [*dict.fromkeys([*(now["classes"] or ()), *added])],
                    "aliases": {it: to for it, to in now["aliases"].items() if it not in added},
                }
            )
        if KINDS[self.kind].takes_confidence:
            changes.append({"use_confidence": not now["use_confidence"]})
        return rng.choice(changes)


def subject_of(record):
    return frozenset(record[it] for it in ("item", "left", "right", "context") if record.get(it))


def standing(accepted):
    """Work out, from the records alone, whose answers stand on which items."""
    withdrawn = {it["id"] for it in accepted if not subject_of(it)}
    latest = {}
    for record in sorted(filter(subject_of, accepted), key=lambda it: it["time"]):
        if record.get("delete"):
            latest = {key: it for key, it in latest.items() if record["item"] not in key[0]}
        elif "annotator" in record or "gold" in record:
            latest[subject_of(record), record.get("annotator")] = record
    return {key for key, it in latest.items() if "value" in it and it.get("id") not in withdrawn}


class Project:
    def __init__(self, api, driver, name, choose):
        self.api, self.driver, self.name, self.choose = api, driver, name, choose
        self.path, self.accepted, self.bans, self.sent = f"/v1/projects/{name}", [], set(), 0
        settings = {"kind": choose.kind, "settle": {"confidence": 0.5}}
        if issubclass(KINDS[choose.kind], LabelKind):
            settings["classes"] = WORDS[: 2 if choose.kind == "binary" else 4]
        self.call("PUT", json=settings)
        driver.use(name)

    def call(self, method, route="", **more):
        return self.api.request(method, self.path + route, **more).raise_for_status()

    def send(self):
        records = []
        for _ in range(self.choose.rng.randint(1, 12)):
            self.sent += 1
            # No two share a time, and many are older than records that were sent before them.
            time = 1000 * (self.sent + self.choose.rng.randint(0, 40)) + self.sent
            records.append(self.choose.record() | {"time": time})
        receipt = self.api.post(f"{self.path}/annotations", json=records).json()
        print(records, receipt)
        refused = {it["index"] for it in receipt["rejected"]}
        self.accepted += (it for at, it in enumerate(records) if at not in refused)
        self.driver.catch_up()

    def change_settings(self):
        now = self.call("GET").json()
        response = self.api.put(self.path, json=now | (change := self.choose.change(now)))
        print(change, response.status_code)
        assert response.status_code in (200, 409, 422), response.text
        assert self.call("GET").json() == (response.json() if response.is_success else now)

    def ban_or_unban(self):
        self.bans ^= {annotator := self.choose.rng.choice(ANNOTATORS)}
        print(self.bans)
        self.call("PUT" if annotator in self.bans else "DELETE", f"/bans/{annotator}")

    def compact(self):
        before = self.resync()
        self.call("POST", "/compact")
        self.driver.finish_erasing()
        assert self.resync() == before

    def erase_annotator(self):
        print(annotator := self.choose.rng.choice(ANNOTATORS))
        self.call("DELETE", f"/annotators/{annotator}")
        self.driver.finish_erasing()
        self.accepted = [it for it in self.accepted if it.get("annotator") != annotator]
        self.bans -= {annotator}

    def erase_item(self):
        print(item := self.choose.rng.choice(ITEMS))
        self.driver.erase(items=[item])
        self.accepted = [it for it in self.accepted if item not in subject_of(it)]

    def resync(self):
        """Check the exact results, and return all that a user could see of the project."""
        self.driver.resync()
        assert self.driver.status()["exact"]
        settings = self.call("GET").json()
        records = self.call("GET", "/annotations?limit=1000").json()["annotations"]
        answered = {(subject_of(it), it.get("annotator")) for it in records if "value" in it}
        assert answered == standing(self.accepted)
        with warnings.catch_warnings(action="ignore", category=SkippedRecordsWarning):
            batch = aggregate(
                [it for it in records if it.get("annotator") not in self.bans],
                **{name: settings[name] for name in SETTINGS_OF_A_BATCH},
            )
        items, annotators = self.driver.items(), self.driver.annotators()
        assert_same_results(items, batch, tolerance=1e-6)
        states = [it | {"version": 0, "epoch": 0} for it in (*items, *annotators)]
        return settings, records, states, self.call("GET", "/leaderboard").json()

    def go_on_in_a_restored_copy(self):
        original, backup = self.resync(), self.call("GET", "/backup").content
        self.call("DELETE")
        assert self.call("POST", "/restore", content=backup).json()["faults"] == []
        self.driver.use(self.name).catch_up()
        assert self.resync() == original


@pytest.mark.hypothesis
@pytest.mark.parametrize("kind", KINDS)
def test_any_history_is_exact_and_restores_whole(kind, api, driver, project):
    changes = 7 if issubclass(KINDS[kind], Labelled) else 2
    for seed in range(examples(1 + (kind == "choice")).max_examples):
        it = Project(api, driver, f"{project}-{seed}", choose := Chooser(kind, seed))
        steps = [it.send] * 7 + [it.change_settings] * changes + [it.ban_or_unban] * 2
        steps += [it.resync, it.go_on_in_a_restored_copy]
        steps += [it.compact, it.erase_annotator, it.erase_item]
        choose.rng.shuffle(steps)
        for step in (it.send, it.send, *steps, it.go_on_in_a_restored_copy, it.send, it.resync):
            print(f"seed {seed}: {step.__name__}")
            step()
            assert driver.verify() == []
        it.call("DELETE")
