"""Where a mesh's attributes can jump: between charts of triangles joined by shared vertices, and across seams.

A triangle's label is its chart times `SIDES`, plus its side of a seam, or 0 if it touches none.

Charts are the connected components of the vertices, found by a concurrent union-find (Anderson and Woll, "Wait-free
Parallel Algorithms for the Union-Find Problem", 1991). Neighbours and seams are found in hash tables.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from diffshade.compiler import ir
from diffshade.compiler.cache import stored
from diffshade.rendering.raster.results import CLIP
from diffshade.rendering.raster.triangles import EDGES
from diffshade.runtime import Plan, Slot
from diffshade.runtime.geometry import TRIANGLES, VERTEX_COUNT, corners_of, in_view, view_steps
from diffshade.runtime.prefix_sums import counts_slot, prefix_sums

SIDES = 8  # a power of two; up to 7 vertices at one position, as at a corner of a box, are told apart
_MARK_BITS = 10  # a float holds the exact sum of 2**14 such marks
ADJACENCY = ir.Buffer("adjacency", 4, ir.Type.INT)  # a triangle's label, and the offset to each neighbour
_INT = ir.Type.INT
_PARENTS = ir.Buffer("parents", 1, _INT)  # a union-find forest of the vertices
_FIRSTS = ir.Buffer("firsts", 2, _INT)  # at each root, the first vertex of its chart
_LINKS = ir.Buffer("links", 4, _INT)  # a triangle's root, and its neighbours
_IS_FIRST, _IS_USED, _RANKS = (ir.Buffer(name, 1, _INT) for name in ("is_first", "is_used", "ranks"))
_TWINS = ir.Buffer("twins", 1, _INT)  # see `_first_twin`
_VERTICES = ir.Buffer("vertices", 3)
_BUCKET = 16  # entries; with about one key for each bucket, only equal keys ever fill one
_MULTIPLIERS = (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D)  # xxHash's primes


def _hash(key: ir.Vector) -> ir.Node:
    """Of up to three integers."""
    mixed = ir.const(0, ir.Type.UINT)
    for part, multiplier in zip(key, _MULTIPLIERS, strict=False):
        mixed = (mixed ^ (mixed >> 15) ^ ir.bitcast(part, ir.Type.UINT)) * multiplier
    return mixed ^ (mixed >> 15)


class _HashTable:
    """`count` buckets for each view. Their entries come in any order, so readers must not depend on it."""

    def __init__(self, name: str, count: ir.Node) -> None:
        self._entries, self._fills = ir.Buffer(f"{name}.entries", 1, _INT), ir.Buffer(f"{name}.fills", 1, _INT)
        self._count = count

    def _bucket(self, key: ir.Vector) -> ir.Node:
        return ir.BATCH * self._count + ir.cast(_hash(key) % ir.cast(self._count, ir.Type.UINT), _INT)

    def insert(self, key: ir.Vector, entry: ir.Node, guard: ir.Node) -> ir.Write:
        first = (bucket := self._bucket(key)) * _BUCKET
        return ir.Write("append", self._entries, bucket, {0: entry, 1: first, 2: first + _BUCKET}, guard, self._fills)

    def search(self, key: ir.Vector) -> tuple[ir.Loop, ir.Node, ir.Node]:
        """A loop over the key's bucket, the entry of each iteration, and whether the bucket has overflowed."""
        bucket, loop = self._bucket(key), ir.Loop()
        fill, place = ir.load(self._fills, bucket), loop.carry(ir.const(0))
        loop.condition, place.next = place < ir.select(fill > _BUCKET, 0, fill), place + 1
        return loop, ir.load(self._entries, bucket * _BUCKET + place), fill > _BUCKET

    def slots(self, views: int, count: int) -> dict[str, Slot]:
        shapes = {self._entries.name: (views, count * _BUCKET, 1), self._fills.name: (views, count, 1)}
        return {name: Slot(1, views, shape=shape) for name, shape in shapes.items()}


