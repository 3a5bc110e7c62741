"""Records one draw: binds its values to the kernels of its pipeline state, and launches them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.errors import DiffshadeError
from diffshade.rendering.draw_state import PassDraw, PassState, PipelineState
from diffshade.rendering.edges.draw_edges import FLOW, PRESENT, with_draw_edges
from diffshade.rendering.edges.outlines import with_outlines
from diffshade.rendering.edges.tone_curves import with_edges_of
from diffshade.rendering.fragment.linking import reflection_of
from diffshade.rendering.fragment.pass_loops import runs_of
from diffshade.rendering.fragment.sameness import placement_of
from diffshade.rendering.fragment.shading import PixelKernel, shading_of
from diffshade.rendering.fragment.visibility import Rasterization
from diffshade.rendering.geometry.charts import record_welded_adjacency
from diffshade.rendering.geometry.instances import JoinedParts
from diffshade.rendering.geometry.instancing import InstancedPart
from diffshade.rendering.geometry.meshes import MeshPart
from diffshade.rendering.geometry.primitives import GeneratedPrimitives
from diffshade.rendering.geometry.stages import StageKernels, Stages
from diffshade.rendering.raster import record_coverage
from diffshade.rendering.raster.results import PLACES
from diffshade.rendering.targets import ATTACHMENTS, Occluder, Target, occluder_id
from diffshade.rendering.uniform_blocks import is_array_block, length_of, rows_in_view
from diffshade.runtime import Plan, Slot
from diffshade.runtime.autodiff.kernels import Channels, active_channels
from diffshade.runtime.geometry import step_of

Geometry: TypeAlias = MeshPart | InstancedPart | JoinedParts
MOST_THREADS = 2**31 - 2**20  # kernels count in 32 bits
_SURFACE = (
    "visibility",
    "depth_plane",
    FLOW.name,
    PRESENT.name,
)  # what an opaque pass records of the surface that it shows


class Draw(NamedTuple):
    """All passes over one object, or over a batch of them."""

    geometry: Geometry
    passes: Sequence[PassDraw]
    number: int  # its place in the frame's order; that of a batch's first object
    disjoint: bool = False
    stacked: frozenset[Slot] = frozenset()  # the blocks that have a row for each object
    reordered: bool = False
    resumes: bool = False
    places: Slot | None = None  # a block with the place of each object of a batch in the order of a view


class VertexStages(NamedTuple):
    """What runs before a draw's pixel kernel."""

    view: ir.Kernel
    instance: ir.Kernel
    earlier: tuple[StageKernels, ...]
    vertex: ir.Kernel
    rasterizations: tuple[Rasterization, ...]  # of each pass


@memoized
@stored
def stages_of(pipeline: PipelineState) -> VertexStages:
    shading = shading_of(pipeline)
    return VertexStages(
        shading.view_kernel,
        shading.instance_kernel,
        shading.stage_kernels,
        shading.vertex_kernel,
        shading.rasterizations,
    )


@memoized
@stored
def _pixel_kernel(pipeline: PipelineState, active: Channels) -> PixelKernel:
    """Which inputs have derivatives decides which jumps are recorded."""
    return shading_of(pipeline).pixel_kernel(active)


def attributes_of(geometry: Geometry, passes: Sequence[PassDraw]) -> list[tuple[str, str, Slot]]:
    """The semantics that the passes read and the mesh has, with the names and slots of their streams."""
    semantics = sorted(frozenset().union(*(reflection_of(pass_.program).attributes for pass_ in passes)))
    return [
        (semantic, name, geometry.stream(name)) for semantic in semantics if (name := geometry.stream_for(semantic))
    ]


