"""Vector, matrix and colour formulas on sequences of nodes. A matrix is a sequence of rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from diffshade.compiler.ir import ops
from diffshade.compiler.ir.nodes import Loop, Node, Scalar

Vector: TypeAlias = Sequence[Node]
Matrix: TypeAlias = Sequence[Vector]


def total(terms: Iterable[Node]) -> Node:
    """The sum; float zero if there are no terms."""
    remaining = iter(terms)
    result = next(remaining, ops.ZERO)
    for term in remaining:
        result = result + term
    return result


def sum_over(loop: Loop, term: Node) -> Node:
    """The sum of `term` in all iterations."""
    running = loop.carry(ops.const(0, term.type))
    running.next = running + term
    return loop.result(running)


def dot(a: Vector, b: Sequence[Scalar]) -> Node:
    return total(x * y for x, y in zip(a, b, strict=True))


def cross(a: Vector, b: Vector) -> list[Node]:
    return [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]


def length(a: Vector) -> Node:
    return ops.sqrt(dot(a, a))


def normalize(a: Vector, least_square: float = 0.0) -> list[Node]:
    """With `least_square`, a floor under the squared length, a vector of no length stays so."""
    scale = ops.rsqrt(ops.maximum(dot(a, a), least_square) if least_square else dot(a, a))
    return [x * scale for x in a]


def select_each(condition: Node, if_true: Sequence[Scalar], if_false: Sequence[Scalar]) -> list[Node]:
    return [ops.select(condition, a, b) for a, b in zip(if_true, if_false, strict=True)]


def lerp(a: Node, b: Node, t: Scalar) -> Node:
    return a + (b - a) * t


def transpose(matrix: Matrix) -> list[list[Node]]:
    return [list(column) for column in zip(*matrix, strict=True)]


def transform(matrix: Matrix, column: Sequence[Scalar]) -> list[Node]:
    return [dot(row, column) for row in matrix]


def matmul(a: Matrix, b: Matrix) -> list[list[Node]]:
    columns = transpose(b)
    return [[dot(row, column) for column in columns] for row in a]


def exp(x: Node) -> Node:
    return ops.exp2(x * math.log2(math.e))


def log(x: Node) -> Node:
    return ops.log2(x) * math.log(2)


def srgb_to_linear(x: Any, by: Any = ops) -> Any:
    """The sRGB curve, continued above 1 by the power 2.2 as Unity does.

    `x` is a node, or whatever else `by` has `detach`, `select` and `power` for: image readers apply it to tensors.
    """
    fixed = by.detach(x)
    curve = by.select(fixed <= 1.0, by.power((x + 0.055) * (1 / 1.055), 2.4), by.power(x, 2.2))
    return by.select(fixed <= 0.04045, x * (1 / 12.92), curve)


def linear_to_srgb(x: Any, by: Any = ops) -> Any:
    """The inverse of `srgb_to_linear`."""
    fixed = by.detach(x)
    curve = by.select(fixed <= 1.0, by.power(x, 1 / 2.4) * 1.055 - 0.055, by.power(x, 1 / 2.2))
    return by.select(fixed <= 0.0031308, x * 12.92, curve)
