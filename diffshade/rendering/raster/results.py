"""What a rasterizer is asked for, and the buffers that it answers in.

Every rasterizer takes `clip` [N, V, 4] positions, `triangles` [T, 3] or [N, T, 3] and `mirrored` [N, 1]
(non-zero swaps front and back). For a batch of K objects, `mirrored` is [N, K, 1] and `triangle_instances`
[T, 1] gives each triangle's object. Pixels are in image order, row 0 at the top.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.render_state import Cull
from diffshade.runtime.geometry import in_view


class Winner(enum.Enum):
    """Which of a pixel's fragments are wanted."""

    NEAREST = enum.auto()  # of equal depths, the last triangle
    LAST = enum.auto()
    ALL = enum.auto()


class Coverage(NamedTuple):
    winner: Winner
    cull: Cull
    depth_clip: bool = True
    batched: bool = False
    is_sorted: bool = False  # each view draws the objects of the batch in an order of its own, by their `PLACES`


CLIP = ir.Buffer("clip", 4)
MIRRORED = ir.Buffer("mirrored")
TRIANGLE_INSTANCES = ir.Buffer("triangle_instances", 1, ir.Type.INT)
PLACES = ir.Buffer("places")

# One winner: [N, H, W, 2] keys, whose least is the winner's.
KEYS = ir.Buffer("keys", 2, ir.Type.INT)

# All fragments: pixel p has triangles LAYERS[STARTS[p]:STARTS[p + 1]], in the order of `comes_before`.
STARTS = ir.Buffer("starts", 1, ir.Type.INT)
LAYERS = ir.Buffer("layers", 1, ir.Type.INT)


def instance_row(instance_id: ir.Node | None) -> ir.Node:
    """In a buffer with a row for each view and each object of a batch. `instance_id` is None for a lone object."""
    return ir.BATCH if instance_id is None else ir.BATCH * ir.parameter("instance_count") + instance_id


def comes_before(triangle: ir.Node, other: ir.Node, is_sorted: bool) -> ir.Node:
    """Whether a triangle is drawn before another."""
    if not is_sorted:
        return triangle < other
    own, others = (ir.load(PLACES, in_view(PLACES, ir.load(TRIANGLE_INSTANCES, index))) for index in (triangle, other))
    return ir.select(ir.equal(own, others), triangle < other, own < others)


def triangle_key(value: ir.Node) -> ir.Node:
    """From a triangle to channel 0 of its key, and back. No triangle is -1 both ways."""
    return -2 - value
