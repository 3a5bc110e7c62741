"""Derivatives of all that one draw changes between two pixels, and that ddx and ddy at their centres do not explain.

That rest is a jump of the program, the outline of a blended layer, or shading too fine for the pixels, as where a
surface turns away. It moves with the jump if there is one, and otherwise with the surface. So a pattern that only moves
neither gains nor loses light, however it is sampled. `outlines` adds how the ends of layers move beyond that.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.rendering.edges.crossings import crossing_between
from diffshade.rendering.edges.jumps import JumpKind
from diffshade.rendering.edges.pairs import ColorStep, Pair, Surfaces, color_at, corrected, fixed_row
from diffshade.runtime import Plan, Slot

# The draw's smooth change of colour to the next column, then to the next row.
COLOR_DDX_DDY = ir.Buffer("color_ddx_ddy", 8)
BACKDROP = ir.Buffer("backdrop", 8)  # the colour before the draw, then the share of it that shows through
FLOW = ir.Buffer("flow", 2)  # the motion of the draw's surface. It is tangent-only, so no forward pass stores it
PRESENT = ir.Buffer("present")  # 1 where the draw has a surface
LAYERS = ir.Buffer("layer_marks", 2)  # the summed marks of all blended fragments, and of the visible ones


class Flow:
    """How fast the surface at each pixel of a pair moves towards b, and the mean of those that are there."""

    def __init__(self, pair: Pair, is_recorded: bool = True) -> None:
        self.own, self.present = [ir.ZERO] * 2, ir.ZERO
        if is_recorded:
            self.own = [ir.tangent_only(pair.towards_b(ir.load_row(FLOW, row))) for row in pair.rows]
            self.present = ir.detach(ir.load(PRESENT, pair.a) + ir.load(PRESENT, pair.b))
        self.carried = ir.total(self.own) / ir.maximum(self.present, 1.0)


class LayerChange(NamedTuple):
    """What happens to a draw's blended layers between two pixels."""

    outline: ir.Node = ir.FALSE  # one ends, or changes its chart
    cut: ir.Node = ir.FALSE  # one goes on, but a test begins to hide it


def layers_between(pair: Pair) -> LayerChange:
    ends, changes = map(ir.not_equal, *(fixed_row(LAYERS, row) for row in pair.rows))
    return LayerChange(ends & changes, ~ends & changes)


def _backdrop_drop(pair: Pair) -> list[ir.Node]:
    """The colour at a less that at b, as far as what shows through the draw makes the difference."""
    a, b = (fixed_row(BACKDROP, row) for row in pair.rows)
    return [(a[c] - b[c]) * (a[4 + c] + b[4 + c]) * 0.5 for c in range(4)]


def _added_at(row: ir.Node) -> list[ir.Node]:
    """What a draw that resumes another has added to the colour. The draws before it account for the rest."""
    backdrop = fixed_row(BACKDROP, row)
    return [channel - backdrop[c] * backdrop[4 + c] for c, channel in enumerate(color_at(row))]


def _gains(pair: Pair, kinds: tuple[JumpKind, ...], outputs: tuple[str, ...], resumes: bool) -> list[ir.Effect]:
    # Whether a and b show one smooth surface, and whether their depths at least meet.
    unbroken = close = ir.TRUE
    if "depth_plane" in outputs:
        surfaces = Surfaces(pair)
        unbroken, close = surfaces.smooth, surfaces.close
    elif "visibility" in outputs:
        unbroken = close = pair.on_one_chart()
    flow = Flow(pair, FLOW.name in outputs)
    own, carried = flow.own, flow.carried
    outline, cut = layers_between(pair) if LAYERS.name in outputs else LayerChange()
    jumps, jump_shift = crossing_between(pair, kinds, unbroken & ~outline) if kinds else (ir.FALSE, ir.ZERO)
    jumps, at_jump = jumps & close, jumps & ~outline
    shift = ir.select(jumps, jump_shift, carried)
    speeds = [ir.select(at_jump, jump_shift, speed) for speed in own]
    both_ways = (fixed_row(COLOR_DDX_DDY, row) for row in pair.rows)
    slopes = [
        [ir.select(pair.vertical, derivatives[4 + c], derivatives[c]) for c in range(4)] for derivatives in both_ways
    ]
    step = ColorStep(pair, _backdrop_drop(pair)) if BACKDROP.name in outputs else ColorStep(pair)
    # Within one surface, what a resuming draw has added is no measure: it leaps where the sum begins to saturate.
    drop = step.drop
    if resumes and BACKDROP.name in outputs:
        step = ColorStep(pair, color_at=_added_at)
    in_a: list[ir.Node] = []
    in_b: list[ir.Node] = []
    for c in range(4):
        a, b = (speed * slope[c] for speed, slope in zip(speeds, slopes, strict=True))
        # Simpson's rule, so that shading which the pixels resolve keeps its own derivative.
        shared = ir.select(outline | ~unbroken, 0.0, (b - a) * ir.select(at_jump, 0.5, 1 / 3))
        # `silhouettes` moves the step between two surfaces, and continues each to the midpoint by its limited slope.
        beside = ir.select(jumps, (shift - carried) * step.height[c], 0.0)
        for gains, side, part in ((in_a, 0, a + shared), (in_b, 1, b - shared)):
            broken = own[side] * (slopes[side][c] - step.slopes[side][c]) + beside
            gains.append(ir.select(unbroken, shift * drop[c] + part, broken))
    return pair.gains(jumps | outline | ((flow.present > 0.0) & ~cut), in_a, in_b)


@memoized
@stored
def _draw_kernel(kinds: tuple[JumpKind, ...], outputs: tuple[str, ...], is_encoded: bool, resumes: bool) -> ir.Kernel:
    """`outputs` names those of the draw's pixel kernel.

    A thread takes both pairs of its pixel. With jumps it takes one, since two would need too many of a GPU's registers.
    """
    pairs = [Pair.numbered(is_encoded, ir.LANE)] if kinds else Pair.both(is_encoded)
    return ir.Kernel("draw_edges", [gain for pair in pairs for gain in _gains(pair, kinds, outputs, resumes)])


def with_draw_edges(
    plan: Plan, outputs: dict[str, Slot], kinds: tuple[JumpKind, ...], encoded: int, resumes: bool
) -> Slot:
    """The colour among a pixel kernel's `outputs`, with the derivatives of the draw's own edges.

    `encoded` is the target's `encoded_samples`.
    """
    kernel, color = _draw_kernel(kinds, tuple(sorted(outputs)), bool(encoded), resumes), outputs["color"]
    lanes = math.prod(color.shape[1:3]) * (2 if kinds else 1)
    return corrected(plan, color, kernel, outputs, {"samples": encoded}, lanes)
