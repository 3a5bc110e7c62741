"""A recorded frame as a function of its free values: the loss, its gradient and its normal equations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor

from diffshade.fitting.objective.kernels import PixelLoss
from diffshade.fitting.objective.loss_plan import LossPlan
from diffshade.fitting.objective.programs import (
    GradientProgram,
    ImagePrograms,
    Program,
    ResidualPrograms,
    SurveyPrograms,
)
from diffshade.fitting.solvers.levenberg import Quadratic
from diffshade.pipeline import Recording
from diffshade.runtime import Arguments, Held
from diffshade.runtime.bindings import Values
from diffshade.runtime.ownership import readable
from diffshade.runtime.passes.dependence import Changes, every_channel, merged
from diffshade.runtime.passes.specialization import DECLARED_SHARE, Specialization
from diffshade.runtime.schedule import Tensors

_NUMBERS_AT_ONCE = {True: 1 << 20, False: 1 << 26}  # of J, on the CPU and elsewhere
_Rows: TypeAlias = Tensor | np.ndarray
T = TypeVar("T")


class Objective:
    """`recording` holds the very tensors `scalars` and `dense`, and its N views `starts` times over.

    `x` [starts, P] stands for the elements of `scalars`. The `dense` tensors (textures, vertices) are read afresh by
    each call. `references` are [N, H, W, C], and `weights` [N, H, W, 1 or C].
    """

    def __init__(
        self,
        recording: Recording,
        scalars: Sequence[Tensor],
        references: Tensor,
        loss: PixelLoss,
        dense: Sequence[Tensor] = (),
        weights: Tensor | None = None,
        starts: int = 1,
    ) -> None:
        self.frame = frame = recording.frame
        self.backend, self.rasterizer, self.device = frame.backend, frame.rasterizer, str(frame.device)
        targets = _targets_of(references, weights)
        self._plan = plan = LossPlan.of(recording, scalars, dense, targets, loss, starts)
        self._starts, self._dense = starts, dense
        self._specialize_to(plan.changing)
        self._values = self._read(recording, targets)
        self._has_moved = np.zeros(len(self._values.numbers), dtype=bool)  # the table's places, between minibatches
        plan.bindings.check_all(self._values)

    def _specialize_to(self, changing: Changes) -> None:
        self._changing = changing
        self._held: Tensors = {}  # the results of set-ups
        self._ready: dict[Program, Specialization] = {}
        for name in ("_residual_programs", "_image_programs"):
            vars(self).pop(name, None)

    def _read(self, recording: Recording, targets: dict[str, Tensor]) -> Values:
        plan, given = self._plan, recording.flat.arguments
        arguments = Arguments(given.numbers, [*given.tensors, *plan.own_tensors, *map(Held, targets.values())])
        compared = [slot for slot in plan.bindings.inputs if slot not in self._changing and slot not in plan.targets]
        return plan.bindings.read(arguments, recording.computed, compared)

    def load(self, recording: Recording, references: Tensor, weights: Tensor | None) -> None:
        """Goes on with other views of the same frame: a minibatch. What differs counts as changing from now on."""
        assert recording.frame is self.frame
        old, self._values = self._values, self._read(recording, _targets_of(references, weights))
        bindings, replaced = self._plan.bindings, [*self._plan.targets]
        for slot, content in self._values.contents.items():
            index, before = bindings.inputs[slot].argument, old.contents[slot]
            is_same = old.arguments.tensors[index] is self._values.arguments.tensors[index]
            if not is_same and not (content and before and content.token == before.token):
                replaced.append(slot)
        moved = (old.numbers != self._values.numbers) & ~self._has_moved
        self._has_moved |= moved
        changing = merged(self._changing, bindings.packing.channels(moved) | every_channel(replaced))
        if changing != self._changing:
            self._specialize_to(changing)

    def _family(self, kind: Callable[[LossPlan, Changes, int], T]) -> T:
        plan, room = self._plan, self._plan.bindings.backend.memory // DECLARED_SHARE
        key = kind, frozenset(self._changing.items()), room
        return plan.families.get(key, partial(kind, plan, self._changing, room))

    @cached_property
    def _image_programs(self) -> ImagePrograms:
        return self._family(ImagePrograms)

    @cached_property
    def _residual_programs(self) -> ResidualPrograms:
        whole, live = self._family(SurveyPrograms), None
        if whole.survey:
            found = dict(zip(whole.survey.results.values(), self._results(whole.surveying, None), strict=True))
            live = whole.survey.read(found.pop(whole.survey.results["report"]).tolist())
            self._held |= found
        programs = self._plan.families.get((whole, live), partial(whole.narrowed, live))
        if live is None:
            self._held[programs.rest] = self._zeros(programs.rest.shape)
        return programs

    def _zeros(self, shape: tuple[int, ...]) -> Tensor:
        return torch.zeros(shape, dtype=self._plan.bindings.dtype, device=self.frame.device)

    def _set_up(self, program: Program) -> Specialization:
        self._held |= program.constants
        specialization = program.specialization.holding(self._held)
        specialization.set_up(program.specialized, self._values)
        self._held |= {slot: self._plan.bindings.tensor(slot, self._values) for slot in program.fixed}
        self._ready[program] = specialization
        return specialization

    def _run(self, program: Program, x: _Rows | None) -> Tensors:
        """Without `x`, at the values that were recorded."""
        values = self._values
        if x is not None:
            numbers = self._plan.free.filled(values.numbers, x if isinstance(x, np.ndarray) else x.numpy(force=True))
            for index, elements in self._plan.listed.items():
                if self._dense[index].is_cpu:  # from a GPU, a step copies it in
                    np.copyto(numbers, self._dense[index].numpy(force=True).ravel()[elements], where=elements >= 0)
            values = Values(values.arguments, numbers, values.contents)
        with torch.no_grad():
            return (self._ready.get(program) or self._set_up(program)).run(program.specialized, values)

    def _results(self, program: Program, x: _Rows | None) -> list[Tensor]:
        tensors = self._run(program, x)
        return [program.specialized.schedule.tensor(slot, tensors) for slot in program.results]

    def loss(self, x: _Rows) -> Tensor:
        """[S]."""
        return self._results(self._residual_programs.loss, x)[0].view(self._starts, -1).sum(1, dtype=torch.float64)

    @property
    def used(self) -> np.ndarray:
        """[P]: whether each element of `x` can reach the loss at all."""
        return self._residual_programs.used

    def _gradients(self, gradient: GradientProgram, x: _Rows) -> tuple[Tensor, Tensor, list[Tensor]]:
        tensors, dense = self._run(gradient.program, x), []
        if (both := tensors.get(gradient.sums)) is None:
            both = self._zeros(gradient.sums.shape)
        for index, (pairs, leaf) in enumerate(zip(gradient.dense, self._dense, strict=True)):
            parts = [self._plan.bindings.gradient(slot, tensors[of], leaf.shape) for slot, of in pairs]
            parts += [tensors[gradient.listed[index]].view(leaf.shape).to(leaf)] if index in gradient.listed else []
            dense.append(sum(parts[1:], parts[0]) if parts else torch.zeros_like(leaf))
        return both[:, 0], both[:, 1:], dense

    def gradient(self, x: _Rows) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The loss [S], its gradient [S, P], and that of each dense tensor."""
        return self._gradients(self._residual_programs.gradient, x)

    def normal_equations(self, x: _Rows) -> Quadratic:
        program, places, columns = (programs := self._residual_programs).normal_equations
        results = self._results(program, x)
        if columns is not None:
            results = [_multiply_out(self._starts, len(places), columns, self._held[programs.rest], *results)]
        sums = results[0].numpy(force=True)
        totals = np.zeros((self._starts, sums.shape[-1] + 1))
        np.add.reduce(sums.reshape(self._starts, -1, sums.shape[-1]), 1, np.float64, out=totals[:, :-1])
        products = totals[:, places]
        return Quadratic(products[:, 0, 0], products[:, 0, 1:], products[:, 1:, 1:])

    def images(self, x: _Rows) -> Tensor:
        """[S, N, H, W, 4]."""
        return self._results(self._image_programs.images, x)[0].unflatten(0, (self._starts, -1))

    @torch.enable_grad()
    def backpropagate(self, x: _Rows, measure: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor, list[Tensor]]:
        """As `gradient`, for a torch function from images [S, N, H, W, 4] to losses [S]."""
        programs, held = self._image_programs, self._held
        losses = measure(images := self.images(x).requires_grad_())
        found = torch.autograd.grad(losses.sum(), images, materialize_grads=True) if losses.requires_grad else ()
        held[programs.seed] = readable(found[0].flatten(0, 1)) if found else torch.zeros_like(images).flatten(0, 1)
        try:
            return losses.detach(), *self._gradients(programs.gradient, x)[1:]
        finally:
            del held[programs.seed]


