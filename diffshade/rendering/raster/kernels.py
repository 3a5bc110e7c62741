"""The built-in rasterizer's kernels.

`bounds` finds each triangle's box of pixels and cuts its rows into runs. `cover` gives each run
a thread, so that large and small triangles load the device evenly and no step needs the host. In each row it tests only
the pixels between the edges, so a long, thin triangle costs what it covers, and not what its box does.

The nearest fragment wins by an atomic minimum of (depth, triangle). Where all fragments are wanted, they are counted,
listed and sorted for each pixel: an A-buffer (Carpenter 1984) in one array.
"""

from __future__ import annotations

import functools
from typing import Literal

from diffshade.compiler import ir
from diffshade.compiler.cache import stored
from diffshade.rendering.bisection import before_in_view, last_reached
from diffshade.rendering.raster.results import KEYS, LAYERS, STARTS, Coverage, Winner, comes_before, triangle_key
from diffshade.rendering.raster.triangles import EDGES, HALF_HEIGHT, HALF_WIDTH, HEIGHT, WIDTH, Triangle, screen_point

_RUN_BITS = 5  # a run is up to 32 pixels of one row, or whole rows of a triangle that is no wider than that
_BAND_COST, _ROW_COST = 48, 3  # in pixels tested: the work of a run of whole rows, and that of starting a row
_BAND_BITS = 5  # hold the most rows of such a run
_ROUNDING = 2.0**-20  # of an edge function, as a share of its terms: 16 roundings, where it has fewer than 12
_SLACK = 1 / 64  # in pixels: the box must not lose a centre to rounding
_LEAST_POSITIVE = 1e-37  # a normal float32, so that `>=` can stand for `>` where subnormals are flushed
TRIANGLE_COUNT = ir.parameter("triangle_count")
_STRETCH = ir.parameter("stretch")
BOXES = ir.Buffer("boxes", 4, ir.Type.INT)  # left, top, right + 1, and the bits of: bottom + 1, band, clockwise
RUNS = ir.Buffer("runs", 1, ir.Type.INT)  # of each triangle; for `cover`, their prefix sums
COUNTS = ir.Buffer("counts", 1, ir.Type.INT)
CURSORS = ir.Buffer("cursors", 1, ir.Type.INT)
UNSORTED = ir.Buffer("unsorted", 1, ir.Type.INT)


def _pixel_range(
    corners: list[ir.Node], w: tuple[ir.Node, ...], half: ir.Node, size: ir.Node
) -> tuple[ir.Node, ir.Node]:
    """The first pixel and one past the last that the corners span along an axis."""
    a, b, c = (corner / weight + half for corner, weight in zip(corners, w, strict=True))
    low = ir.cast(ir.clamp(ir.minimum(ir.minimum(a, b), c) + (0.5 - _SLACK), 0.0, half * 2), ir.Type.INT)
    high = ir.cast(ir.clamp(ir.maximum(ir.maximum(a, b), c) + (0.5 + _SLACK), 0.0, half * 2), ir.Type.INT)
    # A corner behind the camera has no place on the screen, and the triangle may reach anywhere.
    projects = ir.all_of(weight > 0.0 for weight in w)
    return ir.select(projects, low, 0), ir.select(projects, high, size)


def _runs_in_row(left: ir.Node, right: ir.Node, band: ir.Node) -> ir.Node:
    return ir.select(band > 0, 1, (right - left + (2**_RUN_BITS - 1)) >> _RUN_BITS)


def _band(triangle: Triangle) -> ir.Node:
    """The rows in each run of a narrow triangle, or 0. Its longest row is twice its area over its height."""
    (a, b, c), ys = triangle.w, [y / w for y, w in zip(triangle.y, triangle.w, strict=True)]
    height = functools.reduce(ir.maximum, ys) - functools.reduce(ir.minimum, ys)
    longest = abs(triangle.orientation()) / (a * b * c * height)
    is_narrow = ir.all_of(w > 0.0 for w in triangle.w) & (longest <= float(2**_RUN_BITS))
    return ir.select(is_narrow, ir.cast(float(_BAND_COST) / (longest + float(_ROW_COST)), ir.Type.INT), 0)


