"""Backups taken during faults. Each must be whole, or else fail loudly and leave no file."""

import json
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import httpx

from benchmarks.chaos.load import Load, Record, standing
from benchmarks.chaos.sites import PROJECT, TOKEN, Site
from scripts.local_service import LIVETALLY

WAYS = ("export --annotations", "GET /export")

_GIVE_UP_SECONDS = 600


class Backups:
    def __init__(self, site: Site, load: Load) -> None:
        self._site, self._load = site, load
        self.outcomes: Counter[str] = Counter()
        self.latest: dict[str, Path] = {}  # the last whole one of each way

    def take(self, number: int) -> None:
        """Take a backup, by each way and from each replica in turn, and check it."""
        way, urls = WAYS[number % 2], self._site.urls
        url, file = urls[number // 2 % len(urls)], self._site.folder / f"backup-{number}.jsonl"
        before = list(self._load.acknowledged)
        if not (_download if way.startswith("GET") else _export)(url, file):
            self.outcomes[f"backups by {way} that failed loudly"] += 1
            return
        if flaws := flaws_of(read_backup(file), before, list(self._load.sent)):
            raise AssertionError("\n".join([f"{file.name}, by {way}, is not whole", *flaws[:20]]))
        self.outcomes[f"backups by {way} that were whole"] += 1
        if way in self.latest:
            self.latest[way].unlink()
        self.latest[way] = file

    def take_missing(self) -> bool:
        """Take a backup by each way that has had no whole one. Say whether every way now has."""
        for number, way in enumerate(WAYS):
            if way not in self.latest:
                self.take(number)
        return len(self.latest) == len(WAYS)

    def restore(self, file: Path, project: str) -> None:
        """Send a backup to an empty project."""
        command = [*LIVETALLY, "send", str(file), *_remote(self._site.urls[0], project)]
        if (sent := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise AssertionError(f"{file.name} could not be restored: {sent.stderr}")


def read_backup(file: Path) -> list[Record]:
    return [*map(json.loads, file.read_text().splitlines())]


def flaws_of(
    backup: Sequence[Record], before: Sequence[Record], sent: Sequence[Record]
) -> list[str]:
    """Check a backup against what was acknowledged before it began, and sent before it ended.

    It is no snapshot, so an answer that was edited meanwhile may be in either state.
    """
    sure, wanted = {*map(id, before)}, standing(before)
    unsure = [record for record in sent if id(record) not in sure]
    withdrawn = {record["id"] for record in unsure if "item" not in record}
    may_lack = {key for key, record in wanted.items() if record.get("id") in withdrawn}
    may_have = {(key, record["value"]) for key, record in wanted.items()}
    for record in filter(lambda it: "item" in it, unsure):
        key = record["item"], record["annotator"]
        may_have.add((key, record["value"]))
        if record["value"] is None or record.get("id") in withdrawn:
            may_lack.add(key)
    found = [((it["item"], it["annotator"]), it["value"]) for it in backup]
    times = Counter(key for key, _ in found)
    return [
        *(f"lost: {key}" for key in wanted.keys() - times.keys() - may_lack),
        *(f"doubled: {key}" for key, count in times.items() if count > 1),
        *(f"stale or invented: {answer}" for answer in {*found} - may_have),
    ]


def _remote(url: str, project: str) -> list[str]:
    return ["--project", project, "--url", url, "--token", TOKEN]


def _export(url: str, file: Path) -> bool:
    command = [*LIVETALLY, "export", "--annotations", "-o", str(file), *_remote(url, PROJECT)]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=_GIVE_UP_SECONDS)
    if ran.returncode and (file.exists() or not ran.stderr.strip() or "Traceback" in ran.stderr):
        raise AssertionError(f"export failed, and left {file.name} or no plain cause: {ran.stderr}")
    return ran.returncode == 0


def _download(url: str, file: Path) -> bool:
    address = f"{url}/v1/projects/{PROJECT}/export?of=annotations&format=jsonl"
    try:
        response = httpx.get(address, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=30)
    except httpx.TransportError:
        return False
    if response.status_code == httpx.codes.SERVICE_UNAVAILABLE:
        return False
    file.write_bytes(response.raise_for_status().content)
    return True
