"""Rewrites a program so that the ambient light and the reflections which it reads are shadowed at each point.

Shaders read those as constants: spherical harmonics and a cube map. Here a loop over `sky_samples` finds the light that
reaches the point, and stands in for the harmonics. Reflections keep their detail, and are scaled by the share of their
lobe's light that is not blocked: the ratio estimator of Heitz, Hill and McGuire, "Combining Analytic Direct
Illumination and Stochastic Shadows" (2018). The loop depends on no material, so a fit of one runs it once.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.pipeline.common.programs import Rule, rewritten, uniform, uniform_matrix
from diffshade.pipeline.common.sky_bounce import with_bounce
from diffshade.pipeline.common.sky_samples import sky_samples
from diffshade.scene.affine import Matrix, Vector

LIGHT_TEXTURE = "diffshade_SkyLight"  # a texel for each direction, then one with the mean radiance
AXES_TEXTURE = "diffshade_SkyAxes"  # three texels for each direction
SPHERES = "diffshade_SkySpheres"  # for each atlas, the middle of the sphere that its tiles show, and 1 / its radius
GAIN = "diffshade_SkyGain"  # the light's intensity, applied after the loop so that a fit of it need not repeat that
TILES_ACROSS = 12  # of an atlas, which has a tile for each direction
TILE_FILL = 0.94  # the share of a tile's width that the sphere takes; the rest keeps the filter off its neighbours
WORLD_W = 1024.0  # the clip w of casters, whose x, y and z are the world's: many keep z above -w, the near plane

_HARMONICS = ("unity_SHAr", "unity_SHAg", "unity_SHAb")  # each has the factors of x, y, z and 1
_REFLECTIONS = ("unity_SpecCube0", "unity_SpecCube1")
_LUMINANCE = (0.2126, 0.7152, 0.0722)  # ITU-R BT.709
_NORMAL_OFFSET = 1.0  # texels by which a receiver is lifted, so that it does not shadow itself
_HORIZON_WIDTH = 0.25  # in cosine: about the distance between two directions
# A lobe cos^n about the mirror direction is as wide as GGX's of alpha = sqrt(0.5 / n). These are such n, as the number
# of squarings that make them, with the mip level that Unity's shaders read for that roughness.
_LOBES = ((5, 3.1), (3, 4.1), (0, 5.6))
_NO_LIGHT = 1e-12  # keeps a ratio at 1 under a black sky
_LEAST_GAIN = 1e-6
# These stand for `_Light.hidden` until the last rewriting, which would otherwise make a second copy of the loop.
_HIDDEN = [uniform("diffshade_SkyHidden", index) for index in range(1 + len(_LOBES))]
_MATRICES = ("unity_MatrixInvV", "glstate_matrix_projection", "unity_WorldToObject")


def atlas_name(index: int) -> str:
    return f"diffshade_SkyShadows{index}"


def tile_middle(index: ir.Node) -> list[ir.Node]:
    """In the texture coordinates of an atlas."""
    row = ir.floor((index + 0.5) / TILES_ACROSS)
    return [(index - row * TILES_ACROSS + 0.5) / TILES_ACROSS, (row + 0.5) / TILES_ACROSS]


def sky_axes(index: ir.Node) -> Matrix:
    """`SkySample.axes` of a direction."""
    read = ir.TextureRead(AXES_TEXTURE, "2d", "load")
    return [ir.sample(read, [index * 3.0 + float(axis), ir.ZERO, ir.ZERO])[:3] for axis in range(3)]


class _Point(NamedTuple):
    """A point of a surface, in world space. The vectors need not have unit length."""

    position: Vector
    normal: Vector
    view: Vector  # away from the camera


class _Light(NamedTuple):
    """What reaches a point."""

    harmonics: Matrix  # for each of `_HARMONICS`
    unblocked: Vector  # for each of `_LOBES`
    # The shares of directions that the point's own object hides, whatever their light: diffuse, then for each lobe.
    hidden: Vector


def _vertex(program: ir.ShaderProgram) -> _Point:
    """The position is taken back from clip space, so that it follows whatever the vertex program does to it."""
    to_world, (x_row, y_row, z_row, w_row), to_object = map(uniform_matrix, _MATRICES)
    clip_x, clip_y, clip_z, clip_w = program.position
    is_flat = ir.detach(w_row[3]) > 0.5  # orthographic
    z = ir.select(is_flat, (clip_z - z_row[3]) / ir.select(is_flat, z_row[2], 1.0), -clip_w)
    y = (clip_y - y_row[2] * z - y_row[3]) / y_row[1]
    x = (clip_x - x_row[1] * y - x_row[2] * z - x_row[3]) / x_row[0]
    ray = [ir.select(is_flat, along, seen) for along, seen in zip((0.0, 0.0, -1.0), (x, y, z), strict=True)]
    own_normal = [ir.shader_input("attribute", "NORMAL", axis) for axis in range(3)]
    normal = _unit([ir.dot(own_normal, column[:3]) for column in ir.transpose(to_object)[:3]])
    return _Point(ir.transform(to_world[:3], [x, y, z, 1.0]), normal, ir.transform(to_world[:3], [*ray, 0.0]))


def _unit(vector: Vector) -> Vector:
    return ir.normalize(vector, least_square=1e-20)


def _visibility(point: _Point, index: ir.Node, axes: Matrix, atlas: int, texels: int) -> ir.Node:
    """1 where the casters of an atlas leave a direction free. The normal has unit length."""
    *middle, scale = (uniform(SPHERES, 4 * atlas + part) for part in range(4))
    lift = _NORMAL_OFFSET * 2 / (texels * TILE_FILL)
    offset = [(p - m) * scale + n * lift for p, m, n in zip(point.position, middle, point.normal, strict=True)]
    x, y, height = ir.transform(axes, offset)
    inside = ir.detach(x * x + y * y) < 1.0
    uv = [at + across * (0.5 * TILE_FILL / TILES_ACROSS) for at, across in zip(tile_middle(index), (x, y), strict=True)]
    lit = ir.sample(ir.TextureRead(atlas_name(atlas), "2d", "compare", slides=False), [*uv, 0.5 - 0.5 * height])[0]
    return ir.select(inside, lit, 1.0)


def _light_at(point: _Point, atlases: int, texels: int, own_atlas: int | None = None) -> _Light:
    normal, view = _unit(point.normal), _unit(point.view)
    mirror = [v - 2.0 * ir.dot(view, normal) * n for v, n in zip(view, normal, strict=True)]
    loop = ir.Loop()
    counter = loop.carry(ir.const(0))
    loop.condition, counter.next = counter < len(sky_samples()), counter + 1

    index = ir.as_float(counter)
    axes = sky_axes(index)
    light = ir.sample(ir.TextureRead(LIGHT_TEXTURE, "2d", "load"), [index, ir.ZERO, ir.ZERO])[:3]
    free = [_visibility(point._replace(normal=normal), index, axes, atlas, texels) for atlas in range(atlases)]
    visible, cosine = math.prod(free[1:], start=free[0]), ir.dot(normal, axes[2])
    facing, above = ir.maximum(cosine, 0.0), ir.saturate(0.5 + cosine / _HORIZON_WIDTH)

    def summed(term: ir.Node) -> ir.Node:
        return ir.sum_over(loop, ir.select(ir.detach(above) > 0.0, term, 0.0))  # spares half the directions all work

    # First-order harmonics with the right value and slope at the surface's own normal, which a normal map then tilts.
    # They fall to half at a right angle, as the light of an even sky does.
    harmonics = []
    for channel in light:
        half = summed(channel * (visible * facing)) * 0.5
        flux = [summed(channel * (visible * above * entry)) for entry in axes[2]]
        harmonics.append([*(f + n * (half - ir.dot(flux, normal)) for f, n in zip(flux, normal, strict=True)), half])

    powers = [ir.maximum(ir.dot(mirror, axes[2]), 0.0)]
    while len(powers) <= _LOBES[0][0]:
        powers.append(powers[-1] * powers[-1])
    weights = [powers[squarings] * (facing * ir.maximum(ir.dot(light, _LUMINANCE), 0.0)) for squarings, _ in _LOBES]
    unblocked = [(summed(w * visible) + _NO_LIGHT) / (summed(w) + _NO_LIGHT) for w in weights]
    if own_atlas is None:
        return _Light(harmonics, unblocked, [])
    lobes = [facing, *(powers[squarings] * facing for squarings, _ in _LOBES)]
    return _Light(harmonics, unblocked, [summed(w * (1.0 - free[own_atlas])) / (summed(w) + _NO_LIGHT) for w in lobes])


def _share_at(read: ir.Node, args: Sequence[ir.Node], shares: Vector) -> ir.Node:
    """Between those of the lobes, by the mip level of a read of the reflections."""
    share, level = shares[0], args[3] if read.attr[0].mode == "level" else ir.ZERO
    for (_, start), (_, end), wider in zip(_LOBES, _LOBES[1:], shares[1:], strict=False):
        share = ir.lerp(share, wider, ir.saturate((level - start) / (end - start)))
    return share


def _is_harmonic(node: ir.Node) -> bool:
    return node.op == ir.Op.INPUT and node.attr.kind == "uniform" and node.attr.name in _HARMONICS


def _rule(light: _Light, diffuse: bool, linear: bool) -> Rule:
    def rule(node: ir.Node, args: tuple[ir.Node, ...]) -> ir.Node | None:
        if diffuse and _is_harmonic(node):  # the uniform still holds the scene's least important lights
            return node + light.harmonics[_HARMONICS.index(node.attr.name)][node.attr.component] * uniform(GAIN)
        if node in _HIDDEN:
            return light.hidden[_HIDDEN.index(node)]
        if not _is_reflected_color(node):
            return None
        share = _share_at(node, args, light.unblocked)
        return ir.rebuild(node, args) * (share if linear else ir.linear_to_srgb(share))

    return rule


def _with_bounce(program: ir.ShaderProgram, diffuse: bool) -> ir.ShaderProgram:
    """Of a program that `_rule` has yet to rewrite."""
    if len(program.colors) != 1 or len(color := program.colors[0]) < 3:
        return program
    hidden, strengths, gain = {}, {}, uniform(GAIN)
    for node in ir.ordered(color[:3]):
        if diffuse and _is_harmonic(node) and node.attr.component == 3:  # the constant term
            hidden[node], strengths[node] = _HIDDEN[0], ir.ONE
        elif _is_reflected_color(node):  # the shader multiplies it by the gain
            hidden[node] = _share_at(node, node.args, _HIDDEN[1:])
            strengths[node] = 1.0 / ir.maximum(gain, _LEAST_GAIN)
    mean = ir.sample(
        ir.TextureRead(LIGHT_TEXTURE, "2d", "load"), [ir.const(float(len(sky_samples()))), ir.ZERO, ir.ZERO]
    )
    return replace(program, colors=[with_bounce(color, hidden, strengths, [entry * gain for entry in mean[:3]])])


def _reads_face(outputs: Sequence[ir.Node]) -> bool:
    return ir.shader_input("fragment", "FACE") in ir.ordered(outputs)


def _is_reflection(node: ir.Node) -> bool:
    return node.op == ir.Op.SAMPLE and node.attr[0].texture in _REFLECTIONS


def _is_reflected_color(node: ir.Node) -> bool:
    return _is_reflection(node) and node.attr[0].mode != "size" and node.attr[1] != 3


@lru_cache(maxsize=1024)
def takes_sky_shadows(program: ir.ShaderProgram, diffuse: bool) -> bool:
    """Whether it reads the sky's light, and not before a tessellation or geometry stage, where no position is final."""

    def reads_sky(roots: Iterable[ir.Node]) -> bool:
        return any(_is_reflection(node) or (diffuse and _is_harmonic(node)) for node in ir.ordered(roots))

    return reads_sky(program.roots) and not reads_sky(node for stage in program.stages for node in stage.inputs)


