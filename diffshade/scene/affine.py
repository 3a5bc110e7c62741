"""Affine transforms as 3 rows of 4. Entries are IR nodes in kernels, and plain floats where the host needs them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from diffshade.compiler import ir

Vector: TypeAlias = Sequence[Any]
Matrix: TypeAlias = Sequence[Vector]
Fields: TypeAlias = Callable[[str], Any]  # the flattened numbers of a field of one block, or None

RADIANS = math.pi / 180
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # radians: turning by it spreads any number of directions evenly
IDENTITY: Matrix = ((1.0, 0.0, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0), (0.0, 0.0, 1.0, 0.0))


def rows(flat: Vector, width: int = 4) -> Matrix:
    return [flat[start : start + width] for start in range(0, len(flat), width)]


def square(affine: Matrix) -> Matrix:
    return [*affine, (0.0, 0.0, 0.0, 1.0)]


def column(matrix: Matrix, index: int) -> Vector:
    return [row[index] for row in matrix]


def compose(first: Matrix, affine: Matrix) -> Matrix:
    """`first @ affine`, where `first` is affine or 4 by 4."""
    return ir.matmul(first, square(affine))


def apply(affine: Matrix, point: Vector) -> Vector:
    return ir.transform(affine, [*point, 1.0])


def translated(linear: Matrix, position: Vector) -> Matrix:
    return [[*row, offset] for row, offset in zip(linear, position, strict=True)]


def euler(degrees: Vector) -> Matrix:
    """The 3 by 3 rotation that turns about Z, then X, then Y."""
    trig: Any = ir if isinstance(degrees[0], ir.Node) else math
    (sx, cx), (sy, cy), (sz, cz) = ((trig.sin(angle * RADIANS), trig.cos(angle * RADIANS)) for angle in degrees)
    return [
        [cy * cz + sy * sx * sz, sy * sx * cz - cy * sz, sy * cx],
        [cx * sz, cx * cz, -sx],
        [cy * sx * sz - sy * cz, sy * sz + cy * sx * cz, cy * cx],
    ]


def determinant(affine: Matrix) -> Any:
    return ir.dot(affine[0][:3], ir.cross(affine[1][:3], affine[2][:3]))


def inverse(affine: Matrix) -> Matrix:
    x, y, z, position = ir.transpose(affine)
    scale = 1.0 / determinant(affine)
    linear = [[entry * scale for entry in ir.cross(a, b)] for a, b in ((y, z), (z, x), (x, y))]
    return translated(linear, [-ir.dot(row, position) for row in linear])


def object_to_world(fields: Fields) -> Matrix:
    """From `position`, `rotation`, and optionally `scale` and `parent`; the identity without any."""
    if fields("position") is None:
        return IDENTITY
    linear = euler(fields("rotation"))
    if scale := fields("scale"):
        linear = [[entry * factor for entry, factor in zip(row, scale, strict=True)] for row in linear]
    local = translated(linear, fields("position"))
    parent = fields("parent")
    return compose(rows(parent)[:3], local) if parent else local
