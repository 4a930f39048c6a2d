"""Draws made-up galaxies for the demo's game."""

import math
import random
from urllib.parse import quote

SHAPES = ("spiral", "ring", "elliptical")

_SIDE, _STARS, _STRAY_STARS = 400, 260, 40


def draw(shape: str, rng: random.Random) -> str:
    """Draw a random galaxy of this shape, and return it as the data URL of an SVG.

    The SVG holds only the stars' positions, so it does not give away the shape's name.
    """
    tilt, turn, blur = rng.uniform(0.5, 1), rng.uniform(0, math.tau), rng.uniform(3, 14)
    stars = [(rng.uniform(0, _SIDE), rng.uniform(0, _SIDE)) for _ in range(_STRAY_STARS)]
    for _ in range(_STARS):
        radius, angle = _star(shape, rng)
        x, y = radius * math.cos(angle), tilt * radius * math.sin(angle)
        stars.append(
            (
                rng.gauss(_SIDE / 2 + x * math.cos(turn) - y * math.sin(turn), blur),
                rng.gauss(_SIDE / 2 + x * math.sin(turn) + y * math.cos(turn), blur),
            )
        )
    dots = "".join(f"M{x:.0f} {y:.0f}h0" for x, y in stars)
    return "data:image/svg+xml," + quote(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_SIDE}" height="{_SIDE}" '
        f'viewBox="0 0 {_SIDE} {_SIDE}" stroke-linecap="round">'
        f'<rect width="100%" height="100%" fill="#05070d"/><defs><path id="s" d="{dots}"/></defs>'
        '<use href="#s" stroke="#6ea0ff" stroke-width="14" opacity=".16"/>'
        '<use href="#s" stroke="#fff6e0" stroke-width="2.6"/></svg>',
        safe=" /=:",
    )


def _star(shape: str, rng: random.Random) -> tuple[float, float]:
    """Return a star's distance from the centre, and its angle."""
    if shape == "spiral":
        along = rng.random()
        return 10 + 160 * along, 5 * along + rng.choice((0, math.pi))
    radius = rng.gauss(125, 6) if shape == "ring" else abs(rng.gauss(0, 70))
    return radius, rng.uniform(0, math.tau)
