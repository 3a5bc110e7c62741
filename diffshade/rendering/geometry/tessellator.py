"""The fixed stage between hull and domain programs: from each patch's factors to vertices and triangles.

Patches are counted, and prefix sums say where each one's output starts. Then a thread for each vertex and each triangle
finds its patch by bisection. So the cost follows what is made, and not the greatest factor.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized, stored
from diffshade.compiler.ir.program import Tessellation, Topology
from diffshade.rendering.geometry.capacity import (
    ITEM_COUNT,
    PRIMITIVES,
    VERTICES,
    StageSite,
    counting,
    first_of,
    item_of_thread,
    record_counts,
)
from diffshade.rendering.geometry.domains import DOMAINS, STITCHES, Domain, stitch_table
from diffshade.rendering.geometry.primitives import NO_CORNER, GeneratedPrimitives
from diffshade.runtime import Plan, Slot
from diffshade.runtime.geometry import TRIANGLES, VERTEX_COUNT
from diffshade.runtime.ownership import Held
from diffshade.runtime.plan import constant_table

FACTORS = ir.Buffer("factors", 8)  # of each patch: those of its edges, then of its inside
PATCH_INDICES = ir.Buffer("patch_indices", 1, ir.Type.INT)  # of each vertex that is made
LOCATIONS = ir.Buffer("locations", 4)  # likewise: its SV_DomainLocation
_TOPOLOGIES: dict[str, Topology] = {"point": "point", "line": "line"}  # of the outputs that are no triangles


class Tessellator(NamedTuple):
    """All that decides its kernels."""

    domain: str
    partitioning: str
    output: str
    most_factor: int

    @staticmethod
    def of(stage: Tessellation) -> Tessellator:
        return Tessellator(stage.domain, stage.partitioning, stage.output, stage.most_factor)


@memoized
@stored
def _kernels(tessellator: Tessellator) -> list[ir.Kernel]:
    kind = DOMAINS[tessellator.domain]

    def divided(row: ir.Node) -> Domain:
        return kind(ir.load_row(FACTORS, row)[: kind.factor_count], tessellator.partitioning, tessellator.most_factor)

    domain = divided(ir.THREAD)
    vertices = ir.select(domain.culled, 0, domain.vertex_count)
    primitives = vertices if tessellator.output == "point" else ir.select(domain.culled, 0, domain.primitive_count)

    patch, vertex, _ = item_of_thread(VERTICES)
    location = divided(ir.BATCH * ITEM_COUNT + patch).location(vertex)
    placing = [ir.store(PATCH_INDICES, [patch]), ir.store(LOCATIONS, [*location, ir.ZERO])]

    patch, primitive, is_made = item_of_thread(PRIMITIVES)
    a, b, c = divided(ir.BATCH * ITEM_COUNT + patch).primitive(primitive)
    corners = {"point": [primitive, NO_CORNER, NO_CORNER], "triangle_ccw": [a, c, b]}.get(tessellator.output, [a, b, c])
    # On a GPU, the host learns that the room was too small only afterwards. Until then, no index may lie beyond it.
    first, padding = first_of(VERTICES, patch), ir.LANE % VERTEX_COUNT
    rows = [corner if corner.is_constant else ir.clamp(first + corner, 0, VERTEX_COUNT - 1) for corner in corners]
    connecting = [ir.store(TRIANGLES, [ir.select(is_made, row, padding) for row in rows])]
    effects: dict[str, Sequence[ir.Effect]] = {
        "count": counting(vertices, primitives),
        "place": placing,
        "connect": connecting,
    }
    return [ir.Kernel(f"{name}_{tessellator.domain}", writes, exact=True) for name, writes in effects.items()]


@functools.cache
def _stitches() -> Held:
    return constant_table(stitch_table())


def _cause(factors: Tensor) -> str:
    return f"tessellating {factors.shape[1]:,} patches by factors of up to {float(factors.nan_to_num().max()):g}"


def record_tessellation(
    plan: Plan, tessellator: Tessellator, factors: Slot, site: StageSite
) -> tuple[GeneratedPrimitives, dict[str, Slot]]:
    """From `FACTORS` [views, patches, 8]: the primitives, and the `PATCH_INDICES` and `LOCATIONS` of their vertices."""
    count, place, connect = _kernels(tessellator)
    views, patches = factors.views, factors.shape[1]
    slots = {FACTORS.name: factors, STITCHES.name: plan.input(_stitches())}
    room, starts = record_counts(plan, site, count, (views, patches), slots, {}, _cause, [factors])
    sizes = {ITEM_COUNT.attr: patches, VERTEX_COUNT.attr: room.vertices}
    vertices = plan.launch(place, views, room.vertices, slots | starts, sizes)
    triangles = plan.launch(connect, views, room.primitives, slots | starts, sizes)[TRIANGLES.name]
    return GeneratedPrimitives(
        plan, triangles, room.vertices, _TOPOLOGIES.get(tessellator.output, "triangle")
    ), vertices
