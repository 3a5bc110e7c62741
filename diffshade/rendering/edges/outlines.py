"""Derivatives of the outlines of blended layers, any number of which can end between two pixels.

`draw_edges` moves the whole step between two pixels with their surfaces. Where a layer ends there, each of the two is
blended again as if the outlines had crossed it: without its layers that do not reach the other, and with those of the
other that do not reach it. That difference moves with those layers' contours. Which part moves with which depends on
the order of the contours between the two pixels. It is exact for two, and for more that are drawn in or against it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.compiler.ir.forward import tangents
from diffshade.compiler.render_state import RenderState
from diffshade.rendering.draw_state import PipelineState
from diffshade.rendering.edges import pair_lists
from diffshade.rendering.edges.contours import Contour, outline_between
from diffshade.rendering.edges.draw_edges import Flow, layers_between
from diffshade.rendering.edges.pairs import Pair
from diffshade.rendering.fragment import merger
from diffshade.rendering.fragment.visibility import Fragments
from diffshade.rendering.raster.triangles import HEIGHT, WIDTH, Triangle
from diffshade.rendering.targets import Pixel, read_pixel
from diffshade.runtime import Plan, Slot

_PAIR, _IS_A = ir.placeholder("pair", ir.Type.INT), ir.placeholder("is a", ir.Type.BOOL)
_MERGED = ("color", "depth", "stencil", "order")
_PIXELS = ("own", "other", "crossed")


class Layers(NamedTuple):
    """The fragments of one pass."""

    state: RenderState
    fragments: Fragments
    fragment: merger.Fragment
    has_outline: bool  # else it covers an opaque surface, whose edges `silhouettes` moves


def _contour(pair: Pair, fragments: Fragments) -> Contour:
    """Where the layer ends on the way to the pair's other pixel."""
    first, depth = fragments.point.index, fragments.point.depth
    start, end = (ir.select_each(_IS_A, pair.centre(side), pair.centre(1 - side)) for side in (0, 1))
    hides = ir.FALSE
    if fragments.loop is None:
        # Of only the nearest layer, an end is also where one in front of it begins.
        other, exists = fragments.winner_at(_other_row(pair))
        triangle = Triangle(other, False, fragments.clip)
        edges = triangle.edge_functions(*end)
        hides = exists & (ir.detach(triangle.depth([edge / ir.total(edges) for edge in edges]) - depth) < 0.0)
        first = ir.select(hides, other, first)
        start, end = ir.select_each(hides, end, start), ir.select_each(hides, start, end)
    contour = outline_between(ir.TRUE, first, start, end, fragments.clip)
    contour = contour._replace(share=ir.select(hides, 1.0 - contour.share, contour.share))
    # Lists come from the built-in rasterizer, which snaps no vertex.
    return contour if fragments.loop is None else contour._replace(found=contour.found & (contour.share <= 1.0))


def _other_row(pair: Pair) -> ir.Node:
    return ir.select(_IS_A, pair.b, pair.a)


def _at_row(row: ir.Node) -> dict[ir.Node, ir.Node]:
    """The replacements that move a part of the pixel kernel to another pixel."""
    return {ir.THREAD: row, ir.LANE: row - ir.BATCH * (HEIGHT * WIDTH)}


