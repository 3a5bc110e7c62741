"""Edges as they show once a tone curve, a clamp or the sRGB encoding has been applied to the picture.

Backpropagation multiplies what an edge adds to a pixel by the curve's slope there, which is zero where a colour
saturates. Yet an edge that crosses samples changes the pixel by a whole step: to what it would be if each of its
samples took the colour of the next one. So what edges add is split into shares of the steps in the four directions.
Those go round the curve, and add the same shares of the finished steps.

A target that `has_curve` keeps what edges have added in the attachment "edges". Later draws dim or hide that as they do
the colour, and take it along from a copy of the target, as a resolve or a refraction does.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.compiler.ir.forward import tangents
from diffshade.rendering.draw_state import PassState
from diffshade.rendering.edges.draw_edges import COLOR_DDX_DDY, FLOW
from diffshade.rendering.edges.encoding import srgb_slope
from diffshade.rendering.edges.pairs import CORRECTION, Pair, corrected, fixed_row
from diffshade.rendering.raster.triangles import HEIGHT, WIDTH
from diffshade.rendering.targets import Target, attachment_buffer
from diffshade.runtime import Plan, Slot

_COLOR, _EDGES = map(attachment_buffer, ("color", "edges"))
_EARLIER, _EDGED, _SAMPLES, _SHARES = (ir.Buffer(name, 4) for name in ("earlier", "edged", "samples", "shares"))
_IS_LARGE = ir.Buffer("is_large", 1, ir.Type.INT)  # whether a pixel has any shares
_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1))
_SHIFTED = [ir.Buffer(f"shifted{index}", 4) for index in range(len(_DIRECTIONS))]
# Relative steps up to which the slope will do. Between two pixels, a vignette or a glow differs too, and would count.
_SMALL_STEP, _SMALL_STEP_OF_SAMPLES = 0.2, 0.02
_DAMPING = 1e-4  # so steps whose colours differ by a hundredth are told apart, and float32 keeps three digits
_DARK = 0.003  # the end of the sRGB curve's linear part


@memoized
def _adding_kernel(has_earlier: bool, has_flow: bool) -> ir.Kernel:
    added = [a - b for a, b in zip(ir.load_row(_EDGED, ir.THREAD), ir.load_row(_COLOR, ir.THREAD), strict=True)]
    if has_earlier:
        added = [a + b for a, b in zip(added, ir.load_row(_EARLIER, ir.THREAD), strict=True)]
    if has_flow:
        # `draw_edges` adds only what the slopes of a moving surface leave unexplained. Together they are steps.
        (right, up), slopes = ir.load_row(FLOW, ir.THREAD), fixed_row(COLOR_DDX_DDY, ir.THREAD)
        added = [part - right * slopes[c] + up * slopes[4 + c] for c, part in enumerate(added)]
    return ir.Kernel("add_edges", [ir.store(_EDGES, [*map(ir.tangent_only, added)])])


def with_edges_of(plan: Plan, edged: Slot, slots: dict[str, Slot]) -> Slot:
    """The attachment "edges" among `slots`, if any, plus the derivatives that `edged` has beyond their colour's."""
    views, height, width, _ = edged.shape
    kernel = _adding_kernel(_EDGES.name in slots, FLOW.name in slots)
    slots = slots | {_EDGED.name: edged} | ({_EARLIER.name: slots[_EDGES.name]} if _EDGES.name in slots else {})
    return plan.launch(kernel, views, height * width, slots, rows=(height, width))[_EDGES.name]


def edges_in_copies(pass_: PassState, color: ir.Vector) -> list[ir.Node]:
    """Zero, with the part of the colour's derivative that comes from the edges in copies of a target."""
    textures, seeds = {name for _, name, sampler in pass_.textures if sampler.keeps_edges and not sampler.joined}, {}
    for node in ir.ordered(color) if textures else ():
        if node.op == ir.Op.LOAD and node.attr[0].name in textures:
            buffer, channel = node.attr[:2]
            seeds[node] = ir.tangent_only(ir.load(ir.Buffer(f"{buffer.name}.edges", 4), node.args[0], channel))
    return tangents(color, seeds) if seeds else [ir.ZERO] * len(color)


def _sample_row(factor: int, right: int, down: int) -> ir.Node:
    """Of the sample so far from the first of the thread's pixel, held inside the picture."""
    row = ir.LANE / WIDTH
    column, height, width = ir.LANE - row * WIDTH, HEIGHT * factor, WIDTH * factor
    x, y = ir.clamp(column * factor + right, 0, width - 1), ir.clamp(row * factor + down, 0, height - 1)
    return (ir.BATCH * height + y) * width + x


@memoized
@stored
def _shifting_kernel(factor: int) -> ir.Kernel:
    """The picture as it would be resolved from samples that lie one further in each direction."""
    own, writes = fixed_row(_COLOR, ir.THREAD), []
    for buffer, (right, down) in zip(_SHIFTED, _DIRECTIONS, strict=True):
        # One line of samples enters the pixel, and one leaves it.
        entering, leaving = (
            [fixed_row(_SAMPLES, _sample_row(factor, *((at, i) if right else (i, at)))) for i in range(factor)]
            for at in ((factor, 0) if right + down > 0 else (-1, factor - 1))
        )
        steps = (ir.total(a[c] - b[c] for a, b in zip(entering, leaving, strict=True)) for c in range(4))
        writes.append(ir.store(buffer, [mean + step / float(factor**2) for mean, step in zip(own, steps, strict=True)]))
    return ir.Kernel("shifted_pictures", writes)