class _DrawBindings:
    """A draw's pipeline state, and its slots and parameters by name. A slot bound twice keeps its first name."""

    def __init__(self, plan: Plan, target: Target, draw: Draw, edges: bool) -> None:
        self._plan = plan
        self.slots, self.parameters = target.slots(), target.parameters()
        self._names: dict[Slot | None, str] = {None: "constant"}
        passes = tuple([self._bind(pass_) for pass_ in draw.passes])
        streams = attributes_of(draw.geometry, draw.passes)
        self.slots |= {name: slot for _, name, slot in streams}
        self.parameters |= draw.geometry.view_steps([name for _, name, _ in streams])
        if draw.places:
            self.slots[PLACES.name] = draw.places
            self.parameters[step_of(PLACES.name)] = draw.places.channels * (draw.places.views > 1)
        self.views = max([draw.geometry.views, *(slot.views for slot in self.slots.values())])
        attributes = tuple([(semantic, name, slot.channels) for semantic, name, slot in streams])
        stacked = None
        if isinstance(draw.geometry, JoinedParts):
            stacked = frozenset([self._names[slot] for slot in draw.stacked])
        is_instanced = isinstance(draw.geometry, InstancedPart)
        self.parameters |= draw.geometry.parameters if isinstance(draw.geometry, InstancedPart) else {}
        target_format = target.format(self.views)
        manner = draw.reordered, draw.resumes, is_instanced, draw.places is not None
        self.pipeline = PipelineState(passes, attributes, target_format, draw.disjoint, edges, stacked, *manner)

    def _bind(self, draw: PassDraw) -> PassState:
        blocks, textures = [], []
        for name, (layout, slot) in draw.blocks.items():
            if slot not in self._names:
                buffer = self._names[slot] = f"block{len(self._names)}"
                self.slots[buffer], self.parameters[step_of(buffer)] = slot, rows_in_view(slot) * (slot.views > 1)
            if is_array_block(name):
                self.parameters[length_of(self._names[slot])] = rows_in_view(slot)
            blocks.append((name, self._names[slot], layout))
        for name, texture in draw.textures.items():
            buffer = self._names.setdefault(texture.texels, f"texture{len(self._names)}")
            texture.bind(buffer, self._plan, self.slots, self.parameters)
            textures.append((name, buffer, texture.sampler))
        return PassState(draw.program, draw.state, draw.uniforms, tuple(blocks), tuple(textures))


def _loop_of(draw: Draw) -> list[Draw]:
    return [draw._replace(passes=passes, resumes=resumes) for passes, resumes in runs_of(draw.passes)]


def rasterizations_of_draw(plan: Plan, target: Target, draw: Draw, edges: bool) -> set[Rasterization]:
    """The rasterizations that it needs."""
    pipelines = (_DrawBindings(plan, target, run, edges).pipeline for run in _loop_of(draw))
    return {rasterization for pipeline in pipelines for rasterization in stages_of(pipeline).rasterizations}


def _occluder(
    plan: Plan, slots: dict[str, Slot], clip: str, geometry: Geometry | GeneratedPrimitives, number: int
) -> Occluder:
    stride = geometry.vertex_count * (slots[clip].views > 1)  # a later draw may have more views
    counts = {"occluder": number, "vertex_count": stride, "triangle_count": geometry.triangle_count}
    counts |= geometry.view_steps([])
    if isinstance(geometry, GeneratedPrimitives):  # where its charts meet, attributes run on
        adjacency = welded = record_welded_adjacency(plan, slots["triangles"], slots["adjacency"], slots[clip])
    else:
        adjacency, welded = geometry.adjacency, geometry.welded_adjacency
    return Occluder({"clip": slots[clip], "triangles": slots["triangles"], "adjacency": adjacency}, counts, welded)


def record_draw(plan: Plan, rasterizer: str, target: Target, draw: Draw, edges: bool) -> Target:
    """`target` after the draw."""
    first_pass: dict[str, Slot] = {}
    stages = None
    if draw.passes[0].program.stages and not isinstance(draw.geometry, JoinedParts):
        stages = Stages(plan, draw.geometry, draw.passes[0].program.stages)
    # Stages make many thin triangles, on which nvdiffrast is several times slower. In a shadow map, its snapping of
    # vertices bends the derivatives of shadows' edges, and each face or cascade would wait for the GPU.
    if rasterizer == "auto" and (stages or target.is_shadow_map):
        rasterizer = "builtin"
    for run in _loop_of(draw):
        target = _record_passes(plan, rasterizer, target, run, edges, stages, first_pass)
    return target


