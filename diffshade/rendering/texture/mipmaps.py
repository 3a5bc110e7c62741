"""How a texture's levels lie in one buffer, and the steps that put them there.

A level is [D, H, W, C] with row 0 on top. Each face of a cube has a border of one texel from its
neighbours, so that filtering crosses seams. The border's corners are the mean of the three texels there.
"""

from __future__ import annotations

import functools
import itertools
import math

from diffshade.compiler import ir
from diffshade.compiler.cache import stored
from diffshade.rendering.texture.cubes import CubeLevel, record_borders
from diffshade.runtime import Plan, Slot

Size = tuple[int, int, int]  # width, height, depth (or layers, or faces)
_LEVEL = ("first", "width", "height", "depth")


@functools.lru_cache(maxsize=1024)
def level_sizes(size: Size, shape: ir.TextureShape, count: int | None) -> tuple[tuple[int, int, int, int], ...]:
    """(first texel, width, height, depth) of `count` levels, or all down to one texel; then the total."""
    levels: list[tuple[int, int, int, int]] = []
    first, (width, height, depth), border = 0, size, 2 * (shape == "cube")
    while True:
        levels.append((first, width, height, depth))
        first += (width + border) * (height + border) * depth
        if len(levels) == count or max(width, height, depth if shape == "3d" else 1) == 1:
            return (*levels, (first, 0, 0, 0))
        width, height, depth = max(1, width // 2), max(1, height // 2), max(1, depth // 2) if shape == "3d" else depth


def plain_levels(size: Size, shape: ir.TextureShape, count: int | None) -> tuple[tuple[int, int, int, int], ...]:
    """As `level_sizes`, before a cube has got its borders."""
    return level_sizes(size, "array" if shape == "cube" else shape, count)


def _box_taps(index: ir.Node, finer: ir.Node, coarser: ir.Node, is_even: bool) -> list[tuple[ir.Node, ir.Node]]:
    """The texels along one axis that a coarser one covers, with their weights. An odd length keeps its mean too."""
    places = [ir.minimum(index * 2 + tap, finer - 1) for tap in range(2 if is_even else 3)]
    if is_even:
        return [(place, ir.const(0.5)) for place in places]
    is_odd, scale = ir.equal(finer, coarser * 2 + 1), 1.0 / ir.as_float(finer)
    weights = zip((coarser - index, coarser, index + 1), (0.5, 0.5, 0.0), strict=True)
    return list(zip(places, (ir.select(is_odd, ir.as_float(odd) * scale, even) for odd, even in weights), strict=True))


@functools.cache
@stored
def _halving_kernel(is_volume: bool, is_even: bool, channels: int) -> ir.Kernel:
    """Box filters one level into the next, within one buffer. `is_even` says that no side is odd, except for 1."""
    finer, coarser = ([ir.parameter(f"{level}.{name}") for name in _LEVEL] for level in ("finer", "coarser"))
    row = ir.LANE / coarser[1]
    indices = [ir.LANE - row * coarser[1], row % coarser[2], row / coarser[2]]
    xs, ys, zs = (_box_taps(*axis, is_even) for axis in zip(indices, finer[1:], coarser[1:], strict=True))
    first, source = ir.BATCH * ir.parameter("texel_count"), ir.Buffer("finer", channels)
    taps = list(itertools.product(zs if is_volume else [(indices[2], ir.ONE)], ys, xs))
    texels = [
        ir.load_row(source, first + finer[0] + (z * finer[2] + y) * finer[1] + x) for (z, _), (y, _), (x, _) in taps
    ]
    color = ir.transform(ir.transpose(texels), [wz * wy * wx for (_, wz), (_, wy), (_, wx) in taps])
    return ir.Kernel("halve", [ir.store(ir.Buffer("coarser", channels), color, first + coarser[0] + ir.LANE)])


def record_levels(plan: Plan, texels: Slot, shape: ir.TextureShape, size: Size, count: int | None) -> Slot:
    """All levels, from a slot of `plain_levels` whose first one has been written."""
    levels = plain_levels(size, shape, count)
    for finer, coarser in itertools.pairwise(levels[:-1]):
        is_even = all(side % 2 == 0 or side == 1 for side in finer[1 : 4 if shape == "3d" else 3])
        sizes = {"texel_count": levels[-1][0]}
        for which, level in (("finer", finer), ("coarser", coarser)):
            sizes |= {f"{which}.{name}": number for name, number in zip(_LEVEL, level, strict=True)}
        kernel, lanes = _halving_kernel(shape == "3d", is_even, texels.channels), math.prod(coarser[1:])
        plan.launch(kernel, texels.views, lanes, {"finer": texels}, sizes, outputs={"coarser": texels})
    if shape != "cube":
        return texels
    return record_borders(plan, [CubeLevel(texels, first, side) for first, side, *_ in levels[:-1]])
