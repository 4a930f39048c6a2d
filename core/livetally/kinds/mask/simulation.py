"""A simulated crowd for `mask`, after Bernaschina (2014)."""

import math
from typing import Any

import numpy as np

from livetally.kinds.simulation import Task


class MaskTask(Task):
    """Simulates a square, disc or star of radius 8 to 18, on a canvas of 64 pixels a side.

    Honest annotators trace 48 points of the contour with Gaussian noise, with a standard deviation
    of 4 by default, and smooth the trace over 5 points.
    """

    default_noise = 4.0
    canvas, points, smoothing = 64, 48, 5

    def truth(self) -> dict[str, Any]:
        angles = np.linspace(0, 2 * math.pi, self.points, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        shapes = (
            circle / np.abs(circle).max(axis=1, keepdims=True),
            circle,
            circle * (0.75 + 0.25 * np.cos(5 * angles))[:, None],
        )
        radius = self.rng.uniform(8, 18)
        centre = [self.rng.uniform(radius, self.canvas - radius) for _ in range(2)]
        return self._mask(self.rng.choice(shapes) * radius + centre)

    def noisy(self, truth: dict[str, Any]) -> dict[str, Any]:
        track = np.reshape(self.jitter(truth["polygons"][0]), (-1, 2))
        shifts = range(-(self.smoothing // 2), self.smoothing // 2 + 1)
        return self._mask(np.mean([np.roll(track, shift, axis=0) for shift in shifts], axis=0))

    def _mask(self, contour: Any) -> dict[str, Any]:
        return {"size": [self.canvas] * 2, "polygons": [contour.round(2).ravel().tolist()]}


TASK = MaskTask