_BY_EDGE = _HashTable("edges", ir.parameter("edge_buckets"))
_BY_POSITION = _HashTable("positions", VERTEX_COUNT)


def _keys_of(corners: ir.Vector) -> list[list[ir.Node]]:
    return [[ir.minimum(corners[j], corners[k]), ir.maximum(corners[j], corners[k])] for j, k in EDGES]


def _edge_keys(triangle: ir.Node) -> list[list[ir.Node]]:
    return _keys_of(corners_of(triangle))


def _root(vertex: ir.Node) -> ir.Node:
    """The row that stands for the vertex's chart."""
    climb = ir.Loop()
    row = climb.carry(ir.BATCH * VERTEX_COUNT + vertex)
    climb.condition, row.next = ir.load(_PARENTS, row) > 0, ir.load(_PARENTS, row) - 1
    return climb.result(row)


def _neighbour(key: list[ir.Node], keys_of: Callable[[ir.Node], list[list[ir.Node]]] = _edge_keys) -> ir.Node:
    """How many triangles further on the one across an edge is; 0 unless there is exactly one."""
    loop, other, _ = _BY_EDGE.search(key)
    shares = ir.any_of(ir.all_of(map(ir.equal, key, theirs)) for theirs in keys_of(other))
    is_other = shares & ir.not_equal(other, ir.LANE)
    count, distance = (
        ir.sum_over(loop, ir.cast(is_other, _INT)),
        ir.sum_over(loop, ir.select(is_other, other - ir.LANE, 0)),
    )
    # A triangle stands in the bucket twice if two of its edges fall into it.
    greatest = loop.carry(ir.const(0))
    greatest.next = ir.maximum(greatest, ir.select(is_other, abs(other - ir.LANE), 0))
    return ir.select(ir.equal(abs(distance), loop.result(greatest) * count), distance / ir.maximum(count, 1), 0)


def position_bits(vertex: ir.Node, positions: ir.Buffer = _VERTICES) -> list[ir.Node]:
    """As bits, with one kind of zero."""
    position = [ir.detach(x) for x in ir.load_row(positions, in_view(positions, vertex))[:3]]
    return [ir.select(ir.equal(x, 0.0), 0, ir.bitcast(x, _INT)) for x in position]


def _side(vertex: ir.Node) -> ir.Node:
    """Vertices that share a position count from 1, and the others are 0."""
    loop, other, crowded = _BY_POSITION.search(position_bits(vertex))
    same = ir.all_of(map(ir.equal, position_bits(vertex), position_bits(other)))
    twins, rank = (ir.sum_over(loop, ir.cast(same & also, _INT)) for also in (ir.TRUE, other < vertex))
    return ir.select(crowded | (twins > 1), ir.select(crowded, vertex, rank) % (SIDES - 1) + 1, 0)


