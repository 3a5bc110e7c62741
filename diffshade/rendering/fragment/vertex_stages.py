"""The kernels that run before the rasterizer: for the mesh's vertices, and for those that each further stage makes.

The passes of one draw share their primitives, and whatever they compute alike for a vertex is computed once.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.ir.program import GeometryStage, Tessellation
from diffshade.rendering.draw_state import PipelineState
from diffshade.rendering.fragment.linking import Inputs, LinkedPass, columns, reflection_of, stored_key, varying_of
from diffshade.rendering.geometry import strips
from diffshade.rendering.geometry.assembly import StageInput
from diffshade.rendering.geometry.instances import VERTEX_INSTANCES, instance_at
from diffshade.rendering.geometry.instancing import INSTANCE_TRIANGLES, INSTANCE_VERTICES
from diffshade.rendering.geometry.stages import StageKernels
from diffshade.rendering.geometry.tessellator import FACTORS, LOCATIONS, PATCH_INDICES
from diffshade.rendering.raster.triangles import HEIGHT, WIDTH
from diffshade.runtime.geometry import TRIANGLES, in_view


def _attribute(pipeline: PipelineState, instance_id: ir.Node | None, key: ir.Input) -> ir.Node:
    instance = instance_at(instance_id)
    copy = ir.LANE / INSTANCE_VERTICES if pipeline.is_instanced else ir.const(0)
    vertex = ir.LANE - copy * INSTANCE_VERTICES
    for semantic, buffer, components in pipeline.attributes:
        if semantic == key.name and key.component < components:
            stream = ir.Buffer(buffer, components)
            return ir.load(stream, in_view(stream, vertex + instance.vertex_shift), key.component)
    if key.name == "VERTEXID":
        return ir.as_float(vertex - instance.first_vertex)
    if key.name == "INSTANCEID":
        return ir.as_float(copy)
    return ir.ONE if key.name == "COLOR" or key.component == 3 else ir.ZERO


def _same_at_all_vertices(value: ir.Node) -> bool:
    return value.is_constant or (value.op == ir.Op.LOAD and value.args[0] is ir.BATCH)


class _Origin(NamedTuple):
    """Where a thread's work lies among the primitives that a stage takes."""

    primitive: ir.Node
    system: Mapping[str, ir.Vector] = {}
    weights: ir.Vector = (ir.ONE,)  # of the first corners, for the mesh's attributes


class _LinkedStage:
    """Stage `number` of all passes. `before` and `after` give each pass's inputs at a vertex on either side."""

    def __init__(self, number: int, passes: Sequence[LinkedPass], before: Sequence[Inputs]) -> None:
        stage = passes[0].program.stages[number]
        taken = self._taken = StageInput(number, stage.corners)
        self._values: list[dict[ir.Input, ir.Node]] = []
        for pass_, inputs in zip(passes, before, strict=True):
            rewrite, read = pass_.stage(inputs, False, None), reflection_of(pass_.program).stage_inputs[number]
            self._values.append({key: rewrite(node) for key, node in read.items()})
        values = (value for values in self._values for value in values.values() if not _same_at_all_vertices(value))
        write, self._channels = columns(f"{taken.name}.inputs", list(values))
        self._buffer = write.buffer

        def topology_at(origin: _Origin) -> list[ir.Node]:
            return passes[0].stage(partial(self._input, 0, origin), False, None).all(stage.topology_nodes)

        count = None
        if isinstance(stage, Tessellation):
            exists = taken.exists(ir.LANE)  # a factor of 0 culls the patch
            factors = [ir.select(exists, factor, 0.0) for factor in topology_at(_Origin(ir.LANE))]
            topology = ir.store(FACTORS, factors + [ir.ZERO] * (FACTORS.channels - len(factors)))
            location = ir.load_row(LOCATIONS, ir.THREAD)[:3]
            origin = _Origin(ir.load(PATCH_INDICES, ir.THREAD), {"DOMAINLOCATION": location}, _weights(stage, location))
        else:
            last = strips.emission_of_primitive(stage)
            strip_index, _ = topology_at(_emitting(stage, last))
            topology = ir.store(TRIANGLES, strips.strip_corners(stage, taken, last, strip_index))
            origin = _emitting(stage, strips.emission_of_vertex(stage, taken))
            if stage.is_counted:
                _, emitted = topology_at(_emitting(stage, strips.Emission(ir.LANE, ir.const(0))))
                count = strips.count_kernel(stage, taken, emitted)
        # Exact, so that a point which two primitives compute alike has the same bits in both, and no crack opens.
        self.kernels = StageKernels(
            ir.Kernel("corners", [write], exact=True), ir.Kernel("topology", [topology], exact=True), count
        )
        self.after: list[Inputs] = [partial(self._input, index, origin) for index in range(len(passes))]

    def _input(self, pass_index: int, origin: _Origin, key: ir.Input) -> ir.Node:
        if key.kind == "system":
            primitive_id = self._taken.primitive_id(origin.primitive)
            system = {"PRIMITIVEID": [primitive_id], "VIEWPORT": [WIDTH, HEIGHT], **origin.system}
            return ir.as_float(system[key.name][key.component])
        value = self._values[pass_index][stored_key(key)]
        if value not in self._channels:
            return value
        rows = [ir.BATCH * self._taken.vertex_count + vertex for vertex in self._taken.vertices(origin.primitive)]
        corners = [ir.load(self._buffer, row, self._channels[value]) for row in rows]
        if key.kind == "corner" or key.name == "INSTANCEID":
            return corners[int(key.name) if key.kind == "corner" else 0]
        return ir.total(corner * weight for corner, weight in zip(corners, origin.weights, strict=False))


