"""Indirect light: ambient light and reflections, from the sky, a panorama or a probe's view of the scene.

Each source is drawn into a cube map at time 0 and filtered. Like mip levels, the result is derived data: as long
as nothing that the source shows changes, the runtime computes it once for all plans.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias, cast

from diffshade.compiler.shaderlab import Shader
from diffshade.pipeline.common import cube_filters, harmonics, lights, placement
from diffshade.pipeline.common.bindings import Bindings, Blocks, Prepass, PrepassOrder
from diffshade.pipeline.common.cameras import CUBE_FACES
from diffshade.pipeline.common.recorder import Recorder
from diffshade.pipeline.common.render_pipeline import CameraSetup, RenderPipeline
from diffshade.rendering import BoundTexture, Slot, UniformBlock
from diffshade.scene import (
    Camera,
    EnvironmentLight,
    Material,
    Object,
    ReflectionProbe,
    RenderTexture,
    Scene,
    Texture,
    Value,
)

CUBE_SIZES = tuple(1 << power for power in range(4, 10))  # 16 to 512
_AMBIENT_SIZE = 64  # of the cube that is projected onto harmonics
# The least size of an `EnvironmentLight`'s cube. Shaders read mip level 4 at middling roughness, and in a smaller cube
# that level's texels are wider than the lobe, so that every material would look rougher than it is.
_LIGHT_SIZE = 128
_THINNEST = 1e-3  # added to each side of an overlap, so that a flat object has a volume
_SUN_DISKS = {"_SUNDISK_SIMPLE", "_SUNDISK_HIGH_QUALITY"}
_UNSEEN_BY_PROBES = ("probes", "before", "post", "camera")

Sky: TypeAlias = Material | Texture | RenderTexture
Source: TypeAlias = Sky | ReflectionProbe


@cache
def _surround() -> Shader:
    return Shader.load(Path(__file__).with_name("surround.shader"))


def _as_material(sky: Sky) -> Material:
    """As in Unity, the sun's disk is left out: the light itself makes that highlight."""
    if isinstance(sky, Material):
        material = sky.copy()
        material.keywords = sky.keywords - _SUN_DISKS | {"_SUNDISK_NONE"}
        return material
    if getattr(sky, "shape_kind", "2d") == "cube":
        return Material(_surround(), _Cube=sky, keywords=["CUBE"])
    panorama = sky.copy(wrap=("repeat", "clamp")) if isinstance(sky, Texture) else sky
    return Material(_surround(), _Panorama=panorama, keywords=["PANORAMA"])


def _sky_of(light: EnvironmentLight, intensity: Value = 1.0) -> Material:
    """A skybox that shows its panorama."""
    panorama = light.texture.copy(wrap=("repeat", "clamp"), filter="trilinear", mipmaps=True)
    material = Material(_surround(), _Panorama=panorama, keywords=["LIGHT", *["ENCODED"] * panorama.srgb])
    material.values.update(_Rotation=light.rotation, _Intensity=intensity)
    return material


def skybox_of(scene: Scene) -> Material | None:
    """What a camera that clears to the skybox shows."""
    light = lights.environment_light(scene)
    return scene.skybox or (_sky_of(light, light.intensity) if light and light.background else None)


def _seen(scene: Scene, source: Source) -> dict[str, Any]:
    """The fields of the scene that the cube of `source` shows."""
    if isinstance(source, ReflectionProbe):
        fields = {name: value for name, value in vars(scene).items() if name not in _UNSEEN_BY_PROBES}
        return fields | {"objects": [obj for obj in scene.objects if obj.static or not source.static_only]}
    if not isinstance(source, Material):
        return {"color_space": scene.color_space}
    suns = [light for light in scene.lights if light.kind == "directional"]
    return {
        "lights": suns,
        **{name: getattr(scene, name) for name in ("color_space", "linear_intensity", "graphics_api", "globals")},
    }


def _faces(pipeline: RenderPipeline, outer: Recorder, source: Source, size: int) -> list[Slot]:
    """Six pictures [views, S, S, 4] of the source."""
    frame, size, scene = outer.frame, min(CUBE_SIZES, key=lambda allowed: abs(allowed - size)), Scene()
    vars(scene).update(_seen(outer.scene, source))
    if isinstance(source, ReflectionProbe):
        eye = Camera(fov=90.0, culling_mask=source.culling_mask)
        vars(eye).update(position=source.position, near=source.near, far=source.far)
        sky = scene.skybox and _as_material(scene.skybox)
    else:
        eye, sky = Camera(fov=90.0), _as_material(source)
    with Recorder(pipeline, frame, scene, (size, size), outer.contents) as recorder:
        time = recorder.group("time", {"seconds": 0.0})
        setup = partial(
            CameraSetup, size=(size, size), time=time, objects=scene.objects, background=scene.background, sky=sky
        )
        setups = (setup([eye.copy(rotation=turn)], hdr=True, cascades=False) for turn in CUBE_FACES)
        return [frame.attachment(pipeline.camera(recorder, face).picture()) for face in setups]


