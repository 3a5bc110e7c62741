"""From a call's arguments to the tensors of a plan's inputs: checked, on the device, and in the shapes recorded."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from diffshade.errors import DiffshadeError
from diffshade.runtime.arguments import Arguments
from diffshade.runtime.ownership import Content, readable
from diffshade.runtime.plan import Plan
from diffshade.runtime.steps import Slot
from diffshade.runtime.table import Packing


class Values(NamedTuple):
    """One call, as far as the host has read it."""

    arguments: Arguments  # with the plan's own tensors
    numbers: np.ndarray  # the table
    contents: dict[Slot, Content | None]  # of the inputs that may be the same as before


class Bindings:
    """For the inputs and blocks of a plan that are `used`."""

    def __init__(self, plan: Plan, used: Container[Slot]) -> None:
        self.backend, self.dtype, self._own = plan.backend, plan.dtype, plan.own_tensors
        self.inputs = {slot: origin for slot, origin in plan.inputs.items() if slot in used}
        self.packing = Packing(plan.table, used, plan.backend.device, plan.dtype)

    def read(self, arguments: Arguments, computed: list[list[float]], compared: Iterable[Slot]) -> Values:
        """`computed` is from `Guards.check`. The content of the inputs `compared` is found."""
        if self._own:  # they go unread where the caller has put stand-ins in their places
            arguments = Arguments(arguments.numbers, arguments.tensors + self._own)
        tensors, inputs = arguments.tensors, self.inputs
        contents = {slot: tensors[inputs[slot].argument].content() for slot in compared}
        return Values(arguments, self.packing.read(arguments, computed), contents)

    def is_copied(self, slot: Slot) -> bool:
        """Whether kernels read a copy. Row numbers are copied, so that no edit can come between a check and a read."""
        _, (shape, dtype, device, _), _, rows_of = self.inputs[slot]
        wanted = torch.int32 if slot.is_integer else self.dtype
        is_checked_on_host = rows_of is not None and device.type == "cpu"
        return dtype is not wanted or device != self.backend.device or shape != slot.shape or is_checked_on_host

    def check(self, slot: Slot, values: Values) -> None:
        """Refuses NaN, infinity and row numbers out of range. For a tensor on a GPU, the host has to wait."""
        index, _, label, rows_of = self.inputs[slot]
        held = values.arguments.tensors[index]
        if rows_of is not None:
            low, high = held.extremes(values.contents.get(slot))
            count = values.arguments.tensors[rows_of].shape[-2]
            if low < 0 or high >= count:
                wrong = low if low < 0 else high
                raise DiffshadeError(f"{label} hold the index {wrong}, out of range for a mesh of {count} vertices")
        elif not slot.is_integer and not all(map(math.isfinite, held.extremes(values.contents.get(slot)))):
            raise DiffshadeError(f"{label} holds NaN or infinity")

    def check_all(self, values: Values) -> None:
        """`check` for the inputs that were compared. For all floats on the GPU together, the host waits once."""
        tensors, device = values.arguments.tensors, self.backend.device
        unknown = {
            slot: tensors[self.inputs[slot].argument].tensor
            for slot, content in values.contents.items()
            if content is None and not slot.is_integer and self.inputs[slot].type.device == device
        }
        sums = [readable(tensor.detach()).sum() for tensor in unknown.values()]
        are_finite = not sums or math.isfinite(sum(sums[1:], sums[0]))
        for slot in values.contents:
            if not (are_finite and slot in unknown):
                self.check(slot, values)

    def tensor(self, slot: Slot, values: Values) -> Tensor:
        """That of an input."""
        index, (_, _, device, _), _, rows_of = self.inputs[slot]
        given = values.arguments.tensors[index].tensor
        return self.converted(slot, given, copy=rows_of is not None and device.type == "cpu")

    def converted(self, slot: Slot, tensor: Tensor, copy: bool = False) -> Tensor:
        """An input or its tangent. A mesh that is smaller than recorded gets spare vertices and empty triangles."""
        device, dtype = self.backend.device, torch.int32 if slot.is_integer else self.dtype
        tensor = readable(tensor)
        if copy or tensor.dtype is not dtype or tensor.device != device:
            tensor = tensor.to(device, dtype, copy=True)
        if tensor.shape == slot.shape:
            return tensor
        missing = slot.shape[-2] - tensor.shape[-2]
        if slot.is_integer:
            return torch.nn.functional.pad(tensor, (0, 0, 0, missing))
        return torch.cat([tensor, tensor[..., :1, :].expand(*slot.shape[:-2], missing, -1)], -2)

    def gradient(self, slot: Slot, gradient: Tensor, shape: tuple[int, ...]) -> Tensor:
        """That of an input's slot, as that of the tensor of `shape` which the call gave."""
        _, dtype, device, _ = self.inputs[slot].type
        if gradient.shape != shape:
            gradient = gradient.view(slot.shape)
            gradient = gradient if shape == slot.shape else gradient[..., : shape[-2], :]
        return gradient if gradient.dtype is dtype and gradient.device == device else gradient.to(device, dtype)
