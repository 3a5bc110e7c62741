"""Derivatives of whole kernels. Each is built once for a kernel and a pattern of active channels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.compiler.ir.forward import tangents
from diffshade.compiler.ir.partials import finite_or_zero
from diffshade.compiler.ir.reverse import Cotangent, backpropagate
from diffshade.runtime.steps import Slot

Channels: TypeAlias = tuple[tuple[str, frozenset[int]], ...]  # for some buffers, by name
Pairs: TypeAlias = tuple[tuple[int, int], ...]  # the (direction, channel) that each channel of a tangent holds


def active_channels(slots: Mapping[str, Slot]) -> Channels:
    return tuple([(name, slot.active) for name, slot in slots.items() if slot.active])


def loads_of(nodes: list[ir.Node], channels: Channels) -> list[ir.Node]:
    """The loads among `nodes` that read one of `channels`."""
    by_name = dict(channels)
    return [node for node in nodes if node.op == ir.Op.LOAD and node.attr[1] in by_name.get(node.attr[0].name, ())]


def channels_written(kernel: ir.Kernel, nodes: set[ir.Node] | None = None) -> dict[str, frozenset[int]]:
    """For each output, the channels that receive one of `nodes`, or anything at all."""
    written: dict[str, frozenset[int]] = {buffer.name: frozenset() for buffer in kernel.outputs}
    for write in kernel.writes:
        whole = nodes is None or write.guard in nodes or write.row in nodes
        written[write.buffer.name] |= {c for c, value in write.values.items() if whole or value in (nodes or ())}
    return written


@memoized
@stored
def activity(kernel: ir.Kernel, active: Channels) -> dict[str, frozenset[int]]:
    """The channels of each output that have derivatives."""
    return channels_written(kernel, ir.differentiable(kernel.nodes, loads_of(kernel.loads, active)))


def gradient_name(name: str) -> str:
    return f"d({name})"


def tangent_name(name: str) -> str:
    return f"{name}'"


def _gradient(buffer: ir.Buffer) -> ir.Buffer:
    return buffer._replace(name=gradient_name(buffer.name))


@memoized
@stored
def reverse_kernel(
    kernel: ir.Kernel,
    active: Channels,
    seeded: Channels,
    loss: str | None,
    drop_nonfinite: bool,
    aliases: tuple[tuple[ir.Buffer, ir.Buffer], ...] = (),
) -> tuple[ir.Kernel, dict[str, frozenset[int]]]:
    """Adds to the gradients of the inputs, given those of the `seeded` outputs; and the channels it adds to.

    The output named `loss` has the gradient 1, and is computed as well. `aliases` pair an input with an earlier one
    that is the same slot. They get one gradient buffer, so that the back end sees which additions can meet.
    """
    channels, same = dict(seeded), dict(aliases)
    seeds = []
    for write in kernel.writes:
        for channel, value in write.values.items():
            if write.buffer.name == loss:
                seeds.append((value, Cotangent(ir.ONE).only_if(write.guard)))
            elif channel in channels.get(write.buffer.name, ()):
                gradient = ir.load(_gradient(write.buffer), write.row, channel)
                seeds.append((value, Cotangent(gradient).only_if(write.guard)))
    if kernel.is_sparse:
        is_seeded = ir.any_of(ir.not_equal(seed.value, 0.0) for _, seed in seeds)
        seeds = [(value, seed.only_if(is_seeded)) for value, seed in seeds]
    sources = loads_of(kernel.loads, active)
    effects = backpropagate(seeds, sources, lambda buffer: _gradient(same.get(buffer, buffer)), drop_nonfinite)
    effects += [write for write in kernel.writes if write.buffer.name == loss]
    reverse = replace(kernel, name=f"{kernel.name}_reverse", effects=effects)
    return reverse, channels_written(reverse)


def padded(count: int) -> int:
    """The width of a row of `count` numbers. Rows of four floats load in one instruction."""
    return max(4, -(-count // 4) * 4)


def wide_buffer(name: str, count: int) -> ir.Buffer:
    """Holds `count` floats a row, padded for wide loads where that pays."""
    return ir.Buffer(name, count if count < 3 else padded(count))


def tangent_buffer(name: str, pairs: Pairs) -> ir.Buffer:
    return wide_buffer(tangent_name(name), len(pairs))


@memoized
@stored
def forward_kernel(
    kernel: ir.Kernel, known: tuple[tuple[str, Pairs], ...], drop_nonfinite: bool
) -> tuple[ir.Kernel, dict[str, Pairs]]:
    """The kernel extended to write its outputs' tangents, and the layout of those."""
    seeds: dict[int, dict[ir.Node, ir.Node]] = {}
    for name, pairs in known:
        buffer = tangent_buffer(name, pairs)
        for load in kernel.loads:
            for column, (direction, channel) in enumerate(pairs if load.attr[0].name == name else ()):
                if channel == load.attr[1]:
                    seeds.setdefault(direction, {})[load] = ir.load(buffer, load.args[0], column)
    roots = [(write, channel) for write in kernel.writes for channel in write.values]
    found: dict[ir.Write, dict[tuple[int, int], ir.Node]] = {}
    for direction in sorted(seeds):
        derivatives = tangents([write.values[channel] for write, channel in roots], seeds[direction], drop_nonfinite)
        for (write, channel), derivative in zip(roots, derivatives, strict=True):
            if derivative is not ir.ZERO:
                found.setdefault(write, {})[direction, channel] = finite_or_zero(derivative)
    layouts: dict[str, Pairs] = {}
    for write, values in found.items():
        layouts[write.buffer.name] = tuple(sorted({*layouts.get(write.buffer.name, ()), *values}))
    effects = list(kernel.effects)
    for write, values in found.items():
        pairs = layouts[write.buffer.name]
        buffer = tangent_buffer(write.buffer.name, pairs)
        columns = dict.fromkeys(range(buffer.channels) if write.kind == "store" else (), ir.ZERO)
        columns |= {pairs.index(pair): value for pair, value in values.items()}
        effects.append(replace(write, buffer=buffer, values=columns))
    return replace(kernel, name=f"{kernel.name}_forward", effects=effects), layouts
