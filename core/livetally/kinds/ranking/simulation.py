"""A simulated crowd for `ranking`, after Bernaschina (2014)."""

from livetally.kinds.simulation import Task


class RankingTask(Task):
    """Simulates rankings of ten options.

    Honest annotators swap from none to `noise` pairs of neighbours. The default is 1.
    """

    default_noise = 1.0

    def truth(self) -> list[str]:
        return self.rng.sample("abcdefghij", 10)

    def noisy(self, truth: list[str]) -> list[str]:
        ranking = truth.copy()
        for _ in range(self.rng.randint(0, round(self.noise))):
            at = self.rng.randrange(len(ranking) - 1)
            ranking[at], ranking[at + 1] = ranking[at + 1], ranking[at]
        return ranking


TASK = RankingTask
