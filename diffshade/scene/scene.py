"""Everything that a camera can see."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any, Self

from diffshade.errors import require_path
from diffshade.scene import values
from diffshade.scene.camera import Camera
from diffshade.scene.environment import Ambient, Fog, ReflectionProbe, as_environment
from diffshade.scene.fields import record_of
from diffshade.scene.lights import EnvironmentLight, Light, is_physical
from diffshade.scene.material import Material
from diffshade.scene.objects import Object
from diffshade.scene.record import Record, checked, record
from diffshade.scene.skeletons import Skeleton
from diffshade.scene.steps import as_steps, copy_steps, materials_of
from diffshade.scene.texture import as_texture, looks_like_texture
from diffshade.scene.urp import URPSettings
from diffshade.scene.values import Value, instance_of, list_of, one_of, optional, rgba, scalar
from diffshade.scene.volume import Volume

SHADOW_QUALITIES = ("low", "medium", "high", "very_high")  # in the order of Unity's enum


class Globals(dict[str, Any]):
    """Uniforms for all materials that don't set them. Paths and [H, W, C] tensors become textures."""

    def __init__(self, uniforms: Mapping[str, Any] | None = None) -> None:
        for name, value in (uniforms or {}).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        check = as_texture if looks_like_texture(value) else values.numbers_of_any_shape
        super().__setitem__(name, check(f"the global '{name}'", value))


def _ambient(what: str, value: Any) -> Ambient:
    if isinstance(value, Ambient):
        return value
    if isinstance(value, Mapping):
        return Ambient(**value)
    if isinstance(value, str):
        return Ambient(value)
    return Ambient() if value is None else Ambient(sky=rgba(what, value))