def _steps(factor: int, is_encoded: bool = False) -> list[list[ir.Node]]:
    """From the thread's pixel in each direction, in the terms of the stored picture if that `is_encoded`."""

    def color(buffer: ir.Buffer, row: ir.Node = ir.THREAD) -> list[ir.Node]:
        rgb = fixed_row(buffer, row)[:3]
        return [ir.linear_to_srgb(ir.maximum(channel, 0.0)) for channel in rgb] if is_encoded else rgb

    ends = map(color, _SHIFTED) if factor > 1 else (color(_COLOR, Pair(False).at(*way)) for way in _DIRECTIONS)
    return [[b - a for a, b in zip(color(_COLOR), end, strict=True)] for end in ends]


def _has_large_step(factor: int) -> ir.Node:
    small = _SMALL_STEP if factor == 1 else _SMALL_STEP_OF_SAMPLES
    limits = [ir.maximum(abs(channel), _DARK) * small for channel in fixed_row(_COLOR, ir.THREAD)[:3]]
    return ir.any_of(abs(part) > limit for step in _steps(factor) for part, limit in zip(step, limits, strict=True))


def _solved(matrix: list[list[ir.Node]], values: list[ir.Node]) -> list[ir.Node]:
    """Gaussian elimination, which a positive definite matrix allows without pivoting."""
    if not values:
        return []
    (pivot, *first), ratios = matrix[0], [row[0] / matrix[0][0] for row in matrix[1:]]
    smaller = [
        [a - b * ratio for a, b in zip(row[1:], first, strict=True)]
        for row, ratio in zip(matrix[1:], ratios, strict=True)
    ]
    rest = _solved(smaller, [value - values[0] * ratio for value, ratio in zip(values[1:], ratios, strict=True)])
    return [(values[0] - ir.dot(first, rest)) / pivot, *rest]


@memoized
@stored
def _sharing_kernel(factor: int) -> ir.Kernel:
    """The least shares of its four steps that make up what edges add to a pixel: weighted, damped least squares.

    An edge that crosses more samples has a longer step, but no greater share of it. Steps too short to be those
    of even one sample are shading, and are left smaller shares.
    """
    steps, added = _steps(factor), ir.load_row(_EDGES, ir.THREAD)[:3]
    lengths = [ir.length(step) for step in steps]
    shortest = functools.reduce(ir.maximum, lengths) / float(factor)
    weighted = [
        [part / ir.maximum(length, shortest) for part in step] for step, length in zip(steps, lengths, strict=True)
    ]
    gram = ir.matmul(ir.transpose(steps), weighted)
    damping = ir.total(gram[c][c] for c in range(3)) * _DAMPING
    damped = [[entry + damping if i == j else entry for j, entry in enumerate(row)] for i, row in enumerate(gram)]
    shares = ir.transform(weighted, _solved(damped, added))
    is_large = _has_large_step(factor)
    kept = [ir.tangent_only(ir.select(is_large, share, 0.0)) for share in shares]
    writes = [ir.store(_SHARES, kept), ir.store(_IS_LARGE, [ir.cast(is_large, ir.Type.INT)])]
    return ir.Kernel("edge_shares", writes, is_sparse=True)


@memoized
@stored
def _stepping_kernel(factor: int, is_encoded: bool, sign: float) -> ir.Kernel:
    """Adds those shares of a picture's steps to it, or takes them out."""
    shares, gains = ir.load_row(_SHARES, ir.THREAD), []
    for own, *steps in zip(fixed_row(_COLOR, ir.THREAD), *_steps(factor, is_encoded), strict=False):
        gains.append(ir.tangent_only(ir.dot(shares, steps) * (sign / srgb_slope(own) if is_encoded else sign)))
    where = ir.not_equal(ir.load(_IS_LARGE, ir.THREAD), 0)
    return ir.Kernel("edge_steps", [ir.accumulate(CORRECTION, [*gains, ir.ZERO], ir.THREAD, where)])


def through_curve(
    plan: Plan, picture: Target, samples: Slot, edges: Slot, curve: Callable[[Target], Target], is_encoded: bool
) -> Slot:
    """The colours that `curve` makes of a picture's. It must not move any pixel. The result `is_encoded` later, or not.

    The picture is the mean of squares of `samples`, and `edges` is its attachment of that name.
    """
    color, (height, width) = picture.attachments["color"], picture.size
    factor, size = samples.shape[1] // height, {"height": height, "width": width}

    def launch(kernel: ir.Kernel, slots: dict[str, Slot]) -> dict[str, Slot]:
        return plan.launch(kernel, color.views, height * width, {"color": color} | slots, size, picture.size)

    def curved(colors: Slot) -> Slot:
        return curve(replace(picture, attachments={"color": colors})).attachments["color"]

    shifted = launch(_shifting_kernel(factor), {"samples": samples}) if factor > 1 else {}
    shares = launch(_sharing_kernel(factor), shifted | {"edges": edges})
    slots = {"color": color} | shifted | shares
    finished = curved(corrected(plan, color, _stepping_kernel(factor, False, -1.0), slots, {}))
    slots = {"color": finished} | {name: curved(colors) for name, colors in shifted.items()} | shares
    return corrected(plan, finished, _stepping_kernel(factor, is_encoded, 1.0), slots, {})
