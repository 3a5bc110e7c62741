"""Triangle meshes in Unity's conventions: left-handed, Y up, clockwise front faces, UV origin at bottom left."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from diffshade.errors import DiffshadeError, suggestion
from diffshade.scene import primitives, values
from diffshade.scene.tangent_space import vertex_normals, vertex_tangents
from diffshade.scene.values import describe, stamp

UV_SETS = ("uv", "uv2", "uv3", "uv4", "uv5", "uv6", "uv7", "uv8")  # TEXCOORD0 to TEXCOORD7
PRIMITIVES = ("quad", "plane", "cube", "sphere", "cylinder", "capsule")
_WIDTHS = {"vertices": (3,), "normals": (3,), "tangents": (4,), "colors": (3, 4), **dict.fromkeys(UV_SETS, (2, 3, 4))}


def _table(name: str, value: Any, widths: Sequence[int]) -> torch.Tensor:
    try:
        table = value if isinstance(value, torch.Tensor) else torch.tensor(np.asarray(value, order="C"))
    except (TypeError, ValueError, RuntimeError):
        raise DiffshadeError(f"mesh {name} must be a table of numbers, not {describe(value)}") from None
    if table.ndim == 1 and (len(table) == 0 or (name == "triangles" and len(table) % 3 == 0)):
        table = table.reshape(len(table) // 3, widths[0])
    if table.ndim != 2 or table.shape[1] not in widths:
        raise DiffshadeError(f"mesh {name} must be [N, {' or '.join(map(str, widths))}], not {list(table.shape)}")
    return table


def _vertex_data(name: str, value: Any) -> torch.Tensor:
    table = _table(name, value, _WIDTHS[name])
    if table is not value or not table.is_floating_point():
        table = table.float() / 255 if name == "colors" and table.dtype == torch.uint8 else table.float()
    if not (finite := table.detach().isfinite()).all():
        raise DiffshadeError(f"mesh {name} hold NaN or infinity, first at vertex {int((~finite).nonzero()[0, 0])}")
    return table


def _triangles(value: Any, vertex_count: int) -> torch.Tensor:
    table = _table("triangles", value, (3,))
    if table.is_floating_point() and len(table):
        raise DiffshadeError("mesh triangles must be integer indices, not floats")
    table = table if table.dtype == torch.int32 else table.long()
    if (outside := (table < 0) | (table >= vertex_count)).any():
        row, column = outside.nonzero()[0].tolist()
        index = int(table[row, column])
        raise DiffshadeError(f"triangle {row} has index {index}, out of range for a mesh of {vertex_count} vertices")
    return table.int()


class Mesh:
    """`vertices` [V, 3] and `triangles` [T, 3], with optional data for each vertex.

    `normals` [V, 3] and `tangents` [V, 4] are computed when read if they were not given (see `given`). `colors`
    [V, 3 or 4] and `uv`, `uv2` .. `uv8` [V, 2 to 4] are None if absent. Float tensors are kept by identity.
    `submeshes` are (start, stop) ranges of triangles, one for each material.
    """

    vertices: torch.Tensor
    triangles: torch.Tensor
    submeshes: tuple[tuple[int, int], ...]
    name: str

    def __init__(
        self,
        vertices: Any,
        triangles: Any,
        normals: Any = None,
        uv: Any = None,
        colors: Any = None,
        *,
        submeshes: Sequence[tuple[int, int]] | None = None,
        name: str = "",
        **more: Any,
    ) -> None:
        self._computed: dict[str, tuple[Any, Any, Any]] = {}  # stamps, the inputs kept alive, the result
        self._given: dict[str, torch.Tensor] = {}
        fields = {"vertices": vertices, "triangles": triangles, "submeshes": submeshes, "name": name}
        for field, value in {**fields, "normals": normals, "uv": uv, "colors": colors, **more}.items():
            setattr(self, field, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "triangles":
            value = _triangles(value, len(self.vertices))
            if len(value) != len(vars(self).get(name, value)):
                vars(self)["submeshes"] = ((0, len(value)),)
        elif name == "submeshes":
            count = len(self.triangles)
            if values.shape_of("sub-meshes", value := value or [(0, count)])[1:] != (2,):
                raise DiffshadeError(f"sub-meshes must be (start, stop) pairs, not {describe(value)}")
            value = tuple((int(start), int(stop)) for start, stop in value)
            if not all(0 <= start <= stop <= count for start, stop in value):
                raise DiffshadeError(f"sub-meshes {describe(value)} reach outside the mesh's {count} triangles")
        elif name in _WIDTHS:
            if value is not None or name == "vertices":
                value = _vertex_data(name, value)
                if len(value) != (count := len(vars(self).get("vertices", value))):
                    raise DiffshadeError(f"mesh {name} has {len(value)} rows, but the mesh has {count} vertices")
            if name != "vertices":  # a new dict, since copies share the old one
                name, value = "_given", {k: v for k, v in {**self._given, name: value}.items() if v is not None}
        elif name != "name" and not name.startswith("_"):
            raise DiffshadeError(f"Mesh has no '{name}'{suggestion(name, _WIDTHS)}")
        vars(self)[name] = value

    def __getattr__(self, name: str) -> Any:
        if name not in _WIDTHS:
            raise AttributeError(f"Mesh has no attribute {name!r}")
        if name in self._given or name not in ("normals", "tangents"):
            return self._given.get(name)
        if name == "normals":
            return self._compute(name, vertex_normals, self.vertices, self.triangles)
        return self._compute(name, vertex_tangents, self.vertices, self.triangles, self.normals, self.uv)

    def __repr__(self) -> str:
        return f"Mesh({self.name!r}, {len(self.vertices)} vertices, {len(self.triangles)} triangles)"

    def _compute(self, name: str, function: Callable[..., torch.Tensor], *inputs: torch.Tensor | None) -> torch.Tensor:
        tensors = [tensor for tensor in inputs if tensor is not None]
        if any(tensor.requires_grad for tensor in tensors):
            return function(*inputs)
        stamps = [stamp(tensor) for tensor in tensors]
        if name not in self._computed or self._computed[name][0] != stamps:
            self._computed[name] = (stamps, tensors, function(*inputs))
        return self._computed[name][2]

    @property
    def bounds(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The lowest and the highest corner of the box around the vertices; zeros for an empty mesh."""
        if self._computed.get("bounds", [None])[0] != stamp(self.vertices):
            points = self.vertices.detach() if len(self.vertices) else torch.zeros(1, 3)
            corners = tuple(tuple(corner.tolist()) for corner in points.aminmax(dim=0))
            self._computed["bounds"] = (stamp(self.vertices), self.vertices, corners)
        return self._computed["bounds"][2]

    def given(self, name: str) -> bool:
        """Whether "normals", "tangents", "colors" or a UV set was supplied, rather than computed or absent."""
        return name in self._given

    def copy(self, **changes: Any) -> Mesh:
        """A copy that shares every tensor, except for `changes`. `normals=None` makes normals follow the vertices."""
        twin = object.__new__(Mesh)
        vars(twin).update(vars(self), _computed=dict(self._computed))
        for name, value in changes.items():
            setattr(twin, name, value)
        return twin

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Mesh:
        """Reads FBX, OBJ, glTF, GLB or PLY as Unity imports it. The parts of a model become sub-meshes."""
        from diffshade.io.meshes import load_mesh

        return load_mesh(values.path("a mesh's path", path))

    @staticmethod
    def quad() -> Mesh:
        """1 by 1 in the XY plane, facing -Z."""
        return Mesh(**primitives.quad(), name="Quad")

    @staticmethod
    def plane(resolution: int = 10) -> Mesh:
        """10 by 10 in the XZ plane, facing +Y, with `resolution` cells along each edge."""
        return Mesh(**primitives.plane(resolution), name="Plane")

    @staticmethod
    def cube() -> Mesh:
        """Edge 1, with the whole texture on each face."""
        return Mesh(**primitives.cube(), name="Cube")

    @staticmethod
    def sphere(resolution: int = 8) -> Mesh:
        """Diameter 1: a rounded cube with `resolution` cells (rounded up to even) along each edge."""
        return Mesh(**primitives.rounded_cube(resolution, stretch=0), name="Sphere")

    @staticmethod
    def cylinder() -> Mesh:
        """Diameter 1 and height 2, along Y."""
        return Mesh(**primitives.cylinder(), name="Cylinder")

    @staticmethod
    def capsule() -> Mesh:
        """Diameter 1 and height 2, along Y."""
        return Mesh(**primitives.rounded_cube(8, stretch=1), name="Capsule")
