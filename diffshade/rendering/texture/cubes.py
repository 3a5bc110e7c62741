"""The faces of a cube map, and the steps that make one: six pictures into one buffer, and borders around them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.cache import stored
from diffshade.runtime import Plan, Slot
from diffshade.runtime.geometry import in_view, view_steps
from diffshade.scene.cube_maps import FACE_AXES

FACES = len(FACE_AXES)
_SIDE = ir.parameter("side")
_TEXEL_COUNT = ir.parameter("texel_count")  # of one view of the output


class CubeFace:
    """The face that a direction points at."""

    def __init__(self, direction: ir.Vector) -> None:
        fixed = [ir.detach(component) for component in direction]
        x, y, z = map(abs, fixed)
        # The longest component picks the axis, and its sign the face.
        self._on_x, self._on_y = (x > y) & (x > z), y > z
        self._negative = [component < 0.0 for component in fixed]
        self.index = self._choose([ir.const(face) for face in range(6)])
        # Project onto that face.
        outward, *self._place = self._components(direction)
        self._scale = 1.0 / outward
        across, down = (0.5 * self._scale * part for part in self._place)
        self.uv = [ir.saturate(0.5 + across), ir.saturate(0.5 - down)]

    def _choose(self, by_face: Sequence[ir.Node]) -> ir.Node:
        x, y, z = (ir.select(self._negative[axis], by_face[2 * axis + 1], by_face[2 * axis]) for axis in range(3))
        return ir.select(self._on_x, x, ir.select(self._on_y, y, z))

    def _components(self, vector: ir.Vector) -> list[ir.Node]:
        return [self._choose([ir.dot(vector, axes[i]) for axes in FACE_AXES]) for i in range(3)]

    def face_step(self, change: ir.Vector) -> list[ir.Node]:
        """The change in face coordinates that a change of direction makes."""
        outward, *parts = self._components(change)
        pairs = zip(parts, self._place, strict=True)
        return [(part - place * outward * self._scale) * (0.5 * self._scale) for part, place in pairs]


class CubeLevel(NamedTuple):
    """Faces [6, side, side] without borders, from row `first` on in each view of `texels`."""

    texels: Slot
    first: int
    side: int


@functools.cache
@stored
def _faces_kernel(channels: int, convert: Callable[[ir.Node], ir.Node] | None) -> ir.Kernel:
    writes = []
    for face in range(FACES):
        picture = ir.Buffer(f"face{face}", channels)
        texel = ir.load_row(picture, in_view(picture, ir.LANE))
        row = ir.BATCH * _TEXEL_COUNT + _SIDE * _SIDE * face + ir.LANE
        writes.append(ir.store(ir.Buffer("texels", channels), [*map(convert, texel)] if convert else texel, row))
    return ir.Kernel("cube_faces", writes)


def record_faces(
    plan: Plan, faces: Sequence[Slot], texel_count: int, convert: Callable[[ir.Node], ir.Node] | None = None
) -> Slot:
    """[views, texel_count, C], which begins with six pictures [views, S, S, C]. `convert` maps their numbers."""
    views, (*_, side, channels) = max(face.views for face in faces), faces[0].shape
    slots = {f"face{index}": face for index, face in enumerate(faces)}
    sizes = view_steps(slots) | {"side": side, "texel_count": texel_count}
    return plan.launch(_faces_kernel(channels, convert), views, side * side, slots, sizes, (texel_count,))["texels"]


def axes_of(face: ir.Node) -> list[list[ir.Node]]:
    """Its outward direction, and those of its columns and rows."""
    return [
        [ir.pick(face, [ir.const(axes[which][axis]) for axes in FACE_AXES]) for axis in range(3)] for which in range(3)
    ]


def _folded(face: ir.Node, column: ir.Node, row: ir.Node) -> ir.Node:
    """The texel at a place that may lie one beyond an edge of its face, and so on the next face."""
    # In half texels from the cube's centre, only a place beyond an edge has a coordinate above the side.
    point = ir.transform(ir.transpose(axes_of(face)), [_SIDE, column * 2 + 1 - _SIDE, row * 2 + 1 - _SIDE])
    for axis, along in enumerate(point):
        face = ir.select(abs(along) > _SIDE, ir.cast(along < 0, ir.Type.INT) + 2 * axis, face)
    column, row = (ir.clamp((at + _SIDE) >> 1, 0, _SIDE - 1) for at in ir.transform(axes_of(face)[1:], point))
    return (face * _SIDE + row) * _SIDE + column


@functools.cache
@stored
def _border_kernel(channels: int) -> ir.Kernel:
    plain, width = ir.Buffer("plain", channels), _SIDE + 2
    line = ir.LANE / width
    face = line / width
    column, row = ir.LANE - line * width - 1, line - face * width - 1
    inner_column, inner_row = (ir.clamp(at, 0, _SIDE - 1) for at in (column, row))
    beside, above = ir.not_equal(column, inner_column), ir.not_equal(row, inner_row)

    # The nearest texel of the face itself, and those across the edges next to it. A corner is the mean of all three.
    places = (
        (face * _SIDE + inner_row) * _SIDE + inner_column,
        _folded(face, column, inner_row),
        _folded(face, inner_column, row),
    )
    texel = [
        ir.select(beside, ir.select(above, (own + across + down) * (1 / 3), across), ir.select(above, down, own))
        for own, across, down in ir.transpose(
            [ir.load_row(plain, in_view(plain, ir.parameter("plain.first") + place)) for place in places]
        )
    ]
    place = ir.BATCH * _TEXEL_COUNT + ir.parameter("first") + ir.LANE
    return ir.Kernel("cube_borders", [ir.store(ir.Buffer("texels", channels), texel, place)])


def record_borders(plan: Plan, levels: Sequence[CubeLevel]) -> Slot:
    """The levels one after another, each face with a border of one texel from its neighbours."""
    views, channels = levels[0].texels.views, levels[0].texels.channels
    counts = [FACES * (level.side + 2) ** 2 for level in levels]
    outputs = {"texels": Slot(channels, views, shape=(views, sum(counts), channels))}
    for index, (texels, first, side) in enumerate(levels):
        sizes = view_steps(slots := {"plain": texels})
        sizes |= {"plain.first": first, "side": side, "first": sum(counts[:index]), "texel_count": sum(counts)}
        plan.launch(_border_kernel(channels), views, counts[index], slots, sizes, outputs=outputs)
    return outputs["texels"]
