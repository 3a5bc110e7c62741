"""A scene as a structure and its leaves. Every number is a leaf, so a structure says nothing of any value.

`Flat` turns a call into a hashable key and `Arguments`. `Rebuilder` turns the key alone back into a scene with handles
for values, which is all that the pipeline sees: so a plan can depend on nothing but the key and its guards.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from diffshade import torch_compat
from diffshade.errors import DiffshadeError
from diffshade.runtime import Arguments, Held, Leaf
from diffshade.runtime.arguments import Source, TensorType, has_derivative
from diffshade.runtime.guards import Guards
from diffshade.runtime.ownership import numbers_in
from diffshade.scene import tables
from diffshade.scene.material import Material
from diffshade.scene.mesh import DEFORMERS, Mesh
from diffshade.scene.mesh_batches import joined_views
from diffshade.scene.record import Record
from diffshade.scene.steps import Blit
from diffshade.scene.texture import RenderTexture, Texture
from diffshade.scene.values import MOST_PLAIN_NUMBERS, NUMBERS, PerView, Value, numbers_of_any_shape

# A key is a list of codes, each followed by the codes of its parts. An int n is n plain numbers, or one scalar for 0.
_ARRAY, _TENSOR, _SAME_TENSOR, _LIST, _DICT, _PER_VIEW, _SAME_OBJECT, _PLAIN = "ATtLDVSP"
_SETTING_TYPES = {"str", "bool", "int", "int | None"}
_SETTING_NAMES = {"cast_shadows", "shadows", "wrap", "image_size"}
_UNSEEN = {("Scene", "camera"), ("Scene", "ignored")}  # no picture depends on these
_NO_TENSORS: frozenset[type] = NUMBERS | {bool}
_requires_grad: Callable[[Tensor], bool] = operator.attrgetter("requires_grad")


class _Fields(NamedTuple):
    """Those of one class of record, by how they are flattened."""

    settings: tuple[str, ...]  # part of the key as they are
    get_settings: Callable[[dict[str, Any]], Any]
    values: tuple[str, ...]  # numbers
    others: tuple[str, ...]


@functools.cache
def _fields_of(kind: Any) -> _Fields:
    fields = [field for field in dataclasses.fields(kind) if (kind.__name__, field.name) not in _UNSEEN]
    settings = tuple(field.name for field in fields if field.type in _SETTING_TYPES or field.name in _SETTING_NAMES)
    values = tuple(field.name for field in fields if "Value" in str(field.type))
    others = tuple(field.name for field in fields if field.name not in settings + values)
    return _Fields(
        settings, operator.itemgetter(*settings, *settings[:1]) if settings else lambda _: (), values, others
    )


class Flat:
    """The `parts` of a call, flattened.

    `sizes` has the counts of vertices and triangles of the `sized_meshes`, which have no sub-meshes. They are no part
    of the key, since a plan for a larger mesh can draw a smaller one. A small CPU tensor without a gradient
    counts as plain numbers, unless it is among the `inputs`.
    """

    def __init__(self, *parts: Any, inputs: Iterable[Tensor] = ()) -> None:
        self._inputs = set(map(id, inputs))
        self._key: list[Hashable] = []
        self._numbers: list[float] = []
        self._tensors: list[Held] = []
        self._places: dict[int, int] = {}  # of tensors and objects, by identity
        self._objects: list[Any] = []  # kept alive, so that no identity is used twice
        self.sizes: list[int] = []
        self.sized_meshes: list[Mesh] = []
        self.render_textures: list[RenderTexture] = []
        self.snapshots: list[tuple[Material, Any]] = []  # what was taken of each material with a Python shader
        self.snapshot_of = functools.partial(_snapshot, parts[0])
        is_usual = torch.is_grad_enabled() and not torch_compat.is_transformed()
        self._has_derivative = _requires_grad if is_usual else has_derivative
        self._parts(parts)
        self.key = tuple(self._key)
        self.arguments = Arguments(np.array(self._numbers, dtype=np.float64), self._tensors)

    def _values(self, values: Iterable[Value], is_uniform: bool = False) -> None:
        """Most are plain numbers, which are not worth a call each."""
        key, numbers = self._key, self._numbers
        for value in values:
            kind = type(value)
            if kind is float or kind is int:
                key.append(0)
                numbers.append(value)
            elif value is None:
                key.append(None)
            elif (kind is tuple or kind is list) and value and _NO_TENSORS.issuperset(map(type, value)):
                key.append(len(value))
                numbers += value
            elif isinstance(value, Held):
                self._tensor(value)
            else:
                self._value(value, is_uniform)

    def _value(self, value: Value, is_uniform: bool) -> None:
        key = self._key
        if isinstance(value, Record):
            self._object(value)
        elif isinstance(value, Tensor):
            is_plain = value.is_cpu and not value.requires_grad and id(value) not in self._inputs
            if is_plain and not _is_buffer(value, is_uniform) and not _is_transformed(value):
                key.append((_ARRAY, value.shape))
                self._numbers += numbers_in(value)
            else:
                self._tensor(Held(value))
        elif isinstance(value, PerView):
            key.append((_PER_VIEW,))
            self._values([value.values], is_uniform)
        elif isinstance(value, np.ndarray) and _is_buffer(value, is_uniform):
            self._tensor(Held(torch.tensor(np.ascontiguousarray(value))))
        elif isinstance(value, Sequence) and not isinstance(value, str | bytes):
            key.append((_LIST, len(value)))
            self._values(value)
        else:
            array = np.asarray(numbers_of_any_shape("a value", value))
            key.append((_ARRAY, array.shape))
            self._numbers += array.ravel().tolist()

    def _tensor(self, held: Held, rows_vary: bool = False) -> None:
        tensor = held.tensor
        shape: Any = tensor.shape
        if rows_vary:
            *views, _, channels = shape
            shape = (*views, None, channels)
        elif (place := self._places.setdefault(id(tensor), len(self._tensors))) < len(self._tensors):
            self._key.append((_SAME_TENSOR, place))
            return
        self._key.append((_TENSOR, shape, tensor.dtype, tensor.device, self._has_derivative(tensor)))
        self._tensors.append(held)

    def _stored(self, stored: tables.Stored, rows_vary: bool = False) -> None:
        if type(stored) is PerView:
            self._key.append((_PER_VIEW,))
            stored = tables.stacked(stored)
        self._tensor(stored, rows_vary)

    def _parts(self, parts: Iterable[Any]) -> None:
        key = self._key
        for value in parts:
            kind = type(value)
            if value is None:
                key.append(None)
            elif kind is list:
                key.append((_LIST, len(value)))
                if value:
                    self._parts(value)
            elif isinstance(value, _OBJECTS) or kind is PerView:  # of meshes
                self._object(value)
            elif isinstance(value, dict):
                key.append((_DICT, *value))
                self._values(value.values(), is_uniform=True)
            elif isinstance(value, Tensor):  # the content of a render texture
                self._tensor(Held(value))
            else:
                key.append((_PLAIN, value))

    def _object(self, value: Any) -> None:
        key, places = self._key, self._places
        kind: Any = type(value)
        if (place := places.get(id(value))) is not None:
            key.append((_SAME_OBJECT, place))
            return
        places[id(value)] = len(self._objects)
        self._objects.append(value)
        if kind is Material:
            return self._material(value)
        if kind is Mesh:
            return self._mesh(value)
        if kind is PerView:
            if any(getattr(mesh, name, None) for mesh in value.values for name in DEFORMERS):
                raise DiffshadeError("meshes in a PerView cannot have skins or blend shapes; give PerView vertices")
            return self._mesh(joined_views(value.values))
        own, fields = value.__dict__, _fields_of(kind)
        key.append((kind, fields.get_settings(own)))
        if kind is Texture:
            return self._stored(own["data"])
        if kind is Blit and value.values and value.material:  # setting a toggle also sets its keywords
            own = own | {"material": value.material.copy(**value.values), "values": {}}
        elif kind is RenderTexture:
            self.render_textures.append(value)
        self._values(map(own.__getitem__, fields.values))
        self._parts(map(own.__getitem__, fields.others))

    def _material(self, material: Material) -> None:
        shader, values, tags = material.shader, material.values, material.tags
        switches = frozenset(material.keywords), frozenset(material.disabled_passes), tuple(tags.items())
        if shader.in_python:  # its code stands in the key as it was traced, and what the code holds are values
            self.snapshots.append((material, snapshot := self.snapshot_of(material)))
            shader, values = snapshot[0], {**values, **snapshot[1]}
        self._key.append((Material, shader, material.queue, switches, *values))
        self._values(values.values(), is_uniform=True)

    def _mesh(self, mesh: Mesh) -> None:
        shapes = [tables.shape_in_view(table) for table in mesh.tables.values()]
        vertices, triangles, *others = [shape[0] if len(shape) == 2 else 0 for shape in shapes]
        is_whole = mesh.submeshes == ((0, triangles),) and triangles * vertices > 0 and {vertices}.issuperset(others)
        deforms = mesh.skin is not None or mesh.blend_shapes is not None
        is_whole &= not deforms and "points" not in mesh.topologies  # padding would be points
        self._key.append((Mesh, None if is_whole else mesh.submeshes, mesh.topologies, deforms, *mesh.tables))
        if is_whole:
            self.sizes += vertices, triangles
            self.sized_meshes.append(mesh)
        for table in mesh.tables.values():
            self._stored(table, is_whole)
        if deforms:
            self._parts(getattr(mesh, name) for name in DEFORMERS)


_OBJECTS = (Record, Material, Mesh)


def _is_buffer(array: Tensor | np.ndarray, is_uniform: bool) -> bool:
    """Whether it stays a tensor: it is large, or a uniform's integers, which may not fit a float."""
    return math.prod(array.shape) > MOST_PLAIN_NUMBERS or (is_uniform and array.ndim > 0 and "int" in str(array.dtype))


