"""Clips, bone matrices, blend shapes and linear blend skinning, as steps of a plan.

Blend shapes come first and the skin second, as in glTF 2 and Unity. Matrices between steps are 3 rows of 4.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from diffshade.compiler import ir
from diffshade.compiler.backends import get_backend
from diffshade.compiler.cache import stored
from diffshade.errors import DiffshadeError
from diffshade.runtime import Plan, Slot
from diffshade.runtime.autograd import run_nested
from diffshade.runtime.geometry import VERTEX_COUNT, in_view, step_of
from diffshade.scene import affine
from diffshade.scene.fields import shape_in_one_view
from diffshade.scene.mesh import Mesh
from diffshade.scene.skeletons import KEY_WIDTH, POSE_FIELDS, Clip, Skeleton
from diffshade.scene.skins import BlendShapes, Skin
from diffshade.scene.tables import stacked, views_of
from diffshade.scene.values import PerView, Value

DEFORMED_STREAMS = {"vertices": 3, "normals": 3, "tangents": 4}
ROW_WIDTH = 4
# From (name, value, rows, numbers in each) to a slot of [views, rows, ROW_WIDTH].
RowBinder: TypeAlias = Callable[[str, Value, int, int], Slot]

_SHAPES_AT_ONCE = 32  # in one launch, unrolled, so that no sum depends on the order of threads
_TINY = 1e-30
_BONES, _MATRICES = ir.Buffer("bones", 12), ir.Buffer("matrices", 12)
_KEYS, _TIMES = ir.Buffer("keys", 4), ir.Buffer("times", 1)
_KEY_COUNT, _TARGET_COUNT = ir.parameter("key_count"), ir.parameter("target_count")


class DeformedMesh(Mesh):
    """A mesh with all that one object deforms it by. Its tables are those of the bind pose."""

    skeleton: Skeleton | None
    blend_weights: Value | None
    owner: str  # the object's name, by which clips find its blend shapes
    clock: Sequence[Value]  # their sum is the time


def as_deformed(mesh: Mesh, skeleton: Skeleton | None, weights: Value, owner: str, clock: Sequence[Value]) -> Mesh:
    """An object's mesh: as it is, unless something deforms it."""
    if skeleton is None and weights is None:
        return mesh
    label = f"the object '{owner}'" if owner else "an object"
    skin, shapes = getattr(mesh, "skin", None), getattr(mesh, "blend_shapes", None)
    if skeleton and not (skin or shapes):
        raise DiffshadeError(f"{label} has a skeleton, but its mesh has no skin: set its skeleton to None")
    count = shapes.count if shapes else 0
    if weights is not None and shape_in_one_view(weights) != (count,):
        raise DiffshadeError(f"{label} needs a blend weight for each of its mesh's {count} blend shapes")
    mesh.check_shapes()
    if skeleton:
        skeleton.check_shapes()
        if skin and not all(0 <= bone < len(skeleton.parents) for bone in skin.bones or range(skin.joint_count)):
            raise DiffshadeError(f"the skin of {label} follows bones that its skeleton does not have")
    deformed = object.__new__(DeformedMesh)
    vars(deformed).update(vars(mesh), skeleton=skeleton, blend_weights=weights, owner=owner, clock=clock)
    return deformed if mesh.vertex_count else mesh


def _own_row(name: str, channels: int = ROW_WIDTH, row: ir.Node = ir.LANE) -> list[ir.Node]:
    buffer = ir.Buffer(name, channels)
    return ir.load_row(buffer, in_view(buffer, row))


def _integer(name: str, channels: int = 1) -> list[ir.Node]:
    return ir.load_row(ir.Buffer(name, channels, ir.Type.INT), ir.LANE)


def _square_matrix(name: str, index: ir.Node | int) -> affine.Matrix:
    """The upper rows of one matrix of a table [N, 4, 4]."""
    return [ir.load_row(ir.Buffer(name, 4), index * 4 + row) for row in range(3)]


def _matrix(buffer: ir.Buffer, row: ir.Node) -> affine.Matrix:
    return affine.rows(_own_row(buffer.name, buffer.channels, row))


