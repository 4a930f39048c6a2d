"""The methods for `ranking`: Bernaschina (2014), section 3.3.4."""

from livetally.arrays import Floats
from livetally.kinds.ranking import medians
from livetally.kinds.ranking.ranks import Ranks
from livetally.methods.base import Options
from livetally.methods.coherence import Coherence, Consensus


class RankingCoherence(Coherence[Ranks]):
    """Combines rankings, trusting annotators whose rankings correlate with the others'.

    An answer's coherence (agreement with others) is Spearman's correlation, clipped at 0:
    Bernaschina (2014), eq. 3.37. The variant `paper` orders the options by their weighted median
    position (eq. 3.35), and the variant `tuned` by their weighted mean position, which is a
    weighted Borda count.
    """

    @property
    def takes_median(self) -> bool:
        return not self.tuned

    def coherences(self, values: Ranks, weights: Floats, unit: float) -> Floats:
        if self.takes_median:
            return medians.spearman_with_others(values, weights).clip(0)
        return values.spearman_with_others(weights).clip(0)

    def consensus(self, values: Ranks, weights: Floats, unit: float) -> Consensus:
        scores = medians.medians(values, weights) if self.takes_median else values.means(weights)
        rankings, ties = values.ordered(scores)
        return Consensus(rankings, values.spearman(scores).clip(0), ties)


class Borda(RankingCoherence):
    name = "borda"
    weighted = takes_median = False
    options_type = Options


class MedianRank(Borda):
    """Orders the options by their unweighted median position: Bernaschina (2014), eq. 3.33."""

    name = "median-rank"
    takes_median = True


METHODS = (RankingCoherence, Borda, MedianRank)
