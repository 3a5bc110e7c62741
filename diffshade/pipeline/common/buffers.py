"""The geometry buffers of `render(outputs=...)`: a camera's surfaces, drawn again with other colours.

Each pass keeps its vertex programs, `clip`, culling, depth test and stencil, so the buffers line up with the picture.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

from diffshade.compiler import ir
from diffshade.compiler.ir.forward import tangents
from diffshade.compiler.render_state import Blend, BlendFactor
from diffshade.errors import DiffshadeError, require_choice
from diffshade.pipeline.common.bindings import Invocation
from diffshade.pipeline.common.full_screen import resolved
from diffshade.pipeline.common.programs import uniform, uniform_matrix, without_unread
from diffshade.pipeline.common.queues import RenderItem
from diffshade.pipeline.common.recorder import CLEAR, Recorder
from diffshade.pipeline.common.render_pipeline import CameraRenderer, CameraSetup
from diffshade.python_shaders import TracedShader
from diffshade.rendering import Slot
from diffshade.scene import affine

BUFFER_WIDTHS = {"depth": 1, "normal": 3, "position": 3, "uv": 2, "mask": 1, "object_id": 1, "triangle_id": 1}
ID_BUFFERS = ("object_id", "triangle_id")

_Channel = tuple[str, int]  # a buffer, and one of its components
_PER_TARGET = len(CLEAR)
_LEAST_ALPHA = 0.5 / 255  # a blended surface that is fainter leaves no trace in an 8-bit picture
_LEAST_SQUARE = 1e-30  # of a normal's length, before it is normalized
_UNIFORMS = {
    "unity_CameraInvProjection": ir.Uniform(4, 4),
    "unity_MatrixInvV": ir.Uniform(4, 4),
    "diffshade_Ids": ir.Uniform(1, 2),
}
_REST_POSITION = [ir.shader_input("attribute", "POSITION", axis) for axis in range(3)]


def _in_view_space(clip: ir.Vector) -> list[ir.Node]:
    """Homogeneous. For a point that the camera's projection made, w is 1 but for rounding, which can be large."""
    return ir.transform(uniform_matrix("unity_CameraInvProjection"), clip)


def _in_world(view: ir.Vector) -> list[ir.Node]:
    return ir.transform(uniform_matrix("unity_MatrixInvV")[:3], [*view[:3], 1.0])


def _is_affine(program: ir.ShaderProgram) -> bool:
    """Whether its surface is the mesh under one matrix, and so has the mesh's normals."""
    if program.stages or program.depth is not None:
        return False
    order = ir.ordered(program.position)
    streams = {node for node in order if node.op == ir.Op.INPUT and node.attr.kind == "attribute"}
    streams = {node for node in streams if node.attr.name != "INSTANCEID"}
    return all(node.attr.name == "POSITION" for node in streams) and ir.is_affine(program.position, streams)


def _carried_normal(program: ir.ShaderProgram) -> list[ir.Node]:
    """The mesh's normal, by the inverse transpose of the matrix that an affine vertex program amounts to."""
    world = _in_world(_in_view_space(program.position))
    x, y, z = axes = [tangents(world, {along: ir.ONE}) for along in _REST_POSITION]
    cofactors = ir.transpose([ir.cross(y, z), ir.cross(z, x), ir.cross(x, y)])
    sign = ir.select(ir.detach(affine.determinant(axes)) < 0.0, -1.0, 1.0)
    normal = [ir.shader_input("attribute", "NORMAL", axis) for axis in range(3)]
    return ir.normalize([entry * sign for entry in ir.transform(cofactors, normal)], _LEAST_SQUARE)


def _facet_normal(position: ir.Vector) -> list[ir.Node]:
    """That of the surface as it is drawn, on its front side."""
    along_x, along_y = ([ir.screen_derivative(entry, axis) for entry in position] for axis in (0, 1))
    # The way from view space to Unity's left-handed world holds one mirror, and that to a right-handed one none.
    handedness = ir.select(ir.detach(affine.determinant(uniform_matrix("unity_MatrixInvV"))) < 0.0, 1.0, -1.0)
    return [entry * handedness * ir.shader_input("fragment", "FACE") for entry in ir.cross(along_y, along_x)]


