"""Filters on six pictures of a cube map: diffuse harmonics, and reflections by roughness. Each is a sparse matrix.

Reflections are prefiltered as in Karis, "Real Shading in Unreal Engine 4" (2013), with the filtered importance
sampling of Colbert and Křivánek, "GPU-Based Importance Sampling" (GPU Gems 3, 2007).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np
import torch

from diffshade import torch_compat
from diffshade.compiler import ir
from diffshade.pipeline.common import harmonics
from diffshade.pipeline.common.cameras import CUBE_FACES
from diffshade.pipeline.common.sparse import SparseMatrix
from diffshade.rendering import BoundTexture
from diffshade.rendering.texture.cubes import FACES, CubeLevel, record_borders, record_faces
from diffshade.rendering.texture.mipmaps import plain_levels, record_levels
from diffshade.rendering.texture.textures import Sampler
from diffshade.runtime import Plan, Slot
from diffshade.runtime.autodiff.kernels import padded
from diffshade.scene import affine
from diffshade.scene.cube_maps import face_directions

ROUGHEST_LEVEL = 6  # UNITY_SPECCUBE_LOD_STEPS
_HARMONICS_SIZE = 32  # second-order harmonics see nothing finer
_BRIGHTEST = 65504.0  # that a half-float cube map holds
# Texels a side, of the box-filtered copies that lobes read. A level reads none finer than twice its own, or than 16.
_COARSEST_COPY, _FINEST_COPY = 4, 16
_MOST_SAMPLES = 1024  # of a lobe
_OFF_AXIS = (0.31, 0.9, 0.17)  # any direction that no texel's centre lies along


def _face_axes() -> torch.Tensor:
    """[6, 3, 3]: the columns are each face's right, up and forward."""
    return torch.tensor([affine.euler(angles) for angles in CUBE_FACES], dtype=torch.float64, device="cpu").round()


def _directions(size: int) -> torch.Tensor:
    return face_directions(size).to("cpu", torch.float64).reshape(-1, 3)


def _texel_at(directions: torch.Tensor, size: torch.Tensor) -> torch.Tensor:
    axes = _face_axes()
    face = (directions @ axes[:, :, 2].T).argmax(-1)
    x, y, z = ((directions * axes[face, :, axis]).sum(-1) for axis in range(3))
    column, row = (((t / z + 1) * (size / 2)).long().minimum(size - 1) for t in (x, -y))
    return (face * size + row) * size + column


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
        directions = _directions(size := min(_HARMONICS_SIZE, full)).numpy()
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


def _lobe_samples(level: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Directions [K, 3] spread over the GGX lobe about +Z, and the solid angle [K] that each stands for."""
    count, alpha = min(4 << 2 * level, _MOST_SAMPLES), roughness_at(level) ** 2
    index = torch.arange(count, dtype=torch.float64, device="cpu")
    share = (index + 0.5) / count
    half = torch.atan(alpha * torch.sqrt(share / (1 - share)))
    tilt, turn = 2 * half, index * affine.GOLDEN_ANGLE
    directions = torch.stack([tilt.sin() * turn.cos(), tilt.sin() * turn.sin(), tilt.cos()], -1)
    solid_angles = 4 * math.pi * (half.cos() ** 2 * (alpha**2 - 1) + 1) ** 2 / (alpha**2 * count)
    return directions[tilt < math.pi / 2], solid_angles[tilt < math.pi / 2]


def _lobe_taps(level: int, full: int) -> tuple[np.ndarray, np.ndarray]:
    """For each texel of a level, those [texels, K] of the copies that it reads; and their weights [K].

    Each sample reads a copy whose texels are as large as its solid angle, so that a small sun leaves no speckles.
    """
    local, solid_angles = _lobe_samples(level)
    finest = max(full >> (level - 1), _FINEST_COPY)
    copies = [(side, first) for side, first in _copies(full, _COARSEST_COPY).items() if 0 < side <= finest]
    sizes, firsts = torch.tensor(copies, device="cpu").T
    copy = (4 * math.pi / (FACES * sizes**2) < solid_angles[:, None]).sum(-1).clamp(max=len(sizes) - 1)
    normal = _directions(max(1, full >> level))
    tangent = torch.nn.functional.normalize(normal.cross(normal.new_tensor([_OFF_AXIS]), dim=-1), dim=-1)
    directions = local @ torch.stack([tangent, normal.cross(tangent, dim=-1), normal], -2)
    return (_texel_at(directions, sizes[copy]) + firsts[copy]).numpy(), (local[:, 2] / local[:, 2].sum()).numpy()


def _blurred_levels(full: int) -> range:
    return range(1, min(ROUGHEST_LEVEL + 1, full.bit_length()))


@lru_cache(maxsize=4)
def _lobes(full: int, dtype: torch.dtype) -> SparseMatrix:
    """From the copies to all levels but the first."""
    with torch_compat.outside_transforms():
        return SparseMatrix([_lobe_taps(level, full) for level in _blurred_levels(full)], dtype)


def by_roughness(plan: Plan, faces: Sequence[Slot]) -> BoundTexture:
    """A reflection probe, whose mip levels are blurred by ever wider lobes."""
    copies = _record_copies(plan, faces, _COARSEST_COPY, _finite)
    blurred = _lobes(full := faces[0].shape[-2], plan.dtype).times(plan, copies)
    levels, first = [CubeLevel(copies, 0, full)], 0
    for side in (full >> level for level in _blurred_levels(full)):
        levels.append(CubeLevel(blurred, first, side))
        first += FACES * side * side
    sampler = Sampler("cube", "trilinear", mipmaps=True)
    return BoundTexture(sampler, record_borders(plan, levels), (full, full, FACES), len(levels))
