"""The motion of a caster's outline in a shadow map.

A texel holds the motion of the point at its centre, and the outline can move quite unlike that: a ball that spins casts
a shadow that stands still. So the texels near an outline take the motion of the mesh's contour.

Both sides of a thin caster lie under one filter, or in one texel. Its texels take the motion that the two sides share,
and keep the rest as their spread.
"""

from __future__ import annotations

from collections.abc import Sequence

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.rendering.edges.contours import chance_of_a_hit, contour_between
from diffshade.rendering.fragment.fragments import COLUMN, PIXEL, ROW
from diffshade.rendering.raster.triangles import HEIGHT, WIDTH
from diffshade.rendering.targets import Occluder, VisibleSurface, attachment_buffer
from diffshade.runtime import Plan, Slot

_REACH = 4.0  # texels: a pixel beside a shadow's edge reads this far inside it, in a map of Unity's highest quality
_NEAREST = 0.1  # texels: contours that are nearer count alike


@memoized
@stored
def _outline_kernel(is_first: bool) -> ir.Kernel:
    """Walks along both axes in both directions. The nearest contour has nearly all the say."""
    surface = VisibleSurface.at(ir.THREAD)
    is_own = ir.equal(surface.occluder, ir.parameter("occluder"))
    loop = ir.Loop()
    direction = loop.carry(ir.const(0))
    loop.condition, direction.next = is_own & (direction < 4), direction + 1
    sign, is_vertical = 1 - (direction & 2), ir.equal(direction & 1, 1)
    right, up = ir.select(is_vertical, 0, sign), ir.select(is_vertical, sign, 0)
    end = [at + ir.as_float(step) * _REACH for at, step in zip(PIXEL, (right, up), strict=True)]
    contour = contour_between(ir.TRUE, ir.select(is_own, surface.triangle, 0), PIXEL, end)

    # A contour does not count if the caster is clipped away, or hidden, before it.
    distance = contour.share * _REACH
    steps = ir.cast(distance, ir.Type.INT)
    lane = ir.clamp(ROW - up * steps, 0, HEIGHT - 1) * WIDTH + ir.clamp(COLUMN + right * steps, 0, WIDTH - 1)
    is_seen = ir.equal(VisibleSurface.at(ir.THREAD - ir.LANE + lane).draw, surface.draw)
    is_found = contour.found & is_seen
    weight = ir.select(is_found, ir.power(1.0 / (distance + _NEAREST), 4.0), 0.0)
    sums = [ir.sum_over(loop, ir.select(weight > 0.0, part * weight, 0.0)) for part in contour.motion]

    weights, own = ir.detach(ir.sum_over(loop, weight)), ir.load_row(attachment_buffer("motion"), ir.THREAD)
    motion = ir.select_each(weights > 0.0, [part / weights for part in sums], own)
    spread = [ir.ZERO] * 2 if is_first else ir.load_row(attachment_buffer("spread"), ir.THREAD)
    for axis, speed in enumerate(contour.motion):
        is_along = ir.equal(direction & 1, axis)
        is_side = is_along & is_found & contour.is_complete
        width = ir.sum_over(loop, ir.select(is_side, distance, ir.select(is_along, 2 * _REACH, 0.0)))
        shared, outwards = (
            ir.sum_over(loop, ir.select(is_side, speed * half, 0.0)) for half in (0.5, ir.as_float(sign) * 0.5)
        )
        is_thin = is_own & (width < _REACH)
        motion[axis] = ir.select(is_thin, shared, motion[axis])
        spread[axis] = ir.select(is_thin, outwards / chance_of_a_hit(width), spread[axis])
    parts = {"outline_motion": motion, "outline_spread": spread}
    writes = [ir.store(ir.Buffer(name, 2), [*map(ir.tangent_only, values)]) for name, values in parts.items()]
    return ir.Kernel("shadow_outlines", writes, is_sparse=True)


def outline_motion(plan: Plan, attachments: dict[str, Slot], occluders: Sequence[Occluder]) -> dict[str, Slot]:
    """A shadow map's attachments "motion" and "spread", in which the texels at an outline move as it does."""
    moved = {"motion": attachments["motion"]}
    views, height, width, _ = moved["motion"].shape
    for occluder in occluders:
        slots = attachments | occluder.slots | moved | {"adjacency": occluder.welded_adjacency}
        sizes = occluder.parameters | {"height": height, "width": width}
        made = plan.launch(_outline_kernel("spread" not in moved), views, height * width, slots, sizes, (height, width))
        moved = {"motion": made["outline_motion"], "spread": made["outline_spread"]}
    return moved