def _matrix_kernel(name: str, matrix: affine.Matrix) -> ir.Kernel:
    return ir.Kernel(name, [ir.store(_MATRICES, [ir.as_float(entry) for row in matrix for entry in row])])


def _either(condition: ir.Node, yes: affine.Matrix, no: affine.Matrix) -> affine.Matrix:
    return [[ir.select(condition, a, b) for a, b in zip(*rows, strict=True)] for rows in zip(yes, no, strict=True)]


def _placed(position: ir.Vector, rotation: affine.Matrix, scale: ir.Vector) -> affine.Matrix:
    return affine.translated([[a * b for a, b in zip(row, scale, strict=True)] for row in rotation], position)


def _unit(vector: ir.Vector) -> list[ir.Node]:
    """A vector of no length, as a bone of scale 0 leaves, stays so."""
    return ir.normalize(vector, least_square=_TINY)


def _rotation(quaternion: ir.Vector) -> affine.Matrix:
    x, y, z, w = _unit(quaternion)
    return [
        [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - z * w), 2.0 * (x * z + y * w)],
        [2.0 * (x * y + z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - x * w)],
        [2.0 * (x * z - y * w), 2.0 * (y * z + x * w), 1.0 - 2.0 * (x * x + y * y)],
    ]


@functools.cache
@stored
def _keys_kernel(loop: bool, bits: int, terms: int) -> ir.Kernel:
    """The keys before and after a view's time, found in `bits` halvings, and how far it lies between them."""
    last = _KEY_COUNT - 1
    time, end = ir.total(_own_row(f"clock{term}")[0] for term in range(terms)), ir.load(_TIMES, last)
    if loop:
        time = time - end * ir.floor(ir.detach(time / ir.maximum(end, _TINY)))
    before = ir.const(0)
    for bit in reversed(range(bits)):
        later = ir.minimum(before + (1 << bit), last)
        before = ir.select(ir.detach(ir.load(_TIMES, later) - time) <= 0.0, later, before)
    after = ir.minimum(before + 1, last)
    since, span = time - ir.load(_TIMES, before), ir.load(_TIMES, after) - ir.load(_TIMES, before)
    inside = (ir.detach(since) >= 0.0) & (ir.detach(span) > 0.0)
    share = ir.select(inside, since / ir.maximum(span, _TINY), 0.0)
    return ir.Kernel("keys", [ir.store(_KEYS, [ir.cast(before, ir.Type.FLOAT), ir.cast(after, ir.Type.FLOAT), share])])


def _around_now(buffer: ir.Buffer, target: ir.Node) -> tuple[list[ir.Node], list[ir.Node], ir.Node]:
    """A target's two rows in a clip's table, and the share of the second."""
    *keys, share, _ = _own_row(_KEYS.name, row=ir.const(0))
    rows = (ir.clamp(ir.cast(ir.detach(key), ir.Type.INT), 0, _KEY_COUNT - 1) * _TARGET_COUNT for key in keys)
    first, second = (ir.load_row(buffer, row + ir.maximum(target, 0)) for row in rows)
    return first, second, share


@functools.cache
@stored
def _local_kernel(has_clip: bool) -> ir.Kernel:
    """Each bone's matrix to its parent."""
    rest = _square_matrix("rest", ir.LANE)
    if has_clip:
        (target,) = _integer("targets")
        first, second, share = _around_now(ir.Buffer("poses", KEY_WIDTH), target)
        side = ir.select(ir.detach(ir.dot(first[3:7], second[3:7])) < 0.0, -1.0, 1.0)  # the shorter way round
        second[3:7] = [entry * side for entry in second[3:7]]
        key = [ir.lerp(a, b, share) for a, b in zip(first, second, strict=True)]
        rest = _either(target >= 0, _placed(key[:3], _rotation(key[3:7]), key[7:]), rest)
    position, rotation, scale = (_own_row(name)[:3] for name in POSE_FIELDS)
    return _matrix_kernel("bone_poses", affine.compose(rest, _placed(position, affine.euler(rotation), scale)))


