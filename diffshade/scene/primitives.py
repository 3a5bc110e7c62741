"""The geometry of Unity's primitives, as keyword arguments for `Mesh`, which copies them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np

from diffshade.errors import DiffshadeError

Geometry: TypeAlias = dict[str, Any]
MAX_RESOLUTION = 2048
_MOST_REMEMBERED = 64  # cells along an edge. A training loop may ask for its primitives in every step
_X, _Y, _Z = np.eye(3)
# The directions of u and v on each face. As in Unity, the picture on the -Z face is upside down.
CUBE_FACES = ((-_X, _Y), (-_X, -_Z), (-_X, -_Y), (-_X, _Z), (-_Z, _Y), (_Z, _Y))


def grid(us: np.ndarray, vs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points [V, 2] of a grid, and triangles [T, 3] that are clockwise with u to the right and v up."""
    points = np.stack(np.meshgrid(us, vs), -1).reshape(-1, 2)
    row = len(us)
    first = np.arange(len(points)).reshape(-1, row)[:-1, :-1].reshape(-1, 1)
    return points, (first + np.array([0, row, row + 1, 0, row + 1, 1])).reshape(-1, 3)


def _geometry(vertices: Any, triangles: Any, normals: Any, along_u: Any, uv: Any) -> Geometry:
    tangents = np.concatenate([np.broadcast_to(along_u, vertices.shape), np.full((len(vertices), 1), -1.0)], 1)
    normals = np.broadcast_to(normals, vertices.shape)
    return {"vertices": vertices, "triangles": triangles, "normals": normals, "tangents": tangents, "uv": uv}


def _join(parts: list[Geometry]) -> Geometry:
    starts = np.cumsum([0] + [len(part["vertices"]) for part in parts[:-1]])
    parts = [part | {"triangles": part["triangles"] + start} for part, start in zip(parts, starts, strict=True)]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _square(along_u: np.ndarray, along_v: np.ndarray, size: float = 1, cells: int = 1, lift: float = 0) -> Geometry:
    uv, triangles = grid(*[np.linspace(0, 1, cells + 1)] * 2)
    normal = np.cross(along_v, along_u)
    return _geometry(size * (uv - 0.5) @ np.stack([along_u, along_v]) + lift * normal, triangles, normal, along_u, uv)


def _around_y(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outward and the forward direction [V, 3] at `u` of one wrap around the Y axis. The seam is at -X."""
    angle = 2 * np.pi * (u[:, None] - 0.5)
    return np.cos(angle) * _X + np.sin(angle) * _Z, np.cos(angle) * _Z - np.sin(angle) * _X


_remembered = lru_cache(maxsize=16)(lambda build, *arguments: build(*arguments))


def _at_resolution(build: Callable[..., Geometry], cells: int, *more: float) -> Geometry:
    if not isinstance(cells, int) or not 1 <= cells <= MAX_RESOLUTION:
        raise DiffshadeError(f"resolution must be a whole number from 1 to {MAX_RESOLUTION}, not {cells!r}")
    return _remembered(build, cells, *more) if cells <= _MOST_REMEMBERED else build(cells, *more)


@cache
def quad() -> Geometry:
    return _square(_X, _Y)


def _plane(resolution: int) -> Geometry:
    return _square(-_X, -_Z, size=10, cells=resolution)


def plane(resolution: int) -> Geometry:
    return _at_resolution(_plane, resolution)


@cache
def cube() -> Geometry:
    return _join([_square(along_u, along_v, lift=0.5) for along_u, along_v in CUBE_FACES])


@cache
def cylinder(sides: int = 20) -> Geometry:
    uv, triangles = grid(np.linspace(0, 1, sides + 1), np.array([0.0, 1.0]))
    outward, forward = _around_y(uv[:, 0])
    parts = [_geometry(0.5 * outward + (2 * uv[:, 1:] - 1) * _Y, triangles, outward, forward, uv)]
    disc = np.concatenate([0.5 * outward[:sides], np.zeros((1, 3))])
    rim = np.arange(sides)
    fan = np.stack([np.full(sides, sides), (rim + 1) % sides, rim], 1)
    for up in (1, -1):
        parts.append(_geometry(disc + up * _Y, fan[:, ::up], up * _Y, -_X, 0.5 - disc[:, [0, 2]] * [1, up]))
    return _join(parts)


def rounded_cube(resolution: int, stretch: float) -> Geometry:
    """A sphere whose two halves are `stretch` apart."""
    return _at_resolution(_rounded_cube, resolution, stretch)


def _rounded_cube(resolution: int, stretch: float) -> Geometry:
    half = (resolution + 1) // 2
    steps = np.arange(-half, half + 1)
    faces = []
    for along_u, along_v in CUBE_FACES:
        # On a capsule the equator appears twice, at lattice heights just below and above zero.
        rows = np.r_[steps[:half], -0.25, 0.25, steps[half + 1 :]] if stretch and along_v[1] else steps
        points, triangles = grid(steps, rows)
        lattice = points @ np.stack([along_u, along_v]) + half * np.cross(along_v, along_u)
        faces.append({"vertices": lattice, "triangles": triangles})
    joined = _join(faces)
    lattice, triangles = joined["vertices"] + 0.0, joined["triangles"]

    # A vertex on the seam or at a pole takes the u of the triangle that uses it.
    x, z = lattice[triangles, 0], lattice[triangles, 2]
    u = np.arctan2(z, x) / (2 * np.pi) + 0.5
    u[(z == 0) & (x < 0) & (z.sum(1, keepdims=True) < 0)] = 0
    pole = (x == 0) & (z == 0)
    u = np.where(pole, np.where(pole, 0, u).sum(1, keepdims=True) / 2, u).reshape(-1)
    cell = (4 * (lattice + half)).astype(np.int64) @ (8 * half + 1) ** np.arange(3)
    key = cell[triangles.reshape(-1)] * 64 + np.rint(u * 32).astype(np.int64)
    _, first, index = np.unique(key, return_index=True, return_inverse=True)
    lattice, u = lattice[triangles.reshape(-1)[first]], u[first]

    normals = np.tan(np.pi / 4 * np.trunc(lattice) / half)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    side = np.sign(lattice[:, 1])
    v = 0.5 + (np.arcsin(normals[:, 1]) + side * stretch) / (np.pi + 2 * stretch)
    vertices = 0.5 * (normals + stretch * side[:, None] * _Y)
    return _geometry(vertices, index.reshape(-1, 3), normals, _around_y(u)[1], np.stack([u, v], 1))
