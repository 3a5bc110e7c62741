"""The uniform table: all of a plan's small values in one tensor, cut into blocks."""

from __future__ import annotations

import functools
import math
from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from diffshade import torch_compat
from diffshade.compiler import ir
from diffshade.errors import DiffshadeError
from diffshade.runtime.arguments import Arguments, Source
from diffshade.runtime.guards import Leaf
from diffshade.runtime.layout import Allocation
from diffshade.runtime.ownership import numbers_in, readable
from diffshade.runtime.passes.dependence import Changes
from diffshade.runtime.steps import Launch, Slot


class Table:
    """Blocks are lists of *elements*. Those count through the call's numbers, then constants and other sources."""

    def __init__(self, number_count: int) -> None:
        self.blocks: dict[Slot, list[int]] = {}
        self.number_count = number_count
        self.further: list[float] = []  # the elements after the call's numbers: constants, and zeros for sources
        self.spans: dict[Source, range] = {}  # the elements of each source that is not among the call's numbers
        self.labels: dict[int, str] = {}  # of the leaves among the call's numbers, by their first element
        self._constants: dict[float, int] = {}
        self._active: set[int] = set()

    def _extend(self, numbers: Sequence[float]) -> int:
        self.further += numbers
        return self.number_count + len(self.further) - len(numbers)

    def constant(self, number: float) -> int:
        if number not in self._constants:
            self._constants[number] = self._extend([number])
        return self._constants[number]

    def elements(self, leaf: Leaf) -> range:
        source = leaf.source
        if source.tensor is None and not source.is_computed:
            first = source.index
            self.labels[first] = source.label
        elif source in self.spans:
            first = self.spans[source].start
        else:
            first = self._extend([0.0] * source.count)
            self.spans[source] = range(first, first + source.count)
            if source.tensor and source.tensor.has_derivative:
                self._active.update(self.spans[source])
        return range(first + leaf.offset, first + leaf.offset + math.prod(leaf.shape))

    def has_derivative(self, elements: Sequence[int]) -> bool:
        return not self._active.isdisjoint(elements)

    def block(self, elements: list[int], width: int, views: int) -> Slot:
        """A slot of rows of `width` elements."""
        places = enumerate(elements) if self.has_derivative(elements) else ()
        active = frozenset([place % width for place, element in places if element in self._active])
        self.blocks[slot := Slot(width, views, active, (len(elements),))] = elements
        return slot


@functools.cache
def _move_kernel(kind: Any) -> ir.Kernel:
    """Each thread stores or adds one number."""
    row, target_row = ir.load_row(ir.Buffer("pairs", 2, ir.Type.INT), ir.THREAD)
    write = ir.Write(kind, ir.Buffer("target"), target_row, {0: ir.load(ir.Buffer("source"), row)}, ir.TRUE)
    return ir.Kernel(f"{kind}_numbers", [write])


def moving(
    kind: str, source: Slot, rows: np.ndarray, target: Slot, target_rows: np.ndarray, device: torch.device
) -> tuple[Launch, dict[Slot, Tensor]]:
    """A step that does a "store" or an "add" of single numbers from `source` to `target`, and the constant it reads."""
    pairs = Slot(2, shape=(len(rows), 2), is_integer=True)
    with torch.inference_mode(False):
        numbers = torch.from_numpy(np.stack([rows, target_rows], 1).astype(np.int32))
        constants = {pairs: numbers.to(device, non_blocking=True, copy=True)}
    return Launch(_move_kernel(kind), 1, len(rows), {"source": source, "pairs": pairs}, {"target": target}), constants


