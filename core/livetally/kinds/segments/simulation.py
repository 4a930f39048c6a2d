"""A simulated crowd for `segments`."""

from livetally.kinds.objects import Mark
from livetally.kinds.simulation import Task

_SECONDS = 60


class SegmentsTask(Task):
    """Simulates a minute of sound with up to four labelled segments, each of 1 to 5 seconds.

    Honest annotators miss 15% of the segments, guess 15% of the labels, and invent a segment on 10%
    of items. They add Gaussian noise to each end, with a standard deviation of 0.1 by default.
    """

    default_noise = 0.1
    default_classes = ("bird", "car", "speech")

    def truth(self) -> list[Mark]:
        return self._segments(self.rng.randint(0, 4))

    def noisy(self, truth: list[Mark]) -> list[Mark]:
        heard = []
        for it in (it for it in truth if self.rng.random() >= 0.15):
            start, end = sorted(self.jitter([it["start"], it["end"]]))
            label = self.rng.choice(self.classes) if self.rng.random() < 0.15 else it["label"]
            heard.append({"start": start, "end": max(end, round(start + 0.01, 2)), "label": label})
        return heard + self._segments(self.rng.random() < 0.1)

    def _segments(self, count: int) -> list[Mark]:
        starts = (round(self.rng.uniform(1, _SECONDS), 2) for _ in range(count))
        return [
            {
                "start": it,
                "end": round(it + self.rng.uniform(1, 5), 2),
                "label": self.rng.choice(self.classes),
            }
            for it in starts
        ]


TASK = SegmentsTask
