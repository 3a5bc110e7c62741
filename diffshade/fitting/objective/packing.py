"""Narrows the residual kernel to the pixels that the free values can change."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized
from diffshade.runtime import Launch, Plan, Slot, Step
from diffshade.runtime.autodiff.kernels import Channels
from diffshade.runtime.passes.dependence import Changes, changing_inputs, changing_nodes
from diffshade.runtime.prefix_sums import counts_slot, prefix_sums
from diffshade.runtime.steps import with_kernel

_LANE_DIGITS = 5  # binary ones, to which a count of lanes is rounded up, so that like views share their programs
_MOST_FLAGS = 16
_LIVE = ir.Buffer("live", 1, ir.Type.INT)
_CHOSEN = ir.Buffer("chosen", 1, ir.Type.INT)  # the live pixels of each view, then zeros
_RANKS = ir.Buffer("ranks", 1, ir.Type.INT)  # the number of live pixels before each, over all views
_CHOSEN_COUNT = ir.Buffer("chosen_count", 1, ir.Type.INT)


class _Marking(NamedTuple):
    """Marks the live pixels. Sums the loss of the others, then how often each flag is false and true in live ones."""

    kernel: ir.Kernel
    flags: tuple[ir.Node, ...]  # conditions that never change, and choose between values that do


@memoized
def _marking(kernel: ir.Kernel, changing: Channels) -> _Marking | None:
    changes = changing_nodes(kernel, changing)
    live: dict[ir.Node, ir.Node] = {}  # where each node can change
    settled: dict[ir.Node, ir.Node] = {}  # what a select is everywhere else
    flags: dict[ir.Node, None] = {}
    for node in (node for node in kernel.nodes if node in changes):
        parts = [live.get(arg, ir.FALSE) for arg in node.args]
        if node.op == ir.Op.SELECT and node.args[0] not in changes:
            live[node] = ir.select(node.args[0], parts[1], parts[2])
            flags[node.args[0]] = None
            if ir.TRUE in parts[1:]:
                settled[node] = node.args[2 if parts[1] is ir.TRUE else 1]
        else:
            live[node] = (
                ir.TRUE if node.op in (ir.Op.LOAD, ir.Op.CARRY, ir.Op.RESULT) else ir.any_of(dict.fromkeys(parts))
            )
    residuals = list(kernel.writes[0].values.values())
    anywhere = ir.any_of(dict.fromkeys(live.get(residual, ir.FALSE) for residual in residuals))
    if anywhere is ir.TRUE:
        return None
    rest = ir.Rewriter(aliases=settled).all(residuals)
    chosen = tuple(flags)[-_MOST_FLAGS:]
    sums = [ir.select(anywhere, 0.0, ir.dot(rest, rest))]
    sums += [ir.as_float(anywhere & value) for flag in chosen for value in (~flag, flag)]
    effects = [ir.store(_LIVE, [ir.cast(anywhere, ir.Type.INT)]), ir.accumulate(ir.Buffer("tally", len(sums)), sums)]
    return _Marking(ir.Kernel("survey", effects), chosen)


@memoized
def _packed(kernel: ir.Kernel, constants: tuple[tuple[ir.Node, bool], ...]) -> ir.Kernel:
    first = ir.BATCH * ir.parameter("pixels")
    lane, in_use = ir.load(_CHOSEN, first + ir.LANE), ir.load(_CHOSEN_COUNT, ir.BATCH) > ir.LANE
    known = {ir.LANE: lane, ir.THREAD: first + lane}
    rewrite = ir.Rewriter(known=known | {flag: ir.const(value) for flag, value in constants})
    (write,) = kernel.writes
    residuals = [ir.select(in_use, rewrite(value), 0.0) for value in write.values.values()]
    return replace(kernel, effects=[ir.store(write.buffer, residuals)], specialize_on=in_use)


@functools.cache
def _choosing_kernel() -> ir.Kernel:
    first = ir.THREAD - ir.LANE
    row = first + ir.load(_RANKS, ir.THREAD) - ir.load(_RANKS, first)
    return ir.Kernel("choose", [ir.store(_CHOSEN, [ir.LANE], row, ir.load(_LIVE, ir.THREAD) > 0)])


@functools.cache
def _report_kernel(flags: int) -> ir.Kernel:
    """A thread for each view. `report` is its count of live pixels, then whether each flag is ever false and true."""
    pixels = ir.parameter("pixels")
    count = ir.load(_RANKS, (ir.THREAD + 1) * pixels) - ir.load(_RANKS, ir.THREAD * pixels)
    rest, *seen = ir.load_row(ir.Buffer("tally", 1 + 2 * flags), ir.THREAD)
    report = [count, *(ir.cast(times > 0.0, ir.Type.INT) for times in seen)]
    writes = {ir.Buffer("report", len(report), ir.Type.INT): report, _CHOSEN_COUNT: [count], ir.Buffer("rest"): [rest]}
    return ir.Kernel("report", [ir.store(buffer, values) for buffer, values in writes.items()])


class LivePixels(NamedTuple):
    """All that the narrowed kernel depends on of what a survey found."""

    lanes: int
    constants: tuple[tuple[ir.Node, bool], ...]  # the flags that all live pixels agree on


class Survey(NamedTuple):
    """Steps that find the live pixels of a launch, which run once for each scene."""

    marking: Launch  # it reads what the launch does
    gathering: Sequence[Step]
    flags: tuple[ir.Node, ...]
    results: dict[str, Slot]  # `report` is for the host, and `rest` [views, 1] is the loss of the other pixels

    @classmethod
    def of(cls, plan: Plan, step: Launch, changing: Changes) -> Survey | None:
        """None if every pixel is live."""
        if (found := _marking(step.kernel, changing_inputs(step, changing))) is None:
            return None
        plan, views, pixels = plan.continued(), step.batches, step.lanes
        first = len(plan.steps)
        slots = {
            "live": counts_slot(views * pixels, views),
            "tally": Slot(0, views, shape=(views, 1 + 2 * len(found.flags))),
        }
        marking = with_kernel(step, found.kernel, step.inputs | slots)
        slots["ranks"] = prefix_sums(plan, slots["live"])
        results = plan.launch(_choosing_kernel(), views, pixels, slots)
        results["chosen"].is_cleared = True
        results = results | plan.launch(_report_kernel(len(found.flags)), views, 1, slots, {"pixels": pixels}, rows=())
        return cls(marking, plan.steps[first:], found.flags, results)

    def read(self, report: list[list[int]]) -> LivePixels:
        most, *seen = map(max, zip(*report, strict=True))
        grain = 1 << max(most.bit_length() - _LANE_DIGITS, 0)
        pairs = zip(self.flags, seen[::2], seen[1::2], strict=True)
        constants = tuple([(flag, bool(true)) for flag, false, true in pairs if false != true])
        return LivePixels(min(max(math.ceil(most / grain), 1) * grain, self.marking.lanes), constants)

    def narrowed(self, step: Launch, live: LivePixels) -> Launch:
        """`step` over live pixels only."""
        ((name, whole),) = step.outputs.items()
        slots = step.inputs | self.results | {name: replace(whole, shape=(step.batches, live.lanes, whole.channels))}
        return with_kernel(replace(step, lanes=live.lanes), _packed(step.kernel, live.constants), slots)
