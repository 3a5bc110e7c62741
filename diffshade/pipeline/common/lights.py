"""Which lights reach an object, and which is the sun: choices that the host makes, and so guards."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

from diffshade.errors import DiffshadeError
from diffshade.pipeline.common import placement
from diffshade.pipeline.common.placement import Survey, is_settled, numbers
from diffshade.runtime.guards import Guards
from diffshade.scene import EnvironmentLight, Light, Object, PerView, Scene
from diffshade.scene.lights import LocalLight

_LUMINANCE = (0.3, 0.59, 0.11)  # the luma of ITU-R BT.601, rounded
_LAYERS = 32


def in_mask(obj: Object, culling_mask: int) -> bool:
    return bool(culling_mask >> obj.layer % _LAYERS & 1)


def is_inverse_square(light: Light) -> bool:
    return getattr(light, "falloff", None) == "inverse_square"


def brightness_of(light: Light) -> float:
    weighted = sum(weight * channel for weight, channel in zip(_LUMINANCE, numbers(light.color), strict=False))
    return weighted * numbers(light.intensity)[0]


def _brightest(*suns: Light) -> Light:
    return max(suns, key=lambda sun: (sun.render_mode == "important", brightness_of(sun)))


def sun_of(guards: Guards, lights: Iterable[Light]) -> Light | None:
    """The brightest directional light, an important one first."""
    suns = [light for light in lights if light.kind == "directional"]
    return guards.decide(_brightest, *suns) if len(suns) > 1 else suns[0] if suns else None


def is_certain(guards: Guards, light: Light, obj: Object) -> bool:
    """Whether it costs nothing to know if the light is in range, now and for the rest of a fit or a loop."""
    if not isinstance(light, LocalLight):
        return True
    return not guards.often_fail and is_settled(light.position, light.range) and placement.is_still(obj)


def reaches(survey: Survey, light: Light, obj: Object) -> bool:
    """Whether the light is in range in any view."""
    if not isinstance(light, LocalLight):
        return True
    boxes, spheres = survey.boxes(obj), survey.guards.decide(spheres_of, light, survey.views)
    pairs = zip(boxes * (len(spheres) // len(boxes) or 1), itertools.cycle(spheres))
    return any(box.distance_to(place) < reach for box, (place, reach) in pairs)


def may_light(survey: Survey, light: Light, obj: Object) -> bool:
    """Like `reaches`, but True where that is not certain."""
    if not in_mask(obj, light.culling_mask):
        return False
    return not is_certain(survey.guards, light, obj) or reaches(survey, light, obj)


def ranked(
    survey: Survey, lights: Sequence[Light], obj: Object, attenuation: Callable[[Light, float, float], float]
) -> list[Light]:
    """Important lights first, then by brightness at the middle of the object in the first view.

    `attenuation` takes a light, a distance and its range.
    """

    def weight(light: Light) -> tuple[bool, bool, float]:
        brightness = survey.guards.decide(brightness_of, light)
        if isinstance(light, LocalLight):
            place, reach = survey.guards.decide(spheres_of, light, survey.views)[0]
            brightness *= attenuation(light, math.dist(place, survey.boxes(obj)[0].middle), reach)
        return light.render_mode == "important", light.render_mode == "auto", brightness

    return sorted(lights, key=weight, reverse=True)


def lit_by(survey: Survey, light: Light, *objects: Object) -> list[Object]:
    """Those that the light may reach."""
    return [obj for obj in objects if may_light(survey, light, obj)]


def spheres_of(light: LocalLight, views: int) -> list[tuple[list[float], float]]:
    """A light's position and range: once, or for each view."""
    varies = isinstance(light.position, PerView) or isinstance(light.range, PerView)
    return [(numbers(light.position, view), numbers(light.range, view)[0]) for view in range(views if varies else 1)]


def direct_lights(scene: Scene) -> list[Light]:
    return [light for light in scene.lights if isinstance(light, Light)]


def environment_light(scene: Scene) -> EnvironmentLight | None:
    found = [light for light in scene.lights if isinstance(light, EnvironmentLight)]
    if len(found) > 1:
        raise DiffshadeError(f"a scene takes one EnvironmentLight, not {len(found)}; add their panoramas up")
    return found[0] if found else None