@functools.cache
@stored
def _kernels(has_seams: bool) -> list[ir.Kernel]:
    # For each triangle: join its corners into one set, and enter it in the table under each of its edges.
    corners, keys = corners_of(ir.LANE), _edge_keys(ir.LANE)
    first, *others = [ir.BATCH * VERTEX_COUNT + corner for corner in corners]
    joining = [ir.Write("unite", _PARENTS, first, {0: other}, ir.TRUE) for other in others]
    joining += [_BY_EDGE.insert(key, ir.LANE, ir.not_equal(*key)) for key in keys]

    # For each triangle: look up its neighbours, and offer its least corner as the first vertex of its chart.
    root, least = _root(corners[0]), functools.reduce(ir.minimum, others, first)
    linking = [
        ir.store(_LINKS, [root, *map(_neighbour, keys)]),
        ir.Write("min", _FIRSTS, root, {0: least, 1: ir.const(0)}, ir.TRUE),
    ]

    # For each vertex: whether any triangle uses it, and whether it is its chart's first.
    chart_first, unset = ir.load_row(_FIRSTS, _root(ir.LANE))
    flags = {_IS_USED: ir.equal(unset, 0), _IS_FIRST: ir.equal(chart_first, ir.THREAD)}
    marking = [ir.store(buffer, [ir.cast(flag, _INT)]) for buffer, flag in flags.items()]

    # For each used vertex: enter it under its position, where the other sides of a seam find it.
    placing = [_BY_POSITION.insert(position_bits(ir.LANE), ir.LANE, ir.load(_IS_USED, in_view(_IS_USED, ir.LANE)) > 0)]

    # Charts are numbered in the order of their first vertices, so that neighbouring ones get different marks.
    root, *neighbours = ir.load_row(_LINKS, in_view(_LINKS, ir.LANE))
    chart = ir.load(_RANKS, ir.load(_FIRSTS, root)) - ir.load(_RANKS, in_view(_IS_USED, ir.const(0)))
    side = functools.reduce(ir.maximum, map(_side, corners)) if has_seams else 0
    labelling = [ir.store(ADJACENCY, [chart * SIDES + side, *neighbours])]
    effects = {"join": joining, "link": linking, "mark": marking, "place": placing, "label": labelling}
    return [ir.Kernel(f"{name}_charts", writes, exact=True) for name, writes in effects.items()]


def record_adjacency(plan: Plan, triangles: Slot, vertex_count: int, vertices: Slot | None = None) -> Slot:
    """The rows of `ADJACENCY`. Seams are found only if `vertices` are given. No step makes the host wait."""
    join, link, mark_firsts, place, label = _kernels(vertices is not None)
    views, count = triangles.views, triangles.shape[-2]
    slots = {"triangles": triangles} | ({"vertices": vertices} if vertices else {})
    sizes = view_steps(slots) | {"vertex_count": vertex_count, "edge_buckets": len(EDGES) * count}
    by_edge = _BY_EDGE.slots(views, sizes["edge_buckets"])
    slots |= plan.launch(join, views, count, slots, sizes, rows=(vertex_count,), outputs=by_edge)
    links = {_LINKS.name: Slot(_LINKS.channels, views, shape=(views, count, _LINKS.channels))}
    slots |= plan.launch(link, views, count, slots, sizes, rows=(vertex_count,), outputs=links)
    firsts = {_IS_FIRST.name: counts_slot(views * vertex_count, views)}
    slots |= plan.launch(mark_firsts, views, vertex_count, slots, sizes, outputs=firsts)
    slots[_RANKS.name] = prefix_sums(plan, slots[_IS_FIRST.name])

    sizes = sizes | view_steps({name: slots[name] for name in (_LINKS.name, _IS_USED.name)})
    if vertices:
        views = max(views, vertices.views)
        slots |= plan.launch(place, views, vertex_count, slots, sizes, outputs=_BY_POSITION.slots(views, vertex_count))
    adjacency = plan.launch(label, views, count, slots, sizes)[ADJACENCY.name]
    for slot in (adjacency, *(slots[buffer.name] for buffer in (_LINKS, _FIRSTS, _IS_USED, _RANKS))):
        slot.is_shared = vertices is not None  # those of a mesh, and not of what a stage has made
    return adjacency


def _first_twin(positions: ir.Buffer) -> ir.Node:
    """The first vertex at the position of the thread's own, or -1 if there is no other."""
    position = position_bits(ir.LANE, positions)
    loop, other, _ = _BY_POSITION.search(position)
    is_twin = ir.not_equal(other, ir.LANE) & ir.all_of(map(ir.equal, position, position_bits(other, positions)))
    first = loop.carry(VERTEX_COUNT)
    first.next = ir.select(is_twin, ir.minimum(first, other), first)
    return ir.select(loop.result(first) < VERTEX_COUNT, ir.minimum(loop.result(first), ir.LANE), -1)


