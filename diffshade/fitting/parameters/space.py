"""The box that the scalars live in, their natural sizes, and random points in it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class Space:
    """All fields are `[P]`. A missing bound is infinite."""

    start: Array
    low: Array
    high: Array
    unit: Array  # a sizeable change: the range, where there is one
    additive: Mask  # positions, angles and offsets, whose own size says nothing about a sizeable change
    shared: Mask  # by all the views
    owner: NDArray[np.int64]  # equal for the components of one parameter

    @cached_property
    def bounded(self) -> Mask:
        return np.isfinite(self.low) & np.isfinite(self.high)

    @cached_property
    def is_shared(self) -> bool:
        return bool(self.shared.all())

    @cached_property
    def _grows(self) -> Mask:
        return ~(self.bounded | self.additive)

    @property
    def plain(self) -> Mask:
        """Components of bounded vectors. These are mostly colours, which a descent finds from anywhere."""
        return np.asarray(self.bounded & (np.bincount(self.owner)[self.owner] > 1))

    def scale(self, x: Array) -> Array:
        """A sizeable change at `x`, `[..., P]`. Unbounded factors grow by ratios."""
        return np.where(self._grows, np.maximum(self.unit, np.abs(x)), self.unit)

    def nearest(self, x: Array) -> Array:
        """The closest point inside the bounds that kernels, which read float32, can be given."""
        with np.errstate(over="ignore"):
            return np.minimum(np.maximum(x.astype(np.float32), self.low), self.high)

    def distance(self, x: Array) -> Array:
        """How far `x`, `[..., P]`, is from the start, in units."""
        return np.asarray(np.linalg.norm((x - self.start) / self.unit, axis=-1))

    def draw(self, random: np.random.Generator, count: int, reach: float = 1.0) -> Array:
        """`[count, P]` points that spread evenly along each axis. `reach` widens the unbounded axes."""
        shape = (count, len(self.start))
        strata = random.permuted(np.broadcast_to(np.arange(count)[:, None], shape), axis=0)
        even = (strata + random.random(shape)) / count
        style = random.random(shape)

        # Wide ranges often hold exponents and widths, whose small values matter most.
        low = np.where(self.bounded, self.low, 0.0)
        crowded = (style < 0.3) & (low >= 0) & ((self.unit > 2) | (self.start < 0.2 * self.unit))
        inside = low + self.unit * np.where(crowded, 0.01**even, even)

        sign = np.where(self.start < 0, -1.0, 1.0) * np.where(style < 0.12, -1, 1)
        ratio = sign * self.unit * (5.0 * reach) ** (2 * even - 1)
        shift = self.start + self.unit * (2 * even - 1) * np.where(style < 0.3, reach, 1.0)
        outside = np.where(self.additive | ((self.start == 0) & (random.random(shape) < 0.6)), shift, ratio)
        outside = np.where(outside < self.low, 2 * self.low - outside, outside)
        outside = np.where(outside > self.high, 2 * self.high - outside, outside)
        return np.clip(np.where(self.bounded, inside, outside), self.low, self.high)
