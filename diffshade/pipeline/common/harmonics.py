"""Diffuse light as second-order spherical harmonics.

Nine coefficients multiply x, y, z, 1, xy, yz, zz, zx and xx - yy of the unit normal: the order in which Unity packs
them into `unity_SHA*`, `unity_SHB*` and `unity_SHC`. The method is that of Ramamoorthi and Hanrahan, "An Efficient
Representation for Irradiance Environment Maps" (2001).
"""

from __future__ import annotations

from typing import Any

from diffshade.scene.affine import Vector

COUNT = 9
PEAK = 17 / 16  # of `clamped_cosine`, which overshoots 1


def clamped_cosine(direction: Vector) -> list[Any]:
    """max(normal . direction, 0), cut off at second order. Works on nodes and on arrays."""
    x, y, z = direction
    across = (x * x + y * y) * 0.5
    second = [2.0 * x * y, 2.0 * y * z, z * z - across, 2.0 * z * x, (x * x - y * y) * 0.5]
    return [x * 0.5, y * 0.5, z * 0.5, across * (15 / 32) + 3 / 32, *(term * (15 / 32) for term in second)]


def gradient(sky: Any, equator: Any, ground: Any) -> list[Any]:
    """The parabola in the normal's y that is `sky` upwards, `equator` sideways and `ground` downwards."""
    half_bend = ((sky + ground) * 0.5 - equator) * 0.5
    return [0.0, (sky - ground) * 0.5, 0.0, equator + half_bend, 0.0, 0.0, -half_bend, 0.0, -half_bend]


def mean(coefficients: Vector) -> Any:
    """Over all normals: that of zz is a third, and those of the other products are zero."""
    return coefficients[3] + coefficients[6] / 3
