"""Filters on six pictures of a cube map: diffuse harmonics, and reflections by roughness.

Reflections are prefiltered as in Karis, "Real Shading in Unreal Engine 4" (2013), with the filtered importance
sampling of Colbert and Křivánek, "GPU-Based Importance Sampling" (GPU Gems 3, 2007).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import torch

from diffshade import torch_compat
from diffshade.compiler import ir
from diffshade.compiler.cache import stored
from diffshade.pipeline.common import harmonics
from diffshade.pipeline.common.sparse import SparseMatrix
from diffshade.rendering import BoundTexture
from diffshade.rendering.texture.cubes import FACES, CubeFace, CubeLevel, axes_of, record_borders, record_faces
from diffshade.rendering.texture.mipmaps import plain_levels, record_levels
from diffshade.rendering.texture.textures import Sampler
from diffshade.runtime import Held, Plan, Slot
from diffshade.runtime.autodiff.kernels import padded
from diffshade.runtime.geometry import in_view, view_steps
from diffshade.runtime.plan import constant_table
from diffshade.scene import affine
from diffshade.scene.cube_maps import face_directions

ROUGHEST_LEVEL = 6  # UNITY_SPECCUBE_LOD_STEPS
_HARMONICS_SIZE = 32  # second-order harmonics see nothing finer
_BRIGHTEST = 65504.0  # that a half-float cube map holds
# Texels a side, of the box-filtered copies that lobes read. A level reads none finer than twice its own, or than 16.
_COARSEST_COPY, _FINEST_COPY = 4, 16
_MOST_SAMPLES = 1024  # of a lobe
_SAMPLES_PER_THREAD = 32
_SAMPLES, _SOURCES = ir.Buffer("samples", 4), ir.Buffer("sources", 2, ir.Type.INT)  # see `_lobe_samples`
_OFF_AXIS = (0.31, 0.9, 0.17)  # any direction that no texel's centre lies along


def _finite(channel: ir.Node) -> ir.Node:
    """So that a filter cannot spread NaN."""
    return ir.select(ir.is_finite(channel), channel, ir.select(channel > 0.0, _BRIGHTEST, 0.0))


def _decoded(channel: ir.Node) -> ir.Node:
    return ir.srgb_to_linear(ir.maximum(_finite(channel), 0.0))


def _copies(full: int, coarsest: int) -> dict[int, int]:
    """By its side, the first texel of a cube and of each copy that has been halved."""
    levels = plain_levels((full, full, FACES), "cube", (full // coarsest).bit_length())
    return {side: first for first, side, *_ in levels}  # under the side 0 is the total


def _record_copies(plan: Plan, faces: Sequence[Slot], coarsest: int, convert: Callable[[ir.Node], ir.Node]) -> Slot:
    firsts = _copies(full := faces[0].shape[-2], coarsest)
    texels = record_faces(plan, faces, firsts[0], convert)
    return record_levels(plan, texels, "array", (full, full, FACES), len(firsts) - 1)


@lru_cache(maxsize=8)
def _harmonic_weights(full: int, dtype: torch.dtype) -> SparseMatrix:
    with torch_compat.outside_transforms():
        directions = face_directions(size := min(_HARMONICS_SIZE, full)).cpu().double().view(-1, 3).numpy()
    solid_angle = abs(directions).max(-1) ** 3
    weights = np.stack(harmonics.clamped_cosine(list(directions.T))) * (solid_angle * (4 / solid_angle.sum()))
    texels = _copies(full, size)[size] + np.arange(len(directions))
    return SparseMatrix([(np.broadcast_to(texels, weights.shape), weights)], dtype)


@cache
def _by_channel_kernel() -> ir.Kernel:
    rows = [ir.load_row(ir.Buffer("rows", 4), ir.BATCH * harmonics.COUNT + row) for row in range(harmonics.COUNT)]
    numbers = [number for channel in ir.transpose(rows)[:3] for number in channel]
    numbers += [ir.ZERO] * (padded(len(numbers)) - len(numbers))
    return ir.Kernel("harmonics", [ir.store(ir.Buffer("harmonics", len(numbers)), numbers)])


def diffuse_harmonics(plan: Plan, faces: Sequence[Slot], decode: bool) -> Slot:
    """A block of nine coefficients each for red, green and blue, from faces that are linear or to `decode`."""
    full = faces[0].shape[-2]
    copies = _record_copies(plan, faces, min(_HARMONICS_SIZE, full), _decoded if decode else _finite)
    rows = _harmonic_weights(full, plan.dtype).times(plan, copies)
    return plan.launch(_by_channel_kernel(), rows.views, 1, {"rows": rows})["harmonics"]


def roughness_at(level: int) -> float:
    """The perceptual roughness p for which Unity's shaders read this level: level = 6 p (1.7 - 0.7 p)."""
    return (1.7 - math.sqrt(1.7**2 - 2.8 * min(level / ROUGHEST_LEVEL, 1))) / 1.4


