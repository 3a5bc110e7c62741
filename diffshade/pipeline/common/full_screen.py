"""The quad that blits draw, and the pipeline's own programs for it: copy, resolve and exposure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

from diffshade.compiler import ir
from diffshade.compiler.render_state import Compare, Cull, RenderState
from diffshade.compiler.shaderlab import Pass, Shader
from diffshade.errors import DiffshadeError
from diffshade.pipeline.common.bindings import Bindings, Blocks, Invocation
from diffshade.pipeline.common.graphics_api import REVERSING_KEYWORDS
from diffshade.pipeline.common.programs import in_clip_space, uniform
from diffshade.pipeline.common.recorder import CLEAR, Recorder, program_of
from diffshade.pipeline.common.stock import stock
from diffshade.rendering import BoundTexture, DrawItem, Target
from diffshade.scene import Material, Mesh, Value
from diffshade.scene.mesh import UV_SETS

SOURCE_NAMES = ("_BlitTexture", "_SourceTex")  # URP's names for a blit's `_MainTex`, since and before version 14
_OVERWRITE = RenderState(cull=Cull.OFF, depth_test=Compare.ALWAYS, depth_write=False)


@stock
def quad() -> Mesh:
    corners = [(0.0, 0.0), (0.0, 1.0), (1.0, 1.0), (1.0, 0.0)]
    mesh = Mesh([(*corner, 0.0) for corner in corners], [(0, 1, 2), (0, 2, 3)], name="Blit")
    return mesh.copy(**dict.fromkeys(UV_SETS, corners))


@stock
def clip_quad() -> Mesh:
    """From -1 to 1, for programs that hand their vertices on as they are."""
    return quad().copy(vertices=quad().vertices * 2 - quad().vertices.new_tensor([1, 1, 0]))


@stock
def _triangle() -> Mesh:
    return Mesh([(0.0, 0.0, 0.0)] * 3, [(0, 1, 2)], name="Blit")


def _attributes(nodes: Sequence[ir.Node]) -> set[str]:
    return {node.attr.name for node in ir.ordered(nodes) if node.op == ir.Op.INPUT and node.attr.kind == "attribute"}


@lru_cache(maxsize=1024)
def _is_procedural(program: ir.ShaderProgram) -> bool:
    """Whether it places its vertices by their numbers alone, as URP's blits do for one triangle around the screen."""
    return _attributes(program.position) == {"VERTEXID"}


def _covering_mesh(program: ir.ShaderProgram) -> Mesh:
    """The mesh with which a program, compiled for OpenGL, covers its target."""
    return _triangle() if _is_procedural(program) else clip_quad() if in_clip_space(program) else quad()


def _program(color: list[ir.Node], *uniforms: str, shape: ir.TextureShape = "2d") -> ir.ShaderProgram:
    x, y = (ir.shader_input("attribute", "POSITION", axis) for axis in (0, 1))
    position = [x * 2.0 - 1.0, y * 2.0 - 1.0, ir.ZERO, ir.ONE]
    scalars = dict.fromkeys(uniforms, ir.Uniform())
    return ir.ShaderProgram(position, {"TEXCOORD0": [x, y]}, [color], uniforms=scalars, textures={"_MainTex": shape})


@cache
def copying(shape: ir.TextureShape = "2d") -> ir.ShaderProgram:
    """From an array texture, each view copies its own layer."""
    uv = [ir.shader_input("varying", "TEXCOORD0", axis) for axis in (0, 1)]
    layer = ["diffshade_View"] if shape == "array" else []
    color = ir.sample(ir.TextureRead("_MainTex", shape, "bias"), [*uv, *map(uniform, layer), ir.ZERO])
    return _program(color, *layer, shape=shape)


@cache
def averaging(factor: int) -> ir.ShaderProgram:
    """The mean of each square of `factor` by `factor` texels."""
    x, y = (ir.floor(ir.detach(ir.shader_input("fragment", "POSITION", axis))) * float(factor) for axis in (0, 1))
    read = ir.TextureRead("_MainTex", "2d", "load")
    texels = [ir.sample(read, [x + float(i), y + float(j), ir.ZERO]) for i in range(factor) for j in range(factor)]
    return _program([ir.total(channel) / float(factor**2) for channel in zip(*texels, strict=True)])


@cache
def _exposing(linear: bool) -> ir.ShaderProgram:
    *rgb, alpha = averaging(1).colors[0]
    gain = uniform("diffshade_Exposure")
    rgb = [x * gain if linear else ir.linear_to_srgb(ir.srgb_to_linear(x) * gain) for x in rgb]
    return _program([*rgb, alpha], "diffshade_Exposure")


def overwrite(
    recorder: Recorder, target: Target, program: ir.ShaderProgram, source: BoundTexture, **bindings: Blocks
) -> Target:
    """A blit with one of these programs."""
    call = Invocation(program, _OVERWRITE, {"_MainTex": lambda: source, **bindings})
    return recorder.frame.draw(target, DrawItem(quad(), recorder.bind((), [call])), disjoint=True)


def resolved(recorder: Recorder, samples: Target, factor: int) -> Target:
    """The picture of a target that has `factor` samples along each side of a pixel."""
    if factor == 1:
        return samples
    height, width = (max(1, side // factor) for side in samples.size)
    empty = replace(recorder.target((height, width), CLEAR, samples.hdr), has_curve=samples.has_curve)
    return overwrite(recorder, empty, averaging(factor), recorder.frame.color_texture(samples))


def converted(recorder: Recorder, picture: Target, hdr: bool) -> Target:
    """As a target that is clamped, or is not."""
    empty = recorder.target(picture.size, CLEAR, hdr)
    return overwrite(recorder, empty, averaging(1), recorder.frame.color_texture(picture))


def blit_call(recorder: Recorder, shader_pass: Pass, material: Material, bindings: Bindings) -> tuple[Mesh, Invocation]:
    """One pass of a material over a whole target, and the mesh to draw it with."""
    keywords, state = recorder.keywords | material.keywords, recorder.state(shader_pass, (material,))
    as_opengl = program_of(shader_pass, keywords - REVERSING_KEYWORDS)
    if _is_procedural(as_opengl):
        state = state._replace(cull=Cull.OFF)
    else:  # its vertices meet a blit's projection, and not the camera's
        bindings = {name: binding for name, binding in bindings.items() if name != "view"}
    return _covering_mesh(as_opengl), Invocation(program_of(shader_pass, keywords), state, bindings)


def numbered_pass(shader: Shader, index: int) -> Pass:
    passes = shader.subshader().passes
    if not 0 <= index < len(passes):
        raise DiffshadeError(f"shader '{shader.name}' has passes 0 to {len(passes) - 1}, not {index}")
    return passes[index]


def exposed(recorder: Recorder, picture: Target, gain: Value, hdr: bool) -> Target:
    """With its linear light multiplied by `gain`."""
    empty, source = recorder.target(picture.size, CLEAR, hdr), recorder.frame.color_texture(picture)
    exposure = recorder.group("exposure", {"gain": gain})
    return overwrite(recorder, empty, _exposing(recorder.linear), source, exposure=exposure)
