"""Times `livetally aggregate` on platforms' exports and on layouts, and alpha on a frame.

The files are made up. The last release is timed beside this checkout, on those that it reads.
"""

import csv
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click

import livetally
from benchmarks.data import print_table
from benchmarks.speed.installations import CHECKOUT, RELEASE, Installation, install_release

Answers = dict[int, list[tuple[str, str]]]  # by item, each annotator and label

_TIME = "2026-03-01T10:00:00Z"


def _answers(count: int) -> Answers:
    draw = random.Random(0)
    return {
        item: [
            (f"w{who}", f"c{item % 5 if draw.random() < 0.8 else draw.randrange(5)}")
            for who in draw.sample(range(500), 5)
        ]
        for item in range(count // 5)
    }


def _each(answers: Answers) -> Iterator[tuple[int, int, str, str]]:
    flat = ((item, *it) for item, own in answers.items() for it in own)
    return ((number, *it) for number, it in enumerate(flat))


def _table(path: Path, header: str, rows: Iterable[Iterable[object]], separator: str = ",") -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([header.split(), *rows])


def _lines(path: Path, rows: Iterable[object]) -> None:
    path.write_text("\n".join(map(json.dumps, rows)))


def _turk(path: Path, answers: Answers) -> None:
    header = (
        "HITId Title Reward AssignmentId WorkerId AssignmentStatus SubmitTime "
        "Input.text Answer.label"
    )
    rows = (
        [f"H{item}", "Pets", "$0.05", n, who, "Approved", _TIME, f"Text {item}", label]
        for n, item, who, label in _each(answers)
    )
    _table(path, header, rows)


def _toloka(path: Path, answers: Answers) -> None:
    header = (
        "INPUT:text OUTPUT:label GOLDEN:label "
        "ASSIGNMENT:worker_id ASSIGNMENT:status ASSIGNMENT:started"
    )
    rows = ([f"Text {item}", it, "", who, "APPROVED", _TIME] for _, item, who, it in _each(answers))
    _table(path, header, rows, "\t")


def _zooniverse(path: Path, answers: Answers) -> None:
    header = (
        "classification_id user_name workflow_id workflow_version created_at "
        "metadata annotations subject_data subject_ids"
    )
    about = json.dumps({"session": "s" * 40, "subject_dimensions": [None]})
    rows = (
        [
            n,
            who,
            7,
            "1.1",
            _TIME,
            about,
            json.dumps([{"task": "T0", "value": label}]),
            json.dumps({item: {"retired": None}}),
            item,
        ]
        for n, item, who, label in _each(answers)
    )
    _table(path, header, rows)


def _label_studio(path: Path, answers: Answers) -> None:
    def annotation(item: int, who: str, label: str) -> dict[str, Any]:
        result = {
            "from_name": "q",
            "to_name": "t",
            "type": "choices",
            "value": {"choices": [label]},
        }
        return {"id": f"{item}{who}", "completed_by": who, "updated_at": _TIME, "result": [result]}

    tasks = [
        {"id": item, "data": {"text": "Text"}, "annotations": [annotation(item, *it) for it in own]}
        for item, own in answers.items()
    ]
    path.write_text(json.dumps(tasks))


def _prodigy(path: Path, answers: Answers) -> None:
    shared = {"answer": "accept", "_view_id": "choice", "text": "Text", "_timestamp": 1_700_000_000}
    rows = (
        shared | {"_input_hash": item, "_annotator_id": who, "accept": [label]}
        for _, item, who, label in _each(answers)
    )
    _lines(path, rows)


def _long(path: Path, answers: Answers) -> None:
    rows = ([*it, f"Text {it[1]}"] for it in _each(answers))
    _table(path, "row task worker label text", rows)


def _nested(path: Path, answers: Answers) -> None:
    rows = (
        {"id": item, "annotations": [{"worker": who, "label": it} for who, it in own]}
        for item, own in answers.items()
    )
    _lines(path, rows)


def _counts(path: Path, answers: Answers) -> None:
    rows = (
        [item, *(sum(it == f"c{n}" for _, it in own) for n in range(5))]
        for item, own in answers.items()
    )
    _table(path, "id c0 c1 c2 c3 c4", rows)


_FILES: dict[str, Callable[[Path, Answers], None]] = {
    "Mechanical Turk": _turk,
    "Toloka": _toloka,
    "Zooniverse": _zooniverse,
    "Label Studio": _label_studio,
    "Prodigy": _prodigy,
    "a long table with other columns": _long,
    "nested answers": _nested,
    "counts": _counts,
}
_NEW = ("nested answers", "counts")


def _best(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def _command(installation: Installation, path: Path) -> float:
    command = installation.command("aggregate", path, "--method", "majority")
    return _best(lambda: subprocess.run(command, check=True, capture_output=True), 2)


def _alpha() -> dict[str, object]:
    import krippendorff
    import pandas as pd

    draw = random.Random(0)
    rows = [(n // 5, (n // 5 + n % 5 * 7) % 50, draw.randrange(4)) for n in range(300_000)]
    frame = pd.DataFrame(rows, columns=["item", "annotator", "value"])

    def theirs() -> object:
        matrix = frame.pivot(index="annotator", columns="item", values="value").to_numpy()
        return krippendorff.alpha(matrix, level_of_measurement="nominal")

    return {
        "livetally": _best(lambda: livetally.agreement(frame), 7),
        "a pivot and krippendorff": _best(theirs, 7),
    }


@click.command(help=__doc__)
@click.option("--answers", "count", default=200_000)
@click.option("--keep", type=click.Path(path_type=Path), help="A folder to leave the files in.")
def main(count: int, keep: Path | None) -> None:
    install_release()
    answers, rows = _answers(count), []
    with tempfile.TemporaryDirectory() as folder:
        for name, write in _FILES.items():
            write(path := Path(keep or folder, name.replace(" ", "-")), answers)
            ours = _command(CHECKOUT, path)
            theirs = (
                {}
                if name in _NEW
                else {"release": (it := _command(RELEASE, path)), "ratio": it / ours}
            )
            rows.append({"file": name, "checkout": ours, **theirs})
    print_table(f"Seconds for {count:,} answers, from start to exit", rows, 2)
    print_table("Seconds for alpha on 300,000 labels in a frame", [_alpha()], 3)


if __name__ == "__main__":
    main()
