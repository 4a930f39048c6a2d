"""A simulated crowd for `spans`."""

from typing import ClassVar

from livetally.kinds.simulation import ErringTask
from livetally.kinds.spans.candidates import Span

_PLACES = range(0, 600, 30)  # where a span may be, in characters


class SpansTask(ErringTask):
    """Simulates texts with one to six named entities.

    Honest annotators miss a span, end it early, guess its label, or add a false one, each at their
    own error rate.
    """

    default_classes: ClassVar[tuple[str, ...]] = ("LOC", "ORG", "PER")

    def truth(self) -> list[Span]:
        return [*map(self._span, sorted(self.rng.sample(_PLACES, self.rng.randint(1, 6))))]

    def noisy(self, truth: list[Span], error_rate: float = 0.0) -> list[Span]:
        def errs() -> bool:
            return self.rng.random() < error_rate

        spans = [dict(span) for span in truth if not errs()]
        for span in spans:
            span["end"] -= self.rng.randint(1, 3) * errs()
            span["label"] = self.rng.choice(self.classes) if errs() else span["label"]
        return spans + [self._span(_PLACES.stop)] * errs()

    def _span(self, place: int) -> Span:
        start = place + self.rng.randrange(10)
        end = start + self.rng.randint(4, 20)
        return {"start": start, "end": end, "label": self.rng.choice(self.classes)}


TASK = SpansTask
