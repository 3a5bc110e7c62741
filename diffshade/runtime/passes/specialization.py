"""Splits steps by dependence: into a set-up, whose results are held, and those that must run each time."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import torch

from diffshade import torch_compat
from diffshade.runtime import derived_data
from diffshade.runtime.bindings import Bindings, Values
from diffshade.runtime.derived_data import Name
from diffshade.runtime.passes.dependence import Changes, changing_writes, spread
from diffshade.runtime.recent import Recent
from diffshade.runtime.schedule import Schedule, Tensors
from diffshade.runtime.steps import Call, Slot, Step, View, bytes_of

# The part of the device's memory that may hold data for each pixel: where the caller has said what changes, and
# where that is only guessed.
DECLARED_SHARE, GUESSED_SHARE = 10, 128
_MOST_SET_UPS = 16  # lineages and schedules, which differ in what was held or found already
_SMALL_UPLOAD = 1 << 22  # bytes: a copy of an input up to this size is held for other plans, even if no step reads it


class Split(NamedTuple):
    steps: Sequence[Step]
    each_time: list[Step]
    held: list[Slot]  # what those read that the set-up makes
    live: list[Slot]  # the inputs that they read from each call


class Specialized(NamedTuple):
    split: Split
    schedule: Schedule  # of the steps that run each time


class _Lineage(NamedTuple):
    """What some results of a set-up follow from."""

    needed: set[Slot]
    deriving: list[Step]  # those steps that lead to data which plans share
    sources: set[Slot]  # what those read and write, and the `copied` inputs, unless they change
    copied: set[Slot]


class _SetUp(NamedTuple):
    schedule: Schedule
    given: list[Slot]  # inputs, and what is known already
    reads_table: bool
    results: list[Slot]


def _steps_for(steps: Sequence[Step], needed: set[Slot], known: Collection[Slot]) -> list[Step]:
    """The whole steps that `needed` depends on, beyond what is `known`. Adds what they read to the set."""
    found = []
    for step in reversed(steps):
        if any(slot in needed and slot not in known for slot in step.writes):
            found.append(step)
            needed.update(step.reads)
    return found[::-1]


class Specialization:
    """For calls that differ only in the `changing` channels of inputs and blocks.

    `held` has the set-up's results. Beside derived data, which is no larger than the scene, they take at most `room`
    bytes; what finds no room is computed each time.
    """

    def __init__(self, bindings: Bindings, changing: Changes, room: int) -> None:
        self.bindings, self.changing, self.room = bindings, dict(changing), room
        self.held: Tensors = {}
        self._steps: dict[Step, None] = {}
        self._counted: set[Slot] = set()
        self._set_ups = Recent(_MOST_SET_UPS)

    def holding(self, held: Tensors) -> Specialization:
        """A copy that goes on by itself, with these results of a set-up. It shares the schedules of set-ups."""
        twin = copy.copy(self)
        twin.held, twin._steps, twin._counted = held, dict(self._steps), set(self._counted)
        return twin

    def add(self, steps: Sequence[Step]) -> None:
        """Makes steps known, and follows the changes through them."""
        new = [step for step in steps if step not in self._steps]
        self._steps |= dict.fromkeys(new)
        self.changing = spread(new, self.changing)

    def reserve(self, slots: Iterable[Slot]) -> bool:
        """Takes room for holding `slots`, if there is enough."""
        new = {slot for slot in slots if not slot.is_shared} - self._counted
        if (size := bytes_of(new)) > self.room:
            return False
        self.room -= size
        self._counted |= new
        return True

    def split(self, steps: Sequence[Step], outputs: Collection[Slot], saved: Collection[Slot] = ()) -> Split:
        """No kernel is altered, so nothing compiles. `outputs` belong to the caller, and are made anew each time."""
        self.add(steps)
        needed, fresh = {*outputs, *saved}, set(outputs)
        each_time: list[Step] = []
        held: list[Slot] = []
        for step in reversed(steps):
            if not (wanted := [slot for slot in step.writes if slot in needed]):
                continue
            is_fresh = not fresh.isdisjoint(wanted)
            if is_fresh or isinstance(step, View) or changing_writes(step, self.changing) or not self.reserve(wanted):
                each_time.append(step)
                needed.update(step.reads)
                # All writers of a slot run together. A call may return what it was given.
                fresh.update(step.writes, step.reads if is_fresh and isinstance(step, Call) else ())
            else:
                held += wanted
                needed.difference_update(wanted)
        inputs = [slot for slot in self.bindings.inputs if slot in needed]
        is_held = {slot: slot not in self.changing and self.bindings.is_copied(slot) for slot in inputs}
        held += [slot for slot in inputs if is_held[slot]]
        return Split(
            steps,
            [*self.bindings.packing.steps, *reversed(each_time)],
            held,
            [slot for slot in inputs if not is_held[slot]],
        )

    def _lineage(self, steps: Sequence[Step], missing: Collection[Slot]) -> _Lineage:
        steps = _steps_for(steps, needed := set(missing), ())
        sources = {slot for slot in needed if slot.is_shared}
        steps = _steps_for(steps, sources, ())
        copied = {slot for slot in self.bindings.inputs if slot in needed and self.bindings.is_copied(slot)}
        return _Lineage(needed, steps, (sources | copied) - self.changing.keys(), copied)

    def _names(self, lineage: _Lineage, values: Values) -> dict[Slot, Name]:
        """Of those slots that other plans may share."""
        if not (sources := lineage.sources):
            return {}
        backend, packing = self.bindings.backend, self.bindings.packing
        mode = torch_compat.stream_handle(backend.device), torch.are_deterministic_algorithms_enabled()
        engine = derived_data.name_of(backend, self.bindings.dtype, *mode)
        names = {
            slot: derived_data.name_of(engine, content.token, slot.shape)
            for slot, content in values.contents.items()
            if content and slot in sources
        }
        if not sources.isdisjoint(packing.places):
            blocks = (pair for pair in packing.by_block(values.numbers) if pair[0] in sources)
            names |= {block: derived_data.name_of(engine, numbers.tobytes()) for block, numbers in blocks}
        derived_data.name_results(lineage.deriving, names)
        return {slot: name for slot, name in names.items() if slot.is_shared or slot in lineage.copied}

    def _plan_set_up(
        self, steps: Sequence[Step], missing: Collection[Slot], known: Collection[Slot], named: Collection[Slot]
    ) -> _SetUp:
        bindings, packing = self.bindings, self.bindings.packing
        steps = _steps_for(steps, needed := set(missing), known)
        given = needed - {slot for step in steps for slot in step.writes}
        results = [slot for slot in needed if slot in missing or (slot.is_shared and slot not in self.changing)]
        if bindings.backend.is_asynchronous:
            uploads = (slot for slot in needed & bindings.inputs.keys() if slot in named and slot not in results)
            results += [slot for slot in uploads if bytes_of([slot]) <= _SMALL_UPLOAD]
        if reads_table := not needed.isdisjoint(packing.places):
            steps = [*packing.steps, *steps]
        schedule = Schedule(steps, results, bindings.backend, bindings.dtype, packing.places)
        return _SetUp(
            schedule, [slot for slot in given if slot in known or slot in bindings.inputs], reads_table, results
        )

    def set_up(self, program: Specialized, values: Values) -> None:
        """Computes what the program reads that is not held yet. Its own kernels compile meanwhile."""
        bindings, held, split = self.bindings, self.held, program.split
        if not (missing := frozenset(split.held).difference(held)):
            return
        lineage = self._set_ups.get((program.schedule, missing), partial(self._lineage, split.steps, missing))
        names = self._names(lineage, values)
        known = {slot: data for slot, name in names.items() if (data := derived_data.find(name)) is not None} | held
        case = missing, frozenset(lineage.needed.intersection(known)), frozenset(names)
        plan = self._set_ups.get((program.schedule, *case), partial(self._plan_set_up, split.steps, *case))
        with torch.inference_mode(False), torch.no_grad():
            tensors = {slot: known[slot] if slot in known else bindings.tensor(slot, values) for slot in plan.given}
            if plan.reads_table:
                tensors |= bindings.packing.tensors_of(values.numbers, values.arguments)
            bindings.backend.prepare([*plan.schedule.kernels, *program.schedule.kernels])
            tensors = plan.schedule(tensors)
            held |= {
                slot: known[slot] if slot in known else plan.schedule.tensor(slot, tensors) for slot in plan.results
            }
        if shared := {name: held[slot] for slot, name in names.items() if slot in held}:
            derived_data.keep(shared, bindings.backend.device, bindings.backend.memory)

    def run(self, program: Specialized, values: Values) -> Tensors:
        """The regions that last of one run."""
        bindings, (split, schedule) = self.bindings, program
        tensors = {slot: bindings.tensor(slot, values) for slot in split.live}
        return schedule(self.held | tensors | bindings.packing.tensors_of(values.numbers, values.arguments))

    def after(self, changed: Changes) -> Specialization:
        """A copy that has forgotten all that depends on the `changed` channels."""
        stale, twin = spread(self._steps, changed), copy.copy(self)
        twin.held = {slot: tensor for slot, tensor in self.held.items() if slot not in stale}
        return twin
