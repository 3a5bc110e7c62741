"""How a texture's levels lie in one buffer, and the torch code that puts them there.

A level is [D, H, W, C] with row 0 on top. Each face of a cube has a border of one texel from its
neighbours, so that filtering crosses seams. The border's corners are the mean of the three texels there.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from diffshade import ir
from diffshade.io.cube_maps import FACE_AXES

Size = tuple[int, int, int]  # width, height, depth (or layers, or faces)


@functools.lru_cache(maxsize=1024)
def level_sizes(size: Size, shape: ir.TextureShape, count: int | None) -> tuple[tuple[int, int, int, int], ...]:
    """(first texel, width, height, depth) of `count` levels, or all down to one texel; then the total."""
    levels: list[tuple[int, int, int, int]] = []
    first, (width, height, depth), border = 0, size, 2 * (shape == "cube")
    while True:
        levels.append((first, width, height, depth))
        first += (width + border) * (height + border) * depth
        if len(levels) == count or max(width, height, depth if shape == "3d" else 1) == 1:
            return (*levels, (first, 0, 0, 0))
        width, height, depth = max(1, width // 2), max(1, height // 2), max(1, depth // 2) if shape == "3d" else depth


def halved(level: Tensor, axis: int) -> Tensor:
    """A box filter that keeps the mean, for odd sizes too."""
    length = level.shape[axis]
    half = length // 2
    if length == 1:
        return level
    if length % 2 == 0:
        return torch.add(*level.unflatten(axis, (half, 2)).unbind(axis)) * 0.5  # `mean` takes several times as long
    level = level.movedim(axis, -1)
    i = torch.arange(half, device=level.device, dtype=level.dtype)
    total = level[..., 0:-1:2] * (half - i) + level[..., 1::2] * half + level[..., 2::2] * (i + 1)
    return (total / length).movedim(-1, axis)


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)
def _bordered_cube(side: int, device: torch.device) -> Tensor:
    """For each texel of the faces with borders, the nearest texel of the faces without."""
    axes = torch.tensor(FACE_AXES, dtype=torch.float32, device=device)
    steps = (torch.arange(-1, side + 1, device=device) + 0.5) * (2 / side) - 1
    outward, across, down = (axis[:, None, None] for axis in axes.unbind(1))
    directions = (outward + across * steps[:, None] + down * steps[:, None, None]).reshape(-1, 3)
    depth, face = (directions[:, None] * axes[:, 0]).sum(-1).max(dim=1)
    place = (directions[:, None] * axes[face, 1:]).sum(-1) / depth[:, None]
    column, row = ((place + 1) * (side / 2)).long().clamp(0, side - 1).unbind(1)
    return (face * side + row) * side + column


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)
def _cube_corners(sides: tuple[int, ...], device: torch.device) -> Tensor:
    """[4, corners], in joined levels: each corner of a border, then the three texels that meet there."""
    first, corners = 0, []
    for row in (side + 2 for side in sides for _ in FACE_AXES):
        for (x, across), (y, down) in itertools.product([(0, 1), (row - 1, -1)], repeat=2):
            corners.append([first + y * row + x + step for step in (0, across, down * row, across + down * row)])
        first += row * row
    return torch.tensor(corners, device=device).T.contiguous()


def join_levels(shape: ir.TextureShape, levels: Sequence[Tensor]) -> Tensor:
    """Levels [views, D, H, W, C] as [views, texels, C]."""
    views = max(len(level) for level in levels)
    flat = [level.flatten(1, 3).expand(views, -1, -1) for level in levels]
    if shape != "cube":
        return torch.cat(flat, dim=1) if len(flat) > 1 else flat[0]
    sides, device = tuple(level.shape[-2] for level in levels), levels[0].device
    flat = [texels.index_select(1, _bordered_cube(side, device)) for texels, side in zip(flat, sides, strict=True)]
    joined, corners = torch.cat(flat, dim=1) if len(flat) > 1 else flat[0], _cube_corners(sides, device)
    meeting = joined.index_select(1, corners[1:].flatten()).unflatten(1, (3, -1))
    return joined.index_copy(1, corners[0], meeting.mean(1))


def build_levels(shape: ir.TextureShape, size: Size, count: int | None, texels: Tensor) -> Tensor:
    """The levels of `texels` [views, ..., C], joined."""
    levels = [texels.reshape(-1, *size[::-1], texels.shape[-1])]
    for _ in level_sizes(size, shape, count)[2:]:
        level = levels[-1]
        for axis in (-4, -3, -2) if shape == "3d" else (-3, -2):
            level = halved(level, axis)
        levels.append(level)
    return join_levels(shape, levels)
