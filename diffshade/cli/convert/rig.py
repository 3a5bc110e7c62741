"""The views and lights under which two materials are compared."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from diffshade.cli.bake.baker import LEVEL
from diffshade.cli.bake.subject import wearing
from diffshade.cli.jobs.framing import frame_scene
from diffshade.cli.jobs.views import Views, draw
from diffshade.scene import Ambient, Camera, DirectionalLight, Material, PerView, Scene, affine
from diffshade.scene.poses import orbit_direction

_FOV = 30.0
_LIGHT_SWING, _LIGHT_RISE = 100.0, 60.0  # degrees from the camera, at most: from a flash to a light behind the shoulder
_INTENSITIES, _LIGHT_COLORS = (0.6, 1.2), (0.8, 1.0)
_AMBIENTS, _AMBIENT_TINTS = (0.05, 0.4), (0.8, 1.0)
_BACKGROUNDS, _BACKGROUND_TINTS = (0.1, 0.6), (0.85, 1.0)  # these differ, so that alpha shows


@dataclass(frozen=True)
class Rig:
    """In each view a directional light, the ambient light and the background are drawn at random."""

    scene: Scene  # with one object
    views: Views
    engine: Mapping[str, Any]

    @staticmethod
    def around(scene: Scene, count: int, time: float, draws: np.random.Generator, engine: Mapping[str, Any]) -> Rig:
        target, _, _, distance = frame_scene(scene, math.tan(math.radians(_FOV / 2)), 0.0)
        azimuths = draws.uniform(0, 360) + math.degrees(affine.GOLDEN_ANGLE) * np.arange(count)
        elevations = np.degrees(np.arcsin(1 - 2 * (np.arange(count) + draws.uniform(0.25, 0.75, count)) / count))
        cameras = [
            Camera.look_at(
                tuple((target + distance * np.array(orbit_direction(*angles))).tolist()),
                tuple(target.tolist()),
                _FOV,
                near=distance / 10,
                far=distance * 100,
                clear="color",
            )
            for angles in zip(azimuths.tolist(), elevations.tolist(), strict=True)
        ]
        # A light that is turned like the camera is a flash.
        pitches = elevations + draws.uniform(-_LIGHT_RISE, _LIGHT_RISE, count)
        yaws = draws.uniform(-_LIGHT_SWING, _LIGHT_SWING, count) - azimuths

        def colors(levels: tuple[float, float], tints: tuple[float, float]) -> PerView:
            rows = draws.uniform(*levels, (count, 1)) * draws.uniform(*tints, (count, 3))
            return PerView([(*row, 1.0) for row in rows.tolist()])

        light = DirectionalLight(
            rotation=PerView([(pitch, yaw, 0.0) for pitch, yaw in zip(pitches.tolist(), yaws.tolist(), strict=True)]),
            color=colors((1, 1), _LIGHT_COLORS),
            intensity=PerView(draws.uniform(*_INTENSITIES, count).tolist()),
        )
        ambient, background = Ambient(sky=colors(_AMBIENTS, _AMBIENT_TINTS)), colors(_BACKGROUNDS, _BACKGROUND_TINTS)
        # URP takes intensities as linear. So must the built-in pipeline, or the two would be lit differently.
        lit = scene.copy(lights=[light], ambient=ambient, background=background, linear_intensity=True)
        return Rig(lit, Views(cameras, [time] * count), engine)

    def later(self, seconds: float) -> Rig:
        return replace(self, views=Views(self.views.cameras, [time + seconds for time in self.views.times]))

    def pictures(self, material: Material, size: int, antialias: bool = False) -> torch.Tensor:
        """[N, size, size, 3] in sRGB."""
        rendering = {**self.engine, "antialias": antialias}
        return draw(wearing(self.scene, material), self.views, (size, size), rendering)[..., :3].nan_to_num()

    def shows_object(self, pictures: torch.Tensor) -> torch.Tensor:
        """[N, H, W]: where the pictures differ from their backgrounds."""
        background: Any = self.scene.background
        return (pictures - torch.tensor(background.values)[:, None, None, :3]).abs().amax(dim=-1) > LEVEL / 2