@functools.cache
@stored
def _ancestors_kernel() -> ir.Kernel:
    """One round of pointer jumping: a matrix that leads n bones up, joined to that ancestor's, leads 2n up."""
    (ancestor,) = _integer("ancestors")
    own = _matrix(_BONES, ir.LANE)
    joined = affine.compose(_matrix(_BONES, ir.maximum(ancestor, 0)), own)
    return _matrix_kernel("bone_chains", _either(ancestor >= 0, joined, own))


@functools.cache
@stored
def _joints_kernel(has_own_space: bool) -> ir.Kernel:
    """From the bind pose to the object's space, for each joint."""
    matrix = affine.compose(_matrix(_BONES, _integer("followed")[0]), _square_matrix("bind_poses", ir.LANE))
    return _matrix_kernel("joints", affine.compose(_square_matrix("to_object", 0), matrix) if has_own_space else matrix)


@functools.cache
@stored
def _played_weights_kernel() -> ir.Kernel:
    (target,) = _integer("targets")
    (first,), (second,), share = _around_now(ir.Buffer("played", 1), target)
    weight = ir.select(target >= 0, ir.lerp(first, second, share), _own_row("weights")[0])
    return ir.Kernel("blend_weights", [ir.store(ir.Buffer("result", ROW_WIDTH), [weight])])


@functools.cache
@stored
def _shapes_kernel(count: int, channels: int, normalizes: bool) -> ir.Kernel:
    row = _own_row("source", channels)
    for shape in (ir.parameter("first_shape") + step for step in range(count)):
        weight = _own_row("weights", row=shape)[0]
        offset = ir.load_row(ir.Buffer("offsets", 3), shape * VERTEX_COUNT + ir.LANE)
        row[:3] = [entry + weight * change for entry, change in zip(row, offset, strict=False)]
    row[:3] = _unit(row[:3]) if normalizes else row[:3]
    return ir.Kernel("blend_shapes", [ir.store(ir.Buffer("result", channels), row)])


def _blended_matrix(influences: int) -> affine.Matrix:
    """That of the thread's vertex. One without weights stays where it is."""
    if not influences:
        return _matrix(_MATRICES, ir.const(0))
    weights = ir.load_row(ir.Buffer("weights", influences), ir.LANE)
    joints = [ir.clamp(joint, 0, ir.parameter("joint_count") - 1) for joint in _integer("indices", influences)]
    entries = zip(*(_own_row(_MATRICES.name, _MATRICES.channels, joint) for joint in joints), strict=True)
    is_bound = ir.detach(total := ir.total(weights)) > 0.0
    scale = 1.0 / ir.select(is_bound, total, 1.0)
    return _either(is_bound, affine.rows([ir.dot(entry, weights) * scale for entry in entries]), affine.IDENTITY)


@functools.cache
@stored
def _skin_kernel(stream: str, influences: int) -> ir.Kernel:
    matrix, row = _blended_matrix(influences), _own_row("source", DEFORMED_STREAMS[stream])
    x, y, z = (entries[:3] for entries in matrix)
    side = ir.select(ir.detach(affine.determinant(matrix)) < 0.0, -1.0, 1.0)
    if stream == "vertices":
        moved = affine.apply(matrix, row)
    elif stream == "normals":  # by the cofactors, which are the inverse transpose times the determinant
        moved = _unit([ir.dot(ir.cross(a, b), row) * side for a, b in ((y, z), (z, x), (x, y))])
    else:
        moved = [*_unit(ir.transform([x, y, z], row[:3])), row[3] * side]
    return ir.Kernel(f"skin_{stream}", [ir.store(ir.Buffer("result", len(row)), moved)])


def _as_column(table: torch.Tensor) -> torch.Tensor:
    return table.reshape(-1, 1)