def _record_passes(
    plan: Plan,
    rasterizer: str,
    target: Target,
    draw: Draw,
    edges: bool,
    stages: Stages | None,
    first_pass: dict[str, Slot],
) -> Target:
    """`first_pass` holds the surface of the object's first pass, for the draws that resume it."""
    bindings, geometry = _DrawBindings(plan, target, draw, edges), draw.geometry
    slots, parameters, views, pipeline = bindings.slots, bindings.parameters, bindings.views, bindings.pipeline
    parameters["draw"] = draw.number
    pixels = target.size[0] * target.size[1]
    if views * max(pixels, geometry.vertex_count, geometry.triangle_count) > MOST_THREADS:
        raise DiffshadeError(f"one call draws at most {MOST_THREADS:,} pixels, vertices or triangles over all views")

    kernels = stages_of(pipeline)
    slots |= plan.launch(kernels.view, views, 1, slots, parameters)
    if isinstance(geometry, JoinedParts):
        slots |= geometry.tables
        parameters["instance_count"] = geometry.count
        slots |= plan.launch(kernels.instance, views, geometry.count, slots, parameters)
    primitives = stages.record(kernels.earlier, views, slots, parameters) if stages else geometry
    slots["triangles"] = primitives.triangles
    parameters |= {"vertex_count": primitives.vertex_count, "triangle_count": primitives.triangle_count}
    parameters |= primitives.view_steps([])
    if code := draw.passes[0].code:
        slots |= shading_of(pipeline).externals.record(plan, code, False, slots, parameters, views)
    slots |= plan.launch(kernels.vertex, views, primitives.vertex_count, slots, parameters)
    for pass_, rasterization in zip(draw.passes, kernels.rasterizations, strict=True):
        (clip, coverage), names = rasterization, [buffer.name for buffer in rasterization.buffers]
        if names[0] not in slots:
            # Further lights, and the buffers of `outputs`, draw triangles that have been rasterized before.
            key = primitives, placement_of(pass_), draw.places, coverage, rasterizer, views, target.size
            cover = partial(record_coverage, plan, rasterizer, coverage, slots | {"clip": slots[clip.name]}, parameters)
            slots |= zip(names, plan.once(key, cover), strict=True)
    if code:
        slots |= shading_of(pipeline).externals.record(plan, code, True, slots, parameters, views)
    if edges:
        slots["adjacency"] = primitives.adjacency
    kernel, jumps, shapes, outlines = _pixel_kernel(pipeline, active_channels(slots) if edges else ())
    outputs = plan.launch(kernel, views, pixels, slots, parameters, target.size)
    if not draw.resumes and "visibility" in outputs:
        first_pass |= {name: slot for name, slot in outputs.items() if name in _SURFACE}
    if jumps is not None:
        surface = first_pass if draw.resumes else {}
        color = with_draw_edges(plan, surface | outputs, jumps, target.encoded_samples, bool(surface))
        if outlines:
            samples = {"samples": target.encoded_samples}
            color = with_outlines(plan, color, outlines, slots | outputs, parameters | samples)
        if target.has_curve:
            outputs = outputs | {"edges": with_edges_of(plan, color, surface | outputs)}
        outputs = outputs | {"color": color}
    attachments = {**target.attachments, **{name: outputs[name] for name in ATTACHMENTS if name in outputs}}
    occluders = [
        _occluder(plan, slots, clip.name, primitives, occluder_id(draw.number, shape)) for shape, clip in shapes
    ]
    return replace(target, attachments=attachments, occluders=(*target.occluders, *occluders))
