"""Textures as kernels see them, and the steps that prepare a scene's textures."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.rendering.tables import bind_table
from diffshade.rendering.texture.mipmaps import Size, level_sizes, plain_levels, record_levels
from diffshade.runtime import Plan, Slot
from diffshade.runtime.autodiff.kernels import padded
from diffshade.runtime.geometry import step_of
from diffshade.runtime.plan import constant_table
from diffshade.scene import Texture


class Sampler(NamedTuple):
    """All that shapes the code of a texture read."""

    shape: ir.TextureShape = "2d"
    filter: str = "bilinear"
    wrap: tuple[str, ...] = ("clamp",) * 3
    mipmaps: bool = False
    channels: int = 4  # of its buffer: 1 for depth, more for features
    soft: bool = False  # comparisons use a wider filter
    constant: tuple[float, ...] | None = None  # the one colour of a texture without texels
    moving: bool = False  # a shadow map with the `parts` that say where its casters end, and how they move
    keeps_edges: bool = False  # a copy of a target, with its attachment "edges" as a part
    has_edges: bool = False  # has the part "beyond": the depths beyond its moving edges
    joined: bool = False  # its buffer holds a texture for each object of a batch
    width: int = 4  # the channels that a read has; those of features are filled up to a multiple of four


class BoundTexture(NamedTuple):
    sampler: Sampler
    texels: Slot | None = None
    size: Size = (1, 1, 1)
    level_count: int | None = 1  # None is all of them
    parts: tuple[tuple[str, Slot], ...] = ()  # further buffers, by name
    tables: tuple[Slot, Slot] | None = None  # if it is joined: each object's place in it, and all levels

    @property
    def levels(self) -> tuple[tuple[int, int, int, int], ...]:
        return level_sizes(self.size, self.sampler.shape, self.level_count)

    def bind(self, name: str, plan: Plan, slots: dict[str, Slot], parameters: dict[str, int]) -> None:
        """Adds what `sampling.TextureCode` of this name reads."""
        if self.texels is None:
            return
        levels, slots[name] = self.levels, self.texels
        if self.tables:
            slots[f"{name}.places"], slots[f"{name}.levels"] = self.tables
            return
        if self.sampler.mipmaps:
            slots[f"{name}.levels"] = plan.input(_level_table(levels))
        slots.update({f"{name}.{part}": slot for part, slot in self.parts})
        parameters[f"{name}.width"], parameters[f"{name}.height"], parameters[f"{name}.depth"] = self.size
        parameters[f"{name}.last_level"] = len(levels) - 2
        parameters[step_of(name)] = levels[-1][0] if self.texels.views > 1 else 0


_level_table = functools.lru_cache(maxsize=1024)(constant_table)


@functools.cache
def _decoding(channels: int, srgb: bool, normal_map: bool) -> ir.Kernel:
    stored = ir.load_row(ir.Buffer("stored", channels), ir.THREAD)
    row = ir.BATCH * ir.parameter("texel_count") + ir.LANE
    if channels > 4:
        features = stored + [ir.ZERO] * (padded(channels) - channels)
        return ir.Kernel("decode", [ir.store(ir.Buffer("texels", len(features)), features, row)])
    color = stored[:3] if channels > 2 else [stored[0]] * 3 if channels == 1 else [*stored, ir.ZERO]
    alpha = stored[3] if channels == 4 else ir.ONE
    if normal_map:  # Unity's desktop packing
        color, alpha = [ir.ONE, color[1], ir.ONE], color[0]
    elif srgb:
        color = [ir.srgb_to_linear(channel) for channel in color]
    return ir.Kernel("decode", [ir.store(ir.Buffer("texels", 4), [*color, alpha], row)])


def with_levels(plan: Plan, texels: Slot, size: Size, count: int | None) -> Slot:
    """A rendered picture in the layout of `mipmaps`."""
    if (total := plain_levels(size, "2d", count)[-1][0]) > math.prod(size):
        texels = _decoded(plan, texels, math.prod(size), total, srgb=False, normal_map=False)
    return record_levels(plan, texels, "2d", size, count)


def _decoded(plan: Plan, stored: Slot, count: int, total: int, srgb: bool, normal_map: bool) -> Slot:
    """The first `count` of `total` texels in each view."""
    texels = Slot(channels := padded(stored.channels), stored.views, shape=(stored.views, total, channels))
    kernel = _decoding(stored.channels, srgb, normal_map)
    return plan.launch(
        kernel, stored.views, count, {"stored": stored}, {"texel_count": total}, outputs={"texels": texels}
    )["texels"]


def bind_texture(plan: Plan, texture: Texture, linear: bool, views: int) -> BoundTexture:
    """Expanded to RGBA, decoded if the colour space is `linear`, and with its mip levels."""
    texture.check_shape()
    shape: ir.TextureShape = texture.shape_kind  # type: ignore[assignment]
    *layers, height, width, channels = texture.shape
    size, count = (width, height, layers[0] if layers else 1), None if texture.mipmaps else 1
    texels, total = bind_table(plan, "a texture", texture.pixels, views), plain_levels(size, shape, count)[-1][0]
    srgb = linear and texture.srgb and channels <= 4
    if channels % 4 or srgb or texture.normal_map or total > math.prod(size) or shape == "cube":
        texels = _decoded(plan, texels, math.prod(size), total, srgb, texture.normal_map)
        texels = record_levels(plan, texels, shape, size, count)
        texels.is_shared = True
    sampler = Sampler(shape, texture.filter, texture.wrap, texture.mipmaps, padded(channels), width=max(channels, 4))
    return BoundTexture(sampler, texels, size, count)