class Deformer:
    """Records the deformations of one plan. What several streams or objects share is recorded once."""

    def __init__(self, plan: Plan, bind_rows: RowBinder) -> None:
        self._plan, self._rows = plan, bind_rows

    def stream(self, mesh: DeformedMesh, name: str, slot: Slot) -> Slot:
        """One of `DEFORMED_STREAMS` [views, V, channels], from its `slot` in the bind pose."""
        skin = mesh.skin if mesh.skeleton else None
        if mesh.blend_shapes and vars(mesh.blend_shapes)[name] is not None and mesh.blend_shapes.count:
            slot = self._blended(mesh, mesh.blend_shapes, name, slot)
        return self._skinned(mesh, skin, name, slot) if skin else slot

    def _launch(self, kernel: ir.Kernel, lanes: int, slots: Mapping[str, Slot], **sizes: int) -> Slot:
        views = max(slot.views for slot in slots.values())
        for name, slot in slots.items():  # by its size, since a block of the plan's table has a flat shape
            sizes[step_of(name)] = math.prod(slot.shape) // (slot.views * slot.channels) if slot.views > 1 else 0
        (result,) = self._plan.launch(kernel, views, lanes, slots, sizes).values()
        return result

    def _tables(self, holder: Any, *names: str) -> dict[str, Slot]:
        return {name: self._plan.input(held) for name in names if (held := vars(holder)[name]) is not None}

    def _single(self, holder: Any, name: str) -> Slot:
        """A table with one number in each row, whatever its shape."""
        (rows,) = self._plan.call(_as_column, [self._plan.input(vars(holder)[name])], [1], linear=True)
        return rows

    def _column(self, numbers: Sequence[int]) -> Slot:
        return self._plan.integers([[number] for number in numbers])

    def _keys(self, clip: Clip, clock: Sequence[Value]) -> Slot:
        def record() -> Slot:
            count = vars(clip)["times"].shape[0]
            slots = {f"clock{term}": self._rows("time", value, 1, 1) for term, value in enumerate(clock)}
            kernel = _keys_kernel(clip.loop, count.bit_length(), len(clock))
            return self._launch(kernel, 1, slots | {"times": self._single(clip, "times")}, key_count=count)

        return self._plan.once(("keys", clip), record)

    def _played(self, mesh: DeformedMesh, clip: Clip, targets: Sequence[Any], wanted: Sequence[Any]) -> Any:
        """The slots and sizes that `_around_now` reads, for lanes that stand for the `wanted` of a clip's `targets`."""
        places = {target: place for place, target in enumerate(targets)}
        slots = {"keys": self._keys(clip, mesh.clock), "targets": self._column([places.get(t, -1) for t in wanted])}
        return slots, {"key_count": vars(clip)["times"].shape[0], "target_count": len(targets)}

    def _bones(self, mesh: DeformedMesh, skeleton: Skeleton) -> Slot:
        """From each bone's space to the skeleton's."""
        count, clip, sizes = len(skeleton.parents), skeleton.clip, {}
        slots = {name: self._rows(f"Skeleton.{name}", getattr(skeleton, name), count, 3) for name in POSE_FIELDS}
        if clip and clip.bones:
            played, sizes = self._played(mesh, clip, clip.bones, range(count))
            slots |= played | self._tables(clip, "poses")
        bones = self._launch(_local_kernel(bool(sizes)), count, slots | self._tables(skeleton, "rest"), **sizes)
        ancestors = np.array(skeleton.parents)
        while (ancestors >= 0).any():
            slots = {"bones": bones, "ancestors": self._column(ancestors.tolist())}
            bones = self._launch(_ancestors_kernel(), count, slots)
            ancestors = np.where(ancestors >= 0, ancestors[ancestors], -1)
        return bones

    def _joints(self, mesh: DeformedMesh, skin: Skin) -> Slot:
        skeleton = mesh.skeleton
        assert skeleton
        slots = self._tables(skin, "bind_poses", "to_object")
        slots["bones"] = self._plan.once(("bones", skeleton), lambda: self._bones(mesh, skeleton))
        slots["followed"] = self._column(skin.bones or range(skin.joint_count))
        return self._launch(_joints_kernel("to_object" in slots), skin.joint_count, slots)

    def _skinned(self, mesh: DeformedMesh, skin: Skin, name: str, source: Slot) -> Slot:
        slots = self._tables(skin, "indices", "weights")
        kernel = _skin_kernel(name, slots["weights"].channels if slots else 0)
        slots |= {"source": source, "matrices": self._plan.once(("joints", mesh), lambda: self._joints(mesh, skin))}
        return self._launch(kernel, mesh.vertex_count, slots, joint_count=skin.joint_count)

    def _weights(self, mesh: DeformedMesh, shapes: BlendShapes) -> Slot:
        given = [0.0] * shapes.count if mesh.blend_weights is None else mesh.blend_weights
        weights, clip = self._rows("blend_weights", given, shapes.count, 1), mesh.skeleton and mesh.skeleton.clip
        wanted = [f"{mesh.owner}/{name}" for name in shapes.names or range(shapes.count)]
        if not clip or set(wanted).isdisjoint(clip.shapes):
            return weights
        slots, sizes = self._played(mesh, clip, clip.shapes, wanted)
        slots |= {"weights": weights, "played": self._single(clip, "weights")}
        return self._launch(_played_weights_kernel(), shapes.count, slots, **sizes)

    def _blended(self, mesh: DeformedMesh, shapes: BlendShapes, name: str, source: Slot) -> Slot:
        weights, count = self._plan.once(("weights", mesh), lambda: self._weights(mesh, shapes)), mesh.vertex_count
        for first in range(0, shapes.count, _SHAPES_AT_ONCE):
            left = shapes.count - first
            normalizes = name != "vertices" and left <= _SHAPES_AT_ONCE
            kernel = _shapes_kernel(min(left, _SHAPES_AT_ONCE), source.channels, normalizes)
            slots = {"source": source, "weights": weights, "offsets": self._plan.input(vars(shapes)[name])}
            source = self._launch(kernel, count, slots, first_shape=first, vertex_count=count)
        return source