def _lobe_samples(level: int, full: int) -> tuple[np.ndarray, np.ndarray]:
    """Directions spread over the GGX lobe about +Z, with weights [K, 4]; and the side and first texel of a copy [K, 2].

    Each sample reads a copy whose texels are as large as its solid angle, so that a small sun leaves no speckles.
    """
    count, alpha = min(4 << 2 * level, _MOST_SAMPLES), roughness_at(level) ** 2
    share = (np.arange(count) + 0.5) / count
    half = np.arctan(alpha * np.sqrt(share / (1 - share)))
    half = half[half < math.pi / 4]  # the others are mirrored to below the horizon
    tilt, turn = 2 * half, np.arange(len(half)) * affine.GOLDEN_ANGLE
    directions = [np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)]
    solid_angles = 4 * math.pi * (np.cos(half) ** 2 * (alpha**2 - 1) + 1) ** 2 / (alpha**2 * count)
    finest = max(full >> (level - 1), _FINEST_COPY)
    copies = np.array([(side, first) for side, first in _copies(full, _COARSEST_COPY).items() if 0 < side <= finest])
    chosen = (4 * math.pi / (FACES * copies[:, 0] ** 2) < solid_angles[:, None]).sum(-1).clip(max=len(copies) - 1)
    return np.stack([*directions, directions[2] / directions[2].sum()], 1), copies[chosen]


@cache
@stored
def _lobe_kernel() -> ir.Kernel:
    """For each texel of a level, and each part of its samples. Exact, so that all devices read the same texels."""
    side, parts, copies = ir.parameter("side"), ir.parameter("texel_parts"), ir.Buffer("copies", 4)
    texel = ir.LANE / parts
    line = texel / side
    steps = [(ir.as_float(at) * 2.0 + 1.0) / ir.as_float(side) - 1.0 for at in (texel - line * side, line % side)]
    axes = [[ir.as_float(part) for part in axis] for axis in axes_of(line / side)]
    normal = _unit(ir.transform(ir.transpose(axes), [1.0, *steps]))
    tangent = _unit(ir.cross(normal, [ir.const(part) for part in _OFF_AXIS]))

    # Turn each sample about the normal, and read the nearest texel of its copy.
    loop = ir.Loop()
    sample = loop.carry(ir.parameter("first_sample") + ir.LANE - texel * parts)
    loop.condition, sample.next = sample < ir.parameter("end_sample"), sample + parts
    (*local, weight), (size, first) = ir.load_row(_SAMPLES, sample), ir.load_row(_SOURCES, sample)
    face = CubeFace(ir.transform(ir.transpose([tangent, ir.cross(normal, tangent), normal]), local))
    shares = face.uv[0], 1.0 - face.uv[1]
    column, row = (ir.minimum(ir.cast(share * ir.as_float(size), ir.Type.INT), size - 1) for share in shares)
    color = ir.load_row(copies, in_view(copies, first + (face.index * size + row) * size + column))
    place = ir.BATCH * ir.parameter("part_count") + ir.parameter("first_part") + ir.LANE
    sums = [ir.sum_over(loop, channel * weight) for channel in color]
    return ir.Kernel("lobes", [ir.store(ir.Buffer("parts", 4), sums, place)], exact=True)


def _unit(vector: ir.Vector) -> list[ir.Node]:
    """Without a reciprocal square root, which devices round in their own ways."""
    return [part / ir.length(vector) for part in vector]


class _Lobes(NamedTuple):
    """The work of all levels but the first."""

    tables: dict[str, Held]
    launches: list[dict[str, int]]  # the parameters of each level
    summing: SparseMatrix  # from the parts to the texels


@cache
def _lobes(full: int, dtype: torch.dtype) -> _Lobes:
    levels = [_lobe_samples(level, full) for level in range(1, min(ROUGHEST_LEVEL + 1, full.bit_length()))]
    launches, blocks, sample, part = [], [], 0, 0
    for level, (samples, _) in enumerate(levels, 1):
        side, parts = full >> level, -(-len(samples) // _SAMPLES_PER_THREAD)
        own = {"side": side, "texel_parts": parts, "first_part": part}
        launches.append(own | {"first_sample": sample, "end_sample": sample + len(samples)})
        blocks.append((part + np.arange(FACES * side * side * parts).reshape(-1, parts), np.array(1.0)))
        sample, part = sample + len(samples), part + blocks[-1][0].size
    samples, sources = map(np.concatenate, zip(*levels, strict=True))
    tables = {_SAMPLES.name: constant_table(samples, dtype), _SOURCES.name: constant_table(sources)}
    return _Lobes(tables, [sizes | {"part_count": part} for sizes in launches], SparseMatrix(blocks, dtype))


def by_roughness(plan: Plan, faces: Sequence[Slot]) -> BoundTexture:
    """A reflection probe, whose mip levels are blurred by ever wider lobes."""
    copies, full = _record_copies(plan, faces, _COARSEST_COPY, _finite), faces[0].shape[-2]
    (tables, launches, summing), views = _lobes(full, plan.dtype), copies.views
    slots = {name: plan.input(table) for name, table in tables.items()} | {"copies": copies}
    parts = {"parts": Slot(4, views, shape=(views, launches[0]["part_count"], 4))}
    for sizes in launches:
        lanes = FACES * sizes["side"] ** 2 * sizes["texel_parts"]
        plan.launch(_lobe_kernel(), views, lanes, slots, sizes | view_steps(slots), outputs=parts)
    blurred, levels, first = summing.times(plan, parts["parts"]), [CubeLevel(copies, 0, full)], 0
    for side in (sizes["side"] for sizes in launches):
        levels.append(CubeLevel(blurred, first, side))
        first += FACES * side * side
    sampler = Sampler("cube", "trilinear", mipmaps=True)
    return BoundTexture(sampler, record_borders(plan, levels), (full, full, FACES), len(levels))