@lru_cache(maxsize=1024)
def _describing(program: ir.ShaderProgram, channels: tuple[_Channel, ...], by_alpha: bool) -> ir.ShaderProgram:
    """With these channels as its colour. Ids count from 1 here, since the target is cleared to 0."""
    varyings = dict(program.varyings)

    def interpolated(name: str, values: ir.Vector) -> list[ir.Node]:
        varyings[name] = values
        return [ir.shader_input("varying", name, component) for component in range(len(values))]

    clip = interpolated("DIFFSHADE_CLIP", program.position)
    view = _in_view_space(clip)
    if program.depth is not None:  # the point at the depth that it writes, on the pixel's ray
        *view, w = _in_view_space([clip[0] / clip[3], clip[1] / clip[3], program.depth * 2.0 - 1.0, ir.ONE])
        view = [entry / w for entry in view]
    position = _in_world(view)
    normal = interpolated("DIFFSHADE_NORMAL", _carried_normal(program)) if _is_affine(program) else None
    # Vertices that a stage has made have only the coordinates that it gave them.
    uv = [ir.shader_input("varying" if program.stages else "attribute", "TEXCOORD0", axis) for axis in (0, 1)]
    buffers = {
        "depth": [-view[2]],
        "normal": ir.normalize(normal or _facet_normal(position), _LEAST_SQUARE),
        "position": position,
        "uv": uv if program.stages else interpolated("DIFFSHADE_UV", uv),
        "mask": [ir.ONE],
        "object_id": [uniform("diffshade_Ids", 0) + 1.0],
        "triangle_id": [uniform("diffshade_Ids", 1) + ir.shader_input("fragment", "PRIMITIVEID") + 1.0],
    }
    buffers |= {name: list(nodes) for name, nodes in program.outputs.items()}
    color = [buffers[name][component] if name in buffers else ir.ZERO for name, component in channels]
    color += [ir.ZERO] * (_PER_TARGET - len(channels))
    discard = program.discard | (program.colors[0][3] < _LEAST_ALPHA) if by_alpha else program.discard
    uniforms = {**_UNIFORMS, **program.uniforms}
    # What only lit the surface is not bound, so that no shadow map or reflection is drawn for it.
    return without_unread(
        replace(program, varyings=varyings, colors=[color], outputs={}, discard=discard, uniforms=uniforms)
    )


def _described(call: Invocation, item: RenderItem, channels: tuple[_Channel, ...]) -> Invocation:
    """A pass that shows nothing stays as it is, since its depth or stencil may hide others."""
    program, state, bindings = call
    if not any(state.color_mask[:3]):
        return call._replace(state=state._replace(color_mask=(False,) * 4))
    source, destination, _ = state.color_blend
    by_alpha = source == BlendFactor.SRC_ALPHA or destination == BlendFactor.ONE_MINUS_SRC_ALPHA
    state = state._replace(color_blend=Blend(), alpha_blend=Blend(), color_mask=(True,) * 4)
    state = state._replace(depth_write=state.depth_write or not item.is_opaque)
    return Invocation(_describing(program, channels, by_alpha), state, bindings)


def _draw(
    recorder: Recorder, camera: CameraRenderer, setup: CameraSetup, channels: tuple[_Channel, ...], factor: int
) -> Slot:
    """[N, H, W, 4] with the channels, as the mean of `factor` by `factor` samples."""
    frame, numbers = recorder.frame, {obj: number for number, obj in enumerate(setup.objects)}

    def describing(item: RenderItem, call: Invocation) -> Invocation:
        first_triangle = 0 if item.submesh is None else item.object.mesh.submeshes[item.submesh][0]
        ids = recorder.group("ids", {"ids": (numbers[item.object], first_triangle)})
        return _described(call._replace(bindings={**call.bindings, "ids": ids}), item, channels)

    target = recorder.target((setup.size[0] * factor, setup.size[1] * factor), CLEAR, hdr=True)
    return frame.image(resolved(recorder, camera.surfaces(target, factor, describing), factor))


@cache
def _extracting(places: tuple[tuple[int, int], ...], is_id: bool) -> ir.Kernel:
    """Gathers one buffer from its places: the number of a target, and a channel of it."""
    values = [ir.load(ir.Buffer(f"target{number}", _PER_TARGET), ir.THREAD, channel) for number, channel in places]
    values = [ir.detach(value) - 1.0 for value in values] if is_id else values
    return ir.Kernel("extract", [ir.store(ir.Buffer("buffer", len(values)), values)])


def _widths(setup: CameraSetup, names: Sequence[str]) -> dict[str, int]:
    """Those of our own buffers, and of the `outputs` that the scene's Python shaders declare."""
    materials = [setup.replacement.material] if setup.replacement else [m for o in setup.objects for m in o.materials]
    widths = dict(BUFFER_WIDTHS)
    for shader in dict.fromkeys(material.shader for material in materials):
        for name, width in shader.outputs.items() if isinstance(shader, TracedShader) else ():
            if widths.setdefault(name, width) != width and name in names:
                raise DiffshadeError(f"the output '{name}' has both {widths[name]} and {width} channels")
    for name in names:
        require_choice("an output", name, ("color", *widths))
    return widths


def record_buffers(
    recorder: Recorder, camera: CameraRenderer, setup: CameraSetup, names: Sequence[str]
) -> dict[str, Slot]:
    """[N, H, W, width] for each name. Ids are floats, and are never averaged."""
    frame, widths, buffers = recorder.frame, _widths(setup, names), {}
    for is_id in (False, True):
        alike = [name for name in names if (name in ID_BUFFERS) == is_id]
        channels = tuple((name, component) for name in alike for component in range(widths[name]))
        factor = 1 if is_id else setup.supersampling
        targets = {
            f"target{number}": _draw(recorder, camera, setup, channels[start : start + _PER_TARGET], factor)
            for number, start in enumerate(range(0, len(channels), _PER_TARGET))
        }
        for name in alike:
            places = tuple(divmod(place, _PER_TARGET) for place, channel in enumerate(channels) if channel[0] == name)
            kernel, pixels = _extracting(places, is_id), math.prod(setup.size)
            buffers[name] = frame.plan.launch(kernel, frame.views, pixels, targets, rows=setup.size)["buffer"]
    return buffers
