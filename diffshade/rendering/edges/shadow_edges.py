"""The derivative of a shadow's edge, which moves with the caster, the light and the receiver."""

from __future__ import annotations

from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.rendering.edges.shadow_contacts import contact_drift
from diffshade.rendering.edges.shadow_crowds import is_crowded
from diffshade.rendering.edges.shadow_taps import Taps, motion_of, moved_edges
from diffshade.rendering.texture.sampling import TextureCode, light_of

_SINGULAR = 1e-30  # a map from screen to texture with a smaller determinant has no inverse in float32
_EDGE_ON = 0.01  # about the cosine between a surface and a light below which a shadow's drift is damped
_WIDEST_STEP = 16.0  # texels; a wider difference could reach into another tile of an atlas
_BISECTIONS = 4  # the last reads within a texel of the edge


def _after_a_loop(nodes: ir.Vector) -> bool:
    """Whether the user's loops feed `nodes`. They may still be under construction, so only operands are followed."""
    pending, seen = list(nodes), set(nodes)
    for node in pending:
        if node.op == ir.Op.CARRY and node.attr.location:
            return True
        pending += [arg for arg in node.args if arg not in seen]
        seen.update(node.args)
    return False


class _Caster(NamedTuple):
    """A shadowed tap, if there is any."""

    row: ir.Node
    compared: ir.Node  # the depth that failed the comparison

    def unless_shadowed(self, taps: Taps, compared: ir.Node) -> _Caster:
        """The last of `taps` that is shadowed, or else this one."""
        caster = self
        for row, _, lit in taps:
            caster = _Caster(*ir.select_each(ir.equal(lit, 0.0), [row, compared], caster))
        return caster


def _against_outline(texture: TextureCode, place: ir.Vector, caster: _Caster) -> ir.Vector:
    """`place`, with its derivative relative to an outline, which moves with whatever a shadowed tap shows."""
    if not texture.sampler.moving:
        return place
    motion = motion_of(texture, caster.row)
    return [p - ir.tangent_only(m) / side for p, m, side in zip(place, motion, texture.size(), strict=False)]


def _drift(
    texture: TextureCode, place: ir.Vector, depth: ir.Node, caster: _Caster, slack: ir.Scalar = 0.0
) -> list[ir.Node]:
    """How a pixel moves in the map relative to the edge near it, tangent-only."""
    is_contact, at_contact = contact_drift(texture, place, depth, *caster, slack)
    return [*map(ir.tangent_only, ir.select_each(is_contact, at_contact, _against_outline(texture, place, caster)))]


def _edge_along(
    texture: TextureCode, read: ir.TextureRead, middle: ir.Vector, step: ir.Vector
) -> tuple[ir.Node, _Caster]:
    """How the light changes over a step about `middle`, each (u, v, depth); and the caster nearest to the edge."""
    reads: list[tuple[Taps, ir.Node]] = []

    def light_at(share: ir.Node) -> ir.Node:
        *place, depth = (x + by * share for x, by in zip(middle, step, strict=True))
        reads.append((texture.lit_taps(place, ir.const(0), depth, read.offset), depth))
        return light_of(reads[-1][0])

    start, end = light_at(ir.const(-0.5)), light_at(ir.const(0.5))
    change, halfway, share = end - start, (start + end) * 0.5, ir.ZERO
    for halving in range(_BISECTIONS):
        share += ir.select((light_at(share) - halfway) * change > 0.0, -0.25, 0.25) / 2.0**halving
    caster = _Caster(reads[0][0][0][0], middle[2])
    for taps, depth in reads:
        caster = caster.unless_shadowed(taps, depth)
    return change, caster


def _over_determinant(ux: ir.Node, vx: ir.Node, uy: ir.Node, vy: ir.Node) -> ir.Node:
    """1 over the determinant of d(uv)/d(xy), damped where the light sees the receiver edge-on."""
    least = ir.maximum((ux * ux + vx * vx + uy * uy + vy * vy) * _EDGE_ON, _SINGULAR)
    ratio = (ux * vy - uy * vx) / least
    return ratio / (ratio * ratio + 1.0) / least


def _across_pixel(texture: TextureCode, read: ir.TextureRead, operands: ir.Vector) -> ir.Node:
    """Zero, with the derivative of a 2D comparison that cannot ask the neighbouring pixels for theirs.

    It compares again at the pixel's four sides, on the receiver's plane. Those differences find every edge that crosses
    the pixel, where the filter's slope finds only one that passes within a texel of its centre.
    """
    steps = [[ir.detach(ir.screen_derivative(operand, axis)) for operand in operands] for axis in (0, 1)]
    (ux, vx, _), (uy, vy, _) = steps
    scale, total = _over_determinant(ux, vx, uy, vy), ir.ZERO
    for step, to_screen in zip(steps, ([vy, -uy], [-vx, ux]), strict=True):
        texels = ir.length([part * side for part, side in zip(step[:2], texture.size(), strict=False)])
        share = _WIDEST_STEP / ir.maximum(texels, _WIDEST_STEP)
        # Within one texel, a change of depth would only find where the receiver cuts that texel's flat top.
        step = [*step[:2], step[2] * ir.saturate(texels - 1.0)]
        change, caster = _edge_along(texture, read, [ir.detach(x) for x in operands], [by * share for by in step])
        drift = _drift(texture, operands[:2], operands[2], caster)
        total += ir.select(ir.not_equal(change, 0.0), ir.dot(drift, to_screen) * (scale * change / share), 0.0)
    return ir.tangent_only(total)


def read_with_edges(texture: TextureCode, read: ir.TextureRead, operands: ir.Vector, in_pixel: bool) -> list[ir.Node]:
    """As `TextureCode.read`, but a comparison's result is a pattern that slides over the screen.

    The filter's own slope is right only on average over many edges, unless a texel of the map is wider than a pixel.
    It serves where edges are too crowded to slide, in vertex programs, and in and after the user's loops.
    """
    if read.mode != "compare" or texture.sampler.constant is not None:
        return texture.read(read, operands, in_pixel)
    (place, layer, _), depth = texture.locate(operands[:-1]), operands[-1]
    taps = texture.lit_taps(place, layer, depth, read.offset)
    light = light_of(taps)
    if not in_pixel or (read.slides and _after_a_loop(operands)):
        return [light + moved_edges(texture, taps, depth, ir.FALSE)] * 4
    (ux, vx), (uy, vy) = ([ir.detach(ir.screen_derivative(p, axis)) for p in place] for axis in (0, 1))
    texels = ir.maximum(ir.length([ux, vx]), ir.length([uy, vy])) * texture.size()[0]  # that a pixel spans
    crowded = is_crowded(texture, place, layer, texels)
    if read.slides:
        caster = _Caster(taps[0][0], depth).unless_shadowed(taps, depth)
        # From the drift in the map to one on the screen, through the inverse of d(uv)/d(xy).
        scale = -_over_determinant(ux, vx, uy, vy)
        drift = [part * scale for part in _drift(texture, place, depth, caster, texels)]
        # In a crowd the pattern is blank, so that no edge is found in it.
        sliding = ir.sliding(ir.select(crowded, 1.0, light), ir.dot(drift, [vy, -uy]), ir.dot(drift, [-vx, ux]))
    else:
        sliding = ir.detach(light) + _across_pixel(texture, read, operands)
    return [ir.select(crowded, light, sliding) + moved_edges(texture, taps, depth, ~crowded)] * 4
