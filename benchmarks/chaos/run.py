"""One run: on each site at once, a steady load, rounds of faults with a backup each, and checks."""

import math
import threading
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx

from benchmarks.chaos.backups import Backups
from benchmarks.chaos.checks import CANARY, SETTLE, Checks
from benchmarks.chaos.faults import FAULTS, Fault, deal
from benchmarks.chaos.following import following_events, following_topics
from benchmarks.chaos.load import CLASSES, Load
from benchmarks.chaos.players import PLAYERS, Players
from benchmarks.chaos.replicated import Replicated
from benchmarks.chaos.sites import PROJECT, TOKEN, Embedded, OnCluster, OnKafka, Site
from benchmarks.chaos.strikes import Dice
from scripts.local_service import eventually

_SITES: dict[str, Callable[[Path], Site]] = {
    "replicated": Replicated,
    "cluster": OnCluster,
    "single": OnKafka,
    "embedded": Embedded,
}
_SECONDS_APART = 0.7  # between the starts of a round's faults, on average
_TOKEN_SECONDS = 30 * 86_400


@dataclass(frozen=True)
class Plan:
    sites: Sequence[str] = ("replicated", "cluster", "single")
    seed: int = 0
    faults: int = 1000  # on all the sites together
    minutes: float = math.inf  # after which no round begins
    overlap: int = 30  # the embedded site gets one fault at a time
    rate: float = 40
    longest_pause: float = Dice.longest_pause
    only: Sequence[str] = ()
    patience: float = 300

    def faults_of(self, site: str) -> dict[str, Fault]:
        return {name: it for name, it in FAULTS[site].items() if name in (self.only or [name])}


@dataclass
class Result:
    """What came of one site. `recoveries` has, for each fault, those of the rounds it was in."""

    name: str
    rounds: list[float] = field(default_factory=list)  # the seconds that each took to recover
    recoveries: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    figures: Counter[str] = field(default_factory=Counter)
    failure: str = ""  # the traceback, if a recovery did not come or a check failed


class _Budget:
    """The faults that are left. Each site takes its next round as soon as it is ready for it."""

    def __init__(self, plan: Plan) -> None:
        self.left, self.stop = plan.faults, threading.Event()
        self._lock, self._deadline = threading.Lock(), time.monotonic() + 60 * plan.minutes

    def take(self, names: list[str]) -> list[str]:
        with self._lock:
            taken = names[: self.left] if time.monotonic() < self._deadline else []
            self.left -= len(taken)
            return taken


def run(plan: Plan, folder: Path, say: Callable[[str], None] = print) -> list[Result]:
    """Run the sites side by side. If one fails, the others take the rest of the faults."""
    budget, dice = _Budget(plan), Dice(plan.seed)
    dice.longest_pause = plan.longest_pause
    results = [Result(f"{kind}-{number}") for number, kind in enumerate(plan.sites, 1)]

    def run_site(kind: str, site: Site, own: Dice, result: Result) -> None:
        with ExitStack() as stack:
            try:
                stack.enter_context(closing(site)).open()
                checks = _start_clients(site, plan, own, budget.stop, stack)
                _run_rounds(kind, plan, checks, own, budget, result, say)
            except Exception:  # said at once, since a broken site can take minutes to stop
                result.failure = traceback.format_exc()
                say(f"{result.name} failed:\n{result.failure}")

    # All are made first, since the replicated site sets up the network that the others then use.
    sites = [_SITES[kind](folder / it.name) for kind, it in zip(plan.sites, results, strict=True)]
    with ThreadPoolExecutor(len(sites)) as threads:
        try:
            [*threads.map(run_site, plan.sites, sites, [dice.fork() for _ in sites], results)]
        finally:
            budget.stop.set()  # after Ctrl-C
    return results


