"""A mesh placed in the world with its materials."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from diffshade.errors import DiffshadeError
from diffshade.scene import deformation
from diffshade.scene.fields import record_of
from diffshade.scene.instances import Instances
from diffshade.scene.material import Material
from diffshade.scene.mesh import Mesh
from diffshade.scene.record import Record, checked, record
from diffshade.scene.skeletons import Skeleton
from diffshade.scene.values import (
    PerView,
    Value,
    instance_of,
    list_of,
    matrix4,
    numeric,
    one_of,
    optional,
    scalar,
    vector3,
)

_is_mesh, _is_scale = instance_of(Mesh), numeric("1 or 3 numbers", (), (3,))


def _scale(what: str, value: Value) -> Value:
    if isinstance(_is_scale(what, value), PerView):
        rows = value.values
        return PerView([_scale(what, row) for row in rows]) if getattr(rows, "ndim", 1) == 1 else value
    return (value,) * 3 if isinstance(value, int | float) or getattr(value, "ndim", 1) == 0 else value


def _mesh(what: str, value: Any) -> Mesh | PerView:
    if not isinstance(value, PerView):
        return _is_mesh(what, value)
    meshes = list_of(_is_mesh)(what, value.values)
    if not meshes or any(mesh.views > 1 or len(mesh.submeshes) != len(meshes[0].submeshes) for mesh in meshes):
        raise DiffshadeError(
            f"{what} takes a mesh for each view, all with as many sub-meshes and no PerView of their own"
        )
    return value


def _casting(what: str, value: Any) -> str:
    if isinstance(value, int | np.bool_) and value in (0, 1):
        return "on" if value else "off"
    return one_of("off", "on", "two_sided", "shadows_only")(what, value)


@record()
class Object(Record):
    """A mesh placed in the world, with its material or a list of them.

    Its object-to-world matrix is `parent @ translate(position) @ rotate(rotation) @ scale`.
    `rotation` is in Euler degrees, applied Z, X, Y. One number as `scale` reads back as three. Sub-mesh i is drawn
    with `materials[i]`, and further materials draw the last sub-mesh again; a single material covers the whole mesh.
    `mesh` can be a `PerView` of meshes. A `skeleton` moves the mesh's skin, and `blend_weights` [S] mix in its blend
    shapes, each fully at 1. With `instances`, the mesh is drawn many times within the object.
    """

    mesh: Any = checked(_mesh)
    materials: Any = checked(list_of(instance_of(Material)))
    position: Value = checked(vector3, (0.0, 0.0, 0.0))
    rotation: Value = checked(vector3, (0.0, 0.0, 0.0))
    scale: Value = checked(_scale, (1.0, 1.0, 1.0))
    _: KW_ONLY
    #: [4, 4], from its parent's space to the world. None is the identity.
    parent: Value | None = checked(optional(matrix4), None)
    skeleton: Skeleton | None = checked(optional(instance_of(Skeleton)), None)
    blend_weights: Value | None = checked(optional(numeric("numbers")), None)  #: [S]. None leaves every shape at 0.
    instances: Instances | None = checked(optional(record_of(Instances)), None)
    cast_shadows: Any = checked(_casting, "on")  #: "on", "off", "two_sided" or "shadows_only"; or a bool.
    receive_shadows: bool = checked(instance_of(bool), True)
    static: bool = checked(instance_of(bool), False)  #: Whether baked reflection probes see it.
    layer: int = checked(instance_of(int), 0)  #: 0 to 31, for the culling masks of cameras and lights.
    sorting_layer: int = checked(instance_of(int), 0)  #: Its place in the project's list, counted from "Default".
    sorting_order: int = checked(instance_of(int), 0)  #: Within its sorting layer, a lower one is drawn first.
    name: str = checked(instance_of(str), "")  #: Parameters can go by it, as in `Helmet._Color`.

    def __init__(
        self,
        mesh: Mesh,
        material: Any = None,
        position: Value = (0.0, 0.0, 0.0),
        rotation: Value = (0.0, 0.0, 0.0),
        scale: Value = (1.0, 1.0, 1.0),
        **more: Any,
    ) -> None:
        self.mesh, self.materials = mesh, more.pop("materials", material)
        for name, value in {"position": position, "rotation": rotation, "scale": scale, **more}.items():
            if value is not self.__dict__.get(name, self):
                setattr(self, name, value)
        if not self.materials:
            raise DiffshadeError("an object needs at least one material")

    @property
    def material(self) -> Material:
        """The first material. Setting it leaves the others in place."""
        return self.materials[0]

    @material.setter
    def material(self, material: Material) -> None:
        self.materials = [material, *self.materials[1:]]

    def baked_mesh(self, time: Value = 0.0) -> Mesh:
        """The mesh as it is drawn at `time`, in the object's space, with no skin or blend shapes. Differentiable."""
        return deformation.baked(self.mesh, self.skeleton, self.blend_weights, self.name, scalar("time", time))

    def copy(self, **changes: Any) -> Self:
        """A copy that shares the mesh, the materials, the skeleton and every tensor, except for `changes`."""
        twin = super().copy()
        vars(twin).update(materials=list(self.materials), instances=self.instances and self.instances.copy())
        for name, value in changes.items():
            setattr(twin, name, value)
        return twin
