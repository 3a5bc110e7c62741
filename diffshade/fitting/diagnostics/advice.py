"""Names what differs between a fit and its references. It looks at a few views, at a small size."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from diffshade.fitting.diagnostics.probes import gain_of_color_space, gains_of_freeing
from diffshade.fitting.diagnostics.residuals import difference
from diffshade.fitting.diagnostics.silhouettes import dilated, reference_silhouettes, rendered_silhouettes
from diffshade.fitting.objective.pictures import Pictures, shrink
from diffshade.fitting.objective.problem import Problem
from diffshade.fitting.parameters.unknowns import Point, Unknowns
from diffshade.scene.setting import Setting

_MOST_VIEWS, _LONGEST_SIDE, _MOST_NAMES = 4, 128, 6
_VISIBLE = 0.01  # a difference of colour, about three 8-bit levels
_WRONG_OUTLINE = 0.15  # in pixels: the mean width of the strip that only one of the silhouettes covers
_ALL_BUT_A_FEW = 0.95  # of the pixels in dispute
_OTHER_SIDE = 0.6  # of an edge's contrast: more than anti-aliasing can change a pixel by
_WORTH_FREEING = 0.15  # the share of the squared error that a value must promise to remove
_EXPLAINS = 0.5  # the share of the squared error that a cause must account for
_FEW_PLACES, _MOSTLY = 0.1, 0.75  # shares of the pixels, and of the squared error that they hold
_BLACK, _WHITE = 0.03, 0.98  # between these a pixel says something of the tone curve
_POWERS = np.geomspace(1 / 2.5, 2.5, 13)  # from one sRGB encoding too many to one too few


class _Comparison(NamedTuple):
    """On the CPU."""

    setting: Setting  # the fitted one, for these views
    rendered: torch.Tensor  # [N, H, W, 3]
    pictures: Pictures
    counted: torch.Tensor  # [N, H, W]: not masked
    drawn: torch.Tensor  # [N, H, W]: covered by the scene's objects


def advise(problem: Problem, point: Point, may_probe: bool, doubts: list[str] | None) -> list[str]:
    """Sentences, the likeliest cause first. With `may_probe`, small trial fits are run if no cause is plain.

    The shader is blamed only if `doubts` is None. Else they say why a better point may exist.
    """
    comparison, unknowns = _compare(problem, point), problem.unknowns
    unset = [missing.advice for missing in getattr(next(problem.parts(point)).objective.frame, "unset", {}).values()]
    advice = [*_outline(comparison, unknowns), *_background(comparison)] or [*_tone(comparison)]
    return [*unset[:_MOST_NAMES], *(advice or _look(problem, comparison, may_probe, doubts)), *_bounds(unknowns, point)]


def _compare(problem: Problem, point: Point) -> _Comparison:
    factor = -(-max(problem.full.size) // _LONGEST_SIDE)
    size = (max(problem.full.size[0] // factor, 1), max(problem.full.size[1] // factor, 1))
    errors: dict[int, torch.Tensor] = {}
    for part in problem.parts(point):
        images = part.objective.images(part.inputs(point.x[None]))[0, ..., : part.pictures.colors.shape[-1]]
        error = difference(images, part.pictures, problem.pixel_loss.saturates).nan_to_num()
        errors.update(zip(part.views, shrink(error[..., :3], size).cpu(), strict=True))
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
    return _Comparison(setting, rendered, pictures, counted, drawn)


def _outline(comparison: _Comparison, unknowns: Unknowns) -> Iterator[str]:
    _, rendered, pictures, counted, drawn = comparison
    if not drawn.any():
        yield "The cameras see none of the objects: check where they stand and look, or free camera.pose."
        return
    if drawn.all() or (shown := reference_silhouettes(pictures)) is None:
        return
    # A pixel is in dispute if it stands out from the background in one picture and not in the other.
    ours, theirs = _contrast(rendered, ~drawn), _contrast(pictures.colors[..., :3], ~shown)
    edge = functional.max_pool2d(ours.maximum(theirs)[:, None], 3, 1, 1)[:, 0]
    disputed = counted & (drawn != shown) & ((ours - theirs).abs() > (_OTHER_SIDE * edge).clamp(min=5 * _VISIBLE))
    if disputed.sum() > _WRONG_OUTLINE * (dilated(drawn) & ~drawn).sum():
        is_posed = any(own.path[-1] == "rotation" and own.path[1] != "lights" for own in unknowns.scalars)
        remedy = "free camera.fov or object.vertices" if is_posed else "free camera.pose or object.pose"
        share = max(float(disputed.sum() / (drawn | shown).sum()), 0.01)
        yield f"The outline is wrong over {share:.0%} of the object: check that it is the right mesh, or {remedy}."
        if (disputed & drawn).sum() > _ALL_BUT_A_FEW * disputed.sum():
            yield "The references show less than is drawn. If parts are meant to be see-through, set the blend mode."


def _typical(images: torch.Tensor, where: torch.Tensor) -> torch.Tensor:
    """[N, 3]: each view's median colour there, or NaN."""
    return images.where(where[..., None], torch.nan).flatten(1, 2).nanmedian(dim=1).values


def _contrast(images: torch.Tensor, background: torch.Tensor) -> torch.Tensor:
    return (images - _typical(images, background).nan_to_num()[:, None, None]).abs().amax(dim=-1)


