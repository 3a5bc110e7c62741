"""A fit's pictures beside its references, small enough to be examined in many ways."""

from __future__ import annotations

from typing import NamedTuple

import torch

from diffshade.fitting.diagnostics.residuals import difference
from diffshade.fitting.diagnostics.silhouettes import dilated, rendered_silhouettes
from diffshade.fitting.objective.pictures import Pictures, shrink
from diffshade.fitting.objective.problem import Problem
from diffshade.fitting.parameters.unknowns import Point
from diffshade.scene.setting import Setting

VISIBLE = 0.01  # a difference of colour, about three 8-bit levels
EXPLAINS = 0.5  # the share of the squared error that a cause must account for
_MOST_VIEWS, _LONGEST_SIDE, _THUMBNAIL_SIDE = 4, 128, 24
_BLOCK = 8  # pixels: the side of JPEG's blocks, whose means it keeps well


class Comparison(NamedTuple):
    """Of the worst few views, on the CPU."""

    setting: Setting  # the fitted one, for these views
    rendered: torch.Tensor  # [N, H, W, 3]
    pictures: Pictures
    counted: torch.Tensor  # [N, H, W]: not masked
    drawn: torch.Tensor  # [N, H, W]: covered by the scene's objects
    thumbnails: dict[int, torch.Tensor]  # [2, h, w, 3]: the render and the reference, of every view by its number
    coarse_share: float  # of the squared error at full size: that of its means over blocks

    @property
    def inside(self) -> torch.Tensor:
        """[N, H, W]: the pixels that count, on the objects and off their outline."""
        return self.counted & ~dilated(~self.drawn)


def compare(problem: Problem, point: Point) -> Comparison:
    full = problem.full.size
    factor = -(-max(full) // _LONGEST_SIDE)
    size = (max(full[0] // factor, 1), max(full[1] // factor, 1))
    errors: dict[int, torch.Tensor] = {}
    thumbnails: dict[int, torch.Tensor] = {}
    coarse = total = 0.0
    for part in problem.parts(point):
        error = difference(part.render(point.x), part.pictures, problem.pixel_loss.saturates).nan_to_num()[..., :3]
        errors.update(zip(part.views, shrink(error, size).cpu(), strict=True))
        tiny = (min(full[0], _THUMBNAIL_SIDE), min(full[1], _THUMBNAIL_SIDE))
        wanted = shrink(part.pictures.colors[..., :3], tiny)
        thumbnails.update(zip(part.views, torch.stack([wanted + shrink(error, tiny), wanted], 1).cpu(), strict=True))
        blocks = shrink(error, (-(-full[0] // _BLOCK), -(-full[1] // _BLOCK)))
        coarse += len(error) * float(blocks.square().mean())
        total += len(error) * float(error.square().mean())
    views = sorted(sorted(errors, key=lambda view: -float(errors[view].square().sum()))[:_MOST_VIEWS])
    pictures = problem.pictures.select(views).resized(size).to(torch.device("cpu"))
    rendered = pictures.colors[..., :3] + torch.stack([errors[view] for view in views])
    everywhere = torch.ones(rendered.shape[:3], dtype=torch.bool)
    counted = everywhere if pictures.weights is None else (pictures.weights > 0).any(dim=-1)
    setting = problem.unknowns.apply(problem.setting, point).select(views)
    if factor == 1:
        setting.options |= point.sampling
    # Full-screen effects draw everywhere.
    has_outline = setting.scene.objects and not setting.scene.post
    drawn = rendered_silhouettes(setting, size, problem.device) if has_outline else everywhere
    return Comparison(setting, rendered, pictures, counted, drawn, thumbnails, coarse / total if total else 1.0)
