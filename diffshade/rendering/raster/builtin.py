"""The built-in rasterizer. It is written in the IR, so either back end runs it on any device."""

from __future__ import annotations

from collections.abc import Mapping

from diffshade.rendering.raster import kernels
from diffshade.rendering.raster.a_buffer import Lists
from diffshade.rendering.raster.results import Coverage, Winner
from diffshade.runtime import Plan, Slot
from diffshade.runtime.prefix_sums import counts_slot, prefix_sums

_PIXELS_PER_THREAD = 8  # at the least, of the kernels that cover


def record(plan: Plan, coverage: Coverage, views: int, slots: Mapping[str, Slot], sizes: dict[str, int]) -> list[Slot]:
    """`[keys]` or `[starts, layers]`; see `results`."""
    count, pixels = sizes["triangle_count"], sizes["height"] * sizes["width"]
    # Cut the triangles into runs, and number the runs of all triangles through.
    runs = {"runs": counts_slot(views * count, views)}
    slots = {**slots, **plan.launch(kernels.bounds(coverage), views, count, slots, sizes, outputs=runs)}
    slots["runs"] = prefix_sums(plan, slots["runs"])
    threads = max(pixels // _PIXELS_PER_THREAD, min(count, pixels))
    if coverage.winner is not Winner.ALL:
        return [plan.launch(kernels.cover(coverage, "win"), views, threads, slots, sizes, rows=(pixels,))["keys"]]

    # Count each pixel's fragments; the prefix sums of that say where its list starts.
    counts = counts_slot(views * pixels, views)
    plan.launch(kernels.cover(coverage, "count"), views, threads, slots, sizes, outputs={"counts": counts})
    lists = Lists(plan.backend, coverage, views, threads, sizes)
    operands = [counts, prefix_sums(plan, counts), *(slots[name] for name in lists.names)]
    answers = plan.call(lists, operands, [1, 1], differentiable=False)
    for slot in answers:
        slot.shape, slot.is_integer = (views * pixels + 1,), True  # until it has run, a guess at the lists' length
    return answers