@record(repr=False)
class Scene(Record):
    """Objects, lights and their surroundings.

    `color_space` defaults to "linear" under an environment or inverse-square light, else to that of the materials'
    Unity project.
    `ambient` takes an `Ambient`, a colour or a mode's name, and reads back as an `Ambient`. `reflection` is a cube
    map or a panorama; without one, objects outside all `probes` reflect the `skybox`. In linear `color_space` a
    light's colour times its intensity is decoded from sRGB, unless `linear_intensity` asks for the colour alone.
    Directional shadow maps are fitted to the casters; with a `shadow_distance` they follow the camera as Unity's do,
    in cascades that end at the `shadow_splits` of it. The steps in `before` run ahead of the camera, `post` after it.
    `pipeline` is "builtin" or "urp". By default it is "urp" if `urp` settings are given, or if a shader is written
    for it or lies in a project that uses it. A `volume` post-processes the camera's picture, ahead of `post`.
    """

    objects: Any = checked(list_of(instance_of(Object)), ())
    lights: Any = checked(list_of(instance_of(Light, EnvironmentLight)), ())
    background: Value = checked(rgba, (0.0, 0.0, 0.0, 1.0))  #: RGB or RGBA from 0 to 1, in the inspector's terms.
    color_space: str = checked(optional(one_of("gamma", "linear")), None)
    _: KW_ONLY
    pipeline: Any = checked(optional(one_of("builtin", "urp")), None)
    urp: URPSettings | None = checked(optional(record_of(URPSettings)), None)
    volume: Volume | None = checked(optional(record_of(Volume)), None)
    ambient: Any = checked(_ambient, None)
    fog: Fog | None = checked(optional(record_of(Fog)), None)
    skybox: Material | None = checked(optional(instance_of(Material)), None)
    reflection: Any = checked(optional(as_environment), None)
    reflection_intensity: Value = checked(scalar, 1.0)
    reflection_resolution: int = checked(instance_of(int), 128)  #: The side of the reflections' cube map, in texels.
    probes: Any = checked(list_of(instance_of(ReflectionProbe)), ())
    #: Uniforms by name, for all materials that do not set them.
    globals: Any = checked(lambda what, value: Globals(optional(instance_of(Mapping))(what, value)), None)
    #: The lights that the built-in pipeline computes for each pixel.
    pixel_light_count: int = checked(instance_of(int), 4)
    shadow_distance: Value | None = checked(optional(scalar), None)
    shadow_splits: Any = checked(list_of(values.between(0, 1)), (0.067, 0.2, 0.467))
    #: "low", "medium", "high" or "very_high": the size of shadow maps.
    shadow_quality: str = checked(one_of(*SHADOW_QUALITIES), "high")
    linear_intensity: bool = checked(instance_of(bool), False)
    #: "opengl", "direct3d" or "metal": whose conventions shaders see.
    graphics_api: str = checked(one_of("opengl", "direct3d", "metal"), "opengl")
    before: Any = checked(as_steps, ())
    post: Any = checked(as_steps, ())
    #: What the loaded file holds that is not drawn, a line for each.
    ignored: Any = checked(list_of(instance_of(str)), ())
    #: The one that `render` uses when it is given none.
    camera: Camera | None = checked(optional(instance_of(Camera)), None)

    def __post_init__(self) -> None:
        if self.color_space is None:
            spaces = {own.color_space for own in self.materials}
            if len(spaces) > 1:  # a project's setting outweighs what a stock shader's pipeline usually has
                spaces = {own.color_space for own in self.materials if own.color_space_of_project()} or spaces
            self.color_space = "linear" if "linear" in spaces or any(map(is_physical, self.lights)) else "gamma"

    def __repr__(self) -> str:
        return f"Scene({len(self.objects)} objects, {len(self.lights)} lights, {self.color_space})"

    @property
    def materials(self) -> list[Material]:
        """The distinct materials of the objects, in order of first use, then those of the steps and the features."""
        own = [material for obj in self.objects for material in obj.materials]
        return list(
            dict.fromkeys([*own, *materials_of(self.before + self.post), *(self.urp.materials if self.urp else ())])
        )

    @property
    def skeletons(self) -> list[Skeleton]:
        """Those of the objects, each once."""
        return list(dict.fromkeys(obj.skeleton for obj in self.objects if obj.skeleton))

    def copy(self, **changes: Any) -> Self:
        """A copy of the whole structure that shares meshes, textures and tensors. Shared materials stay shared."""
        twins = {material: material.copy() for material in [*self.materials, self.skybox] if material is not None}
        skeletons = {skeleton: skeleton.copy() for skeleton in self.skeletons}
        objects = [obj.copy() for obj in self.objects]
        for obj in objects:
            vars(obj).update(materials=[twins[own] for own in obj.materials], skeleton=skeletons.get(obj.skeleton))
        dict.update(uniforms := Globals(), self.globals)
        parts = {
            "objects": objects,
            "lights": [light.copy() for light in self.lights],
            "probes": [probe.copy() for probe in self.probes],
            "ambient": self.ambient.copy(),
            "fog": self.fog and self.fog.copy(),
            "urp": self.urp and self.urp.with_materials(twins),
            "volume": self.volume and self.volume.copy(),
            "skybox": self.skybox and twins[self.skybox],
            "camera": self.camera and self.camera.copy(),
            "globals": uniforms,
            "before": copy_steps(self.before, twins),
            "post": copy_steps(self.post, twins),
        }
        twin = super().copy(**changes)
        vars(twin).update({name: part for name, part in parts.items() if name not in changes})  # checked already
        return twin

    def load_clip(
        self,
        path: str | os.PathLike[str],
        clip: str | None = None,
        *,
        skeleton: Skeleton | None = None,
        loop: bool = True,
    ) -> None:
        """Makes a clip of a glTF, FBX or `.anim` file, by default its first, play with `time`.

        It goes to `skeleton`, or else to every skeleton of which it moves a bone or a blend shape, by their names.
        """
        from diffshade.io.animation.playing import play

        play(self, require_path("a clip's path", path), clip, skeleton, loop)

    @staticmethod
    def load(path: str | os.PathLike[str], missing: str = "error") -> Scene:
        """Reads a `.unity` scene, a `.prefab` or a model with its project's settings, and sets `camera` and `ignored`.

        With `missing="skip"` an asset that cannot be used is left out or drawn magenta, and logged; without it, one
        error lists them all.
        """
        from diffshade.io.unity.scenes import load_scene

        return load_scene(require_path("a scene's path", path), missing)
