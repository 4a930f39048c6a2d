"""Decides what players are shown of their points, so that the points do not give gold away.

An answer on gold is paid at once, and any other only when its item settles, so instant points would
mark the gold. Players therefore see their points as of a *statement*, which covers several answers.
A statement also delays the points for gold answers at random: each is included with a probability
equal to the fraction of the player's other pending answers that have been paid since the last
statement.
"""

import random
from typing import NamedTuple, TypeAlias

import msgspec

ANSWERS_A_STATEMENT = 10
QUIET_SECONDS = 30.0  # with no answer, after which late payments get a statement of their own
ABSENT_SECONDS = 3600.0  # after which even a single answer gets one

_FEWEST_NEW = ANSWERS_A_STATEMENT // 2  # new answers that a statement must cover
_MOST_BLUR = 2  # answers left for the next statement, so that an exact count tells nothing
_FEWEST_SETTLED = 3  # answers, before a player is shown any points


class Earned(NamedTuple):
    """What one annotator's answers of one day have earned."""

    points: int
    paid: int
    gold: int = 0  # how many of those paid are on gold


Earnings: TypeAlias = dict[int, Earned]
"""What one annotator has earned on each day."""


class Statement(msgspec.Struct, array_like=True):
    """A player's counts of answers at the last time that their shown points were updated."""

    issued_at: float
    answers: int = 0
    settled: int = 0  # their paid answers that are not on gold
    gold: int = 0  # their answers on gold that have been let through

    def may_renew(self, answers: int, now: float) -> bool:
        """Return whether the player's shown points may be updated now.

        An update that covers only a few new answers would reveal which were gold, so it must wait
        an hour.
        """
        is_few = 0 < abs(answers - self.answers) < _FEWEST_NEW
        return not is_few or now >= self.issued_at + ABSENT_SECONDS

    def renew(self, answers: int, earnings: Earnings, now: float, *, is_playing: bool) -> Earnings:
        """Update the statement to the player's present totals, and return the earnings to show.

        Some answers on gold are held back at random, so that the points do not reveal them.
        """
        gold = settled = 0
        for earned in earnings.values():
            gold, settled = gold + earned.gold, settled + earned.paid - earned.gold
        self.issued_at, self.answers = now, answers
        if settled < _FEWEST_SETTLED:
            return {}
        newly, waiting = max(settled - self.settled, 0), answers - settled - gold
        chance = newly / (newly + waiting) if waiting > 0 else 1
        held = sum(random.random() >= chance for _ in range(gold - self.gold))
        self.settled, self.gold = settled, gold - held
        shown, blur = {}, random.randint(0, _MOST_BLUR) * is_playing
        for day, earned in sorted(earnings.items(), reverse=True):
            hidden = min(held, earned.gold)
            held -= hidden
            paid, blur = earned.paid - hidden - blur, 0
            if paid > 0:
                shown[day] = Earned(round(earned.points * paid / earned.paid), paid)
        return shown
