"""The nearest triangle at each pixel, from nvdiffrast."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from diffshade.compiler import ir
from diffshade.rendering.raster.kernels import TRIANGLE_COUNT
from diffshade.rendering.raster.results import KEYS, Coverage, triangle_key
from diffshade.rendering.raster.triangles import HEIGHT, WIDTH, Triangle
from diffshade.runtime import Plan, Slot

MOST_TRIANGLES = 1 << 22  # in one call; nvdiffrast holds 2**24 after clipping
_MOST_PIXELS = 1 << 25  # in one call, which bounds its scratch memory
_TRIANGLE_BYTES, _PIXEL_BYTES = 90, 11  # of a context's buffers for each view; from RasterImpl.cpp in version 0.4.0
_TOLERATED_SURPLUS = 1 << 28  # bytes: in the other contexts of a device, and in a call's own beyond its needs
_MOST_CONTEXTS = 8
_KEPT = ir.Buffer("kept", 3, ir.Type.INT)
_RASTER_CHANNELS = 4  # of its result. The last is the triangle plus 1
_VIEWS_PER_CALL = ir.parameter("views_per_call")


class _RasterContext(NamedTuple):
    """nvdiffrast sizes its buffers, outside torch's allocator, by a call's views and the most that it has ever seen."""

    handle: Any
    triangles: int  # in one view
    pixels: int

    def bytes_for(self, views: int) -> int:
        return views * (self.triangles * _TRIANGLE_BYTES + self.pixels * _PIXEL_BYTES)


# For each device, by views and pixels, the last used at the end. A context that meets another shape than its last frees
# and allocates all its buffers, which takes longer than most frames.
_contexts: dict[torch.device, dict[tuple[int, int], _RasterContext]] = {}
_lock = threading.Lock()  # a context serves one call at a time


def _context_for(device: torch.device, views: int, triangles: int, pixels: int) -> Any:
    """That of this shape, or else the oldest, unless its past would make it take much more memory than is needed."""
    import nvdiffrast.torch

    kept, needed = _contexts.setdefault(device, {}), _RasterContext(None, triangles, pixels)
    old = kept.pop((views, pixels), None)
    if old is None or triangles > old.triangles:
        old = old or (kept.pop(next(iter(kept))) if len(kept) == _MOST_CONTEXTS else None)
        while sum(context.bytes_for(shape[0]) for shape, context in kept.items()) > _TOLERATED_SURPLUS:
            del kept[next(iter(kept))]
    context = old and _RasterContext(old.handle, max(old.triangles, triangles), max(old.pixels, pixels))
    if not context or context.bytes_for(views) - needed.bytes_for(views) > _TOLERATED_SURPLUS:
        context = needed._replace(handle=nvdiffrast.torch.RasterizeCudaContext(device))
    kept[views, pixels] = context
    return context.handle


@functools.lru_cache(maxsize=64)
def _ranges(views: int, count: int) -> Tensor:
    return torch.tensor([[view * count, count] for view in range(views)], dtype=torch.int32, device="cpu")


@functools.cache
def _cull_kernel(coverage: Coverage) -> ir.Kernel:
    """nvdiffrast does not cull, so culled triangles collapse to a point."""
    triangle = Triangle(ir.LANE, coverage.batched)
    kept = triangle.survives(coverage.cull)
    return ir.Kernel("cull", [ir.store(_KEPT, [ir.select(kept, row, 0) for row in triangle.rows])], exact=True)


@functools.cache
def _keys_kernel(channels: int) -> ir.Kernel:
    """nvdiffrast's rows run upwards, and it counts triangles through all views of a call.

    A thread stores to another's row, so no pixel kernel takes this one in, and keeps the larger input for its gradient.
    """
    mirrored = ir.THREAD + (HEIGHT - 1 - ir.LANE / WIDTH * 2) * WIDTH
    found = ir.cast(ir.load(ir.Buffer("raster", channels), ir.THREAD, channels - 1), ir.Type.INT) - 1
    index = ir.select(found < 0, found, found - ir.BATCH % _VIEWS_PER_CALL * TRIANGLE_COUNT)
    return ir.Kernel("to_keys", [ir.store(KEYS, [triangle_key(index), ir.const(0)], mirrored)])


def record(plan: Plan, coverage: Coverage, views: int, slots: Mapping[str, Slot], sizes: dict[str, int]) -> list[Slot]:
    """`[keys]`; see `results`. nvdiffrast waits for the device, so it stands between two chains."""
    count, size = sizes["triangle_count"], (sizes["height"], sizes["width"])
    kept = plan.launch(_cull_kernel(coverage), views, count, slots, sizes)["kept"]
    step = max(1, min(MOST_TRIANGLES // count, _MOST_PIXELS // math.prod(size)))
    rasterize, channels = (_rasterize, _RASTER_CHANNELS) if step >= views else (functools.partial(_in_parts, step), 1)
    (raster,) = plan.call(functools.partial(rasterize, size), [slots["clip"], kept], [channels], differentiable=False)
    raster.shape, sizes = (views, *size, channels), sizes | {_VIEWS_PER_CALL.attr: step}
    return [plan.launch(_keys_kernel(channels), views, math.prod(size), {"raster": raster}, sizes)[KEYS.name]]


def _rasterize(size: tuple[int, int], clip: Tensor, triangles: Tensor) -> Tensor:
    """[views, H, W, 4] for triangles [views, T, 3], whose indices count through the vertices of all views."""
    import nvdiffrast.torch

    (views, count, _), positions = triangles.shape, clip.float().view(-1, 4)
    with _lock:
        context, ranges = _context_for(clip.device, views, count, size[0] * size[1]), _ranges(views, count)
        return nvdiffrast.torch.rasterize(context, positions, triangles.view(-1, 3), size, ranges, False)[0]


def _in_parts(step: int, size: tuple[int, int], clip: Tensor, triangles: Tensor) -> Tensor:
    """The last channel alone, from calls of `step` views each."""
    found = clip.new_empty(len(triangles), *size, 1)
    for part, some in zip(found.split(step), triangles.split(step), strict=True):
        part.copy_(_rasterize(size, clip, some)[..., -1:])
    return found
