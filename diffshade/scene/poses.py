"""Where cameras and objects are, on the host. A camera's pose has several forms, and is fitted as Euler angles."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from diffshade.compiler import ir
from diffshade.scene import Camera, Object, PerView, affine
from diffshade.scene.affine import Fields, Matrix, Vector
from diffshade.scene.rotations import euler_degrees
from diffshade.scene.setting import as_array, camera_of_view
from diffshade.scene.values import in_first_view

_PARALLEL = 1e-12  # the squared length of up x forward, below which `up` says nothing


def _select(condition: Any, yes: Any, no: Any) -> Any:
    return ir.select(condition, yes, no) if isinstance(condition, ir.Node) else yes if condition else no


def _squared_length(vector: Vector) -> Any:
    return vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]


def _detached(entry: Any) -> Any:
    return ir.detach(entry) if isinstance(entry, ir.Node) else entry


def _unit(vector: Vector) -> Vector:
    if isinstance(squared := _squared_length(vector), ir.Node):
        return ir.normalize(vector)
    return [entry / (math.sqrt(squared) or 1.0) for entry in vector]


def _look_at(fields: Fields) -> Matrix:
    forward = _unit([to - at for to, at in zip(fields("target"), fields("position"), strict=True)])
    right: Vector = ir.cross(fields("up"), forward)
    # Looking along `up`, the right is X; or Z, if `up` itself is near X.
    along_up, off_x = _detached(_squared_length(right)) < _PARALLEL, abs(_detached(forward[0])) < 0.9
    spare = _select(off_x, 1.0, 0.0), 0.0, _select(off_x, 0.0, 1.0)
    right = _unit([_select(along_up, a, b) for a, b in zip(spare, right, strict=True)])
    return ir.transpose([right, ir.cross(forward, right), forward, fields("position")])


def _without_scale(fields: Fields) -> Matrix:
    *axes, position = ir.transpose(affine.rows(fields("matrix"))[:3])
    return ir.transpose([*map(_unit, axes), position])


def _from_opencv(fields: Fields) -> Matrix:
    pairs = zip(affine.rows(fields("extrinsics"))[:3], (1.0, -1.0, 1.0), strict=True)
    return affine.inverse([[row[0] * -sign, *(entry * sign for entry in row[1:])] for row, sign in pairs])


# For each `Camera.pose`, the field that only it has, and its matrix from nodes or from floats.
POSES: Mapping[str, tuple[str, Callable[[Fields], Matrix]]] = {
    "euler": ("rotation", affine.object_to_world),
    "look_at": ("target", _look_at),
    "matrix": ("matrix", _without_scale),
    "opencv": ("extrinsics", _from_opencv),
}


def camera_to_world(camera: Camera, fields: Fields | None = None) -> Matrix:
    """3 rows, whose columns are right, up, forward and position. `fields` reads the numbers, by default of view 0."""
    return POSES[camera.pose][1](fields or partial(_numbers, camera))


def world_vertices(placed: Object) -> np.ndarray:
    """[V, 3]: where the vertices of an object are drawn in view 0, at time 0."""
    to_world: np.ndarray = np.array(affine.object_to_world(partial(_numbers, placed)))
    return as_array(in_first_view(in_first_view(placed.baked_mesh()).vertices)) @ to_world[:, :3].T + to_world[:, 3]


def _numbers(record: Camera | Object, name: str) -> list[float] | None:
    return None if (value := getattr(record, name, None)) is None else as_array(in_first_view(value)).ravel().tolist()


def orbit_direction(azimuth: float, elevation: float) -> list[float]:
    """The unit vector from a target to its camera, by angles in degrees. At azimuth 0 the camera looks along +Z."""
    return [-row[2] for row in affine.euler([elevation, -azimuth, 0.0])]


def with_euler_poses(cameras: Sequence[Camera], fields: Container[object]) -> list[Camera]:
    """Cameras that see the same, in a form that `fields` can move. Those that were one object stay one."""
    if "rotation" not in fields and not (
        "position" in fields and any(camera.pose in ("matrix", "opencv") for camera in cameras)
    ):
        return list(cameras)
    turned = {camera: _for_all_views(camera) for camera in cameras}
    return [turned[camera] for camera in cameras]


def _for_all_views(camera: Camera) -> Camera:
    count = max((len(value.values) for value in vars(camera).values() if isinstance(value, PerView)), default=0)
    if not count or camera.pose == "euler":
        return with_euler_pose(camera)
    views = [with_euler_pose(camera_of_view(camera, view, count)) for view in range(count)]
    pose = {name: PerView([getattr(view, name) for view in views]) for name in ("position", "rotation")}
    return camera.copy(**pose, target=None, matrix=None, extrinsics=None)


def with_euler_pose(camera: Camera) -> Camera:
    """A camera that sees the same."""
    if camera.pose == "euler":
        return camera
    matrix: np.ndarray = np.array(camera_to_world(camera))
    position, rotation = matrix[:, 3], euler_degrees(matrix[:, :3] / np.linalg.norm(matrix[:, :3], axis=0))
    return camera.copy(position=tuple(position.tolist()), rotation=rotation, target=None, matrix=None, extrinsics=None)
