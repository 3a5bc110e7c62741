"""Texture filtering, written out in the IR. It follows OpenGL, with exact screen derivatives.

Mip levels are those of Williams, "Pyramidal Parametrics" (1983). Comparisons are percentage-closer filtering: Reeves,
Salesin and Cook, "Rendering Antialiased Shadows with Depth Maps" (1987).
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.rendering.texture.cubes import CubeFace
from diffshade.rendering.texture.textures import Sampler
from diffshade.runtime.geometry import step_of

_INT = ir.Type.INT
_FARTHEST = 2.0**30  # texels; infinite and NaN coordinates read a texel too
_STOCK_SIDE = 4.0  # texels, as the size of a texture of one colour is reported
_MEASURES = ("width", "height", "depth", "last_level")
_COORDINATES = {"2d": 2, "3d": 3, "cube": 3, "array": 3}
_INLINE_FILTERS = {"point": "point", "trilinear": "trilinear", "linear": "bilinear"}
_INLINE_WRAPS = {"mirroronce": "mirror_once", "mirror": "mirror", "repeat": "repeat", "clamp": "clamp"}


def inline_sampler(name: str, base: Sampler) -> Sampler:
    """The state that Unity reads out of a sampler's name, such as `my_point_clampU_repeatV_sampler`."""
    name = name.lower()
    filter = next((mode for word, mode in _INLINE_FILTERS.items() if word in name), base.filter)
    common = next((mode for word, mode in _INLINE_WRAPS.items() if word in name), None)
    wrap = (
        next((mode for word, mode in _INLINE_WRAPS.items() if word + axis in name), common or own)
        for axis, own in zip("uvw", base.wrap, strict=True)
    )
    return base._replace(filter=filter, wrap=tuple(wrap))


class _MipLevel(NamedTuple):
    first: ir.Node
    size: Sequence[ir.Node]  # width, height, depth


class _Tap(NamedTuple):
    row: ir.Node
    weight: ir.Node


def _wrapped(first: ir.Node, count: int, size: ir.Node, mode: str) -> list[ir.Node]:
    """The texels for `count` neighbours from the whole number `first` on."""
    if mode in ("repeat", "mirror"):
        # Only the first texel takes a remainder; its neighbours count on from it. A mirror folds a double period.
        period = size if mode == "repeat" else size * 2
        length = ir.as_float(period)
        inside = first - length * ir.floor((first + 0.5) * (1.0 / length))
        indices = [ir.clamp(ir.cast(inside, _INT), 0, period - 1)]
        while len(indices) < count:
            indices.append(ir.select(indices[-1] + 1 < period, indices[-1] + 1, 0))
        return indices if mode == "repeat" else [ir.minimum(index, period - 1 - index) for index in indices]
    places = [first + float(i) for i in range(count)]
    if mode == "mirror_once":
        places = [ir.maximum(place, -1.0 - place) for place in places]
    return [ir.clamp(ir.cast(place, _INT), 0, size - 1) for place in places]


def _axis_weights(place: ir.Node, count: int) -> tuple[ir.Node, list[ir.Node]]:
    """The first of `count` texels around `place`, and their weights: a box, a tent, or a wide tent."""
    place = ir.clamp(place, -_FARTHEST, _FARTHEST)
    if count == 1:
        return ir.floor(place), [ir.ONE]  # not detached: the border between texels is a jump
    first = ir.floor(ir.detach(place - 0.5))
    t = place - 0.5 - first
    if count == 2:
        return first, [1.0 - t, t]
    return first - 1.0, [(1.0 - t) * 0.25, (2.0 - t) * 0.25, (1.0 + t) * 0.25, t * 0.25]


def _summing_to_one(taps: Sequence[_Tap]) -> list[ir.Node]:
    """Their weights, rounded so that white filters to exactly 1, as on a GPU. Shaders rely on it: `clip(mask - 1)`."""
    *weights, last = (tap.weight for tap in taps)
    if not weights:
        return [last]
    rest = 1.0 - ir.total(weights)
    return [*weights, ir.select(ir.detach(rest) < 0.0, last, rest)]