def _snapshot(options: Any, material: Any) -> Any:
    """Of a material with a Python shader, for a render with these options."""
    device, dtype = getattr(options, "device", None), getattr(options, "dtype", torch.float32)
    return material.shader.snapshot(material.values, device, dtype)


def _is_transformed(tensor: Tensor) -> bool:
    return torch_compat.is_transformed() and (torch_compat.is_wrapped(tensor) or has_derivative(tensor))


class Rebuilder:
    """Reads a key back. `leaf` makes what stands for a source of a shape; meshes get the `sizes`."""

    def __init__(
        self, key: Iterable[Hashable], sizes: Iterable[int], leaf: Callable[[Source, tuple[int, ...]], Any]
    ) -> None:
        self._codes: Any = iter(key)
        self._sizes, self._leaf = iter(sizes), leaf
        self._number_count = 0
        self._tensors: list[Any] = []
        self._objects: list[Any] = []
        self.render_textures: list[RenderTexture] = []
        self.view_counts: list[int] = []  # the length of each `PerView`
        self.has_derivatives = False

    @staticmethod
    def with_handles(key: Iterable[Hashable], sizes: Iterable[int], guards: Guards) -> Rebuilder:
        return Rebuilder(key, sizes, lambda source, shape: Leaf(source, shape, guards))

    def part(self, label: str = "a value", rows: int = 0) -> Any:
        """The next of the parts that were flattened."""
        code = next(self._codes)
        if code is None:
            return None
        rest: list[Any]
        tag, *rest = (_ARRAY, (code,) * bool(code)) if type(code) is int else code
        if tag == _ARRAY:
            source = Source(label, self._number_count, math.prod(rest[0]))
            self._number_count += source.count
            return self._leaf(source, tuple(rest[0]))
        if tag == _TENSOR:
            shape = tuple([rows if side is None else side for side in rest[0]])
            source = Source(label, len(self._tensors), math.prod(shape), TensorType(shape, *rest[1:]))
            self._tensors.append(self._leaf(source, shape))
            self.has_derivatives |= rest[-1]
            return self._tensors[-1]
        if tag in (_SAME_TENSOR, _SAME_OBJECT):
            return (self._tensors if tag == _SAME_TENSOR else self._objects)[rest[0]]
        if tag == _PER_VIEW:
            return self.per_view(self.part(label, rows))
        if tag == _LIST:
            return [self.part(label) for _ in range(rest[0])]
        if tag == _DICT:
            return {name: self.part(f"'{name}'") for name in rest}
        return rest[0] if tag == _PLAIN else self._object(tag, rest, label)

    def per_view(self, rows: Any) -> PerView:
        self.view_counts.append(len(rows))
        return PerView(rows)

    def _object(self, kind: Any, codes: list[Any], label: str) -> Any:
        self._objects.append(made := object.__new__(kind))
        own = vars(made)
        if kind is Material:
            shader, queue, (keywords, disabled, tags), *names = codes
            own.update(shader=shader, queue=queue, keywords=set(keywords), disabled_passes=set(disabled), name="")
            own.update(tags=dict(tags), source=None, values={name: self.part(f"'{name}'") for name in names})
        elif kind is Mesh:
            submeshes, topologies, deforms, *names = codes
            vertices, triangles = (0, 0) if submeshes else (next(self._sizes), next(self._sizes))
            parts = {name: self.part(f"mesh {name}", triangles if name == "triangles" else vertices) for name in names}
            own.update(tables=parts, submeshes=submeshes or ((0, triangles),), topologies=topologies, name="")
            own.update({name: self.part() for name in DEFORMERS if deforms})
        else:
            fields = _fields_of(kind)
            self.render_textures += [made] * (kind is RenderTexture)
            own.update({name: None for owner, name in _UNSEEN if owner == kind.__name__})
            own.update(zip(fields.settings, codes[0], strict=False))
            for name in (*fields.values, *fields.others):
                own[name] = self.part(label if kind is Texture else f"{kind.__name__}.{name}")
        return made


