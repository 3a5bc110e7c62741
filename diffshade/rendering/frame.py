"""A frame: everything drawn for a batch of views, recorded first and run as one operation."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.compiler.ir.program import Topology
from diffshade.compiler.render_state import Cull
from diffshade.rendering.batches import Batcher
from diffshade.rendering.draw_state import PassDraw, TargetFormat
from diffshade.rendering.draws import Draw
from diffshade.rendering.edges.depth_edges import depths_beyond
from diffshade.rendering.edges.shadow_crowds import outline_spacing
from diffshade.rendering.edges.shadow_outlines import outline_motion
from diffshade.rendering.edges.silhouettes import with_surface_edges
from diffshade.rendering.edges.tone_curves import with_edges_of
from diffshade.rendering.fragment.sameness import topology_of
from diffshade.rendering.geometry.bounds import record_box
from diffshade.rendering.geometry.instance_poses import record_corners, record_matrices
from diffshade.rendering.geometry.instancing import InstancedPart
from diffshade.rendering.geometry.meshes import TOPOLOGIES, BoundMesh, MeshPart, bind_rows
from diffshade.rendering.geometry.widening import widened
from diffshade.rendering.raster import choose_rasterizer
from diffshade.rendering.targets import MASKS, Target, attachment_buffer, read_pixel
from diffshade.rendering.texture.cubes import FACES, record_faces
from diffshade.rendering.texture.mipmaps import plain_levels, record_levels
from diffshade.rendering.texture.textures import BoundTexture, Sampler, bind_texture, with_levels
from diffshade.rendering.uniform_blocks import BlockWriter, Layout, Reader, UniformBlock, reader
from diffshade.runtime import Plan, Slot
from diffshade.runtime.autodiff.kernels import padded
from diffshade.runtime.geometry import step_of
from diffshade.scene import Mesh, Texture, Value
from diffshade.scene.deformation import Deformer
from diffshade.scene.instances import Instances

BlockFunction = Callable[[Reader], Mapping[str, Sequence[ir.Scalar]]]
_DEPTHS = Sampler(filter="point", channels=1)


@memoized
@stored
def _block_kernel(function: BlockFunction, blocks: tuple[tuple[str, Layout], ...]) -> tuple[ir.Kernel, Layout]:
    fields = function(reader({name: (name, layout) for name, layout in blocks}))
    values = [ir.as_float(value) for field in fields.values() for value in field]
    values += [ir.ZERO] * (padded(len(values)) - len(values))
    kernel = ir.Kernel("block", [ir.store(ir.Buffer("computed", len(values)), values)])
    return kernel, tuple((name, len(field)) for name, field in fields.items())


@memoized
def _attachment_kernel(format: TargetFormat, attachment: str, encode: bool) -> ir.Kernel:
    values = read_pixel(format)[attachment]
    if encode:
        values = [*map(ir.linear_to_srgb, values[:3]), values[3]]
    return ir.Kernel("attachment", [ir.store(attachment_buffer(attachment), values)])


def _as_triangles(topology: Topology, pass_: PassDraw) -> PassDraw:
    """A pass over a mesh of that topology, which widens the points or lines that it ends with."""
    if (made := pass_.program.topology(topology)) == "triangle":
        return pass_
    return pass_._replace(program=widened(pass_.program, made), state=pass_.state._replace(cull=Cull.OFF))


class DrawItem(NamedTuple):
    """All passes over a mesh, or over one of its sub-meshes."""

    mesh: Mesh
    passes: Sequence[PassDraw]
    submesh: int | None = None


class Frame:
    """Records blocks, textures and draws. Whatever does not differ between views is computed once."""

    def __init__(self, plan: Plan, views: int, rasterizer: str, edges: bool) -> None:
        self.plan, self.views, self.dtype = plan, views, plan.dtype
        self.device, self.backend = plan.backend.device, plan.backend.name
        self.rasterizer = choose_rasterizer(rasterizer, self.device)
        self._blocks = BlockWriter(plan, views)
        self._batcher = Batcher(plan, self._blocks, "builtin" if self.rasterizer == "builtin" else rasterizer, edges)
        self._deformer = Deformer(plan, partial(bind_rows, self._blocks))
        self._draw_count = 0
        self._finished: dict[Target, Slot] = {}
        self._meshes: dict[Mesh, BoundMesh] = {}
        self._matrices: dict[Instances, UniformBlock] = {}
        self._textures: dict[tuple[Texture, bool], BoundTexture] = {}

    def block(self, fields: Mapping[str, Value]) -> UniformBlock:
        """Leaves, constants and nested sequences of them, each flattened; a `PerView` has one for each view."""
        return self._blocks.add(fields)

    def array(self, name: str, value: Value, size: int, places: Sequence[int], length: int) -> UniformBlock:
        """A row for each of `length` elements of `size` numbers, with those at `places`. Absent ones are zero.

        A buffer, of `ANY_LENGTH`, has as many as `value`.
        """
        return self._blocks.array(name, value, size, places, length)

    def compute(self, function: BlockFunction, blocks: Mapping[str, UniformBlock]) -> UniformBlock:
        """The fields that `function` (hashable) computes from other blocks."""
        kernel, layout = _block_kernel(function, tuple([(name, block.layout) for name, block in blocks.items()]))
        slots = {name: block.slot for name, block in blocks.items()}
        steps = {step_of(name): int(slot.views > 1) for name, slot in slots.items()}
        views = max((slot.views for slot in slots.values()), default=1)
        return UniformBlock(layout, self.plan.launch(kernel, views, 1, slots, steps)["computed"])

    def apply(self, function: Callable[..., Tensor], *slots: Slot, channels: int) -> Slot:
        """Differentiable torch code. Its result is [views, ..., channels], where a shared slot has one view."""
        return self.plan.call(function, slots, [channels])[0]

    def texture(self, texture: Texture, linear: bool) -> BoundTexture:
        if (texture, linear) not in self._textures:
            self._textures[texture, linear] = bind_texture(self.plan, texture, linear, self.views)
        return self._textures[texture, linear]

    def constant_texture(self, rgba: Sequence[float]) -> BoundTexture:
        """A texture of any shape with one colour, which folds into the kernel."""
        return BoundTexture(Sampler(constant=tuple(rgba)))

    def color_texture(
        self, target: Target | Sequence[Target], filter: str = "bilinear", wrap: Any = "clamp", mipmaps: bool = False
    ) -> BoundTexture:
        """A target's colours as a texture. Six targets, in the order +X -X +Y -Y +Z -Z, make a cube."""
        wrap = (wrap,) * 3 if isinstance(wrap, str) else tuple(wrap)
        texture = self._attachment_texture(target, "color", Sampler("2d", filter, wrap, mipmaps))
        if mipmaps or not isinstance(target, Target) or not (edges := self._edges_of(target)):
            return texture
        return texture._replace(sampler=texture.sampler._replace(keeps_edges=True), parts=(("edges", edges),))

    def _edges_of(self, target: Target) -> Slot | None:
        """The attachment "edges" of a target that keeps it, with what its silhouettes add."""
        own = {"edges": self.attachment(target, "edges")} if "edges" in target.attachments else {}
        if target.has_curve and target.has_moving_surfaces:
            own["color"] = self._attachment(target, "color", target.views)
            return with_edges_of(self.plan, self.attachment(target), own)
        return own.get("edges")

    def depth_texture(self, target: Target) -> BoundTexture:
        """Depths 0..1 in the red channel, unfiltered."""
        depth = self._attachment_texture(target, "depth", _DEPTHS)
        if not target.has_moving_surfaces:
            return depth
        beyond = depths_beyond(self.plan, self._surfaces(target), target.occluders)
        return depth._replace(sampler=_DEPTHS._replace(has_edges=True), parts=(("beyond", beyond),))

    def shadow_map(self, target: Target | Sequence[Target], soft: bool = False) -> BoundTexture:
        """Depths for comparisons, which are filtered; more widely if `soft`."""
        depth = self._attachment_texture(target, "depth", _DEPTHS._replace(soft=soft))
        faces = [target] if isinstance(target, Target) else target
        if not any(face.has_moving_surfaces for face in faces):
            return depth
        surfaces = [self._surfaces(face) for face in faces]
        moved = [
            replace(face, attachments=own | outline_motion(self.plan, own, face.occluders))
            for face, own in zip(faces, surfaces, strict=True)
        ]
        spacings = [outline_spacing(self.plan, own) for own in surfaces]
        cells = FACES * math.prod(spacings[0].shape[1:3])
        outlines = {"spacing": record_faces(self.plan, spacings, cells) if faces is target else spacings[0]}
        for name in ("motion", "spread", "depth_plane"):
            texture = self._attachment_texture(moved if faces is target else moved[0], name, Sampler())
            assert texture.texels is not None
            outlines[name] = texture.texels
        return depth._replace(sampler=depth.sampler._replace(moving=True), parts=tuple(outlines.items()))

    def _attachment_texture(
        self, targets: Target | Sequence[Target], attachment: str, sampler: Sampler
    ) -> BoundTexture:
        count = None if sampler.mipmaps else 1
        if isinstance(targets, Target):
            size = (*targets.size[::-1], 1)
            texels = with_levels(self.plan, self.attachment(targets, attachment), size, count)
            return BoundTexture(sampler, texels, size, count)
        size, faces = (*targets[0].size[::-1], FACES), [self.attachment(face, attachment) for face in targets]
        texels = record_faces(self.plan, faces, plain_levels(size, "cube", count)[-1][0])
        texels = record_levels(self.plan, texels, "cube", size, count)
        return BoundTexture(sampler._replace(shape="cube"), texels, size, count)

    def target(self, size: tuple[int, int], clear: UniformBlock, hdr: bool = False, srgb: bool = False) -> Target:
        """(height, width) pixels of the colour in the field `color`. With `srgb`, `image` encodes it."""
        return Target(size, clear, hdr, srgb, int(srgb))

    def _bound(self, mesh: Mesh) -> BoundMesh:
        if mesh not in self._meshes:
            self._meshes[mesh] = BoundMesh(self.plan, mesh, self.views, self._deformer)
        return self._meshes[mesh]

    def instance_matrices(self, instances: Instances) -> UniformBlock:
        """An array with the first three rows of each instance's matrix, and then of its inverse."""
        if instances not in self._matrices:
            self._matrices[instances] = record_matrices(self.plan, self._blocks, instances)
        return self._matrices[instances]

    def bounds(self, mesh: Mesh) -> UniformBlock:
        """The fields `low` and `high` of the box around a mesh's vertices in all instances, found on the device."""
        if mesh.instances and mesh.instances.bounds is not None:
            return UniformBlock((("low", 3), ("high", 3)), self.block({"bounds": mesh.instances.bounds}).slot)
        corners = record_box(self.plan, self._bound(mesh).stream("vertices"))
        if mesh.instances:
            matrices = self.instance_matrices(mesh.instances).slot
            corners = record_box(self.plan, record_corners(self.plan, matrices, corners))
        return UniformBlock((("low", 3), ("high", 3)), corners)

    def draw(self, target: Target, *items: DrawItem, disjoint: bool = False) -> Target:
        """`target` after each item in turn. `disjoint` promises that the triangles of one do not overlap."""
        return self._batcher.record(target, self._draws(items, disjoint))

    def draw_sorted(self, target: Target, items: Sequence[DrawItem], places: Callable[[], Value]) -> Target | None:
        """As `draw`, in an order that is data: `places` gives each item's. None unless the items can be one batch."""
        draws = [self._draws([item]) for item in items]
        if any(len(own) != 1 for own in draws):
            return None
        return self._batcher.record_sorted(
            target, [own for (own,) in draws], lambda: self.block({"places": places()}).slot
        )

    def _draws(self, items: Sequence[DrawItem], disjoint: bool = False) -> list[Draw]:
        draws = []
        for mesh, passes, submesh in items:
            for start, stop, name in mesh.ranges(submesh):
                part = MeshPart(self._bound(mesh), start, stop, TOPOLOGIES[name])
                geometry = InstancedPart(part, mesh.instances.checked_count()) if mesh.instances else part
                for _, alike in itertools.groupby(map(partial(_as_triangles, part.topology), passes), topology_of):
                    draws.append(Draw(geometry, list(alike), self._draw_count, disjoint))
                    self._draw_count += 1
        return draws

    def attachment(
        self, target: Target, attachment: str = "color", views: int | None = None, encode: bool = False
    ) -> Slot:
        """One attachment [views, H, W, C] of a target, by default with no more views than differ."""
        if attachment == "color" and target.has_moving_surfaces:
            if target not in self._finished:
                attachments = {"color": self._attachment(target, "color", target.views)} | self._surfaces(target)
                self._finished[target] = with_surface_edges(
                    self.plan, attachments, target.occluders, target.encoded_samples
                )
            target = replace(target, attachments={"color": self._finished[target]})
        return self._attachment(target, attachment, views or target.views, encode)

    def _surfaces(self, target: Target) -> dict[str, Slot]:
        """The attachments that say where a target's edges lie."""
        names = ["visibility", "motion", "depth_plane", *(name for name in MASKS if name in target.attachments)]
        return {name: self._attachment(target, name, target.views) for name in names}

    def _attachment(self, target: Target, attachment: str, views: int, encode: bool = False) -> Slot:
        slot = target.attachments.get(attachment)
        if slot is not None and slot.views == views and not encode:
            return slot
        kernel, pixels = _attachment_kernel(target.format(views), attachment, encode), target.size[0] * target.size[1]
        return self.plan.launch(kernel, views, pixels, target.slots(), target.parameters(), target.size)[attachment]

    def image(self, target: Target) -> Slot:
        """The colours [N, H, W, 4] as they would be stored."""
        return self.attachment(target, "color", self.views, target.srgb)