def _twins_of(triangle: ir.Node) -> list[ir.Node]:
    return [ir.load(_TWINS, ir.BATCH * VERTEX_COUNT + corner) for corner in corners_of(triangle)]


def _welded_keys(triangle: ir.Node) -> list[list[ir.Node]]:
    pairs = zip(_twins_of(triangle), corners_of(triangle), strict=True)
    return _keys_of([ir.select(twin < 0, corner, twin) for twin, corner in pairs])


@functools.cache
@stored
def _welding_kernels(positions: ir.Buffer) -> list[ir.Kernel]:
    # A clip-space position that a stage has not emitted is all zeros.
    is_emitted = ir.any_of(ir.not_equal(bits, 0) for bits in position_bits(ir.LANE, positions))
    is_emitted = is_emitted if positions.channels == CLIP.channels else ir.TRUE
    # Only a chart's border can be welded, and only where one of an edge's ends has a twin.
    (label, *offsets), twins = ir.load_row(ADJACENCY, in_view(ADJACENCY, ir.LANE)), _twins_of(ir.LANE)
    keys = _welded_keys(ir.LANE)
    are_open = [
        ir.equal(offset, 0) & (ir.maximum(twins[j], twins[k]) >= 0) & ir.not_equal(*key)
        for offset, (j, k), key in zip(offsets, EDGES, keys, strict=True)
    ]
    welded = [
        ir.select(is_open, _neighbour(key, _welded_keys), offset)
        for is_open, key, offset in zip(are_open, keys, offsets, strict=True)
    ]
    effects = {
        "place": [_BY_POSITION.insert(position_bits(ir.LANE, positions), ir.LANE, is_emitted)],
        "find": [ir.store(_TWINS, [ir.select(is_emitted, _first_twin(positions), -1)])],
        "join": [_BY_EDGE.insert(key, ir.LANE, is_open) for key, is_open in zip(keys, are_open, strict=True)],
        "link": [ir.store(ADJACENCY._replace(name="welded"), [label, *welded])],
    }
    return [ir.Kernel(f"{name}_twins", writes, exact=True) for name, writes in effects.items()]


def record_welded_adjacency(plan: Plan, triangles: Slot, adjacency: Slot, positions: Slot) -> Slot:
    """`adjacency`, in which triangles are also neighbours if two of their corners have the same `positions`."""
    place, find, join, link = _welding_kernels(ir.Buffer("positions", positions.channels))
    views, count, vertex_count = max(positions.views, adjacency.views), triangles.shape[-2], positions.shape[-2]
    slots = {"positions": positions, TRIANGLES.name: triangles, ADJACENCY.name: adjacency}
    sizes = view_steps(slots) | {"vertex_count": vertex_count, "edge_buckets": len(EDGES) * count}
    slots |= plan.launch(place, views, vertex_count, slots, sizes, outputs=_BY_POSITION.slots(views, vertex_count))
    slots |= plan.launch(find, views, vertex_count, slots, sizes)
    slots |= plan.launch(join, views, count, slots, sizes, outputs=_BY_EDGE.slots(views, sizes["edge_buckets"]))
    return plan.launch(link, views, count, slots, sizes)["welded"]


def continuous(a: ir.Node, b: ir.Node) -> ir.Node:
    """Whether attributes run on smoothly between nearby triangles with these labels."""
    inner = ir.equal(a & (SIDES - 1), 0) | ir.equal(b & (SIDES - 1), 0)
    return ir.equal(a, b) | (inner & ((a ^ b) < SIDES))


def mark(label: ir.Node, draw: ir.Node) -> ir.Node:
    """A small positive number that differs across nearly all borders of objects and charts, and across seams."""
    side = ir.maximum(label & (SIDES - 1), 1)
    return ir.as_float((_hash([label | (SIDES - 1), side, draw]) >> (32 - _MARK_BITS)) + 1)
