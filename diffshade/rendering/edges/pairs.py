"""Pairs of neighbouring pixels, between which the kernels of `edges` and `draw_edges` look for what moves.

Where a step in colour between pixels a and b moves towards b by ds, the picture gains
ds * (colour of a - colour of b), half in each. Summed over horizontal and vertical pairs, that is
the flux through the whole edge. These kernels have the value zero and run only as derivatives.

This is the boundary term of Li et al., "Differentiable Monte Carlo Ray Tracing through Edge Sampling" (2018), with
one sample wherever an edge passes between two pixel centres.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized
from diffshade.rendering.edges.encoding import chord_over_tangent, is_large
from diffshade.rendering.fragment.merger import DEPTH_TOLERANCE
from diffshade.rendering.geometry.charts import continuous
from diffshade.rendering.raster.triangles import HEIGHT, WIDTH, screen_point
from diffshade.rendering.targets import VisibleSurface, attachment_buffer
from diffshade.runtime import Plan, Slot

CORRECTION = ir.Buffer("correction", 4)
_LEAST_ANGLE = 0.1  # of two planes' summed depth slopes: more nearly parallel ones count as coplanar
_FLAT = 1e-12  # depth slopes below this are rounding


class Pair:
    """A `pixel` of a view as a, with its lower neighbour as b if `vertical`, and else its right one.

    `is_encoded` says that the colours end up as sRGB, after each square of `samples` a side has been averaged.
    """

    def __init__(self, is_encoded: bool, pixel: ir.Node = ir.LANE, vertical: ir.Node = ir.FALSE) -> None:
        self._is_encoded, self._pixel, self.vertical = is_encoded, pixel, vertical
        self._row = pixel / WIDTH
        self._column = pixel - self._row * WIDTH
        self.exists = self.inside(1)
        self.rows = self.a, self.b = self.at(0), self.at(1)

    @staticmethod
    def both(is_encoded: bool) -> list[Pair]:
        """Those of the thread's pixel. They share much of their work, and each knows its direction beforehand."""
        return [Pair(is_encoded, ir.LANE, vertical) for vertical in (ir.FALSE, ir.TRUE)]

    @staticmethod
    def numbered(is_encoded: bool, number: ir.Node) -> Pair:
        """Pixel p has the pairs 2p and 2p + 1, in the order of `both`."""
        return Pair(is_encoded, number >> 1, ir.equal(number & 1, 1))

    def _place(self, along: int, across: int) -> tuple[ir.Node, ir.Node]:
        return self._column + ir.select(self.vertical, across, along), self._row + ir.select(
            self.vertical, along, across
        )

    def inside(self, along: int, across: int = 0) -> ir.Node:
        column, row = self._place(along, across)
        axes = ((column, self._column, WIDTH), (row, self._row, HEIGHT))
        return ir.all_of((place >= 0) & (place < size) for place, own, size in axes if place is not own)

    def at(self, along: int, across: int = 0) -> ir.Node:
        """The buffer row of the pixel so many steps from a, held inside the picture."""
        own = ir.THREAD if self._pixel is ir.LANE else ir.BATCH * HEIGHT * WIDTH + self._pixel
        column, row = self._clamped(along, across)
        return own + (row - self._row) * WIDTH + (column - self._column) if along or across else own

    def _clamped(self, along: int, across: int = 0) -> list[ir.Node]:
        axes = zip(self._place(along, across), (self._column, self._row), (WIDTH, HEIGHT), strict=True)
        return [own if place is own else ir.clamp(place, 0, size - 1) for place, own, size in axes]

    def centre(self, along: int) -> tuple[ir.Node, ir.Node]:
        return screen_point(*self._place(along, 0))

    def towards_b(self, vector: Sequence[ir.Node]) -> ir.Node:
        """The component of a screen vector, whose y is upwards."""
        return ir.select(self.vertical, -vector[1], vector[0])

    def gains(self, where: ir.Node, in_a: ir.Vector, in_b: ir.Vector) -> list[ir.Effect]:
        """Adds half of each colour, tangent-only, to its pixel."""
        return [
            ir.accumulate(
                CORRECTION,
                [channel * (weight * 0.5) for channel, weight in zip(color, self._weights(side), strict=True)],
                self.rows[side],
                self.exists & where,
            )
            for side, color in enumerate((in_a, in_b))
        ]

    def _weights(self, side: int) -> list[ir.Node]:
        """For each channel, what corrects the slope of the encoding when one sample takes its neighbour's colour."""
        if not self._is_encoded:
            return [ir.ONE] * 4
        colors, samples = attachment_buffer("color"), ir.parameter("samples")
        own, other = (fixed_row(colors, self.rows[which])[:3] for which in (side, 1 - side))
        column, row = self._clamped(side)
        # The encoding applies to the mean of the square of samples that this one lies in.
        first = (ir.BATCH * HEIGHT + row - row % samples) * WIDTH + column - column % samples
        resolve = ir.Loop()
        count = resolve.carry(ir.const(0))
        resolve.condition, count.next = count < samples * samples, count + 1
        sample = fixed_row(colors, first + count / samples * WIDTH + count % samples)[:3]
        means = [ir.sum_over(resolve, channel) / ir.as_float(samples * samples) for channel in sample]
        steps = [b - a for a, b in zip(own, other, strict=True)]
        matters, weights = ir.any_of(map(is_large, own, steps)), []
        for mean, step, end in zip(means, steps, other, strict=True):
            # An edge flips about a row of a pixel's samples at once, or all that are left to flip.
            change = ir.select(
                abs(end - mean) * ir.as_float(samples) < abs(step), end - mean, step / ir.as_float(samples)
            )
            weights.append(ir.select(matters, chord_over_tangent(mean, change), 1.0))
        return [*weights, ir.ONE]

    def outline(self, sums: ir.Buffer) -> tuple[ir.Node, ir.Node]:
        """From sums of motion and weight over layers: whether a layer ends between a and b, and how its end shifts."""
        *motion, weight = (ir.load(sums, self.a, i) - ir.load(sums, self.b, i) for i in range(3))
        return ir.not_equal(weight, 0.0), self.towards_b(motion) / ir.detach(weight)

    def on_one_chart(self) -> ir.Node:
        a, b = map(VisibleSurface.at, self.rows)
        return ir.equal(a.draw, b.draw) & ir.equal(a.occluder, b.occluder) & continuous(a.label, b.label)