@functools.cache
@stored
def bounds(coverage: Coverage) -> ir.Kernel:
    """For each triangle: its box of pixels, and the number of runs in that, which is 0 if it is culled."""
    triangle = Triangle(ir.LANE, coverage.batched)
    left, right = _pixel_range(triangle.x, triangle.w, HALF_WIDTH, WIDTH)
    top, bottom = _pixel_range([-y for y in triangle.y], triangle.w, HALF_HEIGHT, HEIGHT)
    # Frustum culling: all three corners lie behind the camera, or beyond one clip plane.
    outside = ir.all_of(w <= 0.0 for w in triangle.w)
    axes = [(triangle.x, HALF_WIDTH), (triangle.y, HALF_HEIGHT), *([(triangle.z, ir.ONE)] * coverage.depth_clip)]
    for values, scale in axes:
        for sign in (1.0, -1.0):
            outside |= ir.all_of(value * sign > w * scale for value, w in zip(values, triangle.w, strict=True))
    rows = ir.maximum(band := _band(triangle), 1)
    count = ir.select(left < right, _runs_in_row(left, right, band) * ((bottom - top + rows - 1) / rows), 0)
    runs = ir.select(triangle.survives(coverage.cull) & ~outside, count, 0)
    clockwise = ir.cast(triangle.orientation() < 0.0, ir.Type.INT)
    effects = [
        ir.store(RUNS, [runs]),
        ir.store(BOXES, [left, top, right, ((bottom << _BAND_BITS) + band) * 2 + clockwise], guard=runs > 0),
    ]
    return ir.Kernel("bounds", effects, exact=True)


def _runs_before(triangle: ir.Node | int) -> ir.Node:
    return before_in_view(RUNS, TRIANGLE_COUNT, triangle)


def _gradient(xs: ir.Vector, ys: ir.Vector, w: ir.Vector, j: int, k: int, sign: ir.Node) -> tuple[ir.Node, ir.Node]:
    """That of the function of the edge from corner j to k, rightwards and upwards. It points into the triangle."""
    return (ys[j] * w[k] - w[j] * ys[k]) * sign, (w[j] * xs[k] - xs[j] * w[k]) * sign


def _inside(triangle: Triangle, sign: ir.Node, x: ir.Node, y: ir.Node) -> ir.Node:
    """The top-left rule: a centre on an edge belongs to the triangle on the edge's right, or below it."""
    xs, ys = triangle.x, triangle.seen_from(x, y)[1]
    w = triangle.w
    inside = ir.TRUE
    for (j, k), edge in zip(EDGES, triangle.edge_functions(x, y), strict=True):
        rightwards, upwards = _gradient(xs, ys, w, j, k, sign)
        owns_edge = (rightwards > 0.0) | (ir.equal(rightwards, 0.0) & (upwards < 0.0))
        inside &= edge * sign >= ir.select(owns_edge, 0.0, _LEAST_POSITIVE)
    return inside


def _span(triangle: Triangle, sign: ir.Node, box: ir.Vector, row: ir.Node) -> tuple[ir.Node, ir.Node]:
    """The first column of a `row`, and one past the last, that can pass `_inside` however that rounds.

    `box` has the left, top, right and bottom of the run. All but the last step is the same for each of its rows.
    """
    left, top, right, bottom = map(ir.as_float, box)
    origin = screen_point(box[0], box[1])
    (xs, ys), w = triangle.seen_from(*origin), triangle.w
    # Bounds on each corner's coordinates: as seen from any pixel of the run, and before the pixel is subtracted.
    near = [
        [abs(a) + abs(b) * side for a, b in zip(at, w, strict=True)]
        for at, side in ((xs, right - left), (ys, bottom - top))
    ]
    far = [
        [abs(a) + abs(b) * half for a, b in zip(at, w, strict=True)]
        for at, half in ((triangle.x, HALF_WIDTH), (triangle.y, HALF_HEIGHT))
    ]
    low, high = left, right
    for (j, k), edge in zip(EDGES, triangle.edge_functions(*origin), strict=True):
        rounding = (
            ir.total(far[axis][a] * near[1 - axis][b] for axis in (0, 1) for a, b in ((j, k), (k, j))) * _ROUNDING
        )
        rightwards, upwards = _gradient(xs, ys, w, j, k, sign)
        scale = 1.0 / rightwards
        zero = left - (edge * sign + rounding) * scale + upwards * scale * (ir.as_float(row) - top)
        low = ir.select(rightwards > 0.0, ir.maximum(low, zero + (1.0 - _SLACK)), low)
        high = ir.select(rightwards < 0.0, ir.minimum(high, zero + (1.0 + _SLACK)), high)
    return ir.cast(ir.minimum(low, right), ir.Type.INT), ir.cast(ir.maximum(high, left), ir.Type.INT)