def _background(comparison: _Comparison) -> Iterator[str]:
    _, rendered, pictures, counted, drawn = comparison
    outside, wanted = counted & ~dilated(drawn, 2), pictures.colors[..., :3]
    if not outside.any():
        return
    colors = _typical(wanted, outside)
    color, offsets = colors.nanmedian(dim=0).values, _typical(wanted - rendered, outside)
    if _contrast(wanted - rendered, outside)[outside].median() > 5 * _VISIBLE:
        yield "The references have a background that the scene lacks: mask it out with weights, or cut it out."
    elif (offsets.abs() > _VISIBLE).any() and ((colors - color).abs() > _VISIBLE).any():
        yield "The background differs from view to view: free exposure or background, with per_view=True."
    elif (offsets.abs() > _VISIBLE).any():
        numbers = ", ".join(f"{value:.2f}" for value in color.tolist())
        yield f"The background differs: it is about ({numbers}) in the references. Set it, or free background."


def _tone(comparison: _Comparison) -> Iterator[str]:
    """Whether a gain, a gain for each view, or a power turns the render into the references."""
    setting, rendered, pictures, counted, drawn = comparison
    wanted, white = pictures.colors[..., :3], np.inf if setting.options.get("hdr") else _WHITE
    usable = (counted & ~dilated(~drawn))[..., None] & (rendered.minimum(wanted) > _BLACK)
    usable &= rendered.maximum(wanted) < white
    rendered, wanted = rendered * usable, wanted * usable

    def left_by(power: float, shared: tuple[int, ...]) -> tuple[float, torch.Tensor]:
        """The squared error after the best gains, of which there is one along the axes `shared`."""
        curved = rendered.abs() ** power
        gains = (curved * wanted).sum(shared, keepdim=True) / curved.square().sum(shared, keepdim=True).clamp(min=1e-20)
        return float((gains * curved - wanted).square().sum()), gains

    error = float((rendered - wanted).square().sum())
    if not error > _VISIBLE**2 * float(usable.sum()) / 4:
        return
    (after_gain, gain), (after_views, _) = left_by(1, (0, 1, 2, 3)), left_by(1, (1, 2, 3))
    after_tint = left_by(1, (0, 1, 2))[0]
    after_power = min(left_by(power, (0, 1, 2))[0] for power in _POWERS)
    if after_power < _EXPLAINS * min(after_tint, after_views):
        yield "The contrast is that of another colour space or tone curve: check color_space, and the files' encoding."
    elif after_views < _EXPLAINS * after_gain:
        yield "The exposure differs from view to view: free exposure with per_view=True."
    elif after_gain < _EXPLAINS * error:
        direction = "brighter" if gain > 1 else "darker"
        yield f"The references are {direction} by a factor of {float(gain):.2f}: free exposure or light.intensity."
    elif after_tint < _EXPLAINS * error:
        yield "The references have another tint: free the material's colour, or light.color."


def _bounds(unknowns: Unknowns, point: Point) -> Iterator[str]:
    """Only upper bounds: many values rightly rest at 0."""
    pressed = (point.x >= unknowns.space.high) & (point.x != unknowns.space.start)
    if labels := list(dict.fromkeys(map(unknowns.label_of, np.flatnonzero(pressed).tolist()))):
        yield f"{_listed(labels)} reached the upper bound: widen it, or free light.intensity if the render is too dark."


def _look(problem: Problem, comparison: _Comparison, may_probe: bool, doubts: list[str] | None) -> Iterator[str]:
    """What is left when outline, background and tone agree."""
    setting, pictures = comparison.setting, comparison.pictures
    other = "gamma" if setting.scene.color_space == "linear" else "linear"
    if may_probe and (gain := gain_of_color_space(problem, setting, pictures, other)) > _EXPLAINS:
        yield f"The references are in another colour space: color_space='{other}' removes {gain:.0%} of the error."
        return
    gains = gains_of_freeing(problem, setting, pictures) if may_probe else {}
    if helpful := [f"{name} ({gain:.0%})" for name, gain in gains.items() if gain > _WORTH_FREEING]:
        yield f"Part of the error would go if more were free: {_listed(helpful, 'or')}."
    if max(gains.values(), default=0) >= _EXPLAINS:
        return
    if doubts is not None:
        yield from doubts
    elif _lacks_light(comparison):
        yield (
            "The references have light in a few places that the render lacks, such as light that bounces between "
            "surfaces or a glint. The shader cannot draw that: mask those places, or try another shader."
        )
    else:
        free = {unknown.path[-1] for unknown in problem.unknowns.dense}
        maps = [
            name
            for material in setting.scene.materials
            for name, declared in material.shader.properties.items()
            if declared.kind in ("2d", "cube") and material.get(name) is None and name not in free
        ]
        remedy = f"set or free a map ({_listed(maps[:3], 'or')}), or " if maps else ""
        yield f"With these parameters the shader cannot make the references' look: {remedy}try another shader."


def _lacks_light(comparison: _Comparison) -> bool:
    """Whether most of the error lies in a few pixels of a lit scene, where the references are brighter."""
    setting, rendered, pictures, counted, drawn = comparison
    missing = (pictures.colors[..., :3] - rendered).mean(dim=-1)[counted & ~dilated(~drawn)]
    worst = missing.topk(int(_FEW_PLACES * len(missing))).values.clamp(min=0)
    return bool(setting.scene.lights) and bool(worst.square().sum() > _MOSTLY * missing.square().sum())


def _listed(names: list[str], last: str = "and") -> str:
    *others, final = list(dict.fromkeys(names))[:_MOST_NAMES] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final
