"""Merges kernels, so that what passes between them stays in registers, and what both read is read once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.runtime.steps import Launch, Slot, Step, bytes_of, with_kernel


@memoized
@stored
def _inlined(consumer: ir.Kernel, producer: ir.Kernel, links: tuple[tuple[str, str], ...]) -> ir.Kernel | None:
    """`links` pairs inputs of the consumer with outputs of the producer. None unless both stay in their own rows."""
    if any(w.kind != "store" or w.row is not ir.THREAD or w.guard is not ir.TRUE for w in producer.writes):
        return None
    stored = {write.buffer.name: write.values for write in producer.writes}
    values = {name: stored[output] for name, output in links}
    loads = [load for load in consumer.loads if load.attr[0].name in values]
    if any(load.args[0] is not ir.THREAD for load in loads):
        return None
    rewrite = ir.Rewriter(known={load: values[load.attr[0].name][load.attr[1]] for load in loads})
    return replace(
        consumer.rewritten(rewrite), name=f"{producer.name}_{consumer.name}", specialize_on=producer.specialize_on
    )


def _agree(a: Mapping[str, Any], b: Mapping[str, Any]) -> bool:
    return all(a[name] == b[name] for name in a.keys() & b.keys())


def _merged(consumer: Launch, producer: Launch) -> Launch | None:
    if {*producer.writes}.isdisjoint(consumer.reads):
        return None
    made = {slot: name for name, slot in producer.outputs.items()}
    own = {name: slot for name, slot in consumer.inputs.items() if slot not in made} | consumer.outputs
    fits = (consumer.batches, consumer.lanes) == (producer.batches, producer.lanes) and producer.same_as is None
    if not (fits and _agree(own, producer.inputs) and _agree(consumer.parameters, producer.parameters)):
        return None
    links = tuple((name, made[slot]) for name, slot in consumer.inputs.items() if slot in made)
    if (kernel := _inlined(consumer.kernel, producer.kernel, links)) is None:
        return None
    both = replace(consumer, parameters=consumer.parameters | producer.parameters)
    return with_kernel(both, kernel, producer.inputs | own)


def fuse_last(steps: Sequence[Step], apart: Container[Step] = ()) -> list[Step]:
    """Pruned steps of one result, with their last launch grown by those that feed it, other than those `apart`."""
    *earlier, last = steps
    if not isinstance(last, Launch) or last.same_as:
        return list(steps)
    read_later: set[Any] = set()
    for index in reversed(range(len(earlier))):
        step = earlier[index]
        is_free = step not in apart and read_later.isdisjoint(step.writes)
        if is_free and isinstance(step, Launch) and (merged := _merged(last, step)):
            last = merged
            del earlier[index]
        else:
            read_later.update(step.reads)
    return [*earlier, last]


@memoized
@stored
def _both(first: ir.Kernel, second: ir.Kernel) -> ir.Kernel:
    return replace(first, name=f"{first.name}_{second.name}", effects=[*first.effects, *second.effects])


def _side_by_side(first: Launch, second: Launch) -> Launch | None:
    slots = first.inputs | first.outputs, second.inputs | second.outputs
    is_alike = (first.batches, first.lanes) == (second.batches, second.lanes) and first.lanes > 1
    is_alike &= first.kernel.lanes is second.kernel.lanes
    is_independent = {*first.writes}.isdisjoint(second.reads) and {*first.reads}.isdisjoint(second.writes)
    if not (is_alike and is_independent and _agree(*slots) and _agree(first.parameters, second.parameters)):
        return None
    # Each slot must go by one name, since a kernel's buffers do not overlap. Sharing some is what makes it pay.
    names = slots[0] | slots[1]
    if len({*names.values()}) < len(names) or first.inputs.keys().isdisjoint(second.inputs):
        return None
    both = replace(first, parameters=first.parameters | second.parameters)
    return with_kernel(both, _both(first.kernel, second.kernel), names)


def fuse_siblings(steps: Sequence[Step], aliases: Mapping[Slot, Slot]) -> list[Step]:
    """Backward steps, in which neighbouring launches that read the same buffers merge. `aliases` have equal values."""
    fused: list[Step] = []
    for step in steps:
        if isinstance(step, Launch):
            step = replace(step, inputs={name: aliases.get(slot, slot) for name, slot in step.inputs.items()})
            if fused and isinstance(fused[-1], Launch) and (both := _side_by_side(fused[-1], step)):
                fused[-1] = both
                continue
        fused.append(step)
    return fused


@memoized
@stored
def _storing(kernel: ir.Kernel, names: tuple[str, ...]) -> ir.Kernel:
    """With stores for those of the outputs `names` that each thread adds to once, in its own row."""
    counts = Counter(write.buffer.name for write in kernel.writes)

    def as_store(effect: ir.Effect) -> ir.Effect:
        if not isinstance(effect, ir.Write) or effect.kind != "add" or effect.row is not ir.THREAD:
            return effect
        if effect.buffer.name not in names or counts[effect.buffer.name] > 1:
            return effect
        values = (effect.values.get(channel, ir.ZERO) for channel in range(effect.buffer.channels))
        return ir.store(effect.buffer, [ir.select(effect.guard, value, 0.0) for value in values])

    effects = [as_store(effect) for effect in kernel.effects]
    return kernel if effects == list(kernel.effects) else replace(kernel, effects=effects)


def without_clearing(steps: Sequence[Step]) -> list[Step]:
    """Backward steps where the first launch to reach all rows of a gradient stores them, and nothing is cleared."""
    written: set[Slot] = set()
    changed: list[Step] = []
    for step in steps:
        if isinstance(step, Launch) and step.lanes > 1:
            threads = step.batches * step.lanes
            names = tuple(
                name
                for name, slot in step.outputs.items()
                if slot not in written and slot.has_fixed_shape and bytes_of([slot]) == 4 * threads * slot.channels
            )
            step = replace(step, kernel=_storing(step.kernel, names)) if names else step
        written.update(step.writes)
        changed.append(step)
    return changed