class _BothPixels:
    """A loop over one pass's fragments in the thread's pixel and in its neighbour, together in their order."""

    def __init__(self, pair: Pair, fragments: Fragments) -> None:
        loop = self.loop = ir.Loop()
        rows = ir.THREAD, _other_row(pair)
        firsts, ends = zip(*map(fragments.range_at, rows), strict=True)
        cursors = [loop.carry(first) for first in firsts]
        remain = [cursor < end for cursor, end in zip(cursors, ends, strict=True)]
        own, other = (
            fragments.triangle_at(row, ir.select(remains, cursor, 0))
            for remains, row, cursor in zip(remain, rows, cursors, strict=True)
        )
        self.is_own = remain[0] & ~(remain[1] & fragments.comes_before(other, own))
        loop.condition = ir.any_of(remain)
        cursors[0].next = cursors[0] + ir.cast(self.is_own, ir.Type.INT)
        cursors[1].next = cursors[1] + ir.cast(~self.is_own, ir.Type.INT)
        known = _at_row(ir.select(self.is_own, *rows)) | {_IS_A: _IS_A ^ ~self.is_own}
        if fragments.cursor is not None:
            known[fragments.cursor] = ir.select(self.is_own, *cursors)
        self.at_fragment = ir.Rewriter(known=known)  # takes a node of the pass to the loop's fragment


def _step(blend: Pixel) -> list[ir.Node]:
    """What the layers that end, in either direction, add to the colour."""
    return [ir.detach(own - crossed) for own, crossed in zip(blend["own color"], blend["crossed color"], strict=True)]


def _part(blend: Pixel, prefix: str) -> Pixel:
    return {name: blend[f"{prefix} {name}"] for name in _MERGED}


def _blend_one(pipeline: PipelineState, pair: Pair, layers: Layers, both: _BothPixels, old: Pixel) -> Pixel:
    """One more fragment, in three pixels: the "own" and the "other" as they are, and the "crossed" one.

    That is the own pixel once all outlines have crossed it: it has the own layers that go on, and the other's that end.
    "flux" sums each part of the step between own and crossed times its speed. "speed" is that of the last outline seen.
    "place" sums the sizes of those parts, and their moments about the own pixel: the outlines' mean place is the ratio.
    """
    at_fragment, is_own = both.at_fragment, both.is_own
    color, discard, depth, front = layers.fragment
    fragment = merger.Fragment(
        at_fragment.all(map(ir.detach, color)), *at_fragment.all([discard, ir.detach(depth), front])
    )
    order = at_fragment(layers.fragments.point.draw) if pipeline.reordered else None
    merge = partial(merger.merge, layers.state, pipeline.target.hdr, fragment, order=order)
    ends, reach, (speed,) = ir.FALSE, ir.ONE, old["speed"]
    if layers.has_outline:
        contour = _contour(pair, layers.fragments)
        ends, reach, contour_speed = at_fragment.all([contour.found, contour.share, pair.towards_b(contour.motion)])
        speed = ir.select(ends, contour_speed, speed)

    own, other, crossed = (_part(old, prefix) for prefix in _PIXELS)
    other["color"] = crossed["color"]  # a fragment of the other pixel is tested there, but blended here
    new_own, new_other, new_crossed = (merge(pixel).pixel for pixel in (own, other, crossed))
    new: Pixel = {}
    for name in _MERGED:
        brought = [
            ir.select(ends & ir.not_equal(after, before), after, kept)
            for after, before, kept in zip(new_other[name], other[name], crossed[name], strict=True)
        ]
        going_on = ir.select_each(ends, crossed[name], new_crossed[name])
        new[f"crossed {name}"] = ir.select_each(is_own, going_on, brought)
        new[f"own {name}"] = ir.select_each(is_own, new_own[name], own[name])
        if name != "color":
            new[f"other {name}"] = ir.select_each(is_own, other[name], new_other[name])

    # A layer that reaches over the earlier outlines lies on both sides of their step, and changes it. The rest of the
    # change is the step at its own outline. So a layer that is hidden in its pixel still shows where it juts out.
    place, (size, moment) = ir.select(is_own, reach, 1.0 - reach), old["place"]
    covers = ir.select(ends, ir.select(is_own, place * size > moment, place * size < moment), is_own)
    beyond = ir.select_each(is_own, new_crossed["color"], new["crossed color"])
    before, after = _step(old), _step(new)
    earlier = ir.select_each(covers, [ir.detach(a - b) for a, b in zip(new_own["color"], beyond, strict=True)], before)
    own_step = [a - b for a, b in zip(after, earlier, strict=True)]

    # It dims all earlier steps alike, unless it is hidden on one side: by the last layer to end, which gets the change.
    flux = []
    for c in range(4):
        sides = (new_own["color"][c], own["color"][c]), (beyond[c], crossed["color"][c])
        shows = ir.detach(ir.maximum(*(tangents([blended], {backdrop: ir.ONE})[0] for blended, backdrop in sides)))
        kept = ir.select(covers, shows, 1.0)
        flux.append(old["flux"][c] * kept + (earlier[c] - before[c] * kept) * old["speed"][0] + own_step[c] * speed)
    own_size = ir.select(ends, ir.total(map(abs, own_step)), 0.0)
    # A layer whose outline does not show hides nothing there, unless it is all there is: a mask of depth or stencil.
    speed = ir.select((own_size > 0.0) | ir.equal(size, 0.0), speed, old["speed"][0])
    return old | new | {"speed": [speed], "flux": flux, "place": [size + own_size, moment + own_size * place]}


