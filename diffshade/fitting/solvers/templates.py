"""Guesses where a camera stood, by comparing a picture with views of the meshes from all around.

Both are scaled and centred by the moments of their silhouettes, which leaves the direction and the roll to search.
A view scores by its silhouette, and by how well its normals explain the picture's brightness under some distant light.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from diffshade.fitting.diagnostics.silhouettes import world_normals
from diffshade.fitting.parameters.space import Array
from diffshade.scene import Camera, PerView, Scene
from diffshade.scene.affine import GOLDEN_ANGLE

_DIRECTIONS, _ROLLS = 400, 36  # about 10 degrees apart
_NEARBY_DIRECTIONS, _NEARBY_ROLLS, _NEARBY_ANGLE = 24, 9, math.radians(9)
_RENDERED_SIDE, _CROP_SIDE = 64, 32
_VIEWS_AT_ONCE = 48
_CROP_RADIUS = 2.2  # in root mean square distances of the silhouette from its centroid
_SHADING_WEIGHT = 0.25  # of the unexplained share of the brightness, beside the silhouettes' squared difference
_NEAREST = 1.3  # the least distance of a view, in radii of the meshes' bounding ball
_DISTINCT = math.radians(20)  # between two guesses


class Guess(NamedTuple):
    position: Array  # [3]
    axes: Array  # [3, 3]: the camera's right, up and forward as columns
    to_light: Array  # [3]


class _Crops(NamedTuple):
    centres: torch.Tensor  # [N, 2]: of the silhouettes, right and up, as tangents of angles from the axis
    radii: torch.Tensor  # [N], likewise


class _Match(NamedTuple):
    cost: float
    direction: Array  # [3]: in which the camera looks at the meshes
    roll: float
    guess: Guess


@dataclass
class PoseMatcher:
    """`target` is [H, W, 2]: the silhouette, and the brightness inside it.

    `lens` is ((x, y) of the picture's centre, (half width, half height)), as tangents of angles from the camera's axis.
    The meshes lie within `radius` of `centre`.
    """

    scene: Scene
    centre: Array
    radius: float
    target: torch.Tensor
    lens: tuple[tuple[float, float], tuple[float, float]]
    device: torch.device

    def __post_init__(self) -> None:
        self._seen = _moments(self.target[None, ..., 0], *self.lens)

    def guesses(self, count: int) -> list[Guess]:
        """The best distinct poses, best first."""
        # Perspective depends on the distance, so a first look finds the one at which the meshes are about that large.
        distance = 4 * self.radius
        sizes = self._views(_sphere(_VIEWS_AT_ONCE), distance)[1].radii
        distance = max(distance * float(sizes.median() / self._seen.radii[0]), _NEAREST * self.radius)
        rolls = np.arange(_ROLLS) * 2 * math.pi / _ROLLS
        chosen: list[_Match] = []
        for match in self._matches(_sphere(_DIRECTIONS), rolls, distance, 40 * count):
            if len(chosen) < count and all(
                angle_between(match.guess.axes, other.guess.axes) > _DISTINCT for other in chosen
            ):
                chosen.append(match)
        return [match.guess for match in sorted(map(self._improved, chosen), key=lambda match: match.cost)]

    def _improved(self, match: _Match) -> _Match:
        """The best of the poses nearby, each seen from the match's own distance."""
        index = np.arange(_NEARBY_DIRECTIONS)
        reach, turn = _NEARBY_ANGLE * np.sqrt(index / len(index)), index * GOLDEN_ANGLE
        axes = _axes(match.direction[None])[0]
        directions = np.stack([reach * np.cos(turn), reach * np.sin(turn), np.ones(len(index))], axis=1) @ axes.T
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        rolls = match.roll + np.linspace(-_NEARBY_ANGLE, _NEARBY_ANGLE, _NEARBY_ROLLS)
        distance = max(float(np.linalg.norm(match.guess.position - self.centre)), _NEAREST * self.radius)
        return self._matches(directions, rolls, distance, 1, up=axes[:, 1])[0]

    def _views(self, directions: Array, distance: float, up: Array | None = None) -> tuple[torch.Tensor, _Crops]:
        """Crops [N, pixels, 4] of normals and coverage, and where they were taken."""
        half = math.tan(math.asin(self.radius / distance))
        lens = (0.0, 0.0), (half, half)
        images = []
        for first in range(0, len(directions), _VIEWS_AT_ONCE):
            # Every batch has the same length, so that all share one plan.
            axes = _axes(np.resize(directions[first : first + _VIEWS_AT_ONCE], (_VIEWS_AT_ONCE, 3)), up)
            eyes, ups = (PerView(rows.tolist()) for rows in (self.centre - distance * axes[..., 2], axes[..., 1]))
            planes = {"near": 0.5 * (distance - self.radius), "far": 2 * (distance + self.radius)}
            camera = Camera.look_at(eyes, self.centre.tolist(), math.degrees(2 * math.atan(half)), up=ups, **planes)
            images.append(world_normals(self.scene, camera, (_RENDERED_SIDE,) * 2, self.device))
        joined = torch.cat(images)[: len(directions)].nan_to_num()
        crops = _moments(joined[..., 3], *lens)
        return _cropped(joined, crops, torch.zeros(len(joined)), *lens), crops

    def _matches(
        self, directions: Array, rolls: Array, distance: float, count: int, up: Array | None = None
    ) -> list[_Match]:
        views, crops = self._views(directions, distance, up)
        repeated = _Crops(self._seen.centres.expand(len(rolls), -1), self._seen.radii.expand(len(rolls)))
        targets = _cropped(self.target[None], repeated, torch.tensor(rolls, dtype=torch.float32), *self.lens)
        (masks, brightness), covered = targets.unbind(-1), views[..., 3]
        outline = torch.cdist(covered, masks).square() / masks.sum(dim=1).clamp(min=1)  # [directions, rolls]

        # Least squares of the brightness on the normal and a constant, where both silhouettes are.
        outer = (views[..., :, None] * views[..., None, :]).flatten(2)
        products = torch.einsum("rp,dpk->drk", masks, outer).unflatten(-1, (4, 4)) + 1e-3 * torch.eye(4)
        pulls = torch.einsum("rp,dpk->drk", brightness, views * covered[..., None])
        lights = torch.linalg.solve(products, pulls)
        squares = covered.square() @ (brightness.square() / masks.clamp(min=1e-3)).T
        variance = squares - pulls[..., 3].square() / products[..., 3, 3]
        unexplained = (squares - (lights * pulls).sum(dim=-1)) / (variance + 1e-3 * squares + 1e-12)
        costs = outline + _SHADING_WEIGHT * unexplained.clamp(0, 1)

        axes, matches = _axes(directions, up), []
        for flat in costs.flatten().argsort()[:count].tolist():
            view, roll = divmod(flat, len(rolls))
            pose = self._pose(axes[view], rolls[roll], distance, _Crops(crops.centres[view], crops.radii[view]))
            guess = Guess(*pose, lights[view, roll, :3].double().numpy())
            matches.append(_Match(float(costs[view, roll]), directions[view], rolls[roll], guess))
        return matches

    def _pose(self, axes: Array, roll: float, distance: float, crop: _Crops) -> tuple[Array, Array]:
        """The camera that sees what this view does, at the target's place, size and roll."""
        anchor = self.centre + distance * axes[:, :2] @ crop.centres.double().numpy()  # what the centroid shows
        ray = np.append(self._seen.centres[0].double().numpy(), 1.0)
        ray /= np.linalg.norm(ray)
        cos, sin = math.cos(roll), math.sin(roll)
        rolled = axes @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        # Away from the picture's centre the camera looks past the meshes, and they appear stretched.
        distance *= float(crop.radii / self._seen.radii[0]) / ray[2] ** 1.5
        return anchor - distance * axes[:, 2], rolled @ _axes(ray[None], np.array([0.0, 1.0, 0.0]))[0].T


def _sphere(count: int) -> Array:
    """[count, 3]: a Fibonacci lattice."""
    height, turn = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * GOLDEN_ANGLE
    ring = np.sqrt(1 - height**2)
    return np.stack([ring * np.cos(turn), height, ring * np.sin(turn)], axis=1)


def _axes(forward: Array, up: Array | None = None) -> Array:
    """[N, 3, 3]: right, up and forward as columns. No direction of `_sphere` is parallel to the default `up`."""
    right = np.cross(np.array([0.0, 1.0, 0.0]) if up is None else up, forward)
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    return np.stack([right, np.cross(forward, right), forward], axis=2)


def angle_between(first: Array, second: Array) -> float:
    """Of the rotation between two sets of axes."""
    return math.acos(min(max((np.trace(first.T @ second) - 1) / 2, -1), 1))


def _moments(masks: torch.Tensor, middle: tuple[float, float], half: tuple[float, float]) -> _Crops:
    height, width = masks.shape[1:]
    x = middle[0] + half[0] * ((2 * torch.arange(width) + 1) / width - 1)
    y = middle[1] - half[1] * ((2 * torch.arange(height) + 1) / height - 1)
    places = torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1).flatten(0, 1)
    shares = masks.flatten(1) / masks.sum(dim=(1, 2)).clamp(min=1e-6)[:, None]
    centres = shares @ places
    return _Crops(centres, (shares @ places.square().sum(dim=1) - centres.square().sum(dim=1)).clamp(min=1e-10).sqrt())


def _cropped(
    images: torch.Tensor, crops: _Crops, rolls: torch.Tensor, middle: tuple[float, float], half: tuple[float, float]
) -> torch.Tensor:
    """[N, pixels, C] from `images` [1 or N, H, W, C]: squares around the silhouettes, at the angles `rolls`."""
    steps = _CROP_RADIUS * ((torch.arange(2 * _CROP_SIDE) + 0.5) / _CROP_SIDE - 1)
    x, y = torch.meshgrid(steps, -steps, indexing="xy")
    cos, sin = rolls.cos()[:, None, None], rolls.sin()[:, None, None]
    places = torch.stack([cos * x - sin * y, sin * x + cos * y], dim=-1) * crops.radii[:, None, None, None]
    grid = (places + crops.centres[:, None, None] - places.new_tensor(middle)) / places.new_tensor([half[0], -half[1]])
    planes = images.permute(0, 3, 1, 2).expand(len(grid), -1, -1, -1)
    return functional.avg_pool2d(functional.grid_sample(planes, grid, align_corners=False), 2).flatten(2).mT