def _probe_of(survey: placement.Survey, scene: Scene, obj: Object) -> ReflectionProbe | None:
    """The most important probe that the object touches; among equals, the one that holds most of it."""
    box = survey.boxes(obj)[0]
    touched = []
    for probe in scene.probes:
        position, offset, size = map(placement.numbers, (probe.position, probe.offset, probe.size))
        axes = list(zip(position, offset, size, strict=True))
        region = placement.Box(*([at + by + side * half for at, by, side in axes] for half in (-0.5, 0.5)))
        low, high = region.intersection(box)
        if all(map(operator.le, low, high)):
            overlap = math.prod(b - a + _THINNEST for a, b in zip(low, high, strict=True))
            touched.append(((probe.importance, overlap, -region.radius), probe))
    return max(touched, key=lambda entry: entry[0])[1] if touched else None


class Environment:
    """The indirect light of a recording, as bindings."""

    def __init__(self, recorder: Recorder, pipeline: RenderPipeline) -> None:
        self._pipeline = pipeline
        self._recorder = recorder
        self._scene = recorder.scene
        self.light = light = lights.environment_light(recorder.scene)
        self.sky = recorder.once(light, partial(_sky_of, light)) if light else None  # that of the light
        self._probes = () if light else recorder.scene.probes

    def irradiance(self) -> Blocks:
        return self._recorder.once("irradiance", partial(Prepass, PrepassOrder.ENVIRONMENT, self._irradiance))

    def _irradiance(self) -> dict[str, UniformBlock]:
        frame, ambient = self._recorder.frame, self._scene.ambient
        sky = self.sky or self._scene.skybox or self._scene.reflection
        if sky is None or (ambient.mode != "skybox" and not self.light):
            bands = ("sky", "equator", "ground") if ambient.mode == "gradient" else ("sky",)
            return {"irradiance": frame.block({band: getattr(ambient, band) for band in bands})}
        faces = _faces(self._pipeline, self._recorder, sky, _AMBIENT_SIZE)
        slot = cube_filters.diffuse_harmonics(frame.plan, faces, decode=not self._recorder.linear)
        slot.is_shared = True
        projected = UniformBlock((("harmonics", 3 * harmonics.COUNT),), slot)
        return {"irradiance": frame.block(self._strength(ambient.intensity)), "sky": projected}

    def _strength(self, intensity: Value) -> dict[str, Value]:
        """The inspector's `intensity`, which is in sRGB terms; or else the light's, which is a linear `gain`."""
        return {"gain": self.light.intensity} if self.light else {"intensity": intensity}

    def reflections(self, obj: Object) -> Bindings:
        once = self._recorder.once

        def for_its_probe(make: Callable[[ReflectionProbe | None], Any]) -> Any:
            probe = self._recorder.decide(_probe_of, obj) if self._probes else None
            return once((make.__name__, probe), partial(make, probe))

        cube = Prepass(PrepassOrder.ENVIRONMENT, partial(for_its_probe, self._cube))
        return {"unity_SpecCube0": cube, "unity_SpecCube1": cube, "reflection": partial(for_its_probe, self._blocks)}

    def _cube(self, probe: ReflectionProbe | None) -> BoundTexture:
        scene = self._scene
        source = (probe.texture or probe) if probe else (self.sky or scene.reflection or scene.skybox)
        if source is None:
            return self._recorder.frame.constant_texture((0.0, 0.0, 0.0, 1.0))
        size = probe.resolution if probe else scene.reflection_resolution
        if self.light:
            size = max(size, _LIGHT_SIZE)
        faces = _faces(self._pipeline, self._recorder, source, size)
        texture = cube_filters.by_roughness(self._recorder.frame.plan, faces)
        cast(Slot, texture.texels).is_shared = True
        return texture

    def _blocks(self, probe: ReflectionProbe | None) -> dict[str, UniformBlock]:
        fields = self._strength(probe.intensity if probe else self._scene.reflection_intensity)
        if probe and probe.box_projection:
            fields |= {"position": probe.position, "offset": probe.offset, "size": probe.size}
        return {"reflection": self._recorder.frame.block(fields)}
