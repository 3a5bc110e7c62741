"""The edges within draws, as they show once a tone curve or a clamp has been applied to the picture.

Backpropagation multiplies what an edge adds to a pixel by the curve's slope there, which is zero where a colour
saturates. Yet the edge takes the pixel all the way to its neighbour's finished colour. So at large steps, what edges
add goes round the curve, and is scaled by the ratio of the finished step to the unfinished one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized
from diffshade.rendering.edges.encoding import srgb_slope
from diffshade.rendering.edges.pairs import CORRECTION, Pair, corrected, fixed_row
from diffshade.rendering.targets import Target
from diffshade.runtime import Plan

# The colours before the curve, those without the edges that go round it, those after it, and a pair of `draw_edges`.
_COLOR, _SMOOTH, _FINISHED, _PLAIN, _EDGED = (
    ir.Buffer(name, 4) for name in ("color", "smooth", "finished", "plain", "edged")
)
_LARGE_STEP = 0.1  # between stored colours. Over a smaller one, the slope will do
_NEIGHBOURS = ((1, 0), (-1, 0), (0, 1), (0, -1))


def _own(buffer: ir.Buffer) -> list[ir.Node]:
    return ir.load_row(buffer, ir.THREAD)


def _adding(name: str, rgb: ir.Vector, where: ir.Node) -> ir.Kernel:
    """A kernel that adds the derivatives of `rgb` to the thread's pixel."""
    return ir.Kernel(name, [ir.accumulate(CORRECTION, [*map(ir.tangent_only, rgb), ir.ZERO], ir.THREAD, where)])


def _steps(buffer: ir.Buffer, is_encoded: bool) -> list[list[ir.Node]]:
    """From the thread's pixel to each of its neighbours, in the terms of the stored picture."""

    def stored(row: ir.Node) -> list[ir.Node]:
        rgb = fixed_row(buffer, row)[:3]
        return [ir.linear_to_srgb(ir.maximum(channel, 0.0)) for channel in rgb] if is_encoded else rgb

    pair, own = Pair(False), stored(ir.THREAD)
    return [[b - a for a, b in zip(own, stored(pair.at(*way)), strict=True)] for way in _NEIGHBOURS]


def _squared_steps(is_encoded: bool) -> tuple[ir.Node, ir.Node]:
    """Their sum around the thread's pixel before the curve, and whether it is large."""
    squared = ir.total(ir.dot(step, step) for step in _steps(_COLOR, is_encoded))
    return squared, squared > _LARGE_STEP**2


@memoized
def _removing_kernel(is_encoded: bool) -> ir.Kernel:
    """Takes one draw's edges out at large steps. Where a later draw has changed the pixel, they may be hidden."""
    shows = ~ir.any_of(map(ir.not_equal, fixed_row(_EDGED, ir.THREAD), fixed_row(_COLOR, ir.THREAD)))
    rgb = [a - b for a, b in zip(_own(_PLAIN)[:3], _own(_EDGED), strict=False)]
    return _adding("without_edges", rgb, shows & _squared_steps(is_encoded)[1])


@memoized
def _restoring_kernel(is_encoded: bool) -> ir.Kernel:
    """What was taken out is a share of the step to a neighbour. It adds that share of the finished step."""

    def slopes(buffer: ir.Buffer) -> Sequence[ir.Node]:
        return [srgb_slope(channel) if is_encoded else ir.ONE for channel in fixed_row(buffer, ir.THREAD)[:3]]

    removed = [(a - b) * slope for a, b, slope in zip(_own(_COLOR), _own(_SMOOTH), slopes(_COLOR), strict=False)]
    squared, is_large = _squared_steps(is_encoded)
    shares = [ir.dot(step, removed) / ir.maximum(squared, _LARGE_STEP**2) for step in _steps(_COLOR, is_encoded)]
    gains = [ir.dot(shares, channel) for channel in zip(*_steps(_FINISHED, is_encoded), strict=True)]
    rgb = [gain / slope for gain, slope in zip(gains, slopes(_FINISHED), strict=True)]
    return _adding("finished_edges", rgb, is_large)


def through_curve(plan: Plan, target: Target, curve: Callable[[Target], Target]) -> Target:
    """What `curve` makes of the target's colours. It is given no other attachment, and must not move any pixel."""
    colors = {name: slot for name, slot in target.attachments.items() if name == "color"}
    alike = [(plain, edged) for plain, edged in target.draw_edges if edged.views == target.views]
    if not alike:
        return curve(replace(target, attachments=colors))
    pixels, is_encoded, smooth = math.prod(target.size), bool(target.encoded_samples), colors["color"]
    for plain, edged in alike:
        slots = colors | {"plain": plain, "edged": edged}
        smooth = corrected(plan, smooth, _removing_kernel(is_encoded), slots, {}, pixels)
    finished = curve(replace(target, attachments={"color": smooth}))
    color = finished.attachments["color"]
    if color.views != target.views:  # the curve differs between views, and the picture does not
        return curve(replace(target, attachments=colors))
    slots = colors | {"smooth": smooth, "finished": color}
    color = corrected(plan, color, _restoring_kernel(is_encoded), slots, {}, pixels)
    return replace(finished, attachments={"color": color})
