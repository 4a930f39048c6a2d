from livetally.kinds.number.methods import Mean, NumericCoherence


class Centroid(Mean):
    name = "centroid"


METHODS = (NumericCoherence, Centroid)
