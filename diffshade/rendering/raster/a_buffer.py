"""Fills and sorts each pixel's list of triangles, whose lengths only the device knows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from diffshade.compiler import ir
from diffshade.compiler.backends import Backend
from diffshade.errors import DiffshadeError
from diffshade.rendering.raster import kernels
from diffshade.rendering.raster.results import PLACES, STARTS, Coverage
from diffshade.runtime import Plan, Slot
from diffshade.runtime.schedule import Schedule

_FEW_LAYERS = 32  # up to here a pixel sorts its list in one launch
_SHALLOW, _TEAM_BITS = 16, 3  # with more layers than that, 8 threads share a pixel
_SPARE_FRAGMENTS = 1024  # beyond a quarter more than the run that set the capacity had
_MOST_FRAGMENTS = 2**31 - 1  # a list's start is an int32
_SUMS = ir.Buffer("sums", 1, ir.Type.INT)  # the prefix sums of the counts
_OVERFLOW = ir.Buffer("overflow", 1, ir.Type.INT)


class Capacity(NamedTuple):
    """What lists can hold, in all and in the deepest pixel."""

    fragments: int
    layers: int


@functools.cache
def _starts_kernel() -> ir.Kernel:
    """Cuts the lists off at the capacity, so that a run which overflows still stays within its buffers."""
    fragments, total = ir.parameter("fragments"), ir.load(_SUMS, ir.THREAD)
    count = total - ir.load(_SUMS, ir.maximum(ir.THREAD - 1, 0))
    overflows = (total > fragments) | (total < 0) | (count > ir.parameter("deepest"))
    flag = ir.accumulate(_OVERFLOW, [ir.const(1)], ir.const(0), overflows)
    return ir.Kernel("list_starts", [ir.store(STARTS, [ir.clamp(total, 0, fragments)]), flag])


def record_sort(
    plan: Plan, views: int, pixels: int, lists: Mapping[str, Slot], deepest: int, sizes: Mapping[str, int]
) -> Slot:
    """Each pixel's list in the order of drawing, from "starts" and "unsorted". That and "layers" are both overwritten.

    For a sorted batch, `lists` and `sizes` also have what `comes_before` reads.
    """
    is_sorted = PLACES.name in lists
    backend, (layers, spare) = plan.backend, (lists["unsorted"], lists["layers"])
    # A GPU needs neighbouring threads to read neighbouring entries.
    shares = backend.name == "fused" and backend.device.type == "cuda"
    team_bits = _TEAM_BITS * (shares and deepest > _SHALLOW and pixels << _TEAM_BITS < 2**30)
    # A merge sort: short stretches by counting, then one launch for each doubling of their length.
    rounds = [(kernels.sort_layers(is_sorted), _FEW_LAYERS)]
    doublings = ((deepest - 1) // _FEW_LAYERS).bit_length()
    rounds += [(kernels.merge_layers(is_sorted), _FEW_LAYERS << doubling) for doubling in range(doublings)]
    for kernel, stretch in rounds:
        own = {**sizes, "pixels": pixels, "team_bits": team_bits, "stretch": stretch}
        plan.launch(kernel, views, pixels << team_bits, {**lists, "unsorted": layers}, own, outputs={"layers": spare})
        layers, spare = spare, layers
    return layers


class _Sized(NamedTuple):
    """The launches for one capacity."""

    capacity: Capacity
    schedule: Schedule
    results: list[Slot]  # starts, layers, and whether they overflowed


class Lists:
    """A call from the fragments' counts, their prefix sums and the buffers `names`, to `[starts, layers]`.

    Rather than wait for a GPU, a run keeps the capacity of the last, and checks afterwards that it was enough.
    """

    def __init__(self, backend: Backend, coverage: Coverage, views: int, threads: int, sizes: dict[str, int]) -> None:
        kernel, sorting = kernels.cover(coverage, "list"), kernels.sort_layers(coverage.is_sorted)
        self._backend, self._kernel, self._views, self._threads, self._sizes = backend, kernel, views, threads, sizes
        self._pixels = views * sizes["height"] * sizes["width"]
        self._sized: _Sized | None = None
        self.names = sorted({buffer.name for buffer in (*kernel.inputs, *sorting.inputs)} - {"starts", "unsorted"})
        self._operands = {name: Slot(1) for name in ("sums", *self.names)}
        self.kernels = [kernel, sorting, _starts_kernel()]

    def _measure(self, counts: Tensor, sums: Tensor) -> Capacity:
        counts = counts.view(-1)[: self._pixels]
        total, deepest = torch.stack([sums.view(-1)[self._pixels], counts.max()]).tolist()
        if deepest > ir.LOOP_LIMIT or (deepest * self._pixels > _MOST_FRAGMENTS and int(counts.sum()) != total):
            raise DiffshadeError(
                f"a blended or clipped draw is past the limit of {ir.LOOP_LIMIT:,} layers in a pixel "
                f"or {_MOST_FRAGMENTS:,} fragments in all"
            )
        return Capacity(total, deepest)

    def _record(self, needs: Capacity) -> _Sized:
        """With some room to spare."""
        fragments = min(needs.fragments + needs.fragments // 4 + _SPARE_FRAGMENTS, _MOST_FRAGMENTS - 1)
        deepest = min(_SHALLOW << (max(needs.layers - 1, 0) // _SHALLOW).bit_length(), ir.LOOP_LIMIT)
        # A pixel without fragments still reads the first entry of its list, so there is one past the end.
        lengths = {"starts": self._pixels + 1, "unsorted": fragments + 1, "layers": fragments + 1}
        lists = {name: Slot(1, shape=(n,)) for name, n in (lengths | {"cursors": self._pixels, "overflow": 1}).items()}
        lists["unsorted"].is_cleared = lists["layers"].is_cleared = True
        plan, views, limits = Plan(self._backend), self._views, {"fragments": fragments, "deepest": deepest}
        plan.launch(_starts_kernel(), 1, self._pixels + 1, self._operands, limits, outputs=lists)
        plan.launch(self._kernel, views, self._threads, self._operands | lists, self._sizes, outputs=lists)
        layers = record_sort(plan, views, self._pixels // views, self._operands | lists, deepest, self._sizes)
        results = [lists["starts"], layers, lists["overflow"]]
        schedule = Schedule(plan.steps, results, self._backend, torch.float32)
        return _Sized(Capacity(fragments, deepest), schedule, results)

    def __call__(self, counts: Tensor, *operands: Tensor) -> list[Any]:
        sized = self._sized
        is_guess = sized is not None and self._backend.is_asynchronous
        if sized is None or not is_guess:
            needs = self._measure(counts, operands[0])
            if sized is None or needs.fragments > sized.capacity.fragments or needs.layers > sized.capacity.layers:
                sized = self._sized = self._record(needs)
        tensors = sized.schedule(dict(zip(self._operands.values(), operands, strict=True)))
        starts, layers, overflow = (tensors[slot] for slot in sized.results)
        return [starts, layers, self._check(self._backend.fetch(overflow))] if is_guess else [starts, layers]

    def _check(self, overflow: Callable[[], list[int]]) -> Callable[[], bool]:
        def had_room() -> bool:
            if overflowed := any(overflow()):
                self._sized = None
            return not overflowed

        return had_room
