"""The kernels of a draw. One pixel kernel runs all of its passes, each over its fragments in triangle order."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized
from diffshade.compiler.ir.forward import tangents
from diffshade.compiler.ir.partials import finite_or_zero
from diffshade.compiler.render_state import RenderState, Stencil
from diffshade.rendering.draw_state import PassState, PipelineState
from diffshade.rendering.edges import draw_edges
from diffshade.rendering.edges.crossings import jump_buffer
from diffshade.rendering.edges.depth_edges import alternatives_of
from diffshade.rendering.edges.encoding import chord_over_tangent
from diffshade.rendering.edges.jumps import Discontinuity, JumpKind
from diffshade.rendering.edges.outlines import Layers, outline_kernel
from diffshade.rendering.edges.records import PassRecord, mask_step
from diffshade.rendering.edges.shadow_edges import read_with_edges
from diffshade.rendering.edges.tone_curves import edges_in_copies
from diffshade.rendering.fragment import merger
from diffshade.rendering.fragment.externals import ExternalCalls
from diffshade.rendering.fragment.fragments import ddx_ddy, shade
from diffshade.rendering.fragment.linking import LinkedPass, uniform_stages
from diffshade.rendering.fragment.vertex_stages import VertexStage
from diffshade.rendering.fragment.visibility import Fragments, rasterizations_of
from diffshade.rendering.targets import Pixel, attachment_buffer, read_pixel
from diffshade.rendering.texture.sampling import TextureCode
from diffshade.runtime.autodiff.kernels import Channels, loads_of


class _ShadedPass(NamedTuple):
    state: RenderState
    fragments: Fragments
    fragment: merger.Fragment
    clip: ir.Buffer
    pass_state: PassState


class PixelKernel(NamedTuple):
    kernel: ir.Kernel
    jumps: tuple[JumpKind, ...] | None = None  # if it has any edges of its own that move
    occluders: tuple[tuple[int, ir.Buffer], ...] = ()  # the opaque shapes that move, and their positions
    outlines: ir.Kernel | None = None  # if it has blended layers that move


class Shading:
    """All that follows from the pipeline state of a draw."""

    def __init__(self, pipeline: PipelineState) -> None:
        self._pipeline = pipeline
        self._keeps_edges = pipeline.target.has_curve and (
            "edges" in dict(pipeline.target.attachments)
            or any(
                sampler.has_edges or sampler.keeps_edges for pass_ in pipeline.passes for *_, sampler in pass_.textures
            )
        )
        self.externals = ExternalCalls(pipeline)
        reads = read_with_edges if pipeline.edges else TextureCode.read
        linked = [LinkedPass(pass_, reads, self.externals.output, pipeline.stacked or ()) for pass_ in pipeline.passes]
        self.view_kernel, self.instance_kernel = uniform_stages(linked, pipeline.stacked is not None)
        vertices = VertexStage(pipeline, linked)
        self.stage_kernels, self.vertex_kernel = tuple(vertices.earlier), vertices.kernel
        self.rasterizations = tuple(rasterizations_of(pipeline, vertices.clips))
        self._passes = []
        for number, (pass_, rasterization) in enumerate(zip(linked, self.rasterizations, strict=True)):
            fragments = Fragments(rasterization)
            self.externals.shade_on(pass_, rasterization, fragments)
            fragment = shade(pass_, vertices, number, fragments.point)
            self._passes.append(_ShadedPass(pass_.state, fragments, fragment, rasterization.clip, pass_.pass_state))

    def _merge(self, pass_: _ShadedPass, record: PassRecord | None, counted: bool, old: Pixel) -> Pixel:
        order = pass_.fragments.point.draw if self._pipeline.reordered else None
        merged = merger.merge(pass_.state, self._pipeline.target.hdr, pass_.fragment, old, order)
        pixel = merged.pixel | (record.step(old, merged, counted) if record else {})
        plain, added = pixel["color"], self._depth_edges(pass_, old, pixel["color"], order)
        pixel["color"] = [channel + gain for channel, gain in zip(plain, added, strict=True)]
        if self._keeps_edges and any(pass_.state.color_mask):
            shares, copied = _showing_through(old["color"], plain), edges_in_copies(pass_.pass_state, plain)
            parts = zip(old["edges"], shares, added, copied, strict=True)
            pixel["edges"] = [ir.tangent_only(earlier * share + a + b) for earlier, share, a, b in parts]
        if self._is_mask(pass_):
            pixel |= mask_step(pass_.state, pass_.fragment, pass_.fragments.point, old, merged)
        return pixel

    def _depth_edges(
        self, pass_: _ShadedPass, old: Pixel, merged: list[ir.Node], order: ir.Node | None
    ) -> list[ir.Node]:
        """What the silhouettes in depth textures add to the `merged` colour, tangent-only."""
        over_surfaces = "visibility" in dict(self._pipeline.target.attachments) and not merger.replaces_color(
            pass_.state
        )
        shown, color = old["depth_plane"][0] if over_surfaces else None, [ir.ZERO] * 4
        for fragment, found, share in alternatives_of(
            pass_.pass_state, pass_.fragment, pass_.fragments.point.index, shown
        ):
            other = merger.merge(pass_.state, self._pipeline.target.hdr, fragment, old, order).pixel["color"]
            steps = [finite_or_zero(ir.detach(b - a)) for a, b in zip(merged, other, strict=True)]
            if self._pipeline.target.is_encoded:
                steps[:3] = [step * chord_over_tangent(a, step) for a, step in zip(merged, steps[:3], strict=False)]
            color = [channel + share * ir.select(found, step, 0.0) for channel, step in zip(color, steps, strict=True)]
        return color

    def _is_mask(self, pass_: _ShadedPass) -> bool:
        """Whether the pass's shape is never seen, but cuts what is drawn later."""
        unseen = not any(any(other.state.color_mask) for other in self._passes if other.clip == pass_.clip)
        return self._pipeline.edges and unseen and (pass_.state.depth_write or pass_.state.stencil != Stencil())

    def pixel_kernel(self, channels: Channels) -> PixelKernel:
        before = read_pixel(self._pipeline.target)
        cleared = read_pixel(self._pipeline.target._replace(attachments=()))["color"]
        pixel = before | {"layers": [ir.ZERO] * 2, "flow": [ir.ZERO] * 3}
        jumps: list[ir.Node] = []
        kinds: list[JumpKind] = []
        seen: set[Discontinuity] = set()
        opaque_shapes: set[ir.Buffer] = set()
        occluders: dict[int, ir.Buffer] = {}
        shapes, see_through = list(dict.fromkeys(pass_.clip for pass_ in self._passes)), False
        layers: list[Layers] = []
        has_outlines = False
        is_carried = False  # by the flow of a surface that an earlier draw has recorded
        if self._pipeline.resumes and merger.replaces_color((lead := self._passes[0]).state):
            opaque_shapes.add(lead.clip)
            corners = lead.fragments.point.triangle.x
            see_through, is_carried = True, not _active(corners, channels).isdisjoint(corners)
        for pass_ in self._passes[self._pipeline.resumes :]:
            record = None  # of what moves, for a pass whose edges can be seen
            depth_only = pass_.state.depth_write and pixel["color"] == cleared and not any(pass_.state.color_mask)
            if self._pipeline.edges and (depth_only or any(pass_.state.color_mask)):
                if opaque := depth_only or (merger.replaces_color(pass_.state) and any(pass_.state.color_mask[:3])):
                    opaque_shapes.add(pass_.clip)
                    seen = set()
                depths = [pass_.fragment.depth, *pixel["depth"]]
                active = _active(
                    [*pass_.fragment.color, pass_.fragment.discard, *depths, *pass_.fragments.point.triangle.x],
                    channels,
                )
                point, shape = pass_.fragments.point, shapes.index(pass_.clip)
                record = PassRecord(pass_.state, pass_.fragment, point, opaque, active, shape)
                see_through |= pass_.clip not in opaque_shapes or (opaque and not all(pass_.state.color_mask))
                cut = pass_.clip not in opaque_shapes and not active.isdisjoint(depths)
                pixel |= record.start(seen, pass_.fragments.loop is not None, cut)
                seen.update(record.jumps)
                if opaque and record.moves:
                    occluders[shape] = pass_.clip
            counted = record is not None and pass_.clip not in opaque_shapes
            layers.append(Layers(pass_.state, pass_.fragments, pass_.fragment, counted))
            has_outlines |= counted and record is not None and record.moves
            pixel = pass_.fragments.fold(partial(self._merge, pass_, record, counted), pixel)
            if record:
                for kind, values in record.finish(pixel):
                    kinds.append(kind)
                    jumps += values
        # Only the attachments that some pass changes are written.
        writes = [ir.store(attachment_buffer(name), pixel[name]) for name in before if pixel[name] != before[name]]
        covers = {pass_.fragments.any for pass_ in self._passes}
        covered = covers.pop() if len(covers) == 1 else None
        flows = any(value is not ir.ZERO for value in pixel["flow"][:2])
        if pixel["color"] == before["color"] or not (jumps or flows or is_carried):
            return PixelKernel(ir.Kernel("pixel", writes, specialize_on=covered), None, tuple(occluders.items()))

        # What `draw_edges` needs: the colour's smooth change, what shows through, and how surfaces and jumps move.
        along_x, upwards = ddx_ddy(pixel["color"])
        derivatives = [ir.detach(finite_or_zero(change)) for change in (*along_x, *(-change for change in upwards))]
        writes.append(ir.store(draw_edges.COLOR_DDX_DDY, derivatives))
        if see_through and before["color"] != cleared:
            shares = _showing_through(before["color"], pixel["color"])
            writes.append(ir.store(draw_edges.BACKDROP, [*map(ir.detach, before["color"]), *shares]))
        if flows:
            *motion, weight = pixel["flow"]
            present = ir.detach(weight) > 0.0
            flow = [ir.select(present, part / ir.detach(weight), 0.0) for part in motion]
            writes += [ir.store(draw_edges.FLOW, flow), ir.store(draw_edges.PRESENT, [ir.as_float(present)])]
        if pixel["layers"][0] is not ir.ZERO:
            writes.append(ir.store(draw_edges.LAYERS, pixel["layers"]))
        if jumps:
            buffer = jump_buffer(len(jumps))
            writes.append(ir.store(buffer, jumps + [ir.ZERO] * (buffer.channels - len(jumps))))
        outlines = outline_kernel(self._pipeline, layers) if has_outlines else None
        kernel = ir.Kernel("pixel", writes, specialize_on=covered)
        return PixelKernel(kernel, tuple(kinds), tuple(occluders.items()), outlines)


def _showing_through(before: ir.Vector, after: ir.Vector) -> list[ir.Node]:
    """For each channel, the share of the colour `before` that is left."""
    return [ir.detach(tangents([new], {old: ir.ONE})[0]) for new, old in zip(after, before, strict=True)]


def _active(roots: list[ir.Node], channels: Channels) -> set[ir.Node]:
    order = ir.ordered(roots) if channels else []
    return ir.differentiable(order, loads_of(order, channels))


shading_of = memoized(Shading)
