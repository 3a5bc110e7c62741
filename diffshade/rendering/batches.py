"""Which of a target's draws become one.

Every draw visits every pixel, so many small objects are drawn together where only meshes, numbers and texels differ.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from diffshade.compiler.render_state import Compare, Stencil
from diffshade.rendering.draw_state import PassDraw
from diffshade.rendering.draws import MOST_THREADS, Draw, attributes_of, rasterizations_of_draw, record_draw
from diffshade.rendering.fragment import merger
from diffshade.rendering.geometry.instances import JoinedParts, joined_textures
from diffshade.rendering.geometry.meshes import MeshPart
from diffshade.rendering.raster import Winner
from diffshade.rendering.targets import Target
from diffshade.rendering.texture.textures import BoundTexture
from diffshade.rendering.uniform_blocks import BlockWriter, is_array_block
from diffshade.runtime import Plan, Slot

FEWEST = 8  # objects in a batch; fewer are drawn one by one, which sums their gradients in registers
_SMALL = 1 << 18  # a batch may have this many vertices and triangles, or one of each for every pixel
_MOST_FRAGMENTS = 1 << 29  # that the lists of a blended batch could hold

_TEXELS_PER_PIXEL = 8  # copying a larger texture into a batch's would cost more than a draw of its own
_MOST_TEXELS = 1 << 27  # that a batch joins


class _Entry(NamedTuple):
    draw: Draw
    kind: Hashable  # equal for draws that can be one
    is_fixed: bool  # nothing in it has a derivative


class Batcher:
    """Records the draws of one frame."""

    def __init__(self, plan: Plan, table: BlockWriter, rasterizer: str, edges: bool) -> None:
        self._plan, self._table, self._rasterizer, self._edges = plan, table, rasterizer, edges
        self._joined: dict[Hashable, JoinedParts] = {}
        self._textures: dict[tuple[BoundTexture, ...], BoundTexture] = {}

    def record(self, target: Target, draws: Sequence[Draw]) -> Target:
        """`target` as if each of `draws` were drawn onto it in turn."""
        entries = [self._entry(target, draw) for draw in draws] if len(draws) >= FEWEST else []
        if max(Counter(entry.kind for entry in entries).values(), default=0) < FEWEST:
            return self._one_by_one(target, draws)
        samples = {entry.kind: entry.draw for entry in entries}
        writes = {kind: self._opaque_writes(target, draw) for kind, draw in samples.items()}
        for key, run in itertools.groupby(entries, key=lambda entry: writes[entry.kind] or entry.kind):
            target = (self._opaque if key in ("color", "depth") else self._layers)(target, list(run))
        return target

    def record_sorted(self, target: Target, draws: Sequence[Draw], places: Callable[[], Slot]) -> Target | None:
        """As `record`, with each view's order in the block `places`. None unless the draws can be one layered batch."""
        first, *others = draws[0].passes
        if others or merger.winner_of(first.program, first.state) is not Winner.ALL:
            return None
        if len({self._entry(target, draw).kind for draw in draws}) > 1 or self._runs(target, draws, layered=True)[1:]:
            return None
        return self._one_by_one(target, [self._joined_draw(draws)._replace(places=places())])

    def _texels_to_join(self, target: Target, texture: BoundTexture) -> int:
        """0 for a texture that only objects which share it can be batched with."""
        if not texture.texels or texture.texels.views > 1 or texture.sampler.channels == 1:
            return 0
        count, pixels = texture.levels[-1][0], target.size[0] * target.size[1] * self._table.views
        return count if count <= max(_TEXELS_PER_PIXEL * pixels, _SMALL) else 0

    def _entry(self, target: Target, draw: Draw) -> _Entry:
        """Objects with and without derivatives stay apart, so that a fit draws the latter only once."""
        attributes = attributes_of(draw.geometry, draw.passes)
        slots = [slot for _, _, slot in attributes]
        kind: list[Hashable] = [(semantic, name, slot.channels, slot.active) for semantic, name, slot in attributes]
        for pass_ in draw.passes:
            kind += [pass_.program, pass_.state, pass_.uniforms]
            for name, texture in pass_.textures.items():
                joins = self._texels_to_join(target, texture) and texture.texels
                kind.append((name, texture.sampler, joins.active) if joins else (name, texture))
            for name, (layout, slot) in pass_.blocks.items():
                stacks = self._table.holds(slot) and not is_array_block(name)
                kind.append((name, layout, slot.active, slot.views) if stacks else (name, slot))
                slots.append(slot)
            slots += [texture.texels for texture in pass_.textures.values() if texture.texels]
        is_plain = isinstance(draw.geometry, MeshPart) and draw.geometry.views == 1 and not draw.disjoint
        if draw.passes[0].code or draw.passes[0].program.stages or not is_plain:
            kind.append(draw.number)
        return _Entry(draw, tuple(kind), not any(slot.active for slot in slots))

    def _opaque_writes(self, target: Target, draw: Draw) -> str | None:
        """What a draw replaces wherever it is nearest, "color" or just "depth"; None if it does anything else."""
        first, *others = states = [pass_.state for pass_ in draw.passes]
        tested = first.depth_test is Compare.LESS_EQUAL and first.depth_write and first.stencil == Stencil()
        if not tested or not merger.replaces_color(first) or draw.passes[0].code:
            return None
        if others:
            rasterizations = rasterizations_of_draw(self._plan, replace(target, attachments={}), draw, self._edges)
            if [rasterization.coverage.winner for rasterization in rasterizations] != [Winner.NEAREST]:
                return None
            if any((state.stencil, state.offset) != (first.stencil, first.offset) for state in others):
                return None
        return "color" if all(first.color_mask) else None if any(any(state.color_mask) for state in states) else "depth"

    def _runs(self, target: Target, draws: Sequence[Draw], layered: bool) -> list[list[Draw]]:
        """Draws of one kind, cut wherever a batch would grow too large."""
        pixels, views = target.size[0] * target.size[1], self._table.views
        room = min(max(pixels, _SMALL), MOST_THREADS // views)
        most = _MOST_FRAGMENTS // (pixels * views) if layered else len(draws)
        chunks: list[list[Draw]] = []
        left, texels = 0, 0
        seen: set[BoundTexture] = set()
        for draw in draws:
            size = max(draw.geometry.vertex_count, draw.geometry.triangle_count)
            if size > left or len(chunks[-1]) >= most or texels > _MOST_TEXELS:
                chunks.append([])
                left, texels, seen = room, 0, set()
            chunks[-1].append(draw)
            new = {texture for pass_ in draw.passes for texture in pass_.textures.values()} - seen
            left, texels = left - size, texels + sum(self._texels_to_join(target, texture) for texture in new)
            seen |= new
        return chunks

    def _chunks(self, target: Target, draws: Sequence[Draw], layered: bool) -> Iterator[list[Draw]]:
        """Those of `_runs` that are worth joining; the other draws singly."""
        for chunk in self._runs(target, draws, layered):
            yield from [chunk] if len(chunk) >= FEWEST else ([draw] for draw in chunk)

    def _opaque(self, target: Target, entries: Sequence[_Entry]) -> Target:
        """The nearest wins in any order. Between equal depths the attachment `order` keeps that of the scene."""
        kinds: dict[Hashable, list[Draw]] = {}
        for entry in sorted(entries, key=lambda entry: not entry.is_fixed):
            kinds.setdefault(entry.kind, []).append(entry.draw)
        chunks: list[list[Draw]] = []
        for draws in kinds.values():
            first = draws[0].passes[0]
            chunks += self._chunks(target, draws, merger.winner_of(first.program, first.state) is Winner.ALL)
        if len(chunks) == len(entries):
            return self._one_by_one(target, [entry.draw for entry in entries])
        numbers = [draw.number for chunk in chunks for draw in chunk]
        reordered = numbers != sorted(numbers) and any(entries[0].draw.passes[0].state.color_mask)
        target = self._one_by_one(target, [self._joined_draw(chunk)._replace(reordered=reordered) for chunk in chunks])
        return replace(target, attachments={name: slot for name, slot in target.attachments.items() if name != "order"})

    def _layers(self, target: Target, entries: Sequence[_Entry]) -> Target:
        """The fragments of one pass merge in the order of their triangles, and so of their objects."""
        draws = [entry.draw for entry in entries]
        if len(draws[0].passes) > 1:
            return self._one_by_one(target, draws)
        return self._one_by_one(target, [*map(self._joined_draw, self._chunks(target, draws, layered=True))])

    def _one_by_one(self, target: Target, draws: Sequence[Draw]) -> Target:
        for draw in draws:
            target = record_draw(self._plan, self._rasterizer, target, draw, self._edges)
        return target

    def _texture(self, textures: Sequence[BoundTexture]) -> BoundTexture:
        if len(set(key := tuple(textures))) > 1 and key not in self._textures:
            self._textures[key] = joined_textures(self._plan, textures)
        return self._textures.get(key, textures[0])

    def _joined_draw(self, draws: Sequence[Draw]) -> Draw:
        first = draws[0]
        if len(draws) == 1:
            return first
        parts = tuple([draw.geometry for draw in draws if isinstance(draw.geometry, MeshPart)])
        delays = tuple([draw.number - first.number for draw in draws])
        if (parts, delays) not in self._joined:
            self._joined[parts, delays] = JoinedParts(self._plan, parts, delays)
        passes: list[PassDraw] = []
        stacked: set[Slot] = set()
        for alike in zip(*(draw.passes for draw in draws), strict=True):
            blocks = dict(alike[0].blocks)
            for name, block in alike[0].blocks.items():
                slots = tuple([pass_.blocks[name].slot for pass_ in alike])
                if len(set(slots)) > 1:
                    blocks[name] = block._replace(slot=self._table.stacked(slots))
                    stacked.add(blocks[name].slot)
            textures = {name: self._texture([pass_.textures[name] for pass_ in alike]) for name in alike[0].textures}
            passes.append(alike[0]._replace(blocks=blocks, textures=textures))
        return first._replace(geometry=self._joined[parts, delays], passes=passes, stacked=frozenset(stacked))