def _start_clients(
    site: Site, plan: Plan, dice: Dice, stop: threading.Event, stack: ExitStack
) -> Checks:
    """Create the projects and the webhook, and start the subscribers, the load and the players."""
    client, followers = stack.enter_context(site.client(0)), {}
    for name in (PROJECT, CANARY):
        create = partial(client.create_project, name, "categorical", classes=CLASSES)
        create = partial(create, settle=SETTLE, play={"rate_limit": 0})
        eventually(create, "the API", plan.patience)
    for replica in range(len(site.urls)):
        own = stack.enter_context(site.client(replica))
        eventually(partial(own.status, PROJECT), "the API", plan.patience)
        followers[f"subscriber {replica + 1}"] = stack.enter_context(following_events(own, PROJECT))
    if site.kafka:
        followers["the topics' reader"] = stack.enter_context(following_topics(site.kafka, PROJECT))

    http = stack.enter_context(httpx.Client(timeout=plan.patience))
    webhook = http.post(
        f"{site.urls[0]}/v1/projects/{PROJECT}/webhooks",
        json={"url": site.receiver.url},
        headers={"Authorization": f"Bearer {TOKEN}"},
    )
    site.receiver.secret = webhook.raise_for_status().json()["secret"]
    first_epoch = client.status(PROJECT)["epoch"]
    new_token = partial(client.player_token, PROJECT, seconds=_TOKEN_SECONDS)
    tokens = [(player, new_token(player)["token"]) for player in PLAYERS]

    load = stack.enter_context(closing(Load(site, dice.getrandbits(32), plan.rate)))
    site.note_doubtful = load.note_doubtful
    for half in (tokens[::2], tokens[1::2]):
        load.repeat(Players(http, site.urls, dict(half), load).play_round)
    return Checks(site, client, load, followers, first_epoch, plan.patience, stop)


def _run_rounds(
    kind: str,
    plan: Plan,
    checks: Checks,
    dice: Dice,
    budget: _Budget,
    result: Result,
    say: Callable[[str], None],
) -> None:
    site, faults = checks.site, plan.faults_of(kind)
    backups = Backups(site, checks.load)
    rounds = deal(faults, 1 if kind == "embedded" else plan.overlap, dice.fork())
    checks.recovery()
    for number, dealt in enumerate(rounds):
        checks.until(site.has_started, "every process to start")
        began = time.monotonic()
        if not (names := budget.take(dealt)):
            break
        if hidden := {faults[name].hides for name in names} - {""}:
            with checks.load.held(checks.until):
                if "counts" in hidden:
                    checks.answers()
                checks.agreement()
        checking = time.monotonic() - began
        backup = partial(backups.take, number)
        with nullcontext() if hidden else checks.no_replay():
            seconds = _strike([(it, faults[it]) for it in names], backup, checks, dice)
        result.rounds.append(seconds)
        for name in names:
            result.recoveries[name].append(seconds)
        say(
            f"{result.name}: checked for {checking:.0f} s, struck {len(names)} in "
            f"{time.monotonic() - began - checking - seconds:.0f} s, recovered in {seconds:.0f} s; "
            f"{budget.left:,} faults are left"
        )
    with checks.load.held(checks.until):
        result.figures.update(checks.answers())
        checks.agreement()
        checks.restoring(backups)
    result.figures.update(checks.counts + backups.outcomes + site.receiver.deliveries.counts)
    result.figures["events to subscribers"] = sum(it.events for it in checks.followers.values())
    checks.logs()


def _strike(
    faults: Sequence[tuple[str, Fault]], backup: Callable[[], None], checks: Checks, dice: Dice
) -> float:
    """Run one round of faults and its backup. Returns the seconds from its end to recovery."""
    turns: Mapping[str, threading.Lock] = {
        group: threading.Lock() for _, fault in faults for group in fault.groups.split()
    }
    spread, site = _SECONDS_APART * len(faults), checks.site

    def strike(name: str, fault: Fault, own: Dice) -> None:
        time.sleep(own.uniform(0, spread))
        with ExitStack() as stack:
            for group in sorted(fault.groups.split()):
                stack.enter_context(turns[group])
            if site.has_failed:
                return
            checks.counts["faults that began while answers were being counted"] += checks.is_live()
            site.note(name)
            fault.strike(site, own)
            site.note(f"{name} has ended")

    def back_up(delay: float) -> None:
        time.sleep(delay)
        backup()

    def wait_for(futures: Sequence[Future[None]], what: str) -> None:
        try:
            checks.until(lambda: all(it.done() and not it.result() for it in futures), what)
        except Exception:
            site.has_failed = True
            raise

    with ThreadPoolExecutor(len(faults) + 1) as threads:
        backing_up = threads.submit(back_up, dice.uniform(0, spread / 2))
        wait_for([threads.submit(strike, *it, dice.fork()) for it in faults], "the faults to end")
        seconds = checks.recovery()
        site.note("recovered")
        wait_for([backing_up], "the backup")
    return seconds