def light_of(taps: Sequence[tuple[ir.Node, ir.Node, ir.Node]]) -> ir.Node:
    """The result of a comparison, from its `lit_taps`."""
    return ir.total(weight * lit for _, weight, lit in taps)


class TextureCode:
    """Reads of the texture that is bound under `name`. `instance_id` is the object's place in a batch."""

    def __init__(self, name: str, sampler: Sampler, instance_id: ir.Node | None = None) -> None:
        self.name, self.sampler = name, sampler
        self.buffer = ir.Buffer(name, sampler.channels)
        if sampler.joined and instance_id is not None:
            place = ir.load_row(ir.Buffer(f"{name}.places", 8, _INT), instance_id)
        else:
            measures = [ir.parameter(f"{name}.{measure}") for measure in _MEASURES]
            place = [ir.BATCH * ir.parameter(step_of(name)), *measures, ir.const(0)]
        first, *size, self._last_level, self._first_level = place[:6]
        self._base = _MipLevel(first, size)

    def size(self, level: ir.Node = ir.ZERO) -> list[ir.Node]:
        """Width, height, depth and the number of levels."""
        if self.sampler.constant is not None:
            return [ir.const(_STOCK_SIDE), ir.const(_STOCK_SIDE), ir.ONE, ir.ONE]
        return [ir.as_float(count) for count in (*self._level(ir.cast(level, _INT)).size, self._last_level + 1)]

    def _level(self, index: ir.Node) -> _MipLevel:
        if not self.sampler.mipmaps or index is ir.const(0):
            return self._base
        row = self._first_level + ir.clamp(index, 0, self._last_level)
        first, *size = ir.load_row(ir.Buffer(f"{self.name}.levels", 4, _INT), row)
        return _MipLevel(self._base.first + first, size)

    def _texel(self, row: ir.Node) -> list[ir.Node]:
        return (
            [*ir.load_row(self.buffer, row), ir.ZERO, ir.ZERO, ir.ONE][:4]
            if self.sampler.channels == 1
            else ir.load_row(self.buffer, row)
        )

    def taps(
        self, level: _MipLevel, place: ir.Vector, layer: ir.Node, count: int, offset: Sequence[int] = ()
    ) -> list[_Tap]:
        """The texels under a filter `count` wide. `place` has 2 or 3 coordinates in 0..1."""
        border = int(self.sampler.shape == "cube")
        sides = [side + 2 * border for side in level.size[:2]] + [level.size[2]]
        # The filter is separable: texels and weights along each axis, then their products. Row 0 is on top.
        axes = []
        for axis, coordinate in enumerate(place):
            shift = border + (offset[axis] if axis < len(offset) else 0)
            first, weights = _axis_weights(coordinate * ir.as_float(level.size[axis]) + float(shift), count)
            indices = _wrapped(first, count, sides[axis], "clamp" if border else self.sampler.wrap[axis])
            axes.append(list(zip(indices, weights, strict=True)))
        if len(axes) == 2:
            axes.append([(layer, ir.ONE)])
        return [
            _Tap(level.first + ((z * sides[1] + (sides[1] - 1 - y)) * sides[0]) + x, wz * wy * wx)
            for (z, wz), (y, wy), (x, wx) in itertools.product(*axes[::-1])
        ]

    def locate(self, coordinates: ir.Vector) -> tuple[ir.Vector, ir.Node, CubeFace | None]:
        """The coordinates that are filtered over, and the layer or face."""
        if self.sampler.shape == "cube":
            face = CubeFace(coordinates)
            return face.uv, face.index, face
        if self.sampler.shape == "array":
            layer = ir.cast(ir.floor(coordinates[2] + 0.5), _INT)
            return coordinates[:2], ir.clamp(layer, 0, self._base.size[2] - 1), None
        return coordinates, ir.const(0), None

    def _footprint(self, derivatives: Sequence[ir.Vector], face: CubeFace | None, axes: int) -> ir.Node:
        """The level at which one pixel covers one texel, along the longer of ddx and ddy of the coordinates."""
        lengths = []
        for derivative in derivatives:
            parts = face.face_step(derivative) if face else derivative[:axes]
            texels = [part * ir.as_float(side) for part, side in zip(parts, self._base.size, strict=False)]
            lengths.append(ir.dot(texels, texels))
        return ir.log2(ir.maximum(*lengths)) * 0.5

    def _fetch(self, coordinates: ir.Vector, level_index: ir.Node, offset: Sequence[int]) -> list[ir.Node]:
        """One texel, unfiltered; 0 outside the texture."""
        index = ir.cast(level_index, _INT)
        level = self._level(index)
        asked = [
            ir.cast(c, _INT) + shift for c, shift in zip((*coordinates, ir.ZERO)[:3], (*offset, 0, 0, 0), strict=False)
        ]
        x, y, z = held = [ir.clamp(place, 0, side - 1) for place, side in zip(asked, level.size, strict=True)]
        inside = ir.all_of(map(ir.equal, asked, held)) & (index >= 0) & (index <= self._last_level)
        texel = self._texel(level.first + (z * level.size[1] + (level.size[1] - 1 - y)) * level.size[0] + x)
        return [ir.select(inside, channel, 0.0) for channel in texel]

    def lit_taps(
        self, place: ir.Vector, layer: ir.Node, depth: ir.Node, offset: Sequence[int]
    ) -> list[tuple[ir.Node, ir.Node, ir.Node]]:
        """The taps of a comparison: row, weight, and 1 if `depth` passes, else 0."""
        depth = ir.detach(ir.saturate(depth))
        taps = self.taps(self._base, place, layer, 4 if self.sampler.soft else 2, offset)
        return [(row, weight, ir.as_float(depth <= ir.detach(ir.load(self.buffer, row)))) for row, weight in taps]

    def read(self, read: ir.TextureRead, operands: ir.Vector, in_pixel: bool) -> list[ir.Node]:
        """The channels of a `sample` node: four, unless the texture has more."""
        sampler = self.sampler
        if read.mode == "size":
            return self.size(operands[0])
        if sampler.constant is not None:
            texel = [ir.const(float(channel)) for channel in sampler.constant]
            return [ir.as_float(ir.saturate(operands[-1]) <= texel[0])] * 4 if read.mode == "compare" else texel
        count = _COORDINATES[read.shape]
        coordinates, rest = operands[:count], operands[count:]
        if read.mode == "load":
            return self._fetch(coordinates, rest[0], read.offset)
        place, layer, face = self.locate(coordinates)
        if read.mode == "compare":
            return [light_of(self.lit_taps(place, layer, rest[0], read.offset))] * 4

        def at_level(index: ir.Node) -> list[ir.Node]:
            taps = self.taps(self._level(index), place, layer, 1 if sampler.filter == "point" else 2, read.offset)
            return ir.transform(ir.transpose([self._texel(tap.row) for tap in taps]), _summing_to_one(taps))

        if not sampler.mipmaps:
            return at_level(ir.const(0))
        # The level of detail is given, or follows from given derivatives, or from the pixel's own plus a bias.
        level = rest[0]
        if read.mode == "grad":
            level = self._footprint([rest[: len(rest) // 2], rest[len(rest) // 2 :]], face, len(place))
        elif read.mode == "bias" and in_pixel:
            derivatives = [[ir.screen_derivative(c, axis) for c in coordinates] for axis in (0, 1)]
            level += self._footprint(derivatives, face, len(place))
        level = ir.clamp(level, 0.0, math.inf if level.is_constant else ir.as_float(self._last_level))
        if sampler.filter != "trilinear":
            # An explicit level is the user's to fit, so its steps are jumps.
            level = level if read.mode == "level" else ir.detach(level)
            return at_level(-ir.cast(ir.floor(0.5 - level), _INT))
        # Trilinear: blend the two levels around it.
        finer = ir.floor(ir.detach(level))
        pairs = zip(at_level(ir.cast(finer, _INT)), at_level(ir.cast(finer, _INT) + 1), strict=True)
        return [ir.lerp(fine, coarse, level - finer) for fine, coarse in pairs]