class Packing:
    """Fills the tensor `slot` with those blocks of a table that are `used`, and takes gradients back out of one."""

    def __init__(self, table: Table, used: Container[Slot], device: torch.device, dtype: torch.dtype) -> None:
        self._table, self._device, self._dtype = table, device, dtype
        self._host_type = np.float64 if dtype is torch.float64 else np.float32
        self.slot = Slot(1)
        self.places: dict[Slot, Allocation] = {}
        elements: list[int] = []
        for block in filter(used.__contains__, table.blocks):
            self.places[block] = Allocation(self.slot, len(elements))
            elements += table.blocks[block]
        self.slot.shape = (len(elements),)
        self.elements = np.array(elements, dtype=np.int64)
        self._further = np.array(table.further)

        present = set(elements)
        sources = [source for source, span in table.spans.items() if not present.isdisjoint(span)]
        self._computed = [source for source in sources if source.is_computed]
        self.tensors = [source for source in sources if source.tensor]
        self._on_host = [source for source in self.tensors if source.tensor and source.tensor.device.type == "cpu"]
        self.on_device = [source for source in self.tensors if source not in self._on_host]
        kinds = {source.tensor[1:3] for source in self.on_device if source.tensor}
        self._are_alike = kinds == {(dtype, device)}
        self.active = [source for source in table.spans if source.tensor and source.tensor.has_derivative]
        self._gradients_go_to_host = all(source.tensor and source.tensor.device.type == "cpu" for source in self.active)
        self._last_upload: tuple[bytes, Tensor] | None = None

        # With tensors on the device, the table is a copy of the upload that their numbers are then written into.
        self.steps: list[Launch] = []
        self._constants: dict[Slot, Tensor] = {}
        self._upload = Slot(1, shape=self.slot.shape) if self.on_device else self.slot
        self._joined = Slot(1, shape=(sum(source.count for source in self.on_device),))
        if self.on_device:
            taken = self.numbered(self.on_device)
            (own,), (others,) = (taken < 0).nonzero(), (taken >= 0).nonzero()
            self._store(self._upload, own, own)
            self._store(self._joined, taken[others], others)

    def _store(self, source: Slot, rows: np.ndarray, places: np.ndarray) -> None:
        step, constants = moving("store", source, rows, self.slot, places, self._device)
        self.steps.append(step)
        self._constants |= constants

    def numbered(self, sources: Sequence[Source | int]) -> np.ndarray:
        """For each place, the element of `sources` that it holds, counting through all, or -1. An int skips."""
        numbers, first = np.full(self._table.number_count + len(self._further), -1), 0
        for source in sources:
            count = source if isinstance(source, int) else source.count
            if not isinstance(source, int):
                span = self._table.spans[source]
                numbers[span.start : span.stop] = np.arange(first, first + count)
            first += count
        return numbers[self.elements]

    def by_block(self, places: np.ndarray) -> Iterator[tuple[Slot, np.ndarray]]:
        """Each block's part [rows, channels] of something that is laid out like the table."""
        for block, (_, offset) in self.places.items():
            yield block, places[offset : offset + block.shape[0]].reshape(-1, block.channels)

    def channels(self, chosen: np.ndarray) -> Changes:
        """The channels of blocks that hold a chosen place."""
        parts = self.by_block(chosen) if chosen.any() else ()
        return {block: frozenset(part.nonzero()[1].tolist()) for block, part in parts if part.any()}

    def read(self, arguments: Arguments, computed: Sequence[Sequence[float]]) -> np.ndarray:
        """The table on the host, with zeros in place of the tensors `on_device`."""
        elements, spans = np.concatenate([arguments.numbers, self._further]), self._table.spans
        for source in self._computed:
            elements[spans[source].start : spans[source].stop] = computed[source.index]
        for source in self._on_host:
            elements[spans[source].start : spans[source].stop] = numbers_in(arguments.tensors[source.index].tensor)
        numbers = elements[self.elements]
        if not math.isfinite(numbers.sum()):
            self._refuse(self.elements[~np.isfinite(numbers)])
        return numbers.astype(self._host_type)

    def _refuse(self, elements: np.ndarray) -> None:
        labels = self._table.labels | {span.start: source.label for source, span in self._table.spans.items()}
        for element in elements:
            raise DiffshadeError(f"{labels[max(first for first in labels if first <= element)]} holds NaN or infinity")

    def tensors_of(self, numbers: np.ndarray, arguments: Arguments) -> dict[Slot, Tensor]:
        """What `steps` read, or without any the table itself. `numbers` is from `read`."""
        content, last = numbers.tobytes(), self._last_upload
        if last is None or last[0] != content:
            last = self._last_upload = None  # so that the new table can take its address, and graphs stay as they are
            table = torch.from_numpy(numbers).to(self._device, non_blocking=True, copy=True)
            last = self._last_upload = content, table
        tensors = {self._upload: last[1], **self._constants}
        if self.on_device:
            parts = [arguments.tensors[source.index].tensor for source in self.on_device]
            if not self._are_alike:
                parts = [part.to(self._device, self._dtype) for part in parts]
            parts = [part if part.layout is torch.strided else part.to_dense() for part in parts]
            tensors[self._joined] = readable(torch_compat.joined(parts) if parts[1:] else parts[0], alignment=1)
        return tensors

    def tangent(self, seeds: Sequence[Tensor | None]) -> Tensor:
        """That of the table, from those of the tensors `active`."""
        kind = {"device": self._device, "dtype": self._dtype}
        parts = [
            torch.zeros(source.count, **kind) if seed is None else seed.reshape(-1).to(**kind)  # type: ignore[call-overload]
            for source, seed in zip(self.active, seeds, strict=True)
        ]
        places = torch.from_numpy(self.numbered(self.active) + 1).to(self._device)
        return torch.cat([torch.zeros(1, **kind), *parts])[places]  # type: ignore[call-overload]

    def summing(self, of_table: Slot) -> tuple[Launch, dict[Slot, Tensor]]:
        """A step from the table's gradient to those of the tensors `active` in a row, and the constant it reads."""
        targets, sums = self.numbered(self.active), Slot(1, shape=(sum(source.count for source in self.active),))
        (places,) = (targets >= 0).nonzero()
        return moving("add", of_table, places, sums, targets[places], self._device)

    def gradients(self, sums: Tensor | None) -> list[Tensor]:
        """Those of the tensors `active`, each in its own shape, type and place. None stands for zeros."""
        counts = [source.count for source in self.active]
        if sums is None:
            sums = torch.zeros(sum(counts), dtype=self._dtype, device=self._device)
        if self._gradients_go_to_host:
            sums = sums.cpu()
        gradients = []
        for source, part in zip(self.active, sums.split_with_sizes(counts), strict=True):
            assert source.tensor
            shape, dtype, device, _ = source.tensor
            part = part if len(shape) == 1 else part.view(shape)
            gradients.append(part if dtype is part.dtype and device == part.device else part.to(device, dtype))
        return gradients