def and_then(first: ir.Node, second: ir.Node) -> ir.Node:
    """`first & second`, with `second`, and what it shares with the work that this guards, only where `first` holds."""
    return first & ir.not_equal(ir.select(first, ir.cast(second, ir.Type.INT), 0), 0)


def fixed_row(buffer: ir.Buffer, row: ir.Node) -> list[ir.Node]:
    return [ir.detach(value) for value in ir.load_row(buffer, row)]


def color_at(row: ir.Node) -> list[ir.Node]:
    return fixed_row(attachment_buffer("color"), row)


def _limited_slope(first: ir.Node, middle: ir.Node, last: ir.Node) -> ir.Node:
    """The minmod limiter (Roe 1986): the lesser of two differences, or 0 if their signs differ."""
    one, other = middle - first, last - middle
    return ir.maximum(ir.minimum(one, other), ir.minimum(ir.maximum(one, other), 0.0))


class ColorStep:
    """The colour at a less that at b, without the part that is `explained` otherwise. `color_at` reads a row."""

    def __init__(
        self, pair: Pair, explained: ir.Vector = (ir.ZERO,) * 4, color_at: Callable[[ir.Node], ir.Vector] = color_at
    ) -> None:
        colors = [color_at(pair.at(along)) for along in range(-2, 4)]
        self.drop = [a - b - part for a, b, part in zip(colors[2], colors[3], explained, strict=True)]
        # At a and at b, the change in a step towards b: the lesser of the two on that pixel's own side.
        self.slopes = [list(map(_limited_slope, *side)) for side in (colors[:3], colors[3:])]
        # With each colour continued to the midpoint.
        self.height = [drop + (a + b) * 0.5 for drop, a, b in zip(self.drop, *self.slopes, strict=True)]


class Surfaces:
    """The opaque surfaces at a and b, as planes in depth."""

    def __init__(self, pair: Pair, depth_planes: Sequence[ir.Vector] = ()) -> None:
        self._pair = pair
        self.depth_planes = depth_planes = depth_planes or [
            ir.load_row(attachment_buffer("depth_plane"), row) for row in pair.rows
        ]
        self.depths = [depth_plane[0] for depth_plane in depth_planes]
        self.slopes = [[ir.detach(part) for part in depth_plane[1:]] for depth_plane in depth_planes]
        # How far a's plane lies behind b's, at a and at b.
        self.gaps = [ir.detach(self.depths[0] - self.depths[1]) + pair.towards_b(s) for s in reversed(self.slopes)]
        self.steepness = ir.total(abs(part) for slope in self.slopes for part in slope)
        self.close = self.meet(self.steepness + 4 * DEPTH_TOLERANCE)
        self.smooth = pair.on_one_chart() & self.close

    def intersection(self) -> tuple[ir.Node, ir.Node]:
        """Whether the planes cut through each other between a and b, and how that line shifts."""
        angle = [a - b for a, b in zip(*self.slopes, strict=True)]
        found = self.meet(2 * DEPTH_TOLERANCE) & (ir.total(map(abs, angle)) > self.steepness * _LEAST_ANGLE + _FLAT)
        return found, (self.depths[1] - self.depths[0]) * (self._pair.towards_b(angle) / ir.dot(angle, angle))

    def meet(self, tolerance: ir.Scalar) -> ir.Node:
        return (ir.minimum(*self.gaps) <= tolerance) & (-ir.maximum(*self.gaps) <= tolerance)


@memoized
def _sum_kernel() -> ir.Kernel:
    parts = zip(ir.load_row(ir.Buffer("plain", 4), ir.THREAD), ir.load_row(CORRECTION, ir.THREAD), strict=True)
    return ir.Kernel("corrected", [ir.store(ir.Buffer("corrected", 4), [a + b for a, b in parts])])


def corrected(
    plan: Plan,
    color: Slot,
    kernel: ir.Kernel,
    slots: dict[str, Slot],
    parameters: dict[str, int],
    lanes: int | None = None,
) -> Slot:
    """`color` with the derivatives of the gains of a kernel over pixels, or over so many `lanes`."""
    views, height, width, _ = color.shape
    size = {"height": height, "width": width} | parameters
    (correction,) = plan.launch(kernel, views, lanes or height * width, slots, size, (height, width)).values()
    parts = {"plain": color, "correction": correction}
    return plan.launch(_sum_kernel(), views, height * width, parts, rows=(height, width), same_as=color)["corrected"]
