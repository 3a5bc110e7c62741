"""A recorded frame without its data, which runs with any values of the same shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from diffshade.drawing.blocks import Packing
from diffshade.drawing.frame import Frame
from diffshade.drawing.watching import Watch
from diffshade.plan import Slot
from diffshade.plan.autograd import Job
from diffshade.plan.recording import has_derivative


class Replay:
    """An `autograd.Operation` whose inputs are the table's sources, then the tensors of the plan's slots `inputs`.

    The table is packed and its gradient unpacked in here: autograd would take several launches for each block.
    """

    def __init__(self, frame: Frame, outputs: Sequence[Slot], packing: Packing, sources: Sequence[Any]) -> None:
        plan, blocks = frame.plan, frame.table.slots
        self._job = job = Job(plan.steps, [*blocks, *plan.inputs], outputs, plan.backend, plan.dtype)
        self._packing, self.copied = packing, len(sources)
        self._sizes = [slot.shape[0] for slot in blocks]
        self.inputs = [slot for slot in job.inputs if slot in plan.inputs]
        needed = set(job.inputs)
        self._blocks = [index for index, slot in enumerate(blocks) if slot in needed]
        self._watch = Watch(job, packing, blocks, self.inputs)

        self._counts = [math.prod(each.shape) for each in sources]
        self._wanted = [
            (index, each.shape, each.device, each.dtype)
            for index, each in enumerate(sources)
            if isinstance(each, Tensor) and has_derivative(each)
        ]
        self.is_differentiable = bool(self._wanted) or any(slot.active for slot in self.inputs)
        if self._wanted:
            # One sum for each element of a wanted source, and a last one for everything else.
            counts = [self._counts[index] for index, *_ in self._wanted]
            self._sums = [*counts, 1]
            starts, size = np.cumsum([0, *self._counts]) + len(packing.index), sum(counts)
            targets = np.full(starts[-1], size)
            targets[np.concatenate([np.arange(*starts[i : i + 2]) for i, *_ in self._wanted])] = np.arange(size)
            by_block = zip(blocks, np.split(targets[packing.index], np.cumsum(self._sizes[:-1])), strict=True)
            reached = np.concatenate([targets[:0], *(own for slot, own in by_block if slot in job.gradients)])
            self._targets = torch.from_numpy(reached).to(frame.device, non_blocking=True)
            self._zeros = torch.zeros(size + 1, dtype=frame.dtype, device=frame.device)
            self._to_host = frame.device.type != "cpu" and all(each[2].type == "cpu" for each in self._wanted)

    def forward(self, inputs: Sequence[Any]) -> tuple[tuple[Tensor, ...], list[Tensor]]:
        sources, tensors = inputs[: self.copied], inputs[self.copied :]
        numbers = self._packing.read(sources)
        blocks = self._packing.pack(numbers, sources).split_with_sizes(self._sizes)
        shortcut = self._watch.shortcut(numbers, tensors)
        return self._job.forward([*[blocks[index] for index in self._blocks], *tensors], shortcut)

    def backward(self, *saved_and_seeds: Tensor) -> tuple[Tensor | None, ...]:
        found = self._job.backward(*saved_and_seeds)
        gradients: list[Tensor | None] = [None] * self.copied
        if self._wanted:
            blocks = [each for each in found[: len(self._blocks)] if each is not None]
            if blocks:
                sums = self._zeros.index_add(0, self._targets, blocks[0] if len(blocks) == 1 else torch.cat(blocks))
            else:
                sums = self._zeros.clone()
            parts = (sums.cpu() if self._to_host else sums).split_with_sizes(self._sums)
            for (index, shape, device, dtype), part in zip(self._wanted, parts, strict=False):
                gradients[index] = (part if len(shape) == 1 else part.view(shape)).to(device, dtype)
        return *gradients, *found[len(self._blocks) :]
