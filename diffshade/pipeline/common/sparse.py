"""A constant sparse matrix, and its product with a slot's rows as steps of a plan.

A thread sums a few entries of one row, and further launches sum those parts. So long rows keep a GPU busy, and each sum
has a fixed order.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
import torch

from diffshade.compiler import ir
from diffshade.compiler.cache import stored
from diffshade.runtime import Held, Plan, Slot
from diffshade.runtime.geometry import in_view, view_steps
from diffshade.runtime.plan import constant_table

_MOST_ENTRIES = 32  # for one thread
_STARTS, _COLUMNS = (ir.Buffer(name, 1, ir.Type.INT) for name in ("starts", "columns"))
_WEIGHTS = ir.Buffer("weights")


class _Factor(NamedTuple):
    """A matrix of short rows, compressed."""

    starts: Held  # [rows + 1, 1]
    columns: Held  # [entries, 1]
    weights: Held  # [entries, 1]


@functools.cache
@stored
def _product_kernel(channels: int) -> ir.Kernel:
    loop, source = ir.Loop(), ir.Buffer("source", channels)
    entry = loop.carry(ir.load(_STARTS, ir.LANE))
    loop.condition, entry.next = entry < ir.load(_STARTS, ir.LANE + 1), entry + 1
    row = ir.load_row(source, in_view(source, ir.load(_COLUMNS, entry)))
    sums = [ir.sum_over(loop, value * ir.load(_WEIGHTS, entry)) for value in row]
    return ir.Kernel("sparse_product", [ir.store(ir.Buffer("product", channels), sums)])


class SparseMatrix:
    """From `blocks` of rows, one below the other: each is their columns [rows, entries], and weights of that shape."""

    def __init__(self, blocks: list[tuple[np.ndarray, np.ndarray]], dtype: torch.dtype) -> None:
        columns = np.concatenate([columns.ravel() for columns, _ in blocks])
        weights = np.concatenate([np.broadcast_to(weights, columns.shape).ravel() for columns, weights in blocks])
        counts = np.concatenate([np.full(len(columns), columns.shape[1]) for columns, _ in blocks])
        self._factors: list[_Factor] = []
        while True:
            # Cut each row into parts. The next factor has a row of ones for each row's parts.
            parts = -(-counts // _MOST_ENTRIES)
            row = np.repeat(np.arange(len(parts)), parts)
            part = np.arange(len(row)) - (parts.cumsum() - parts)[row]
            starts = np.append((counts.cumsum() - counts)[row] + part * _MOST_ENTRIES, len(columns))
            tables = (starts, torch.int32), (columns, torch.int32), (weights, dtype)
            self._factors.append(_Factor(*(constant_table(numbers[:, None], kind) for numbers, kind in tables)))
            if len(row) == len(counts):
                break
            columns, weights, counts = np.arange(len(row)), np.ones(len(row)), parts

    def times(self, plan: Plan, source: Slot) -> Slot:
        """From [views, columns, C] to [views, rows, C]."""
        kernel = _product_kernel(source.channels)
        for factor in self._factors:
            slots = {name: plan.input(table) for name, table in factor._asdict().items()} | {"source": source}
            source = plan.launch(kernel, source.views, factor.starts.shape[0] - 1, slots, view_steps(slots))["product"]
        return source
