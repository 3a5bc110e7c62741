"""How the light under a shadow filter changes as the edges between its taps move, each at its own speed.

An edge lies wherever a shadowed tap has a lit one beside it. Moved by one texel, it darkens the lit one. The sum over
these gaps is the boundary term of the filter's integral, whatever the number of casters. It is exact on average over
the pixels, but only those within the filter's width of an edge have a part in it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.rendering.texture.sampling import TextureCode

Taps = list[tuple[ir.Node, ir.Node, ir.Node]]  # as `TextureCode.lit_taps` gives them

_BEND = 0.5  # of a surface's summed slopes: a texel that is further off its plane shows something else
_FLAT = 1e-20  # squared slopes of depth below this are rounding


class _Gap(NamedTuple):
    """Between a shadowed tap and a lit one."""

    is_vertical: ir.Node
    weight: ir.Node  # the filter's slope for an edge here
    outwards: ir.Node  # 1 or -1: the way from the shadowed tap to the lit one
    shadowed: ir.Node  # rows of the map
    lit: ir.Node

    def along(self, vector: ir.Vector) -> ir.Node:
        return ir.select(self.is_vertical, vector[1], vector[0])


def _over_gaps(taps: Taps) -> tuple[ir.Loop, _Gap]:
    """A loop over the gaps under a filter, of which most pixels have none; and the gap of each iteration."""
    side, rows = math.isqrt(len(taps)), [row for row, _, _ in taps]
    # A bit for each tap that is lit. Then one for each that differs from its right neighbour, and from its upper one.
    pattern = ir.total(ir.cast(lit, ir.Type.INT) << bit for bit, (_, _, lit) in enumerate(taps))
    has_right = sum(1 << bit for bit in range(len(taps)) if (bit + 1) % side)
    has_upper = (1 << (len(taps) - side)) - 1
    loop = ir.Loop()
    horizontal, vertical = (pattern ^ (pattern >> 1)) & has_right, (pattern ^ (pattern >> side)) & has_upper
    left = loop.carry(horizontal | (vertical << len(taps)))
    loop.condition, left.next = left > 0, left & (left - 1)

    # The lowest bit that is left is a power of two, whose exponent as a float says which.
    bit = (ir.bitcast(ir.as_float(left & -left), ir.Type.INT) >> 23) - 127
    is_vertical, tap = bit >= len(taps), bit & (len(taps) - 1)
    x, y = tap & (side - 1), tap >> (side.bit_length() - 1)
    ends = [(x, y), (ir.select(is_vertical, x, x + 1), ir.select(is_vertical, y + 1, y))]
    first, second = (ir.pick(x, rows[:side]) + ir.pick(y, rows[::side]) - rows[0] for x, y in ends)
    is_lit = ir.equal((pattern >> tap) & 1, 1)

    # The filter is separable. Along the gap's axis, a wide tent has twice the slope in its middle gap as in the others.
    weights = [ir.detach(weight) for _, weight, _ in taps]
    of_columns = [ir.total(weights[column::side]) for column in range(side)]
    of_rows = [ir.total(weights[start : start + side]) for start in range(0, len(taps), side)]
    across = ir.select(is_vertical, ir.pick(x, of_columns), ir.pick(y, of_rows))
    along = ir.select(ir.equal(ir.select(is_vertical, y, x), 1), 0.5, 0.25) if side > 2 else ir.ONE
    shadowed, lit = ir.select_each(is_lit, [second, first], [first, second])
    return loop, _Gap(is_vertical, across * along, ir.select(is_lit, -1.0, 1.0), shadowed, lit)


def motion_of(texture: TextureCode, row: ir.Node) -> list[ir.Node]:
    """In texels, of the outline near a texel."""
    return ir.load_row(ir.Buffer(f"{texture.name}.motion", 2), row)


def _level_set(texture: TextureCode, gap: _Gap, depth: ir.Node) -> tuple[ir.Node, ir.Node]:
    """Whether both taps show one surface, which passes through the compared `depth`; and how that line moves out."""
    near, far = (ir.load(texture.buffer, row) for row in (gap.shadowed, gap.lit))
    slopes = [ir.detach(x) for x in ir.load_row(ir.Buffer(f"{texture.name}.depth_plane", 3), gap.shadowed)[1:]]
    rise, expected = ir.detach(far - near), gap.along(slopes) * gap.outwards
    found = ir.detach(abs(rise - expected)) < ir.total(map(abs, slopes)) * _BEND
    behind = depth - ir.lerp(near, far, ir.detach((depth - near) / rise))
    return found, behind * (expected / ir.maximum(ir.dot(slopes, slopes), _FLAT))


def moved_edges(texture: TextureCode, taps: Taps, depth: ir.Node, slides: ir.Node) -> ir.Node:
    """Zero, with the derivative of the light as the edges move in the map.

    Where the whole pattern `slides` with its caster, all that is left is how the sides of a thin one move apart.
    """
    if not texture.sampler.moving:
        return ir.ZERO
    loop, gap = _over_gaps(taps)
    spread = gap.along(ir.load_row(ir.Buffer(f"{texture.name}.spread", 2), gap.shadowed))
    of_outline = gap.along(motion_of(texture, gap.shadowed)) * gap.outwards + spread
    speed = ir.select(slides, spread, ir.select(*_level_set(texture, gap, depth), of_outline))
    in_penumbra = ir.any_of(ir.not_equal(lit, taps[0][2]) for _, _, lit in taps[1:])
    return ir.tangent_only(ir.select(in_penumbra, -ir.sum_over(loop, speed * gap.weight), 0.0))
