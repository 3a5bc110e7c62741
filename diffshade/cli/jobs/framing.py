"""Where a camera must stand to see all of a scene, and from which side."""

from __future__ import annotations

import itertools
import math

import numpy as np

from diffshade.pipeline.common.placement import bounds_of
from diffshade.scene import Mesh, Object, Scene
from diffshade.scene.instances import as_instanced
from diffshade.scene.poses import world_vertices
from diffshade.scene.setting import as_array
from diffshade.scene.values import in_first_view

_MARGIN = 1.08  # of the frame around the objects
_FLAT = 0.02  # an extent below this share of the largest is a flat object's thickness
_THREE_QUARTERS = (25.0, 20.0)  # the azimuth and elevation that show three sides of a box
_FLOOR_ELEVATION = 45.0


def frame_scene(scene: Scene, slope: float, front: float) -> tuple[np.ndarray, float, float, float]:
    """The target, azimuth, elevation and distance of an eye that sees every object within `slope` of its axis.

    `front` is the azimuth, in degrees like the other angles, from which the scene is seen head on.
    """
    points = _joined([_outline(placed) for placed in scene.objects])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = float(np.linalg.norm(points - centre, axis=1).max()) or 0.5
    flat_x, flat_y, flat_z = _flat_axes(points)
    turn, elevation = (0, 0) if flat_z else (0, _FLOOR_ELEVATION) if flat_y else (90, 0) if flat_x else _THREE_QUARTERS
    return centre, front + turn, elevation, _MARGIN * radius * math.hypot(1, slope) / slope


def front_of_prefab(scene: Scene) -> float:
    """Unity's forward is +Z, so a model is met from there, at azimuth 180. A flat one shows its face."""
    clouds = [world_vertices(placed) for placed in scene.objects]
    flat_x, flat_y, flat_z = _flat_axes(_joined(clouds))
    facing = np.zeros(3)
    for placed, cloud in zip(scene.objects, clouds, strict=True):
        a, b, c = cloud[placed.mesh.triangles.cpu().numpy().T]
        facing += np.cross(b - a, c - a).sum(axis=0)
    if flat_z or flat_y:
        return 180.0 if flat_z and facing[2] > 0 else 0.0
    return 0.0 if flat_x and facing[0] >= 0 else 180.0


def _outline(placed: Object) -> np.ndarray:
    """[n, 3]: points in the world whose hull holds what an object draws in view 0."""
    if not (instances := placed.instances):
        return world_vertices(placed)
    if not instances.checked_count():
        return np.zeros((0, 3))
    tables = instances.poses | ({} if instances.bounds is None else {"bounds": instances.bounds})
    plain = instances.copy(**{name: as_array(in_first_view(rows)).tolist() for name, rows in tables.items()})
    box = bounds_of(as_instanced(in_first_view(placed.baked_mesh()), placed.materials, plain)[0])
    corners = Mesh(list(itertools.product(*zip(*box, strict=True))), topology="points")
    return world_vertices(placed.copy(mesh=corners, skeleton=None, blend_weights=None))


def _flat_axes(points: np.ndarray) -> np.ndarray:
    extent = np.ptp(points, axis=0)
    return extent <= _FLAT * extent.max()


def _joined(clouds: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(clouds) if any(map(len, clouds)) else np.zeros((1, 3))