def _emitting(stage: GeometryStage, emission: strips.Emission) -> _Origin:
    invocation = emission.run % stage.invocations if stage.invocations > 1 else ir.const(0)
    return _Origin(emission.run / stage.invocations, {"INVOCATION": [invocation], "EMITTED": [emission.number]})


def _weights(stage: Tessellation, location: ir.Vector) -> ir.Vector:
    """The usual interpolation over a patch."""
    u, v, _ = location
    bilinear = [(1.0 - u) * (1.0 - v), u * (1.0 - v), u * v, (1.0 - u) * v]
    return {("tri", 3): location, ("quad", 4): bilinear}.get((stage.domain, stage.corners), [ir.ONE])


class VertexStage:
    """The kernel that transforms the last vertices for all passes, and where it leaves each pass's outputs."""

    def __init__(self, pipeline: PipelineState, passes: Sequence[LinkedPass]) -> None:
        instance_id = None if pipeline.stacked is None else ir.load(VERTEX_INSTANCES, ir.LANE)
        sources: Sequence[Inputs] = [partial(_attribute, pipeline, instance_id)] * len(passes)
        self._is_instanced = pipeline.is_instanced
        self.earlier: list[StageKernels] = []
        for number in range(len(passes[0].program.stages)):
            linked = _LinkedStage(number, passes, sources)
            self.earlier.append(linked.kernels)
            sources = linked.after

        positions: dict[tuple[ir.Node, ...], ir.Buffer] = {}
        self.clips: list[ir.Buffer] = []
        self.outputs: list[dict[tuple[str, int], ir.Node]] = []
        for pass_, inputs in zip(passes, sources, strict=True):
            stage = pass_.stage(inputs, False, instance_id)
            position = tuple(stage.all(pass_.program.position))
            self.clips.append(positions.setdefault(position, ir.Buffer(f"clip{len(positions)}", 4)))
            keys = reflection_of(pass_.program).varyings
            self.outputs.append({key: stage(varying_of(pass_.program, *key)) for key in keys})
        values = (value for outputs in self.outputs for value in outputs.values())
        write, self.channels = columns("varyings", [value for value in values if not _same_at_all_vertices(value)])
        self.varyings = write.buffer
        writes = [write, *(ir.store(clip, position) for position, clip in positions.items())]
        self.kernel = ir.Kernel("vertex", writes, exact=bool(self.earlier))

    def primitive_id(self, triangle: ir.Node) -> ir.Node:
        """That of a triangle of the mesh. It starts again with each instance."""
        return triangle % INSTANCE_TRIANGLES if self._is_instanced else triangle
