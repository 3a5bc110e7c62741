"""Derivatives of the edges between a target's opaque surfaces.

Each pair of neighbouring pixels is classed as an overlap or an intersection, as in Pidhorskyi et al., "Rasterized
Edge Gradients: Handling Discontinuities Differentiably" (2024). `contours` then refines the motion of silhouettes.
"""

from __future__ import annotations

from collections.abc import Sequence

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.rendering.edges import pair_lists
from diffshade.rendering.edges.contours import outline_between
from diffshade.rendering.edges.pairs import ColorStep, Pair, Surfaces, and_then
from diffshade.rendering.fragment.merger import DEPTH_TOLERANCE
from diffshade.rendering.targets import MASKS, Occluder, VisibleSurface, attachment_buffer
from diffshade.runtime import Plan, Slot


class _Border:
    """What the attachments alone say of the edge between a and b."""

    def __init__(self, masks: tuple[str, ...], pair: Pair) -> None:
        self.pair = pair
        surfaces = self.surfaces = Surfaces(pair)
        visible = self.visible = [VisibleSurface.at(row) for row in pair.rows]
        touching = surfaces.meet(2 * DEPTH_TOLERANCE)
        intersecting, crossing = surfaces.intersection()
        self.coplanar, self.a_is_later = touching & ~intersecting, visible[0].draw > visible[1].draw
        # An overlap moves with the surface in front; of coplanar ones, that is the one drawn later.
        front = ir.select(ir.select(touching, self.a_is_later, surfaces.gaps[0] < 0.0), *pair.rows)
        self.shift = ir.select(intersecting, crossing, pair.towards_b(ir.load_row(attachment_buffer("motion"), front)))
        self.masked = ir.FALSE  # whether the edge is that of a mask
        if "cover" in masks:
            self._mask(*self._cut_by_cover())
        if "mask" in masks:
            self._mask(*pair.outline(attachment_buffer("mask")))
        self.found = ~surfaces.smooth | self.masked

    def _mask(self, found: ir.Node, shift: ir.Node) -> None:
        self.masked, self.shift = self.masked | found, ir.select(found, shift, self.shift)

    def _cut_by_cover(self) -> tuple[ir.Node, ir.Node]:
        """Where a surface comes out from behind an object that wrote only depth."""
        hidden, nearest = [], []
        for row, depth_plane in zip(self.pair.rows, self.surfaces.depth_planes, strict=True):
            cover = ir.load_row(attachment_buffer("cover"), row)
            hidden.append(ir.detach(cover[0] - depth_plane[0]) < -DEPTH_TOLERANCE)
            nearest.append([ir.select(hidden[-1], *parts) for parts in zip(cover, depth_plane, strict=True)])
        found, shift = Surfaces(self.pair, nearest).intersection()
        return found & (hidden[0] ^ hidden[1]) & ~self.surfaces.smooth, shift

    def gains(self, where: ir.Node, shift: ir.Node) -> list[ir.Effect]:
        gain = [ir.tangent_only(shift) * height for height in ColorStep(self.pair).height]
        return self.pair.gains(where, gain, gain)


@memoized
@stored
def _listing_kernel(masks: tuple[str, ...]) -> ir.Kernel:
    return pair_lists.listing_kernel(lambda pair: _Border(masks, pair).found)


def _listed_border(masks: tuple[str, ...], is_encoded: bool) -> _Border:
    return _Border(masks, Pair.numbered(is_encoded, pair_lists.listed_pair(ir.LANE)))


@memoized
@stored
def _surface_kernel(masks: tuple[str, ...], is_encoded: bool) -> ir.Kernel:
    """Silhouettes, occlusion, creases and intersections of opaque surfaces, and the outlines of masks."""
    border = _listed_border(masks, is_encoded)
    return pair_lists.over_list(ir.Kernel("surface_edges", border.gains(ir.TRUE, border.shift)), 1)


@memoized
@stored
def _contour_kernel(masks: tuple[str, ...], is_encoded: bool) -> ir.Kernel:
    """Where one occluder's own contour is the edge, trades the shift of `_surface_kernel` for that of the contour."""
    border = _listed_border(masks, is_encoded)
    pair, surfaces = border.pair, border.surfaces
    from_a = ir.select(border.coplanar, border.a_is_later, ir.detach(surfaces.depths[0] - surfaces.depths[1]) < 0.0)

    def near(values: Sequence[ir.Node]) -> ir.Node:
        return ir.select(from_a, *values)

    # Walk from the nearer pixel towards the other, if the nearer shows this occluder.
    mine = [ir.equal(surface.occluder, ir.parameter("occluder")) for surface in border.visible]
    own = and_then(ir.any_of(mine), and_then(~surfaces.smooth, near(mine) & ~border.masked))
    first = ir.select(own, near([surface.triangle for surface in border.visible]), 0)
    axes = list(zip(pair.centre(0), pair.centre(1), strict=True))
    contour = outline_between(own, first, [near(axis) for axis in axes], [near(axis[::-1]) for axis in axes])
    # It is not the edge if the surface has passed through the other before it gets there.
    slope_a, slope_b = map(pair.towards_b, surfaces.slopes)
    other = ir.detach(near(surfaces.depths[::-1])) + near([-slope_b, slope_a]) * (1.0 - contour.share)
    slack = near([ir.total(map(abs, slopes)) for slopes in surfaces.slopes[::-1]]) * 0.5 + 4 * DEPTH_TOLERANCE
    seen = and_then(own, contour.found & (contour.depth <= other + slack))
    gains = border.gains(seen, pair.towards_b(contour.motion) - border.shift)
    return pair_lists.over_list(ir.Kernel("contours", gains), 1)


def with_surface_edges(
    plan: Plan, attachments: dict[str, Slot], occluders: Sequence[Occluder], encoded: int = 0
) -> Slot:
    """The colour among a target's `attachments`, with the derivatives of the edges between its opaque surfaces.

    `encoded` is the target's `encoded_samples`.
    """
    masks = tuple(name for name in MASKS if name in attachments)
    color, samples = attachments["color"], {"samples": encoded}
    views, height, width, _ = color.shape
    borders = pair_lists.record_list(plan, _listing_kernel(masks), attachments, views, (height, width))
    color = borders.corrected(plan, color, _surface_kernel(masks, bool(encoded)), attachments, samples)
    for occluder in occluders:
        kernel = _contour_kernel(masks, bool(encoded))
        color = borders.corrected(plan, color, kernel, attachments | occluder.slots, occluder.parameters | samples)
    return color