def _blend_pass(pipeline: PipelineState, pair: Pair, layers: Layers, start: Pixel) -> Pixel:
    both = _BothPixels(pair, layers.fragments)
    carries = {name: [*map(both.loop.carry, values)] for name, values in start.items()}
    for name, values in _blend_one(pipeline, pair, layers, both, carries).items():
        for carry, value in zip(carries[name], values, strict=True):
            carry.next = value
    return {name: [*map(both.loop.result, values)] for name, values in carries.items()}


def outline_kernel(pipeline: PipelineState, passes: Sequence[Layers]) -> ir.Kernel:
    """It has a lane for either pixel of each listed pair, and reads what the draw's pixel kernel reads and writes."""
    pair, before = Pair.numbered(pipeline.target.encoded_samples > 0, _PAIR), read_pixel(pipeline.target)
    pixel = {f"{prefix} {name}": [*map(ir.detach, before[name])] for name in _MERGED for prefix in _PIXELS}
    at_other = ir.Rewriter(known=_at_row(_other_row(pair)))
    pixel |= {name: at_other.all(values) for name, values in pixel.items() if name.startswith("other")}
    pixel |= {"speed": [ir.ZERO], "flux": [ir.ZERO] * 4, "place": [ir.ZERO] * 2}
    for layers in passes:
        pixel = _blend_pass(pipeline, pair, layers, pixel)

    # Both lanes estimate the whole step, so each has half of the say.
    sign, carried = ir.select(_IS_A, 0.5, -0.5), Flow(pair).carried
    gain = [
        ir.tangent_only(flux - step * carried) * sign for flux, step in zip(pixel["flux"], _step(pixel), strict=True)
    ]
    kernel = ir.Kernel("outlines", pair.gains(ir.TRUE, gain, gain))

    # So far, the lane and the thread have stood for the pixel, as they do in the pixel kernel.
    listed, is_a = pair_lists.listed_pair(ir.LANE >> 1), ir.equal(ir.LANE & 1, 0)
    row = ir.select(is_a, *Pair.numbered(False, listed).rows)
    places = {_PAIR: listed, _IS_A: is_a} | _at_row(row)
    return pair_lists.over_list(kernel.rewritten(ir.Rewriter(known=places)), 2)


@memoized
@stored
def _listing_kernel() -> ir.Kernel:
    return pair_lists.listing_kernel(lambda pair: layers_between(pair).outline)


def with_outlines(
    plan: Plan, color: Slot, kernel: ir.Kernel, slots: dict[str, Slot], parameters: dict[str, int]
) -> Slot:
    """`color` with the derivatives of an `outline_kernel`."""
    views, height, width, _ = color.shape
    listed = pair_lists.record_list(plan, _listing_kernel(), slots, views, (height, width))
    return listed.corrected(plan, color, kernel, slots, parameters)
