"""Which fragments each pass of a draw needs, and how a pixel goes through them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.render_state import Compare, Stencil
from diffshade.rendering.draw_state import PipelineState
from diffshade.rendering.fragment import merger
from diffshade.rendering.fragment.fragments import SurfacePoint
from diffshade.rendering.raster import Coverage, Winner
from diffshade.rendering.raster.results import KEYS, LAYERS, STARTS, comes_before, triangle_key
from diffshade.rendering.targets import Pixel


class Rasterization(NamedTuple):
    """One rasterization that the pixel kernel reads."""

    clip: ir.Buffer
    coverage: Coverage

    @property
    def buffers(self) -> list[ir.Buffer]:
        suffix = f"{self.clip.name}.{self.coverage.winner.name}.{self.coverage.cull:d}{self.coverage.depth_clip:d}"
        answers = (STARTS, LAYERS) if self.coverage.winner is Winner.ALL else (KEYS,)
        return [buffer._replace(name=f"{buffer.name}.{suffix}") for buffer in answers]


class Fragments:
    """The fragments of one pixel in one pass: at most one, or a loop over a list."""

    def __init__(self, rasterization: Rasterization) -> None:
        self.clip, self._buffers = rasterization.clip, rasterization.buffers
        self.comes_before = partial(comes_before, is_sorted=rasterization.coverage.is_sorted)
        self.loop: ir.Loop | None = None
        self.cursor: ir.Node | None = None  # the place in the list of all fragments
        if rasterization.coverage.winner is Winner.ALL:
            self.loop = ir.Loop()
            first, end = self.range_at(ir.THREAD)
            cursor = self.cursor = self.loop.carry(first)
            cursor.next, self.loop.condition = cursor + 1, cursor < end
            index, self.any = self.triangle_at(ir.THREAD, cursor), first < end
        else:
            index, self.any = self.winner_at(ir.THREAD)
        self.point = SurfacePoint(index, rasterization.clip, rasterization.coverage.batched)

    def winner_at(self, row: ir.Node) -> tuple[ir.Node, ir.Node]:
        """In a pass without lists: the triangle at any pixel, and whether there is one."""
        found = triangle_key(ir.load(self._buffers[0], row))
        return ir.maximum(found, 0), found >= 0

    def range_at(self, row: ir.Node) -> tuple[ir.Node, ir.Node]:
        """The cursor of any pixel's first fragment, and the one past its last."""
        if self.loop is None:
            return ir.const(0), ir.cast(self.winner_at(row)[1], ir.Type.INT)
        return ir.load(self._buffers[0], row), ir.load(self._buffers[0], row + 1)

    def triangle_at(self, row: ir.Node, cursor: ir.Node) -> ir.Node:
        return self.winner_at(row)[0] if self.loop is None else ir.load(self._buffers[1], cursor)

    def _if_any(self, value: ir.Node) -> ir.Node:
        return value.args[1] if value.op == ir.Op.SELECT and value.args[0] is self.any else value

    def fold(self, step: Callable[[Pixel], Pixel], start: Pixel) -> Pixel:
        """`start` after `step` has been applied for each fragment."""
        loop = self.loop
        state = {name: [self._if_any(value) for value in start[name]] for name in start}
        if loop is not None:
            state = {name: [loop.carry(value) for value in state[name]] for name in state}
        stepped = step(state)
        final: Pixel = {name: [] for name in start}
        for name in start:
            for initial, before, after in zip(start[name], state[name], stepped[name], strict=True):
                if loop is not None:
                    before.next = after
                ended = initial if after is before else after if loop is None else loop.result(before)
                final[name].append(ir.select(self.any, ended, initial))
        return final


def rasterizations_of(pipeline: PipelineState, clips: list[ir.Buffer]) -> list[Rasterization]:
    """A pass that tests against the depths that an earlier one wrote of the same triangles shares its winners."""
    found: list[Rasterization] = []
    covering: tuple[Rasterization, tuple[float, float]] | None = None
    for pass_, clip in zip(pipeline.passes, clips, strict=True):
        state = pass_.state
        batched = pipeline.stacked is not None
        nearest = Rasterization(
            clip, Coverage(Winner.NEAREST, state.cull, state.depth_clip, batched, pipeline.is_sorted)
        )
        plain = state.stencil == Stencil() and pass_.program.depth is None
        winner = merger.winner_of(pass_.program, state)
        if plain and covering == (nearest, state.offset) and state.depth_test in (Compare.LESS_EQUAL, Compare.EQUAL):
            winner = Winner.NEAREST
        elif plain and winner is Winner.NEAREST:
            covering = nearest, state.offset
        elif state.depth_write:
            covering = None
        found.append(
            Rasterization(clip, nearest.coverage._replace(winner=Winner.LAST if pipeline.disjoint else winner))
        )
    return found
