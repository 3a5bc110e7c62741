"""URP's camera: the order of its passes and renderer features, and its opaque, depth and normals textures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from diffshade.compiler import ir
from diffshade.compiler.render_state import Compare, RenderState, Stencil, StencilFace, StencilOp
from diffshade.compiler.shaderlab import Pass
from diffshade.compiler.shaderlab.urp.light_modes import LightMode, light_mode_of
from diffshade.pipeline.common import programs
from diffshade.pipeline.common.bindings import Bindings, Invocation, Prepass, PrepassOrder
from diffshade.pipeline.common.environment import Environment
from diffshade.pipeline.common.forward import Command, Commands, CopyCommand, DrawCommand, ForwardRenderer, draws_among
from diffshade.pipeline.common.full_screen import SOURCE_NAMES, blit_call, numbered_pass
from diffshade.pipeline.common.lights import in_mask, sun_of
from diffshade.pipeline.common.planner import PassPlanner
from diffshade.pipeline.common.queues import RenderItem
from diffshade.pipeline.common.recorder import CLEAR, Recorder, program_of
from diffshade.pipeline.common.render_pipeline import CameraSetup
from diffshade.pipeline.urp import lighting
from diffshade.pipeline.urp.passes import UniversalPlanner
from diffshade.rendering import BoundTexture
from diffshade.scene import FullScreenPass, Object, RenderObjects

_NO_COLOR = (False,) * 4
_STENCIL_VALUES = 256


def _blends(state: RenderState) -> bool:
    return state.color_blend != RenderState().color_blend


def _overridden(state: RenderState, feature: RenderObjects) -> RenderState:
    if feature.depth_test is not None:
        state = state._replace(depth_test=Compare[feature.depth_test.upper()])
    if feature.depth_write is not None:
        state = state._replace(depth_write=feature.depth_write)
    if feature.stencil_reference is None:
        return state
    operations = (feature.stencil_pass, feature.stencil_fail, feature.stencil_depth_fail)
    face = StencilFace(Compare[feature.stencil_test.upper()], *(StencilOp[name.upper()] for name in operations))
    return state._replace(stencil=Stencil(feature.stencil_reference % _STENCIL_VALUES, front=face, back=face))


class UniversalRenderer(ForwardRenderer):
    """URP's `CameraRenderer`. `guests` is the class that plans the passes of shaders which URP cannot run."""

    def __init__(
        self, recorder: Recorder, setup: CameraSetup, environment: Environment, guests: Callable[..., PassPlanner[Any]]
    ) -> None:
        super().__init__(recorder, setup, environment)
        self._guests = guests
        self._settings = lighting.settings_of(recorder.scene)

    def _planner_of(self, item: RenderItem) -> PassPlanner[Any]:
        is_own = self._recorder.shader_of(item.materials[0]).dialect is self._recorder.dialect
        return self._planner(UniversalPlanner if is_own else self._guests)

    def _sun(self) -> Bindings:
        """The engine's choice, which need not be URP's main light."""
        return lighting.pixel_light(self._recorder, sun_of(self._recorder.guards, self._recorder.scene.lights))

    def _prepasses(self) -> Bindings:
        """The normals texture is drawn for any shader that reads it. In Unity a feature has to ask for it."""
        depth = {"_CameraDepthTexture": Prepass(PrepassOrder.DEPTH, self._depth_texture)}
        normals = {"_CameraNormalsTexture": Prepass(PrepassOrder.DEPTH_NORMALS, self._normals_texture)}
        return normals | depth if self._settings.depth_texture else normals

    def _camera_bindings(self) -> dict[str, Callable[[], Any]]:
        """The main light is global: full-screen passes and blits have it too."""
        main = lighting.main_light(self._recorder.guards, self._recorder.scene)
        return {**super()._camera_bindings(), **lighting.pixel_light(self._recorder, main)}

    def _planned(self, supersampling: int, output: int) -> Commands:
        settings = self._settings

        def features(event: str, factor: int = supersampling) -> list[Command]:
            return list(self._features(event, factor, output))

        transparent = (item for item in self._items if in_mask(item.object, settings.transparent_layers))
        copy = CopyCommand(("_CameraOpaqueTexture",), downsampling=max(1, settings.opaque_downsampling))
        after_sky = [
            *features("after_skybox"),
            *[copy] * settings.opaque_texture,
            *features("before_transparents"),
            *self._far_to_near(transparent, partial(self._commands, supersampling=supersampling, output=output)),
            *features("after_transparents"),
        ]
        opaque = self._opaque_commands(supersampling, output)
        if self._volume:
            return Commands(opaque, after_sky, features("after_post_processing", 1))
        return Commands(opaque, after_sky + features("after_post_processing"))

    def _opaque_commands(self, supersampling: int, output: int) -> list[Command]:
        items = (item for item in self._items if item.is_opaque and in_mask(item.object, self._settings.opaque_layers))
        return [
            *self._features("before_opaques", supersampling, output),
            *self._commands(items, supersampling, output),
            *self._features("after_opaques", supersampling, output),
        ]

    def _needs_hdr(self, commands: Commands) -> bool:
        """Where no pass blends with the picture or reads it, clamping after each gives the same."""
        if not self._settings.hdr:
            return False
        draws = draws_among([*commands.before_sky, *commands.after_sky])
        copies = {"_CameraOpaqueTexture", *SOURCE_NAMES}
        calls = (call for draw in draws for call in draw.calls)
        return any(_blends(call.state) or not copies.isdisjoint(call.program.textures) for call in calls)

    def _features(self, event: str, supersampling: int, output: int) -> Iterator[Command]:
        for feature in self._settings.features:
            if feature.event == event and isinstance(feature, RenderObjects):
                yield from self._objects_again(feature, supersampling, output)
            elif feature.event == event and self._setup.effects:
                yield from self._full_screen(feature, supersampling, output)

    def _objects_again(self, feature: RenderObjects, supersampling: int, output: int) -> Iterator[Command]:
        items = [item for item in self._items if in_mask(item.object, feature.layers)]
        plan = partial(self._redrawn, feature, supersampling, output)
        if feature.queue == "opaque":
            return plan(item for item in items if item.is_opaque)
        return self._far_to_near(items, plan)

    def _redrawn(
        self, feature: RenderObjects, supersampling: int, output: int, items: Iterable[RenderItem]
    ) -> Iterator[Command]:
        for item in items:
            passes = self._passes_of_modes(item, feature.light_modes) if feature.light_modes else self._passes(item)
            if passes and (material := feature.material):
                shader = self._recorder.shader_of(material)
                materials = (material, item.materials[-1]) if feature.keep_values else (material,)
                item = item._replace(materials=materials, subshader=shader.subshader())
                passes = self._passes(item) if feature.pass_index < 0 else [numbered_pass(shader, feature.pass_index)]
            calls = self._calls(item, [drawn for drawn in passes if drawn.code], supersampling, output)
            yield DrawCommand(item, [call._replace(state=_overridden(call.state, feature)) for call in calls])

    @staticmethod
    def _passes_of_modes(item: RenderItem, modes: Iterable[str]) -> list[Pass]:
        """The first of each mode that the material leaves on."""
        firsts = (item.subshader.first(light_mode_of({"lightmode": mode})) for mode in modes)
        return [first for first in firsts if first and first.light_mode not in item.materials[-1].disabled_passes]

    def _full_screen(self, feature: FullScreenPass, supersampling: int, output: int) -> Iterator[Command]:
        recorder, material = self._recorder, feature.material
        shader = recorder.shader_of(material)
        mesh, call = blit_call(recorder, numbered_pass(shader, feature.pass_index), material, self.bindings())
        state = call.state
        if not feature.depth_stencil:
            state = state._replace(depth_test=Compare.ALWAYS, depth_write=False, stencil=Stencil())
        call = Invocation(programs.supersampled(call.program, supersampling), state, call.bindings).for_target(output)
        yield CopyCommand(SOURCE_NAMES)
        yield DrawCommand(RenderItem(Object(mesh, material), None, (material,), shader.subshader(), 0), [call])

    def _depth_texture(self) -> BoundTexture:
        """Unity copies the depths of the opaque objects. Drawing them again, ahead of the picture, gives the same."""
        if self._settings.depth_prepass:
            commands = self._prepass_commands(LightMode.DEPTH_ONLY)
        else:
            commands = list(draws_among(self._opaque_commands(1, 0)))
        commands = [DrawCommand(item, list(_depths_only(calls))) for item, calls in commands]
        target = self._draw(self._recorder.target(self._setup.size, CLEAR, False), commands)
        return self._recorder.frame.depth_texture(target)

    def _normals_texture(self) -> BoundTexture:
        frame = self._recorder.frame
        target = frame.target(self._setup.size, frame.block({"color": CLEAR}), hdr=True)
        target = self._draw(target, self._prepass_commands(LightMode.DEPTH_NORMALS, LightMode.DEPTH_NORMALS_ONLY))
        return frame.color_texture(target, filter="point", wrap="clamp")

    def _prepass_commands(self, *modes: str) -> list[DrawCommand]:
        recorder, commands = self._recorder, []
        for item in self._opaque_items():
            if in_mask(item.object, self._settings.opaque_layers):
                for drawn in self._passes_of_modes(item, modes)[:1]:
                    program = program_of(drawn, recorder.keywords | item.materials[0].keywords)
                    bindings = {**self._depth_only_bindings(), **recorder.object_bindings(item.object)}
                    call = Invocation(program, recorder.state(drawn, item.materials), bindings)
                    commands.append(DrawCommand(item, [call]))
        return commands


def _depths_only(calls: Iterable[Invocation]) -> Iterator[Invocation]:
    """What passes do to the depth and stencil buffers. They are given no other prepass."""
    for program, state, bindings in calls:
        if state.depth_write or state.stencil != Stencil():
            plain = {name: binding for name, binding in bindings.items() if not isinstance(binding, Prepass)}
            yield Invocation(_without_colors(program), state._replace(color_mask=_NO_COLOR), plain)


@lru_cache(maxsize=1024)
def _without_colors(program: ir.ShaderProgram) -> ir.ShaderProgram:
    return programs.without_unread(replace(program, colors=[]))
