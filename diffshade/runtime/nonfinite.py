"""Keeps NaN and bad indices on a GPU from vanishing, without making the host wait.

Kernels treat NaN as shaders do: a clamp turns it into 0, and a derivative drops it. So inputs and incoming gradients
are scanned, and a raised flag fills the results with NaN, as any torch operation would have.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable

import torch
from torch import Tensor

from diffshade.compiler import ir
from diffshade.compiler.cache import stored
from diffshade.runtime.ownership import numbers_in
from diffshade.runtime.steps import Launch, Slot

_FLAG, _OTHER_FLAG = ir.Buffer("flag", 1, ir.Type.INT), ir.Buffer("other_flag", 1, ir.Type.INT)
_ONE = [ir.const(1)]
_FEW = 64  # numbers, which Python checks sooner than torch can start to
_FILLING_THREADS = 1 << 12  # few, since they nearly always have nothing to do


def is_finite(tensor: Tensor) -> bool:
    """For a tensor that the host can read. A sum is the quickest way to find out, unless it overflows."""
    if tensor.numel() <= _FEW and tensor.layout is torch.strided:
        return all(map(math.isfinite, numbers_in(tensor)))
    tensor = tensor.detach()
    return math.isfinite(tensor.sum()) or bool(tensor.isfinite().all())


def flag_slot() -> Slot:
    return Slot(1, shape=(4, 1), is_integer=True)


@functools.cache
@stored
def _scan_kernel(channels: int) -> ir.Kernel:
    finite = ir.all_of(map(ir.is_finite, ir.load_row(ir.Buffer("numbers", channels), ir.THREAD)))
    return ir.Kernel("find_nan", [ir.accumulate(_FLAG, _ONE, ir.const(0), ~finite)])


@functools.cache
@stored
def _index_kernel() -> ir.Kernel:
    index = ir.load(ir.Buffer("indices", 1, ir.Type.INT), ir.THREAD)
    outside = (index < 0) | (index >= ir.parameter("count"))
    return ir.Kernel("find_bad_index", [ir.accumulate(_FLAG, _ONE, ir.const(0), outside)])


@functools.cache
@stored
def _fill_kernel(channels: int) -> ir.Kernel:
    raised = ir.not_equal(ir.load(_FLAG, 0) | ir.load(_OTHER_FLAG, 0), 0)
    write = ir.store(ir.Buffer("result", channels), [ir.const(math.nan)] * channels, ir.LANE)
    return ir.Kernel("fill_with_nan", [write], lanes=ir.select(raised, ir.parameter("rows"), 0))


def _rows(slot: Slot) -> tuple[int, int]:
    """A slot's numbers as the widest rows that they fill: how many, and how wide."""
    size = math.prod((slot.like or slot).shape)
    return (size, 1) if size % 4 else (size // 4, 4)


def scan(slot: Slot, flag: Slot) -> Launch:
    """Raises `flag` if any number of `slot` is NaN or infinite."""
    rows, channels = _rows(slot)
    return Launch(_scan_kernel(channels), 1, rows, {"numbers": slot}, {"flag": flag})


def scan_indices(slot: Slot, count: int, flag: Slot) -> Launch:
    """Raises `flag` if any number of `slot` is not one of `count` rows."""
    return Launch(_index_kernel(), 1, math.prod(slot.shape), {"indices": slot}, {"flag": flag}, {"count": count})


def fills(results: Iterable[Slot], flag: Slot, other_flag: Slot) -> list[Launch]:
    """Fill `results` with NaN if either flag is raised."""
    flags, launches = {"flag": flag, "other_flag": other_flag}, []
    for slot in results:
        rows, channels = _rows(slot)
        threads = min(rows, _FILLING_THREADS)
        launches.append(Launch(_fill_kernel(channels), 1, threads, flags, {"result": slot}, {"rows": rows}))
    return launches
