"""The rule for points: each day, the square of an annotator's lead on chance, for each answer.

Chance is the credit that their own answers would get if those were shuffled among their items, as
in Cohen's kappa. Shuffling changes nothing for a constant answer, so that has no lead. A guesser's
lead grows as the root of their answers, so the lead squared, divided by the answers, does not grow.

Labels either match or do not, so counting them gives the mean of all shuffles. Values of other
kinds must be compared, and `engine.live.shuffling` does that for one shuffle.
"""

import msgspec

WHOLE = 1000  # credit is in thousandths, so that it adds up exactly in any order

_POINTS_AN_ANSWER = 100
_PRIOR_ANSWERS = 3  # added to n in `chance`, or a player's first label would earn nothing


class Payout(msgspec.Struct, array_like=True, gc=False):
    """One answer on a settled item, which starts or stops counting for points."""

    annotator: str
    day: int  # of the answer, since 1970 in UTC
    sign: int  # 1, or -1 to take it back
    is_gold: bool
    credit: int  # how right it is
    luck: int  # the credit of a blind choice among the item's classes or options
    # (label, estimate) as numbers. With options or sides, (label's position, estimate's position)
    # follow, since always picking the first option is a constant answer too.
    labels: tuple[int, ...] = ()
    card: bytes = b""  # any other value with its estimate, for `engine.live.shuffling`


class DayScore(msgspec.Struct, array_like=True):
    """The sum of one annotator's payouts on one day."""

    paid: int = 0
    credit: int = 0
    luck: int = 0
    counts: list[dict[int, int]] = []  # how often each number came, for each of the `labels`
    shuffled: int = 0  # the credit of the cards, after their shuffle
    gold: int = 0  # how many of the paid answers are on gold

    def add(self, payout: Payout) -> None:
        sign = payout.sign
        self.paid += sign
        self.gold += sign * payout.is_gold
        self.credit += sign * payout.credit
        self.luck += sign * payout.luck
        while len(self.counts) < len(payout.labels):
            self.counts.append({})
        for counts, key in zip(self.counts, payout.labels, strict=False):
            if count := counts.pop(key, 0) + sign:
                counts[key] = count

    @property
    def points(self) -> int:
        """The day's points. Of 100 answers on two equally common classes, 85 are right here:

        >>> DayScore(100, 85 * WHOLE, 50 * WHOLE, [{0: 50, 1: 50}, {0: 50, 1: 50}]).points
        1225

        And here 90 are, but only because one class is common and they never say the other:

        >>> DayScore(100, 90 * WHOLE, 50 * WHOLE, [{0: 100}, {0: 90, 1: 10}]).points
        7
        """
        chance = max(self.luck, self.shuffled) / WHOLE
        for said, truths in zip(self.counts[::2], self.counts[1::2], strict=True):
            matches = sum(count * truths.get(key, 0) for key, count in said.items())
            chance = max(chance, matches / (self.paid + _PRIOR_ANSWERS))
        lead = self.credit / WHOLE - chance
        return round(_POINTS_AN_ANSWER * lead**2 / self.paid) if lead > 0 else 0
