"""A panorama as light from a fixed set of directions, which lie on rings of latitude.

Each texel gives its light to the directions around it, by weights that sum to one. So no light is lost however small
the sun, the result is linear in the texels and continuous in the rotation, and since the directions never move, what
each can see is found once for any panorama.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from diffshade.compiler import ir
from diffshade.compiler.cache import stored
from diffshade.pipeline.common.sparse import SparseMatrix
from diffshade.runtime import Held, Plan, Slot
from diffshade.runtime.geometry import in_view, step_of, view_steps
from diffshade.runtime.plan import constant_table

_RINGS = 11  # with both poles, so 18 degrees apart
_ON_THE_EQUATOR = 22.5  # directions; the other rings have as many for their length
_LEAST_WIDTH = 128  # a narrower panorama is enlarged, so that each direction has several texels
_PARTS = 32  # threads that share the columns of a ring, for each direction
_PANORAMA, _BY_RING, _SAMPLES = ir.Buffer("panorama", 4), ir.Buffer("by_ring", 4), ir.Buffer("samples", 3)
_HEIGHT, _WIDTH, _FACTOR = map(ir.parameter, ("height", "width", "factor"))  # the first two are before enlarging


class SkySample(NamedTuple):
    ring: int  # counted from the top
    ring_size: int  # the directions on that ring
    u: float  # its place across a panorama, 0..1

    @property
    def axes(self) -> tuple[tuple[float, float, float], ...]:
        """Two unit vectors across the direction, then the direction, which points at the sky."""
        polar, turn = self.ring * math.pi / (_RINGS - 1), (0.5 - self.u) * math.tau
        (level, height), (z, x) = ((math.sin(angle), math.cos(angle)) for angle in (polar, turn))
        return (-z, 0.0, x), (-height * x, level, -height * z), (level * x, height, level * z)


@cache
def sky_samples() -> tuple[SkySample, ...]:
    counts = (max(1, round(_ON_THE_EQUATOR * math.sin(ring * math.pi / (_RINGS - 1)))) for ring in range(_RINGS))
    return tuple(
        SkySample(ring, count, (index + ring % 2 / 2) / count)
        for ring, count in enumerate(counts)
        for index in range(count)
    )


def _texel(column: ir.Node, row: ir.Node) -> list[ir.Node]:
    """It wraps around the seam, and is held between the poles."""
    place = ir.clamp(row, 0, _HEIGHT - 1) * _WIDTH + (column + _WIDTH) % _WIDTH
    return ir.load_row(_PANORAMA, in_view(_PANORAMA, place))


def _enlarged_texel(column: ir.Node, row: ir.Node) -> list[ir.Node]:
    """Bilinearly."""
    places = [(ir.as_float(index) + 0.5) / ir.as_float(_FACTOR) - 0.5 for index in (column, row)]
    (left, top), (x, y) = [ir.cast(ir.floor(at), ir.Type.INT) for at in places], [at - ir.floor(at) for at in places]
    corners = ir.transpose([_texel(left + across, top + down) for down in (0, 1) for across in (0, 1)])
    return [ir.lerp(ir.lerp(a, b, x), ir.lerp(c, d, x), y) for a, b, c, d in corners]


@cache
@stored
def _ring_kernel(is_enlarged: bool) -> ir.Kernel:
    """For each ring and column. Rows go to the two rings around them, weighted by the solid angle of their texels."""
    height, width, loop = _HEIGHT * _FACTOR, _WIDTH * _FACTOR, ir.Loop()
    ring = ir.LANE / width
    row = loop.carry(ir.maximum(ring - 1, 0) * height / (_RINGS - 1))
    loop.condition, row.next = row < ir.minimum((ring + 1) * height / (_RINGS - 1) + 1, height), row + 1
    v = (ir.as_float(row) + 0.5) / ir.as_float(height)
    # The sines of all rows sum to 1 / sin(pi / 2H), and the solid angles over pi must sum to 4.
    area = ir.sin(v * math.pi) * (ir.sin(math.pi / 2 / ir.as_float(height)) * 4.0 / ir.as_float(width))
    weight = ir.maximum(1.0 - abs(v * float(_RINGS - 1) - ir.as_float(ring)), 0.0) * area
    texel = (_enlarged_texel if is_enlarged else _texel)(ir.LANE - ring * width, row)
    return ir.Kernel("sky_rings", [ir.store(_BY_RING, [ir.sum_over(loop, channel * weight) for channel in texel])])


@cache
@stored
def _direction_kernel() -> ir.Kernel:
    """For each direction and part. Columns go to the two directions around them on each ring, and a pole takes all."""
    ring, count, place = ir.load_row(_SAMPLES, ir.LANE / _PARTS)
    rotation, width, loop = ir.Buffer("rotation", 4), _WIDTH * _FACTOR, ir.Loop()
    column = loop.carry(ir.LANE % _PARTS)
    loop.condition, column.next = column < width, column + _PARTS
    degrees = ir.load(rotation, in_view(rotation, ir.const(0)))
    turns = (ir.as_float(column) + 0.5) / ir.as_float(width) + degrees * (1 / 360) - place
    share = ir.select(count > 1.0, ir.maximum(1.0 - abs(turns - ir.round_even(turns)) * count, 0.0), 1.0)
    light = ir.load_row(_BY_RING, in_view(_BY_RING, ir.cast(ring, ir.Type.INT) * width + column))
    sums = [ir.sum_over(loop, ir.select(ir.detach(share) > 0.0, channel * share, 0.0)) for channel in light]
    return ir.Kernel("sky_directions", [ir.store(ir.Buffer("parts", 4), sums)])


@cache
def _tables(dtype: torch.dtype) -> tuple[Held, SparseMatrix]:
    """The samples; and the matrix that sums each one's parts, and then all parts to the mean."""
    parts = np.arange(len(sky_samples()) * _PARTS)
    blocks = [(parts.reshape(-1, _PARTS), np.array(1.0)), (parts[None], np.array(1 / 4))]
    return constant_table(sky_samples(), dtype), SparseMatrix(blocks, dtype)


def gathered(plan: Plan, size: tuple[int, int], texels: Slot, rotation: Slot) -> Slot:
    """[views, directions + 1, 4]: the radiance around each direction times its solid angle over pi, then its mean.

    `texels` holds a panorama of `size` (height, width), and `rotation` is a block of degrees.
    """
    (height, width), (samples, summing) = size, _tables(plan.dtype)
    factor = math.ceil(_LEAST_WIDTH / min(width, 2 * height))
    slots = {_PANORAMA.name: texels}
    sizes = view_steps(slots) | {"height": height, "width": width, "factor": factor}
    slots = plan.launch(_ring_kernel(factor > 1), texels.views, _RINGS * width * factor, slots, sizes)
    sizes = sizes | view_steps(slots) | {step_of("rotation"): int(rotation.views > 1)}
    slots = slots | {_SAMPLES.name: plan.input(samples), "rotation": rotation}
    views, lanes = max(texels.views, rotation.views), len(sky_samples()) * _PARTS
    return summing.times(plan, plan.launch(_direction_kernel(), views, lanes, slots, sizes)["parts"])