@lru_cache(maxsize=256)
def with_sky_shadows(
    program: ir.ShaderProgram, atlases: int, texels: int, diffuse: bool, linear: bool, own_atlas: int | None
) -> ir.ShaderProgram:
    """For so many atlases, with tiles `texels` wide. Without `diffuse` the harmonics are left alone.

    `own_atlas` is one whose casters look like the receiver, so that the light which they bounce can be estimated.
    """
    vertex = _vertex(program)
    varyings = {f"DIFFSHADE_SKY_{name.upper()}": nodes for name, nodes in vertex._asdict().items()}
    pixel = _Point(*([ir.shader_input("varying", name, axis) for axis in range(3)] for name in varyings))
    if _reads_face([channel for color in program.colors for channel in color]):  # it turns its normals on back faces
        pixel = pixel._replace(normal=[entry * ir.shader_input("fragment", "FACE") for entry in pixel.normal])
    uniforms = dict.fromkeys(_MATRICES, ir.Uniform(4, 4)) | {SPHERES: ir.Uniform(1, 4, atlases), GAIN: ir.Uniform()}
    textures: dict[str, ir.TextureShape] = dict.fromkeys(
        (LIGHT_TEXTURE, AXES_TEXTURE, *map(atlas_name, range(atlases))), "2d"
    )
    by_vertex = rewritten(program, _rule(_light_at(vertex, atlases, texels), diffuse, linear), uniforms, textures)
    light = _light_at(pixel, atlases, texels, own_atlas if linear else None)
    lit = _with_bounce(program, diffuse) if light.hidden else program
    by_pixel = rewritten(lit, _rule(light, diffuse, linear), uniforms, textures)
    return replace(
        by_pixel, stages=program.stages, position=by_vertex.position, varyings={**by_vertex.varyings, **varyings}
    )


@lru_cache(maxsize=256)
def into_tile(program: ir.ShaderProgram) -> ir.ShaderProgram:
    """A caster whose clip space is the world, drawn into the tile of the direction `diffshade_SkyTile`."""
    *middle, scale = (uniform(SPHERES, part) for part in range(4))
    index = ir.detach(uniform("diffshade_SkyTile"))
    offset = [
        (p * (WORLD_W / program.position[3]) - m) * scale for p, m in zip(program.position[:3], middle, strict=True)
    ]
    *across, height = ir.transform(sky_axes(index), offset)
    xy = [
        2.0 * at - 1.0 + part * (TILE_FILL / TILES_ACROSS) for at, part in zip(tile_middle(index), across, strict=True)
    ]
    return replace(
        program,
        position=[*xy, -height, ir.ONE],
        uniforms={**program.uniforms, SPHERES: ir.Uniform(1, 4), "diffshade_SkyTile": ir.Uniform()},
        textures={**program.textures, AXES_TEXTURE: "2d"},
    )
