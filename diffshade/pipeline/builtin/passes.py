"""Which passes of an object run, how often, and with which lights and keywords."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache, partial

from diffshade.compiler.shaderlab import Pass, SubShader
from diffshade.compiler.shaderlab.builtin.light_modes import FORWARD_MODES, LightMode
from diffshade.errors import DiffshadeError
from diffshade.pipeline.builtin import falloff, lighting
from diffshade.pipeline.builtin.shadows import RECEIVER_KEYWORDS, BuiltInShadows
from diffshade.pipeline.common import programs
from diffshade.pipeline.common.bindings import Bindings, Invocation, OwnBindings
from diffshade.pipeline.common.lights import is_certain, is_inverse_square
from diffshade.pipeline.common.planner import PassPlanner
from diffshade.pipeline.common.queues import RenderItem
from diffshade.pipeline.common.recorder import program_of
from diffshade.scene import Light


@lru_cache(maxsize=1024)
def color_passes(subshader: SubShader) -> list[Pass]:
    """`Vertex` passes stand in only where there are no forward ones."""
    modes = {found.light_mode for found in subshader.passes if not found.grab}
    skipped = LightMode.VERTEX if modes & FORWARD_MODES else None
    passes = [found for found in subshader.passes if found.drawn_in_color and found.light_mode != skipped]
    if not passes and modes != {LightMode.SHADOW_CASTER}:
        message = f"forward rendering draws none of these passes, whose LightMode is {', '.join(sorted(modes))}"
        raise DiffshadeError(message, subshader.location)
    return passes


def _expects_main_light(shader_pass: Pass) -> bool:
    """Whether a pass without a LightMode is compiled for the main light all the same.

    Unity's manual promises such a pass no light. Published scenes catch shadows with one, and so depend on the main
    light and its shadows being still bound from an earlier draw.
    """
    pragmas = shader_pass.code.pragmas if shader_pass.code and shader_pass.light_mode == LightMode.ALWAYS else ()
    return any(pragma.name.startswith("multi_compile_fwdbase") for pragma in pragmas)


class BuiltInPlanner(PassPlanner[BuiltInShadows]):
    """A base pass with the main light, and an additive pass for each further pixel light."""

    shadow_maps = BuiltInShadows

    def passes(self, item: RenderItem) -> list[Pass]:
        return color_passes(item.subshader)

    def adds_light(self, shader_pass: Pass) -> bool:
        return shader_pass.light_mode == LightMode.FORWARD_ADD

    def _has_ambient(self, shader_pass: Pass) -> bool:
        return shader_pass.light_mode == LightMode.FORWARD_BASE

    def _lit_calls(self, shader_pass: Pass, item: RenderItem, bindings: OwnBindings) -> Iterator[Invocation]:
        recorder, obj, mode = self._recorder, item.object, shader_pass.light_mode
        if mode == LightMode.VERTEX:
            bindings["vertex"] = lambda: lighting.numbered_blocks(
                recorder, "vertex", recorder.decide(lighting.vertex_lit, obj)
            )
        if mode not in FORWARD_MODES:
            main = recorder.decide(lighting.roles, obj).main if _expects_main_light(shader_pass) else None
            yield self._call(shader_pass, item, bindings, main, [])
            return
        lights = recorder.decide(lighting.roles, obj)
        if mode == LightMode.FORWARD_ADD:
            yield from (self._call(shader_pass, item, bindings, light, []) for light in lights.added)
            return
        bindings["irradiance"] = self._environment.irradiance()
        if lights.vertex:
            bindings["vertex"] = partial(lighting.numbered_blocks, recorder, "vertex", lights.vertex)
        if lights.harmonic:
            bindings["harmonic"] = partial(lighting.harmonic_blocks, recorder, lights.harmonic, obj)
        yield self._call(shader_pass, item, bindings, lights.main, ["VERTEXLIGHT_ON"] if lights.vertex else [])

    def _call(
        self, shader_pass: Pass, item: RenderItem, bindings: Bindings, light: Light | None, extra: list[str]
    ) -> Invocation:
        recorder, shadows = self._recorder, None
        if light:
            extra = [*extra, lighting.light_keyword(light)]
            bindings = {**bindings, **lighting.pixel_light(recorder, light)}
            if light.shadows != "none" and item.object.receive_shadows and item.is_opaque:
                shadows = self._shadows_of(light)
                extra += [RECEIVER_KEYWORDS[light.kind]] if shadows.casters else []
        program = program_of(
            shader_pass, self._keywords.union(extra, *[material.keywords for material in item.materials])
        )
        if shadows and shadows.casters and programs.SHADOW_MAP in program.textures:
            program, bindings = shadows.adapted(program), {**bindings, **shadows.bindings()}
        if light and is_inverse_square(light):
            program = falloff.with_inverse_square(program, light.kind == "spot" or light.cookie is not None)
        if light and not is_certain(recorder.guards, light, item.object):
            program = programs.within_range(program)
        return Invocation(program, recorder.state(shader_pass, item.materials), bindings)
