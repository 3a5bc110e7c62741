"""The schedules that give a loss and its derivatives. They follow from structure alone, so fits share them.

A family of programs is specialized to one set of changing inputs. Which values its kernels cache is settled when it is
made, so the order in which its programs are asked for changes no result.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from diffshade.fitting.objective.kernels import products_kernel
from diffshade.fitting.objective.loss_plan import LossPlan
from diffshade.fitting.objective.packing import LivePixels, Survey
from diffshade.runtime import Launch, Slot, Step
from diffshade.runtime.autodiff.forward import Tangent, forward_steps
from diffshade.runtime.autodiff.kernels import Pairs, tangent_name
from diffshade.runtime.autodiff.reverse import gradient_slot, reverse_steps
from diffshade.runtime.layout import Allocation
from diffshade.runtime.passes.dependence import Changes, changing_writes, every_channel
from diffshade.runtime.passes.fusion import fuse_last
from diffshade.runtime.passes.invariants import with_cache, with_invariants_apart
from diffshade.runtime.passes.specialization import Specialization, Specialized
from diffshade.runtime.schedule import Schedule, Tensors
from diffshade.runtime.steps import prune
from diffshade.runtime.table import moving

T = TypeVar("T")
_building = threading.RLock()


def _built_once(build: Callable[[Any], T]) -> Callable[[Any], T]:
    """Even among threads, since the parts of a family refer to each other's slots."""

    @wraps(build)
    def kept(family: _Family) -> T:
        if build not in family.built:
            with _building:
                if build not in family.built:
                    family.built[build] = build(family)
        return family.built[build]

    return kept


@dataclass(eq=False)
class Program:
    """Steps for each run, and what has to be held before the first."""

    specialized: Specialized
    specialization: Specialization  # it holds nothing
    results: Sequence[Slot]
    fixed: list[Slot]  # inputs that are not free. A fit owns its scene for as long as it runs, so they are bound once
    constants: Tensors


class GradientProgram(NamedTuple):
    program: Program
    sums: Slot  # [starts, 1 + P]: the loss, then its gradient
    dense: list[list[tuple[Slot, Slot]]]  # for each dense tensor: the inputs that hold it, with their gradients
    listed: dict[int, Slot]  # the gradients of those dense tensors that lie in the table


class ProductsProgram(NamedTuple):
    """Its result is sums for each view; or, if there are `columns`, the residuals and their tangents."""

    program: Program
    places: np.ndarray  # of each entry of [r, J]^T [r, J] among the sums. One past the last stands for zero
    columns: list[tuple[Tensor, Tensor]] | None = None  # see `_columns_by_channel`


class _Family:
    def __init__(self, plan: LossPlan, specialization: Specialization) -> None:
        self._plan, self._specialization = plan, specialization
        self.built: dict[Hashable, Any] = {}

    def _program(
        self,
        steps: Sequence[Step],
        outputs: Sequence[Slot],
        constants: Tensors | None = None,
        *,
        places: dict[Slot, Allocation] | None = None,
        then: tuple[Sequence[Step], Sequence[Slot]] | None = None,
    ) -> Program:
        """`then` has further steps, none of which is set-up, and the results that take the place of the `outputs`."""
        specialization, bindings, places = self._specialization, self._plan.bindings, places or {}
        split = specialization.split(prune(steps, set(outputs)), outputs)
        further, results = then or ((), [places[slot].region if slot in places else slot for slot in outputs])
        steps, places = [*split.each_time, *further], bindings.packing.places | places
        schedule = Schedule(steps, results, bindings.backend, bindings.dtype, places)
        live = [slot for slot in split.live if slot in specialization.changing]
        fixed = [slot for slot in split.live if slot not in specialization.changing]
        specialized = Specialized(split._replace(live=live), schedule)
        return Program(specialized, specialization.holding({}), results, fixed, constants or {})

    def _gradient_of(self, steps: Sequence[Step], gradients: dict[Slot, Slot], losses: Slot | None) -> GradientProgram:
        plan, packing, changing = self._plan, self._plan.bindings.packing, self._specialization.changing
        # The table's gradient and then each view's loss lie in one buffer, from which one launch gathers the sums.
        small = Slot(1, shape=(packing.slot.shape[0] + plan.views,))
        blocks = (block for block in packing.places if block in changing and block in gradients)
        places = {gradients[block]: Allocation(small, packing.places[block].offset) for block in blocks}
        places |= {losses: Allocation(small, packing.slot.shape[0])} if losses else {}
        dense = [[(slot, gradients[slot]) for slot in slots if slot in gradients] for slots in plan.dense_slots]
        sums = Slot(1, shape=(plan.starts, 1 + plan.free.count))
        listed = {index: Slot(1, shape=(plan.dense_counts[index],)) for index in plan.listed if places}
        summands = {sums: plan.free.summands()} if places else {}  # rows of `small`, and where each is added
        for index, gradient in listed.items():
            (rows,) = (plan.listed[index] >= 0).nonzero()
            summands[gradient] = rows, plan.listed[index][rows]
        constants: Tensors = {}
        for total, (rows, targets) in summands.items():
            summing, pairs = moving("add", small, rows, total, targets, plan.bindings.backend.device)
            steps, constants = [*steps, summing], constants | pairs
        outputs = [*places, *(of for pairs in dense for _, of in pairs), *summands]
        return GradientProgram(self._program(steps, outputs, constants, places=places), sums, dense, listed)


