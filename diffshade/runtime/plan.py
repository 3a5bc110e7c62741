"""Records launches and calls, and follows which channels have derivatives. A plan holds none of a call's values."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from diffshade import torch_compat
from diffshade.compiler import ir
from diffshade.compiler.backends import Backend
from diffshade.runtime.arguments import NO_ARGUMENTS, Arguments, TensorType
from diffshade.runtime.autodiff.kernels import active_channels, activity
from diffshade.runtime.guards import Guards, Leaf
from diffshade.runtime.ownership import Held
from diffshade.runtime.recent import Recent
from diffshade.runtime.steps import Call, Launch, Slot, Step, View, identity
from diffshade.runtime.table import Table

T = TypeVar("T")
_MOST_CONTINUATIONS = 4  # of one plan: a fit has one for each loss and shape of weights


class PlanInput(NamedTuple):
    """Where the tensor of a slot comes from. `argument` counts through a call's tensors, then the plan's own."""

    argument: int
    type: TensorType
    label: str
    rows_of: int | None = None  # if it holds row numbers: the input whose rows they must stay within


class Plan:
    """Steps in the order recorded, for calls whose arguments are laid out as these. An `Executable` runs them."""

    def __init__(self, backend: Backend, dtype: torch.dtype = torch.float32, like: Arguments = NO_ARGUMENTS) -> None:
        self.backend = backend
        self.dtype = dtype
        self.steps: list[Step] = []
        self.table = Table(len(like.numbers))
        self.guards = Guards(like)
        self.inputs: dict[Slot, PlanInput] = {}
        self.own_tensors: list[Held] = []  # those that are no argument of a call, such as stock meshes
        self.continuations = Recent(_MOST_CONTINUATIONS)  # what others build on it, from structure alone
        self._tensor_count = len(like.tensors)
        self._slots: dict[Hashable, Slot] = {}
        self._results: dict[Hashable, Any] = {}

    def input(self, data: Leaf | Held | Tensor, views: int = 1, rows_of: Slot | None = None, channels: int = 0) -> Slot:
        """A slot that holds `data` [..., channels] on the plan's device, as its floats or as int32.

        With `channels`, kernels read its numbers in rows of that many, whatever its shape.
        """
        data = Held(data) if isinstance(data, Tensor) else data
        key = data.source if isinstance(data, Leaf) else data, views, rows_of, channels
        if key not in self._slots:
            if isinstance(data, Leaf):
                assert data.source.tensor
                index, type, label = data.source.index, data.source.tensor, data.source.label
            else:
                index, type, label = self._tensor_count + len(self.own_tensors), TensorType.of(data.tensor), "a tensor"
                self.own_tensors.append(data)
            channels = channels or (data.shape[-1] if data.shape else 1)
            active = frozenset(range(channels) if type.has_derivative else ())
            slot = Slot(channels, views, active, tuple(data.shape), is_integer=not type.dtype.is_floating_point)
            self.inputs[slot] = PlanInput(index, type, label, self.inputs[rows_of].argument if rows_of else None)
            self._slots[key] = slot
        return self._slots[key]

    def continued(self) -> Plan:
        """A plan that starts as this one, and whose further steps and inputs leave this one as it is."""
        twin = copy.copy(self)
        twin.steps, twin.own_tensors = list(self.steps), list(self.own_tensors)
        twin.inputs, twin._slots, twin._results = dict(self.inputs), dict(self._slots), dict(self._results)
        twin.continuations = Recent(_MOST_CONTINUATIONS)
        return twin

    def once(self, key: Hashable, record: Callable[[], T]) -> T:
        """The results of the steps that `record` adds, which it does only for a key that is new."""
        if key not in self._results:
            self._results[key] = record()
        return self._results[key]

    def integers(self, rows: Any) -> Slot:
        """A table [rows, channels] that is the same whenever the plan runs."""
        return self.input(constant_table(rows))

    def launch(
        self,
        kernel: ir.Kernel,
        batches: int,
        lanes: int,
        slots: Mapping[str, Slot],
        parameters: dict[str, int] | None = None,
        rows: Sequence[int] | None = None,
        same_as: Slot | None = None,
        outputs: Mapping[str, Slot] | None = None,
    ) -> dict[str, Slot]:
        """The kernel's outputs by name. Those not given are `[batches, *rows, channels]`, by default with `[lanes]`."""
        inputs = {buffer.name: slots[buffer.name] for buffer in kernel.inputs}
        active = activity(kernel, active_channels(inputs))
        shape, made = (batches, *((lanes,) if rows is None else rows)), {}
        for name, channels, type in kernel.outputs:
            slot = made[name] = (outputs and outputs.get(name)) or Slot(channels, batches, shape=(*shape, channels))
            slot.active, slot.is_integer = slot.active | active[name], type is not ir.Type.FLOAT
        self.steps.append(Launch(kernel, batches, lanes, inputs, made, parameters or {}, same_as))
        return made

    def call(
        self,
        function: Callable[..., Any],
        slots: Sequence[Slot],
        channels: Sequence[int],
        differentiable: bool = True,
        linear: bool = False,
        is_users: bool = False,
    ) -> list[Slot]:
        """The results of `function(*tensors)`, one for each entry of `channels`."""
        views = max((slot.views for slot in slots), default=1)
        active = differentiable and any(slot.active for slot in slots)
        outputs = [Slot(n, views, frozenset(range(n) if active else ()), is_sized_by_call=True) for n in channels]
        self.steps.append(Call(function, slots, outputs, linear, is_users))
        return outputs

    def rows(self, whole: Slot, first: int, count: int) -> Slot:
        """Some rows of a slot without derivatives."""
        part = Slot(whole.channels, whole.views, shape=(count, whole.channels), is_integer=whole.is_integer)
        self.steps.append(View(identity, [whole], [part], first_row=first))
        return part


def constant_table(rows: Any, dtype: torch.dtype = torch.int32) -> Held:
    """A plain tensor, which serves later calls whatever mode this one is in."""
    with torch.inference_mode(False), torch_compat.outside_transforms():
        return Held(torch.tensor(rows, dtype=dtype, device="cpu"))
