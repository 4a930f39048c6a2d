import math

from livetally.kinds.measures import mean_over

LOWER_IS_BETTER = ("euclidean_distance",)


def measure(kind, cases, results):
    return {"euclidean_distance": mean_over(math.dist, cases)}