class ImagePrograms(_Family):
    """The pictures, and the way back from their gradient, which is held in `seed`."""

    def __init__(self, plan: LossPlan, changing: Changes, room: int) -> None:
        self.seed = gradient_slot(plan.image)
        super().__init__(plan, Specialization(plan.bindings, changing | every_channel([self.seed]), room))
        self._steps = with_invariants_apart(plan.drawing, self._specialization, cache=False)
        self.images = self._program(self._steps, [plan.image])

    @property
    @_built_once
    def gradient(self) -> GradientProgram:
        backward, gradients = reverse_steps(self._steps, {self._plan.image: self.seed})
        return self._gradient_of([*self._steps, *backward], gradients, None)


class SurveyPrograms(_Family):
    """The steps up to the residuals, whose last launch a `survey`, if there is one, will narrow."""

    def __init__(self, plan: LossPlan, changing: Changes, room: int) -> None:
        super().__init__(plan, specialization := Specialization(plan.bindings, changing, room))
        *earlier, last = fuse_last([*plan.drawing, plan.comparing])
        assert isinstance(last, Launch)
        self._earlier, self._last = with_invariants_apart(earlier, specialization), last
        changes = changing_writes(last, specialization.changing)
        self.survey = survey = Survey.of(plan.plan, last, specialization.changing) if changes else None
        if survey:
            then = survey.gathering, [*survey.results.values()]
            self.surveying = self._program([*self._earlier, survey.marking], [*survey.marking.writes], then=then)

    def narrowed(self, live: LivePixels | None) -> ResidualPrograms:
        specialization, last = self._specialization.holding({}), self._last
        rest = Slot(1, shape=(last.batches, 1))
        if self.survey and live:
            last, rest = self.survey.narrowed(last, live), self.survey.results["rest"]
        return ResidualPrograms(self._plan, specialization, [*self._earlier, *with_cache(last, specialization)], rest)


class ResidualPrograms(_Family):
    """Those of a pixel loss. `rest` is held: for each view, the loss of the pixels that the last step leaves out."""

    def __init__(self, plan: LossPlan, specialization: Specialization, steps: list[Step], rest: Slot) -> None:
        super().__init__(plan, specialization)
        self._steps, (self._residuals,), self.rest = steps, steps[-1].writes, rest

    def _products(self, steps: Sequence[Step], tangent: Tangent | None) -> tuple[list[Step], Slot]:
        """`steps`, then the sums of `products_kernel` for each view, in one kernel with the last of them."""
        residuals, plan = self._residuals, self._plan.plan.continued()
        products = products_kernel(residuals.channels, tangent.pairs if tangent else ())
        assert products is not None
        slots = {"residuals": residuals, "rest": self.rest}
        slots |= {tangent_name("residuals"): tangent.slot} if tangent else {}
        (sums,) = plan.launch(products[0], residuals.shape[0], residuals.shape[1], slots, rows=()).values()
        steps = prune([*steps, plan.steps[-1]], {sums}, derivatives=tangent is None)
        self._specialization.add(steps)
        set_up = {step for step in steps if not changing_writes(step, self._specialization.changing)}
        return fuse_last(steps, apart=set_up), sums

    @property
    @_built_once
    def _loss_steps(self) -> tuple[list[Step], Slot]:
        return self._products(self._steps, None)

    @property
    @_built_once
    def loss(self) -> Program:
        steps, sums = self._loss_steps
        return self._program(steps, [sums])

    @property
    @_built_once
    def _backward(self) -> tuple[list[Step], dict[Slot, Slot]]:
        steps, sums = self._loss_steps
        backward, gradients = reverse_steps(steps, {}, loss=sums)
        return [*steps[:-1], *backward], gradients

    @property
    def used(self) -> np.ndarray:
        """[P]: whether each element of `x` can reach the loss at all."""
        return self._plan.free.reached(self._backward[1])

    @property
    @_built_once
    def gradient(self) -> GradientProgram:
        return self._gradient_of(*self._backward, self._loss_steps[1])

    @property
    @_built_once
    def normal_equations(self) -> ProductsProgram:
        residuals, free, bindings = self._residuals, self._plan.free, self._plan.bindings
        tangents, seeds = free.seeds(bindings.backend.device, bindings.dtype)
        steps = forward_steps(self._steps, tangents)
        tangent, size = tangents.get(residuals), 1 + free.count
        found = products_kernel(residuals.channels, tangent.pairs if tangent else ())
        if found is None:
            assert tangent is not None
            columns = _columns_by_channel(tangent.pairs, residuals.channels, bindings.backend.device)
            program = self._program(steps, [residuals, tangent.slot], seeds)
            return ProductsProgram(program, np.arange(size**2).reshape(size, -1), columns)
        steps, sums = self._products(steps, tangent)
        places = np.full((size, size), len(found[1]))
        for place, (i, j) in enumerate(found[1]):
            places[i, j] = places[j, i] = place
        return ProductsProgram(self._program(steps, [sums], seeds), places)


def _columns_by_channel(pairs: Pairs, channels: int, device: torch.device) -> list[tuple[Tensor, Tensor]]:
    """For each channel of the residuals: its columns of their tangents, and the rows of [r, J]^T that it adds to."""
    directions, owners = torch.tensor(pairs).T
    columns = [(owners == channel).nonzero()[:, 0] for channel in range(channels)]
    return [(own.to(device), torch.nn.functional.pad(directions[own] + 1, (1, 0)).to(device)) for own in columns]
