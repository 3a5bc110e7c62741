"""How closely the outlines in a shadow map follow one another.

A shadow's edge can slide between two pixels only if it is the one edge there. In a lawn or a tree it is not, and
`shadow_edges` differentiates the filter instead. The choice must not depend on where the edges fall among the pixels,
or each method would get an unfair sample of them. So it is made for whole cells of the map, from counts over many.
"""

from __future__ import annotations

import itertools
import math

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.rendering.edges.pairs import Pair, Surfaces
from diffshade.rendering.raster.triangles import HEIGHT, WIDTH
from diffshade.rendering.texture.sampling import TextureCode
from diffshade.runtime import Plan, Slot
from diffshade.runtime.geometry import step_of

_CELL_BITS = 2  # the finest cells have 4 texels a side
_LEVELS = 5  # of cells, each twice as wide as the last
_WINDOW = 3  # cells a side
_LONE = 1.0  # a lone outline crosses each line of a window once
# Pixels between outlines that slide. Twice as many give a lawn the same derivative, and simple shapes noise.
_ROOM = 4.0
_LEAST_SPACING = 20.0  # texels, however small a pixel is: in the finest window, two outlines that lie under one filter
_COUNTS = [ir.Buffer(f"outline_counts{level}", 2, ir.Type.INT) for level in range(_LEVELS)]


def _cells(texels: ir.Node, level: int = 0) -> ir.Node:
    """That a side of so many texels has."""
    return ((texels - 1) >> (_CELL_BITS + level)) + 1


def _cell_row(column: ir.Node, row: ir.Node) -> ir.Node:
    """All levels are laid out like the finest."""
    return (ir.BATCH * _cells(HEIGHT) + row) * _cells(WIDTH) + column


@memoized
@stored
def _counting_kernel() -> ir.Kernel:
    """Counts, for each cell and axis, the pairs of texels whose depths do not meet."""
    breaks = [pair.exists & ~Surfaces(pair).close for pair in Pair.both(False)]
    counts, row = [ir.cast(is_break, ir.Type.INT) for is_break in breaks], ir.LANE / WIDTH
    column = ir.LANE - row * WIDTH
    writes = [
        ir.accumulate(buffer, counts, _cell_row(column >> bits, row >> bits), ir.any_of(breaks))
        for bits, buffer in enumerate(_COUNTS, _CELL_BITS)
    ]
    return ir.Kernel("count_outlines", writes)


@memoized
@stored
def _spacing_kernel() -> ir.Kernel:
    """For each of the finest cells, the texels from one outline to the next in the most crowded window about it."""
    own_row = ir.LANE / _cells(WIDTH)
    own_column, spacing = ir.LANE - own_row * _cells(WIDTH), ir.const(math.inf)
    for level, buffer in enumerate(_COUNTS):
        counts = []
        for right, down in itertools.product(range(-(_WINDOW // 2), _WINDOW // 2 + 1), repeat=2):
            column, row = (own_column >> level) + right, (own_row >> level) + down
            exists = (column >= 0) & (column < _cells(WIDTH, level)) & (row >= 0) & (row < _cells(HEIGHT, level))
            cell = ir.load_row(buffer, ir.select(exists, _cell_row(column, row), 0))
            counts.append([ir.select(exists, ir.as_float(count), 0.0) for count in cell])
        side = float(_WINDOW << (_CELL_BITS + level))
        in_a_line = ir.maximum(*map(ir.total, zip(*counts, strict=True))) / side
        spacing = ir.select(in_a_line > _LONE, ir.minimum(spacing, side / (in_a_line - _LONE)), spacing)
    return ir.Kernel("outline_spacing", [ir.store(ir.Buffer("spacing"), [spacing])])


def outline_spacing(plan: Plan, attachments: dict[str, Slot]) -> Slot:
    """The cells [views, H / 4, W / 4, 1] that `is_crowded` reads."""
    views, height, width, _ = attachments["depth_plane"].shape
    size, cells = {"height": height, "width": width}, [-(-side >> _CELL_BITS) for side in (height, width)]
    counts = plan.launch(_counting_kernel(), views, height * width, attachments, size, cells)
    return plan.launch(_spacing_kernel(), views, math.prod(cells), counts, size, cells)["spacing"]


def is_crowded(texture: TextureCode, place: ir.Vector, layer: ir.Node, footprint: ir.Node) -> ir.Node:
    """Whether the outlines about `place` are too close to slide, for a pixel that spans `footprint` texels."""
    if not texture.sampler.moving:
        return ir.FALSE
    width, height, layers = (ir.cast(side, ir.Type.INT) for side in texture.size()[:3])
    column, row = (
        ir.clamp(ir.cast(ir.detach(ir.saturate(share) * ir.as_float(side)), ir.Type.INT), 0, side - 1) >> _CELL_BITS
        for share, side in ((place[0], width), (1.0 - place[1], height))
    )
    face = ir.select(ir.parameter(step_of(texture.name)) > 0, ir.BATCH, 0) * layers + layer
    spacing = ir.load(ir.Buffer(f"{texture.name}.spacing"), (face * _cells(height) + row) * _cells(width) + column)
    return ir.detach(spacing) < ir.maximum(footprint * _ROOM, _LEAST_SPACING)
