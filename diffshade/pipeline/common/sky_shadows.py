"""The shadows of an `EnvironmentLight`: a small shadow map for each direction of `sky_samples`, in one atlas."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial

import torch

from diffshade.compiler import ir
from diffshade.compiler.render_state import Cull
from diffshade.pipeline.common import cascades, sky_shading
from diffshade.pipeline.common.bindings import Bindings, Invocation, Prepass, PrepassOrder
from diffshade.pipeline.common.queues import items_of
from diffshade.pipeline.common.recorder import Recorder
from diffshade.pipeline.common.shadow_maps import caster_call
from diffshade.pipeline.common.sky_samples import gathered, sky_samples
from diffshade.pipeline.common.stock import stock
from diffshade.pipeline.common.variables import Inputs, reading
from diffshade.rendering import BoundTexture, DrawItem, UniformBlock
from diffshade.rendering.texture.textures import Sampler
from diffshade.scene import EnvironmentLight, Object, Texture, affine
from diffshade.scene.scene import SHADOW_QUALITIES

_SMALLEST_TILE = 32  # texels a side at the lowest `shadow_quality`; each higher one doubles it
_PADDING = 1.05  # of the sphere around the casters' box
_OFFSET = (1.0, 1.0)  # of the casters' depth: covers the reach of the filter on a slanted surface
_WORLD_AS_CLIP_SPACE = {
    "view": affine.IDENTITY,
    "view_to_world": affine.IDENTITY,
    "projection": [*affine.square(affine.IDENTITY)[:3], (0.0, 0.0, 0.0, sky_shading.WORLD_W)],
}


@stock
def _axes() -> Texture:
    axes = torch.tensor([sample.axes for sample in sky_samples()], device="cpu").reshape(1, -1, 3)
    return Texture(axes, filter="point", mipmaps=False, srgb=False)


def _spheres(given: Inputs) -> list[ir.Node]:
    """From the boxes "sky0" and "sky1"."""
    read = given.read
    spheres = [cascades.around_box(read, block, _PADDING) for block in ("sky0", "sky1") if read(block, "low")]
    return [entry for middle, radius in spheres for entry in (*middle, 1.0 / radius)]


SKY_VARIABLES = {
    sky_shading.SPHERES: reading("sky_spheres", _spheres),
    sky_shading.GAIN: reading("sky_gain", lambda given: given.read("sky_gain", "gain")),
    "diffshade_SkyTile": reading("tile", lambda given: given.read("tile", "index")),
}


class SkyShadows:
    """A caster that dwarfs the others, such as the ground, gets an atlas of its own."""

    def __init__(
        self, recorder: Recorder, light: EnvironmentLight, casters: Sequence[Object], bindings: Bindings
    ) -> None:
        self._recorder, self._light, self._bindings = recorder, light, bindings
        small = cascades.dwarfed(recorder, casters)
        self._groups = [group for group in (small, [obj for obj in casters if obj not in small]) if group]
        self._texels = _SMALLEST_TILE << SHADOW_QUALITIES.index(recorder.scene.shadow_quality)

    def applied(self, call: Invocation, diffuse: bool, receiver: Object) -> Invocation:
        """With `diffuse`, the harmonics of `call` must not hold the sky's light already."""
        own_atlas = None
        for index, group in enumerate(self._groups):
            if receiver in group and all(obj.materials == receiver.materials for obj in group):
                own_atlas = index
        program = sky_shading.with_sky_shadows(
            call.program, len(self._groups), self._texels, diffuse, self._recorder.linear, own_atlas
        )
        return Invocation(program, call.state, {**call.bindings, **self._receiver_bindings})

    @cached_property
    def _boxes(self) -> list[UniformBlock]:
        return [cascades.box_of(self._recorder, group) for group in self._groups]

    @cached_property
    def _receiver_bindings(self) -> Bindings:
        atlases = (Prepass(PrepassOrder.SHADOWS, partial(self._atlas, index)) for index in range(len(self._groups)))
        return {
            "sky_spheres": partial(dict, {f"sky{index}": box for index, box in enumerate(self._boxes)}),
            "sky_gain": self._recorder.group("sky_gain", {"gain": self._light.intensity}),
            sky_shading.AXES_TEXTURE: partial(self._recorder.texture, _axes()),
            sky_shading.LIGHT_TEXTURE: Prepass(PrepassOrder.ENVIRONMENT, self._light_by_direction),
            **{sky_shading.atlas_name(index): atlas for index, atlas in enumerate(atlases)},
        }

    def _light_by_direction(self) -> BoundTexture:
        frame, light = self._recorder.frame, self._light
        texels = frame.texture(light.texture.copy(mipmaps=False), linear=True).texels
        assert texels is not None
        rotation = frame.block({"rotation": light.rotation}).slot
        slot = gathered(frame.plan, light.texture.shape[:2], texels, rotation)
        slot.is_shared = True
        return BoundTexture(Sampler(filter="point"), slot, (len(sky_samples()) + 1, 1, 1))

    def _atlas(self, index: int) -> BoundTexture:
        """Each caster is drawn once for each direction. Those draws differ in one number, and so are batched."""
        recorder, frame = self._recorder, self._recorder.frame
        assert len(sky_samples()) <= sky_shading.TILES_ACROSS**2
        shared: Bindings = {
            **self._bindings,
            "view": recorder.group("view", _WORLD_AS_CLIP_SPACE),
            "sky_spheres": partial(dict, sky0=self._boxes[index]),
            sky_shading.AXES_TEXTURE: partial(recorder.texture, _axes()),
        }
        tiles = [recorder.group("tile", {"index": tile}) for tile in range(len(sky_samples()))]
        draw_items = []
        for item in items_of(self._groups[index], recorder.dialect):
            if call := caster_call(recorder, item, shared, "SHADOWS_DEPTH"):
                # An open surface blocks light from either side.
                program, state = sky_shading.into_tile(call.program), call.state._replace(cull=Cull.OFF, offset=_OFFSET)
                for tile in tiles:
                    passes = recorder.bind(
                        item.materials, [Invocation(program, state, {**call.bindings, "tile": tile})]
                    )
                    draw_items.append(DrawItem(item.object.mesh, passes, item.submesh))
        empty = recorder.shadow_target(self._texels * sky_shading.TILES_ACROSS)
        atlas = frame.shadow_map(frame.draw(empty, *draw_items))
        assert atlas.texels is not None
        atlas.texels.is_shared = True  # with other cameras and sizes
        return atlas
