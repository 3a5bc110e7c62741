"""The steps that backpropagate through a plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from diffshade.compiler import ir
from diffshade.runtime.autodiff.kernels import active_channels, gradient_name, reverse_kernel
from diffshade.runtime.passes.fusion import fuse_siblings, without_clearing
from diffshade.runtime.steps import Call, Launch, Slot, Step, with_kernel


def gradient_slot(slot: Slot, channels: frozenset[int] | None = None) -> Slot:
    """A slot for the gradient of `slot`. Its `active` lists the channels that may be non-zero."""
    return Slot(slot.channels, slot.views, slot.active if channels is None else channels, like=slot)


def _pull_back(
    function: Callable[..., Any], active: list[bool], seeded: list[int], *tensors: Tensor
) -> Sequence[Tensor]:
    """`tensors` are the function's inputs, then the gradients of its outputs `seeded`."""
    with torch.enable_grad():
        if hasattr(function, "traced"):
            inputs, results = function.traced(tensors[: len(active)])
        else:
            inputs = [tensor.detach().requires_grad_(wanted) for tensor, wanted in zip(tensors, active, strict=False)]
            results = function(*inputs)
        outputs = [results] if isinstance(results, Tensor) else results
        pairs = [(outputs[i], seed) for i, seed in zip(seeded, tensors[len(active) :], strict=True)]
        pairs = [(output, seed.view_as(output)) for output, seed in pairs if output.requires_grad]
        sources = [tensor for tensor, wanted in zip(inputs, active, strict=True) if wanted]
        if not pairs:
            return [torch.zeros_like(source) for source in sources]
        return torch.autograd.grad([p[0] for p in pairs], sources, [p[1] for p in pairs], materialize_grads=True)


def _aliases(step: Launch) -> tuple[tuple[ir.Buffer, ir.Buffer], ...]:
    """Inputs with gradients that are one slot, as a GrabPass's texture and the target that it was copied from are."""
    first: dict[tuple[Slot, int], ir.Buffer] = {}
    active = ((buffer, slot) for buffer in step.kernel.inputs if (slot := step.inputs[buffer.name]).active)
    pairs = [(buffer, first.setdefault((slot, buffer.channels), buffer)) for buffer, slot in active]
    return tuple([(buffer, earlier) for buffer, earlier in pairs if earlier != buffer])


class _Backward:
    def __init__(self, seeds: dict[Slot, Slot]) -> None:
        self.gradients = dict(seeds)
        self.owned: set[Slot] = set()  # the gradients that kernels may add to in place
        self.steps: list[Step] = []

    def contribute(self, slot: Slot, gradient: Slot) -> None:
        if slot in self.gradients:
            total = gradient_slot(slot)
            self.steps.append(Call(lambda a, b: a + b.view_as(a), [self.gradients[slot], gradient], [total]))
            self.owned.add(gradient := total)
        self.gradients[slot] = gradient

    def accumulator(self, slot: Slot, channels: frozenset[int]) -> Slot:
        gradient = self.gradients.get(slot)
        if gradient is None or gradient not in self.owned:
            own = self.gradients[slot] = gradient_slot(slot, gradient.active if gradient else frozenset())
            self.owned.add(own)
            if gradient is not None:
                self.steps.append(Call(torch.clone, [gradient], [own]))
        self.gradients[slot].active |= channels
        return self.gradients[slot]

    def launch(self, step: Launch, loss: Slot | None) -> None:
        seeds = {name: self.gradients[slot] for name, slot in step.outputs.items() if slot in self.gradients}
        if step.same_as:
            (gradient,) = seeds.values()
            self.owned.discard(gradient)
            for slot in step.reads:
                self.contribute(slot, gradient)
            return
        loss_name = next((name for name, slot in step.outputs.items() if slot is loss), None)
        kernel, channels = reverse_kernel(
            step.kernel,
            active_channels(step.inputs),
            active_channels(seeds),
            loss_name,
            step.drop_nonfinite,
            _aliases(step),
        )
        slots = step.inputs | step.outputs | {gradient_name(name): gradient for name, gradient in seeds.items()}
        for name, slot in step.inputs.items():
            if (written := gradient_name(name)) in channels:
                slots[written] = self.accumulator(slot, channels[written])
        self.steps.append(with_kernel(step, kernel, slots))

    def call(self, step: Call) -> None:
        seeded = [i for i, slot in enumerate(step.writes) if slot in self.gradients]
        sources = [slot for slot in step.reads if slot.active]
        results = [gradient_slot(slot) for slot in sources]
        function = partial(_pull_back, step.function, [bool(slot.active) for slot in step.reads], seeded)
        reads = [*step.reads, *(self.gradients[step.writes[i]] for i in seeded)]
        self.steps.append(Call(function, reads, results, is_users=step.is_users))
        if getattr(step.function, "only_joins", False) and self.owned.issuperset(reads[len(step.reads) :]):
            self.owned.update(results)  # they are separate parts of a gradient that nothing else reads
        for slot, gradient in zip(sources, results, strict=True):
            self.contribute(slot, gradient)


def reverse_steps(
    steps: Sequence[Step], seeds: dict[Slot, Slot], loss: Slot | None = None
) -> tuple[list[Step], dict[Slot, Slot]]:
    """The backward steps, and the gradient slot of every slot that they reach.

    `seeds` gives the gradient slots of some outputs. Or the sum of the slot `loss` is
    differentiated, and the backward steps compute that slot too, in the same kernel.
    """
    backward = _Backward(seeds)
    for step in reversed(steps):
        if any(slot is loss or (slot.active and slot in backward.gradients) for slot in step.writes):
            if isinstance(step, Launch):
                backward.launch(step, loss)
            else:
                backward.call(step)
    return backward.steps, backward.gradients


def streamlined(backward: Sequence[Step], forward: Sequence[Step]) -> list[Step]:
    """Pruned `backward` steps that move fewer bytes."""
    aliases: dict[Slot, Slot] = {}
    for step in forward:
        if isinstance(step, Launch) and step.same_as:
            aliases |= dict.fromkeys(step.writes, aliases.get(step.same_as, step.same_as))
    return without_clearing(fuse_siblings(backward, aliases))