@functools.cache
@stored
def cover(coverage: Coverage, task: Literal["win", "count", "list"]) -> ir.Kernel:
    """For each fragment: competes for KEYS, adds to COUNTS, or appends to UNSORTED."""
    # Find the run: a triangle, some rows of its box, and a stretch of those to walk along.
    index = last_reached(_runs_before, ir.const(0), TRIANGLE_COUNT, ir.LANE)
    left, top, right, packed = ir.load_row(BOXES, ir.BATCH * TRIANGLE_COUNT + index)
    bottom, band = packed >> (_BAND_BITS + 1), (packed >> 1) & (2**_BAND_BITS - 1)
    run, across, height = ir.LANE - _runs_before(index), _runs_in_row(left, right, band), ir.maximum(band, 1)
    down = run / across
    left, top = left + ((run - down * across) << _RUN_BITS), top + down * height
    right, bottom = ir.select(band > 0, right, ir.minimum(left + 2**_RUN_BITS, right)), ir.minimum(top + height, bottom)
    triangle, sign = Triangle(index, coverage.batched), ir.select(ir.equal(packed & 1, 1), -1.0, 1.0)
    rows, walk = ir.Loop(), ir.Loop()
    row = rows.carry(top)
    row.next, rows.condition, rows.effects = row + 1, row < bottom, [walk]
    first, end = _span(triangle, sign, (left, top, right, bottom), row)
    column = walk.carry(first)
    column.next, walk.condition = column + 1, column < end

    # Test each centre against the edges, and its depth against the near and far planes.
    x, y = screen_point(column, row)
    edges = triangle.edge_functions(x, y)
    inside = _inside(triangle, sign, x, y)
    scale = 1.0 / ir.total(edges)
    depth = ir.select(inside, triangle.depth([edge * scale for edge in edges]), -1.0)
    covered = inside & (depth >= 0.0) & (depth <= 1.0) if coverage.depth_clip else inside
    pixel = (ir.BATCH * HEIGHT + row) * WIDTH + column
    if task == "win":
        # The bits of floats from 0 to 1 sort as the floats do.
        rank = ir.bitcast(ir.saturate(depth), ir.Type.INT) if coverage.winner is Winner.NEAREST else ir.const(0)
        walk.effects = [ir.Write("min", KEYS, pixel, {0: triangle_key(index), 1: rank}, covered)]
    elif task == "count":
        walk.effects = [ir.accumulate(COUNTS, [ir.const(1)], pixel, covered)]
    else:
        entry = {0: index, 1: ir.load(STARTS, pixel), 2: ir.load(STARTS, pixel + 1)}
        walk.effects = [ir.Write("append", UNSORTED, pixel, entry, covered, CURSORS)]
    return ir.Kernel(f"cover_{task}", [rows], lanes=_runs_before(TRIANGLE_COUNT), exact=True)


class _ListWalk:
    """A loop over a pixel's list, which 2**team_bits threads share. The list is cut into stretches of one length."""

    def __init__(self) -> None:
        bits = ir.parameter("team_bits")
        pixel = ir.BATCH * ir.parameter("pixels") + (ir.LANE >> bits)
        self.start, self.end = ir.load(STARTS, pixel), ir.load(STARTS, pixel + 1)
        self.loop = ir.Loop()
        self.place = self.loop.carry(self.start + (ir.LANE & ((ir.const(1) << bits) - 1)))
        self.loop.condition, self.place.next = self.place < self.end, self.place + (ir.const(1) << bits)
        self.triangle = ir.load(UNSORTED, self.place)

    def stretch(self, length: ir.Node) -> ir.Node:
        """Where this fragment's stretch begins. `length` is a power of two."""
        return self.place - ((self.place - self.start) & (length - 1))

    def moved(self, name: str, place: ir.Node) -> ir.Kernel:
        self.loop.effects = [ir.store(LAYERS, [self.triangle], place)]
        return ir.Kernel(name, [self.loop])


@functools.cache
def sort_layers(is_sorted: bool) -> ir.Kernel:
    """Puts each triangle in its place within its stretch, by counting the earlier ones."""
    walk, others = _ListWalk(), ir.Loop()
    first = walk.stretch(_STRETCH)
    other, place = others.carry(first), others.carry(first)
    others.condition, other.next = other < ir.minimum(first + _STRETCH, walk.end), other + 1
    place.next = place + ir.cast(comes_before(ir.load(UNSORTED, other), walk.triangle, is_sorted), ir.Type.INT)
    return walk.moved("sort_layers", others.result(place))


@functools.cache
def merge_layers(is_sorted: bool) -> ir.Kernel:
    """Joins each two sorted stretches. A triangle finds the earlier ones of the other stretch by bisection."""
    walk, search = _ListWalk(), ir.Loop()
    own, both = walk.stretch(_STRETCH), walk.stretch(_STRETCH * 2)
    other = ir.minimum(ir.select(ir.equal(own, both), both + _STRETCH, both), walk.end)
    low, high = search.carry(other), search.carry(ir.minimum(other + _STRETCH, walk.end))
    middle = low + ((high - low) >> 1)
    earlier = comes_before(ir.load(UNSORTED, middle), walk.triangle, is_sorted)
    search.condition = low < high
    low.next, high.next = ir.select(earlier, middle + 1, low), ir.select(earlier, high, middle)
    return walk.moved("merge_layers", both + (walk.place - own) + (search.result(low) - other))
