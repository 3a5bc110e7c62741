"""Several objects' meshes and textures as those of one draw, and how its kernels find the object that they work on."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from diffshade.compiler import ir
from diffshade.rendering.geometry.meshes import BoundMesh, MeshPart
from diffshade.rendering.raster.results import TRIANGLE_INSTANCES
from diffshade.rendering.texture.textures import BoundTexture
from diffshade.runtime import Plan, Slot
from diffshade.runtime.geometry import step_of

VERTEX_INSTANCES = ir.Buffer("vertex_instances", 1, ir.Type.INT)


class BatchedObject(NamedTuple):
    """A row of the table of a batch's objects. A shift leads from a row of the draw to that of the joined meshes."""

    first_vertex: ir.Node
    vertex_shift: ir.Node
    first_triangle: ir.Node
    triangle_shift: ir.Node
    delay: ir.Node  # how many draws after the batch's first it would come


_INSTANCES = ir.Buffer("instances", len(BatchedObject._fields), ir.Type.INT)


def instance_at(index: ir.Node | None) -> BatchedObject:
    """That of a lone object for None."""
    return BatchedObject(*([ir.const(0)] * _INSTANCES.channels if index is None else ir.load_row(_INSTANCES, index)))


@functools.cache
def _gather_kernel(channels: int, of_vertices: bool) -> ir.Kernel:
    """Copies each triangle's row from its mesh. Indices of vertices move to the object's own."""
    instance = instance_at(ir.load(TRIANGLE_INSTANCES, ir.LANE))
    row = ir.load_row(ir.Buffer("source", channels, ir.Type.INT), ir.LANE + instance.triangle_shift)
    row = [index + instance.first_vertex for index in row] if of_vertices else row
    return ir.Kernel("gather", [ir.store(ir.Buffer("gathered", channels, ir.Type.INT), row)])


def _starts(counts: Sequence[int]) -> np.ndarray:
    return np.cumsum([0, *counts[:-1]])


class _Concatenation:
    only_joins = True

    def __call__(self, *tensors: torch.Tensor) -> torch.Tensor:
        return torch.cat([tensor.flatten(0, -2) for tensor in tensors])


_concatenated = _Concatenation()


def joined(plan: Plan, slots: Sequence[Slot]) -> Slot:
    """The rows of all `slots`, one after another."""
    if len(slots) == 1:
        return slots[0]
    (whole,) = plan.call(_concatenated, slots, [slots[0].channels], linear=True)
    whole.is_shared, whole.is_integer = True, slots[0].is_integer
    return whole


def joined_textures(plan: Plan, textures: Sequence[BoundTexture]) -> BoundTexture:
    """One texture of the same sampler for each object, as one. A texture that several share is held once."""
    places: dict[BoundTexture, list[int]] = {}
    levels: list[tuple[int, ...]] = []
    texels = 0
    for texture in dict.fromkeys(textures):
        *own, (count, *_) = texture.levels
        places[texture] = [texels, *texture.size, len(own) - 1, len(levels), 0, 0]  # as `TextureCode` reads it
        levels += own
        texels += count
    whole = joined(plan, [texture.texels for texture in places if texture.texels])
    tables = plan.integers([places[texture] for texture in textures]), plan.integers(levels)
    return BoundTexture(textures[0].sampler._replace(joined=True), whole, tables=tables)


class JoinedParts:
    """Has the methods of a `MeshPart`. A mesh that several objects share is held once."""

    views = 1

    def __init__(self, plan: Plan, parts: Sequence[MeshPart], delays: Sequence[int]) -> None:
        self._plan = plan
        places = {mesh: place for place, mesh in enumerate(dict.fromkeys(part.mesh for part in parts))}
        self._meshes = list(places)
        self.stream_for = parts[0].stream_for
        vertices, triangles = [part.vertex_count for part in parts], [part.triangle_count for part in parts]
        self.count, self.vertex_count, self.triangle_count = len(parts), sum(vertices), sum(triangles)
        held = [places[part.mesh] for part in parts]
        vertex_rows = _starts([bound.mesh.vertex_count for bound in places])[held]
        triangle_rows = _starts([bound.mesh.triangle_count for bound in places])[held] + [part.start for part in parts]
        first_vertex, first_triangle = _starts(vertices), _starts(triangles)
        columns = [first_vertex, vertex_rows - first_vertex, first_triangle, triangle_rows - first_triangle, delays]
        objects = np.arange(len(parts))[:, None]
        self.tables = {
            _INSTANCES.name: plan.integers(np.stack(columns, axis=1)),
            VERTEX_INSTANCES.name: plan.integers(objects.repeat(vertices, axis=0)),
            TRIANGLE_INSTANCES.name: plan.integers(objects.repeat(triangles, axis=0)),
        }
        self._slots: dict[str, Slot] = {}

    def view_steps(self, streams: Sequence[str]) -> dict[str, int]:
        return {step_of(name): 0 for name in (*streams, "triangles", "adjacency")}

    def _joined(self, slot_of: Callable[[BoundMesh], Slot]) -> Slot:
        return joined(self._plan, [slot_of(mesh) for mesh in self._meshes])

    def stream(self, name: str) -> Slot:
        if name not in self._slots:
            self._slots[name] = self._joined(lambda mesh: mesh.stream(name))
        return self._slots[name]

    def _gathered(self, source: Slot, of_vertices: bool) -> Slot:
        kernel = _gather_kernel(source.channels, of_vertices)
        gathered = self._plan.launch(kernel, 1, self.triangle_count, self.tables | {"source": source})["gathered"]
        gathered.is_shared = True
        return gathered

    @functools.cached_property
    def triangles(self) -> Slot:
        return self._gathered(self.stream("triangles"), of_vertices=True)

    @functools.cached_property
    def adjacency(self) -> Slot:
        return self._gathered(self._joined(lambda mesh: mesh.adjacency), of_vertices=False)

    @functools.cached_property
    def welded_adjacency(self) -> Slot:
        return self._gathered(self._joined(lambda mesh: mesh.welded_adjacency), of_vertices=False)
