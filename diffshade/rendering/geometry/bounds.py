"""The box around a slot's points, found on the device by a reduction in several launches."""

from __future__ import annotations

import functools
import math

from diffshade.compiler import ir
from diffshade.compiler.cache import stored
from diffshade.runtime import Plan, Slot
from diffshade.runtime.autodiff.kernels import padded
from diffshade.runtime.geometry import in_view, view_steps

_ROWS_PER_THREAD = 32
_BOXES = ir.Buffer("boxes", padded(6))  # the low corner, then the high one


@functools.cache
@stored
def _merging_kernel(channels: int) -> ir.Kernel:
    """Each thread merges some points, or boxes, into one box."""
    loop, parts = ir.Loop(), ir.Buffer("parts", channels)
    row = loop.carry(ir.LANE)
    loop.condition, row.next = row < ir.parameter("rows"), row + ir.parameter("threads")
    numbers = [ir.detach(number) for number in ir.load_row(parts, in_view(parts, row))]
    high, corners = numbers[3:6] if channels == _BOXES.channels else numbers[:3], []
    for extreme, start, corner in ((ir.minimum, math.inf, numbers[:3]), (ir.maximum, -math.inf, high)):
        for number in corner:
            corners.append(bound := loop.carry(ir.const(start)))
            bound.next = extreme(bound, number)
    return ir.Kernel("merge_boxes", [ir.store(_BOXES, [*map(loop.result, corners), ir.ZERO, ir.ZERO])])


def record_box(plan: Plan, points: Slot) -> Slot:
    """[views, 8] with the low and the high corner of [views, V, 3], or of [V, 3]. It has no derivatives."""
    parts, rows = points, math.prod(points.shape[:-1]) // points.views
    while parts is points or rows > 1:
        threads = max(1, -(-rows // _ROWS_PER_THREAD))
        sizes = view_steps(slots := {"parts": parts}) | {"rows": rows, "threads": threads}
        parts, rows = plan.launch(_merging_kernel(parts.channels), parts.views, threads, slots, sizes)["boxes"], threads
    return parts