def mapped(value: Any, change: Callable[[Any], Any], copy_all: bool = False, done: dict[int, Any] | None = None) -> Any:
    """A copy of a part of a scene, in which each `PerView`, tensor, array and `Held` is `change(it)`.

    What was shared stays shared. Without `copy_all`, whatever holds nothing that changes is not copied.
    """
    if type(value) in _UNCHANGING or (type(value) is tuple and _UNCHANGING.issuperset(map(type, value))):
        return value
    done = {} if done is None else done
    if id(value) in done:
        return done[id(value)][1]
    result = value
    if isinstance(value, PerView | Tensor | np.ndarray | Held):
        result = change(value)
    elif isinstance(value, list | tuple):
        items = [mapped(item, change, copy_all, done) for item in value]
        if copy_all or not all(map(operator.is_, items, value)):
            result = tuple(items) if isinstance(value, tuple) else items
    elif isinstance(value, set) and copy_all:
        result = set(value)
    elif isinstance(value, (dict, *_OBJECTS)):
        own: Mapping[str, Any] = value if isinstance(value, dict) else vars(value)
        fields = {
            name: item if name in _NOT_VALUES else mapped(item, change, copy_all, done) for name, item in own.items()
        }
        if copy_all or not all(map(operator.is_, fields.values(), own.values())):
            kind: Any = type(value)
            result = kind.__new__(kind)
            dict.update(result if isinstance(result, dict) else vars(result), fields)
    done[id(value)] = value, result
    return result


_UNCHANGING = _NO_TENSORS | {str, type(None)}
_NOT_VALUES = frozenset({"shader", "_origin"})
