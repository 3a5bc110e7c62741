"""A recorded frame continued by a loss, and where the free values lie in it. It holds none of a fit's values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from diffshade.fitting.objective.inputs import FreeScalars
from diffshade.fitting.objective.kernels import PixelLoss, residual_kernel
from diffshade.pipeline import Recording
from diffshade.runtime import Plan, Slot
from diffshade.runtime.arguments import Source, TensorType
from diffshade.runtime.bindings import Bindings
from diffshade.runtime.passes.dependence import every_channel, merged
from diffshade.runtime.recent import Recent
from diffshade.runtime.steps import prune

_MOST_FAMILIES = 8  # of programs: they differ in what changes, and in how many pixels that reaches


class _FreeTensor(NamedTuple):
    size: int
    source: Source | None  # if it lies in the table
    arguments: tuple[int, ...]  # its places among the call's tensors


class _Form(NamedTuple):
    """All that a `LossPlan` depends on, beside the frame."""

    image: Slot
    views: int
    loss: PixelLoss
    targets: tuple[tuple[str, TensorType], ...]
    scalars: tuple[_FreeTensor, ...]
    dense: tuple[_FreeTensor, ...]
    starts: int


class LossPlan:
    """Fits of the same frame and form share one, with the `families` of programs that are built on it."""

    @classmethod
    def of(
        cls,
        recording: Recording,
        scalars: Sequence[Tensor],
        dense: Sequence[Tensor],
        targets: Mapping[str, Tensor],
        loss: PixelLoss,
        starts: int,
    ) -> LossPlan:
        """`targets` has the `references`, and either no more or `weights` and their `scale`."""
        plan = recording.frame.plan
        sources = {source.index: source for source in plan.table.spans if source.tensor}
        places: dict[int, tuple[int, ...]] = {}
        for index, held in enumerate(recording.flat.arguments.tensors):
            places[id(held.tensor)] = (*places.get(id(held.tensor), ()), index)

        def described(tensor: Tensor) -> _FreeTensor:
            arguments = places.get(id(tensor), ())
            return _FreeTensor(tensor.numel(), next(filter(None, map(sources.get, arguments)), None), arguments)

        types = tuple([(name, TensorType.of(tensor)) for name, tensor in targets.items()])
        free = tuple(map(described, scalars)), tuple(map(described, dense))
        form = _Form(recording.image, recording.frame.views, loss, types, *free, starts)
        return plan.continuations.get(form, partial(cls, plan, form))

    def __init__(self, recorded: Plan, form: _Form) -> None:
        self.plan = plan = recorded.continued()
        self.image, self.views, self.starts = form.image, form.views, form.starts
        self.dense_counts = [tensor.size for tensor in form.dense]
        self.families = Recent(_MOST_FAMILIES)
        self.drawing = prune(plan.steps, used := {form.image}, derivatives=True)

        types = dict(form.targets)
        (count, height, width, channels), dtype, device, _ = types["references"]
        slots = {"image": form.image}
        if "scale" not in types:  # which makes the loss a mean
            mean = math.prod(types["references"].shape) ** -0.5
            slots["scale"] = plan.input(torch.full((1,), mean, dtype=dtype, device=device))
        self.own_tensors = list(plan.own_tensors)  # a fit's targets follow these, where the plan has blanks
        self.targets = [plan.input(_blank(type)) for type in types.values()]
        slots |= zip(types, self.targets, strict=True)
        weight_channels = types["weights"].shape[-1] if "weights" in types else 0
        kernel = residual_kernel(form.loss, channels, weight_channels, form.starts > 1)
        plan.launch(kernel, form.views, height * width, slots, {"reference_count": count, "pixels": height * width})
        self.comparing = plan.steps.pop()

        self.bindings = bindings = Bindings(plan, used | {*slots.values()})
        packing = bindings.packing
        columns = packing.numbered([tensor.source or tensor.size for tensor in form.scalars])
        self.free = FreeScalars(packing, columns, sum(tensor.size for tensor in form.scalars), form.views, form.starts)
        self.dense_slots = [
            [slot for slot, origin in bindings.inputs.items() if origin.argument in tensor.arguments]
            for tensor in form.dense
        ]
        self.changing = self.free.changing | every_channel(slot for own in self.dense_slots for slot in own)
        # A dense tensor that a shader reads as an array lies in the table: this has its element at each place, or -1.
        self.listed = {index: packing.numbered([own.source]) for index, own in enumerate(form.dense) if own.source}
        for elements in self.listed.values():
            self.changing = merged(self.changing, packing.channels(elements >= 0))


def _blank(type: TensorType) -> Tensor:
    """A tensor of that type which takes no memory."""
    return torch.empty((), dtype=type.dtype, device=type.device).expand(type.shape)
