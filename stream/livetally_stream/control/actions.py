"""The bans, pauses, passes and merges of a project's annotators, made by rules or by hand."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from livetally_stream.control.entries import FORMAT, Action, Ban, Merge, Pass, Pause, Resume, Unban

LIFTED_BY: dict[type[Action], type[Action]] = {Ban: Unban, Pause: Resume}

_TICK = 0.001  # of the log's clock, in seconds
_FAMILIES = ((Ban, Unban), (Pause, Resume), (Pass,), (Merge,))  # of each, the last action stands


class Actions:
    """A project's bans, pauses, passes and merges of annotators, in the order of the log.

    The list only grows, and every version of the `Project` shares it. Copying it for each entry
    would make reading the control topic quadratic, since an entry test logs an action for each
    newcomer.
    """

    def __init__(self) -> None:
        self._actions: list[Action] = []
        self._positions: list[int] = []  # of the control topic, just past each action
        self._by_annotator: dict[str, list[Action]] = {}
        self.former_ids: dict[str, tuple[str, ...]] = {}  # all that were merged, by present id

    def __iter__(self) -> Iterator[Action]:
        return iter(self._actions[:])

    @property
    def position(self) -> int:
        """The control topic's position after the latest action, or 0 if there has been none."""
        return self._positions[-1] if self._positions else 0

    def after(self, position: int) -> Iterator[tuple[int, Action]]:
        """Yield (position, action) for each ban or other action past this control topic offset."""
        for at in range(bisect_right(self._positions, position), len(self._positions)):
            yield self._positions[at], self._actions[at]

    def before(self, position: int) -> Iterator[tuple[int, Action]]:
        """Yield (position, action) for each ban or other action before this control topic offset.

        The latest comes first. An action's position is the offset just past its entry.
        """
        for at in reversed(range(bisect_left(self._positions, position))):
            yield self._positions[at], self._actions[at]

    def of(self, annotator: str) -> Sequence[Action]:
        return self._by_annotator.get(annotator, ())

    def latest(self, annotator: str, sort: type[Action]) -> Action | None:
        """Return the annotator's latest action of the type `sort` or its opposite, or None.

        For example, `sort=Ban` finds their latest ban or unban.
        """
        family = next(it for it in _FAMILIES if sort in it)
        return next((it for it in reversed(self.of(annotator)) if isinstance(it, family)), None)

    def in_force(self, annotator: str, sort: type[Action], now: float) -> Action | None:
        """Return the annotator's ban, pause or entry test pass, if one is in force at `now`.

        A pause ends by the clock. A ban changes estimates, so only an entry in the log ends it.

        `sort` says which of the three to look for.
        """
        found = self.latest(annotator, sort)
        if not isinstance(found, sort) or (sort is Pause and found.ends_at <= now):
            return None
        return found

    def is_in_force(self, action: Action, now: float) -> bool:
        is_lift = isinstance(action, Unban | Resume)
        return not is_lift and self.in_force(action.annotator, type(action), now) is action

    def stop(self, annotator: str, now: float) -> Action | None:
        """Return the annotator's ban or pause that is in force, or the later-ending of the two."""
        stops = filter(None, (self.in_force(annotator, sort, now) for sort in LIFTED_BY))
        return max(stops, key=lambda it: it.ends_at, default=None)

    def present_id(self, annotator: str) -> str:
        """Return the id that an annotator has been merged into, or else their own."""
        while isinstance(merge := self.latest(annotator, Merge), Merge):
            annotator = merge.into
        return annotator

    def ids_of_person(self, annotator: str) -> set[str]:
        """Return all the ids of one person: this id, and every id that was merged with it."""
        person = self.present_id(annotator)
        return {person, *self.former_ids.get(person, ())}

    def without(self, annotators: Collection[str]) -> "Actions":
        """Return a copy without the actions that mention any of these annotators."""
        kept = Actions()
        for position, action in self.after(0):
            if action.annotators.isdisjoint(annotators):
                kept.add(action, position, 0)
        return kept

    def is_news(self, action: Action) -> bool:
        """Return whether a ban, pause or other action would change the annotator's status.

        The action's `time` must be set. Several processes apply the rules, so the log may have one
        action twice.
        """
        latest = self.latest(action.annotator, type(action))
        if isinstance(action, Merge):  # the first stands, and none may close a circle
            return not latest and self.present_id(action.into) not in (action.annotator, "")
        if latest and action.time <= latest.time:
            return False
        if isinstance(action, Unban | Resume):
            return isinstance(latest, Ban | Pause)
        if not action.rule:
            return True
        standing = self.in_force(action.annotator, type(action), action.time)
        return not standing or (
            action.duration > standing.duration and action.ends_at > standing.ends_at
        )

    def add(self, action: Action, position: int, log_time: float) -> bool:
        """Record an action from the log, unless it changes nothing. Returns whether it was kept.

        An action with no time is given `log_time`.
        """
        if not action.time:
            latest = self.latest(action.annotator, type(action))
            action = replace(action, time=max(log_time, latest.time + _TICK if latest else 0))
        if not self.is_news(action):
            return False
        action = replace(action, format=FORMAT)
        self._by_annotator.setdefault(action.annotator, []).append(action)
        self._actions.append(action)
        if isinstance(action, Merge):
            former, present = self.former_ids, self.present_id(action.into)
            moved = action.annotator, *former.pop(action.annotator, ())
            former[present] = *former.get(present, ()), *moved
        self._positions.append(position)  # last, since other threads may be reading
        return True


def described(action: Action) -> dict[str, Any]:
    """Return a ban, pause or other action on an annotator in the API's JSON form."""
    return {
        "annotator": action.annotator,
        "action": action.name,
        "rule": action.rule or None,
        "reason": action.reason or None,
        "time": as_date(action.time),
        "until": None if action.until is None else as_date(action.until),
        **({"into": action.into} if isinstance(action, Merge) else {}),
    }


def as_date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
