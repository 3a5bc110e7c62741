"""The steps of a plan, and the slots that they pass tensors in."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from torch import Tensor

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.compiler.ir.kernel import writes_of


@dataclass(eq=False, slots=True)
class Slot:
    """A tensor that exists once the plan runs, read by kernels as `[rows, channels]`."""

    channels: int
    views: int = 1  # 1 if all views share it
    active: frozenset[int] = frozenset()  # the channels that have derivatives
    shape: tuple[int, ...] = ()
    like: Slot | None = None  # takes the shape of this slot instead
    is_integer: bool = False
    is_sized_by_call: bool = False  # its shape is known only once torch code has made it
    is_shared: bool = False  # derived from assets, such as mip levels: worth finding again for another plan
    is_cleared: bool = False  # starts as zeros, since the launches that store to it leave rows that are read

    @property
    def has_fixed_shape(self) -> bool:
        return not (self.like or self).is_sized_by_call


@dataclass(eq=False, slots=True)
class Launch:
    """A kernel with its buffers by name. An output that an earlier step wrote is changed in place.

    With `same_as`, the one output has that slot's value and the kernel only contributes
    derivatives: it must be the plain sum of its inputs.
    """

    kernel: ir.Kernel
    batches: int
    lanes: int
    inputs: dict[str, Slot]
    outputs: dict[str, Slot]
    parameters: dict[str, int] = field(default_factory=dict)
    same_as: Slot | None = None

    @property
    def reads(self) -> Collection[Slot]:
        return self.inputs.values()

    @property
    def writes(self) -> Collection[Slot]:
        return self.outputs.values()

    @property
    def kernels(self) -> Sequence[ir.Kernel]:
        return (self.kernel,)

    @property
    def drop_nonfinite(self) -> bool:
        return self.lanes == 1 or self.kernel.drop_nonfinite


@dataclass(eq=False, slots=True)
class Call:
    """Torch code from tensors to a tensor or a sequence of them. Autograd gives its derivatives.

    A function can offer better ways: `traced(tensors)` gives leaves for them and its results with
    their graph, and `tangents(tensors, seeds by index)` gives the tangents of its results. One that
    `only_joins` its tensors has gradients that later kernels may add to in place.
    After its tensors it can return checks, which `Schedule` calls once all steps are under way.
    """

    function: Callable[..., Any]
    reads: Sequence[Slot]
    writes: Sequence[Slot]
    linear: bool = False  # has one result, and treats any number of channels alike, so that it maps tangents too
    is_users: bool = False  # the user's own code, whose results may differ from run to run

    @property
    def kernels(self) -> Sequence[ir.Kernel]:
        """Those that the function says it will launch."""
        return getattr(self.function, "kernels", ())


@dataclass(eq=False, slots=True)
class View(Call):
    """Rows of another slot, from `first_row` on. It takes no memory and no time, and has no derivative."""

    first_row: int = 0


Step: TypeAlias = Launch | Call


def bytes_of(slots: Iterable[Slot]) -> int:
    """At 32 bits a number, once their steps have run."""
    return sum(4 * math.prod((slot.like or slot).shape) for slot in slots)


def identity(tensor: Tensor) -> Tensor:
    return tensor


@memoized
@stored
def restricted(kernel: ir.Kernel, outputs: tuple[str, ...]) -> ir.Kernel:
    """The kernel without the writes to other outputs."""
    effects = [e for e in kernel.effects if any(write.buffer.name in outputs for write in writes_of([e]))]
    return kernel if len(effects) == len(kernel.effects) else replace(kernel, effects=effects)


@memoized
@stored
def _values_only(kernel: ir.Kernel) -> ir.Kernel:
    """The kernel without its tangent-only terms, if it then reads fewer buffers."""
    terms = dict.fromkeys((node for node in kernel.nodes if node.op is ir.Op.TANGENT_ONLY), ir.ZERO)
    plain = kernel.rewritten(ir.Rewriter(known=terms)) if terms else kernel
    return plain if len(plain.inputs) < len(kernel.inputs) else kernel


def with_kernel(step: Launch, kernel: ir.Kernel, slots: dict[str, Slot]) -> Launch:
    """A launch of another kernel on the same grid, with its buffers from `slots`."""
    inputs = {buffer.name: slots[buffer.name] for buffer in kernel.inputs}
    outputs = {buffer.name: slots[buffer.name] for buffer in kernel.outputs}
    return Launch(kernel, step.batches, step.lanes, inputs, outputs, step.parameters)


def prune(steps: Sequence[Step], needed: set[Slot], derivatives: bool = False) -> list[Step]:
    """The steps, and parts of kernels, that the slots `needed` depend on. Adds what those read to the set.

    With `derivatives`, steps that only contribute derivatives stay too.
    """
    kept: list[Step] = []
    for step in reversed(steps):
        if needed.isdisjoint(step.writes):
            continue
        if isinstance(step, Launch) and step.same_as and not derivatives:
            step = View(identity, [step.same_as], list(step.writes))
        elif isinstance(step, Launch):
            kernel = step.kernel
            if not needed.issuperset(step.writes):
                kernel = restricted(kernel, tuple(name for name, slot in step.outputs.items() if slot in needed))
            if not derivatives and (plain := _values_only(kernel)) is not kernel:
                # A gradient takes its shape from its slot, so torch code that decides one has to run.
                unread = {*kernel.inputs} - {*plain.inputs}
                kernel = plain if all(step.inputs[buffer.name].has_fixed_shape for buffer in unread) else kernel
            step = step if kernel is step.kernel else with_kernel(step, kernel, step.inputs | step.outputs)
        needed.update(step.reads)
        kept.append(step)
    return kept[::-1]
