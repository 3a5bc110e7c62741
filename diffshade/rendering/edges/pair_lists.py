"""Lists of the few pairs of pixels at which a costly kernel has work, so that all threads of a warp have some.

Each 32 pairs have a mask and a count. A thread finds its word by bisection of the counts' prefix sums, and its pair
among that word's bits. So the list has the same order in every run, and needs no memory of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.rendering.bisection import before_in_view, last_reached
from diffshade.rendering.edges.pairs import Pair, corrected
from diffshade.runtime import Plan, Slot
from diffshade.runtime.prefix_sums import counts_slot, prefix_sums

_WORD_BITS = 5
_MASKS, _COUNTS = (ir.Buffer(f"pairs.{name}", 1, ir.Type.INT) for name in ("masks", "counts"))
_WORDS = ir.parameter("pairs.words")  # of one view
_PIXELS_PER_THREAD = 16  # of a kernel over a list. Where the list is longer than that allows, threads take several


def listing_kernel(is_listed: Callable[[Pair], ir.Node]) -> ir.Kernel:
    """Has a lane for each pixel."""
    right, lower = (ir.cast(pair.exists & is_listed(pair), ir.Type.INT) for pair in Pair.both(False))
    first = ir.LANE * 2
    word, bits = ir.BATCH * _WORDS + (first >> _WORD_BITS), (right + lower * 2) << (first & (2**_WORD_BITS - 1))
    sums = {_MASKS: bits, _COUNTS: right + lower}
    return ir.Kernel(
        "list_pairs", [ir.accumulate(buffer, [term], word, right + lower > 0) for buffer, term in sums.items()]
    )


def listed_pair(place: ir.Node) -> ir.Node:
    """The number of the `Pair` at a place in the list."""
    word = last_reached(lambda word: before_in_view(_COUNTS, _WORDS, word), ir.const(0), _WORDS, place)
    skip = ir.Loop()
    mask = skip.carry(ir.load(_MASKS, ir.BATCH * _WORDS + word))
    left = skip.carry(place - before_in_view(_COUNTS, _WORDS, word))
    skip.condition, mask.next, left.next = left > 0, mask & (mask - 1), left - 1
    # The lowest bit that is left is a power of two, whose exponent as a float says which.
    lowest = ir.as_float(ir.cast(skip.result(mask) & -skip.result(mask), ir.Type.UINT))
    return (word << _WORD_BITS) + ir.maximum((ir.bitcast(lowest, ir.Type.INT) >> 23) - 127, 0)


def over_list(kernel: ir.Kernel, lanes_per_pair: int) -> ir.Kernel:
    return replace(kernel, lanes=before_in_view(_COUNTS, _WORDS, _WORDS) * lanes_per_pair)


class PairList(NamedTuple):
    """What the kernels over a list read of it."""

    slots: dict[str, Slot]
    parameters: dict[str, int]

    def corrected(
        self, plan: Plan, color: Slot, kernel: ir.Kernel, slots: dict[str, Slot], parameters: dict[str, int]
    ) -> Slot:
        """`color` with the derivatives of the gains of a kernel from `over_list`."""
        threads = -(-color.shape[1] * color.shape[2] // _PIXELS_PER_THREAD)
        return corrected(plan, color, kernel, slots | self.slots, parameters | self.parameters, threads)


def record_list(plan: Plan, kernel: ir.Kernel, slots: dict[str, Slot], views: int, size: tuple[int, int]) -> PairList:
    """Launches a `listing_kernel`."""
    pixels = size[0] * size[1]
    words = -(-2 * pixels >> _WORD_BITS)
    sizes, counts = {_WORDS.attr: words, "height": size[0], "width": size[1]}, counts_slot(views * words, views)
    made = plan.launch(kernel, views, pixels, slots, sizes, rows=(words,), outputs={_COUNTS.name: counts})
    return PairList(made | {_COUNTS.name: prefix_sums(plan, counts)}, sizes)