def _targets_of(references: Tensor, weights: Tensor | None) -> dict[str, Tensor]:
    """What the residual kernel reads. The scale makes the loss a weighted mean."""
    if weights is None:
        return {"references": references.detach()}
    mass = weights.sum(dtype=torch.float64) * references.shape[-1] / weights.shape[-1]
    return {"references": references.detach(), "scale": mass.detach().reshape(1).rsqrt(), "weights": weights.detach()}


def _multiply_out(
    starts: int, size: int, channels: list[tuple[Tensor, Tensor]], rest: Tensor, residuals: Tensor, tangents: Tensor
) -> Tensor:
    """[r, J]^T [r, J] by matrix products, for more parameters than a kernel can sum."""
    products = residuals.new_zeros(starts, size, size, dtype=torch.float64)
    products[:, 0, 0] = rest.view(starts, -1).sum(1, dtype=torch.float64)
    residuals, tangents = (tensor.view(starts, -1, tensor.shape[-1]) for tensor in (residuals, tangents))
    count = max(1, _NUMBERS_AT_ONCE[residuals.is_cpu] // (starts * tangents.shape[-1]))
    for channel, (columns, rows) in enumerate(channels):
        total = products.new_zeros(starts, len(rows), len(rows))
        for residual, tangent in zip(residuals.split(count, 1), tangents.split(count, 1), strict=True):
            matrix = torch.cat([residual[..., channel, None], tangent[..., columns]], dim=2).double()
            total.baddbmm_(matrix.mT, matrix)
        products[:, rows[:, None], rows] += total
    return products.flatten(1)
