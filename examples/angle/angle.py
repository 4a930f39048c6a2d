"""Compass bearings in degrees, where 359 and 1 are close."""

import cmath
import math


def aggregate(values: list[float], weights: list[float]) -> float:
    arrows = (cmath.rect(w, math.radians(v)) for v, w in zip(values, weights, strict=True))
    return round(math.degrees(cmath.phase(sum(arrows))), 6) % 360


def similarity(first: float, second: float) -> float:
    return abs((first - second) % 360 - 180) / 180