def _as_tensor(value: Value, like: torch.Tensor) -> torch.Tensor:
    if isinstance(value, PerView):
        return _as_tensor(value.values, like)
    if isinstance(value, list | tuple):
        return torch.stack([_as_tensor(item, like) for item in value])
    return (value if isinstance(value, torch.Tensor) else torch.tensor(np.asarray(value))).to(like)


def baked(bound: Mesh, skeleton: Skeleton | None, weights: Value, owner: str = "", time: Value = 0.0) -> Mesh:
    """See `Object.baked_mesh`."""
    mesh = as_deformed(bound, skeleton, weights, owner, [time])
    if not isinstance(mesh, DeformedMesh):
        return bound.copy(skin=None, blend_shapes=None) if isinstance(bound, Mesh) else bound
    given = stacked(mesh.tables["vertices"]).tensor
    dtype = torch.float64 if given.dtype is torch.float64 else torch.float32
    plan, counts = Plan(get_backend("auto", given.device, dtype), dtype), set()

    def bind_rows(name: str, value: Value, rows: int, size: int) -> Slot:
        numbers = _as_tensor(value, given.new_empty(0, dtype=dtype)).reshape(-1, rows, size)
        counts.update([len(numbers)] * isinstance(value, PerView))
        return plan.input(torch.nn.functional.pad(numbers, (0, ROW_WIDTH - size)), len(numbers))

    deformer, tables = Deformer(plan, bind_rows), {n: mesh.tables[n] for n in DEFORMED_STREAMS if mesh.given(n)}
    counts.update(views_of(table) for table in tables.values() if isinstance(table, PerView))
    sources = {name: plan.input(stacked(table), views_of(table)) for name, table in tables.items()}
    slots = {n: slot for n, source in sources.items() if (slot := deformer.stream(mesh, n, source)) is not source}
    if len(counts) > 1:
        raise DiffshadeError(f"an object's PerView values must be of one length, not {sorted(counts)}")
    results = zip(slots, run_nested(plan, list(slots.values())) if slots else (), strict=True)
    moved = {name: PerView(rows) if len(rows) in counts else rows[0] for name, rows in results}  # type: ignore[arg-type]
    return bound.copy(**moved, skin=None, blend_shapes=None)
