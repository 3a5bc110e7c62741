"""A recorded frame without its data, which runs with any values of the same shapes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from diffshade.drawing.blocks import Packing
from diffshade.drawing.frame import Frame
from diffshade.drawing.watching import Watch
from diffshade.plan import Slot, autograd
from diffshade.plan.autograd import Job
from diffshade.plan.captures import Capture, Captures
from diffshade.plan.recording import has_derivative
from diffshade.plan.shortcuts import Shortcut

_SHARE_OF_MEMORY = 128  # the part that one frame may hold on to in a shortcut, and again in CUDA graphs


class _Operation(NamedTuple):
    """One call, as an `autograd.Operation`."""

    copied: int
    forward: Callable[[Sequence[Any]], tuple[tuple[Tensor, ...], list[Tensor]]]
    backward: Callable[..., tuple[Tensor | None, ...]]


class Replay:
    """A function of the table's sources, then of the tensors of the plan's slots `inputs`.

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
        room = plan.backend.memory // _SHARE_OF_MEMORY
        self._watch = Watch(job, packing, blocks, self.inputs, room)
        on_one_device = all(each.device == frame.device for each in sources[packing.on_host :])
        self._captures = Captures(job, room if on_one_device else 0)
        saved = set(job.saved)
        self._saved = [self.copied + index for index, slot in enumerate(self.inputs) if slot in saved]

        self._counts = [math.prod(each.shape) for each in sources]
        self._wanted = [
            (index, each.shape, each.device, each.dtype)
            for index, each in enumerate(sources)
            if isinstance(each, Tensor) and has_derivative(each)
        ]
        self._is_differentiable = bool(self._wanted) or any(slot.active for slot in self.inputs)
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

    def __call__(self, inputs: Sequence[Any]) -> tuple[Tensor, ...]:
        """The outputs, with derivatives in reverse mode."""
        numbers, device = self._packing.read(inputs), self._job.backend.device
        upload, shortcut, capture = self._packing.upload_of(numbers), None, None
        if device.type != "cuda":
            shortcut = self._watch.shortcut(numbers, inputs[self.copied :], 0)
        elif not torch.cuda.is_current_stream_capturing():
            stream = torch._C._cuda_getCurrentRawStream(device.index)
            shortcut = self._watch.shortcut(numbers, inputs[self.copied :], stream)
            steps = shortcut.steps if shortcut else self._job.forward_steps
            make = partial(Capture, self._job, steps, upload, partial(self._forward, inputs, shortcut), self._backward)
            capture = self._captures.find(steps, inputs[self._packing.on_host :], (shortcut, stream), make)
        if capture and (replayed := capture.forward(upload)):
            # The inputs are saved so that they stay where the graph reads them, and so that torch notices edits.
            found = [(replayed[0], [replayed[1], *[inputs[index] for index in self._saved]])]
            operation = _Operation(self.copied, lambda _: found.pop(), partial(self._replayed_gradients, capture))
        else:
            forward = partial(self._forward, shortcut=shortcut, upload=upload)
            operation = _Operation(self.copied, forward, self._gradients)
        return autograd.apply(operation, inputs) if self._is_differentiable else operation.forward(inputs)[0]

    def _forward(
        self, inputs: Sequence[Any], shortcut: Shortcut | None, upload: Tensor
    ) -> tuple[tuple[Tensor, ...], list[Tensor]]:
        blocks = self._packing.pack(upload, inputs[: self.copied]).split_with_sizes(self._sizes)
        return self._job.forward([*[blocks[index] for index in self._blocks], *inputs[self.copied :]], shortcut)

    def _backward(self, *saved_and_seeds: Tensor) -> list[Tensor | None]:
        """The gradients of the table's sources in one tensor, then those of `inputs`."""
        found, sums = self._job.backward(*saved_and_seeds), None
        if self._wanted:
            blocks = [each for each in found[: len(self._blocks)] if each is not None]
            if blocks:
                sums = self._zeros.index_add(0, self._targets, blocks[0] if len(blocks) == 1 else torch.cat(blocks))
            else:
                sums = self._zeros.clone()
        return [sums, *found[len(self._blocks) :]]

    def _gradients(self, *saved_and_seeds: Tensor) -> tuple[Tensor | None, ...]:
        found = self._backward(*saved_and_seeds)
        self._captures.has_run_backward = True
        return self._unpacked(*found)

    def _replayed_gradients(self, capture: Capture, *saved_and_seeds: Tensor) -> tuple[Tensor | None, ...]:
        return self._unpacked(*capture.backward(saved_and_seeds[1 + len(self._saved) :]))

    def _unpacked(self, sums: Tensor | None, *others: Tensor | None) -> tuple[Tensor | None, ...]:
        gradients: list[Tensor | None] = [None] * self.copied
        if sums is not None:
            parts = (sums.cpu() if self._to_host else sums).split_with_sizes(self._sums)
            for (index, shape, device, dtype), part in zip(self._wanted, parts, strict=False):
                gradients[index] = (part if len(shape) == 1 else part.view(shape)).to(device, dtype)
        return *gradients, *others
