"""The derivatives of silhouettes that a program sees in a camera's depth texture.

A program is far from linear in depth, so the mean of two depths says nothing about an edge between them. Instead, a
texel at an edge holds the depth beyond it, the program runs again with that, and the two results share the pixel.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.rendering.draw_state import PassState
from diffshade.rendering.edges.jumps import UserLoops
from diffshade.rendering.edges.pairs import fixed_row
from diffshade.rendering.edges.silhouettes import with_surface_edges
from diffshade.rendering.fragment.fragments import COLUMN, ROW
from diffshade.rendering.fragment.merger import DEPTH_TOLERANCE, Fragment
from diffshade.rendering.raster.triangles import HEIGHT, WIDTH
from diffshade.rendering.targets import Occluder, attachment_buffer
from diffshade.runtime import Plan, Slot
from diffshade.runtime.geometry import step_of

_MOST_SINGLE_RUNS = 9  # enough for a filter of 3 by 3 reads


class Alternative(NamedTuple):
    """What a fragment would be beyond an edge."""

    fragment: Fragment
    found: ir.Node
    share: ir.Node  # of the pixel, tangent-only


@memoized
@stored
def _beyond_kernel() -> ir.Kernel:
    """A texel's depth, and the step to the neighbour that its slopes explain least; 0 if they explain all."""
    depth_plane = attachment_buffer("depth_plane")
    depth, *slopes = fixed_row(depth_plane, ir.THREAD)
    step, least = ir.ZERO, ir.total(map(abs, slopes)) * 2.0 + 4 * DEPTH_TOLERANCE
    for across, down in ((-1, 0), (1, 0), (0, -1), (0, 1)):
        lane = ir.clamp(ROW + down, 0, HEIGHT - 1) * WIDTH + ir.clamp(COLUMN + across, 0, WIDTH - 1)
        change = ir.detach(ir.load(depth_plane, ir.THREAD - ir.LANE + lane)) - depth
        step = ir.select(abs(change) > ir.maximum(abs(step), least), change, step)
    return ir.Kernel("beyond", [ir.store(attachment_buffer("color"), [depth, step, ir.ZERO, ir.ZERO])])


def depths_beyond(plan: Plan, attachments: dict[str, Slot], occluders: Sequence[Occluder]) -> Slot:
    """The rows of `_beyond_kernel`, whose depths have the derivatives of the edges alone."""
    views, height, width, _ = attachments["depth_plane"].shape
    size = {"height": height, "width": width}
    steps = plan.launch(_beyond_kernel(), views, height * width, attachments, size, (height, width))
    return with_surface_edges(plan, attachments | steps, occluders)


def _summed(value: ir.Node) -> ir.Node:
    """Over all iterations of the user's loops in which it varies."""
    innermost = UserLoops(ir.ordered([value])).around(value)
    return value if innermost is None else _summed(ir.sum_over(innermost, value))


class _Rerun:
    """One more run of a program, in which some reads see beyond the edges that step towards `side`, or any if 0."""

    def __init__(self, loads: Sequence[ir.Node], side: int, shown: ir.Node | None) -> None:
        self._loads, self._side, self._shown = loads, side, shown

    def _step(self, texture: str, row: ir.Node) -> ir.Node:
        step = ir.detach(ir.load(_beyond(texture), row, 1))
        if self._side:
            step = ir.select(step * float(self._side) > 0.0, step, 0.0)
        return step if self._shown is None else ir.select(step * _own_step(texture, self._shown) > 0.0, 0.0, step)

    def _rule(self, node: ir.Node, args: tuple[ir.Node, ...]) -> ir.Node | None:
        return ir.load(node.attr[0], args[0]) + self._step(node.attr[0].name, args[0]) if node in self._loads else None

    def alternative(self, fragment: Fragment, index: ir.Node) -> Alternative:
        count = share = ir.ZERO
        for load in self._loads:
            texture, row = load.attr[0].name, load.args[0]
            step = self._step(texture, row)
            at_edge = ir.not_equal(step, 0.0)
            count += _summed(ir.as_float(at_edge))
            share += _summed(ir.tangent_only(ir.load(_beyond(texture), row)) * ir.select(at_edge, 1.0 / step, 0.0))
        *color, discard, depth = ir.Rewriter(self._rule, {index: index}).all(_outputs(fragment))
        other = fragment._replace(color=color, discard=discard, depth=depth)
        return Alternative(other, count > 0.0, ir.tangent_only(share) / ir.maximum(count, 1.0))


def _beyond(texture: str) -> ir.Buffer:
    return ir.Buffer(f"{texture}.beyond", 4)


def _outputs(fragment: Fragment) -> list[ir.Node]:
    return [*fragment.color, fragment.discard, fragment.depth]


def _own_step(texture: str, shown: ir.Node) -> ir.Node:
    """The step at the pixel's own texel, if that has the depth `shown`; else 0."""
    aligned = ir.equal(ir.parameter(f"{texture}.width"), WIDTH) & ir.equal(ir.parameter(f"{texture}.height"), HEIGHT)
    row = ir.BATCH * ir.parameter(step_of(texture)) + ir.select(aligned, ir.LANE, 0)
    depth, step = fixed_row(_beyond(texture), row)[:2]
    return ir.select(aligned & (abs(depth - ir.detach(shown)) <= 4 * DEPTH_TOLERANCE), step, 0.0)


def alternatives_of(
    pass_state: PassState, fragment: Fragment, index: ir.Node, shown: ir.Node | None
) -> list[Alternative]:
    """For the reads of depth textures whose edges move. `index` is the fragment's triangle.

    `shown` is the depth of an opaque surface under a blended fragment. Its edges move all that is drawn over them.
    """
    textures = {name for _, name, sampler in pass_state.textures if sampler.has_edges}
    order = ir.ordered(_outputs(fragment)) if textures else []
    loops = UserLoops(order)
    loads = [node for node in order if node.op == ir.Op.LOAD and node.attr[0].name in textures]
    single = [load for load in loads if loops.around(load) is None][:_MOST_SINGLE_RUNS]
    # The others share two runs. The two sides of an edge would cancel in one.
    others = [load for load in loads if load not in single]
    runs = [_Rerun([load], 0, shown) for load in single] + [_Rerun(others, side, shown) for side in (-1, 1) if others]
    return [run.alternative(fragment, index) for run in runs]
