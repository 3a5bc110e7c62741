"""Names what differs between a fit and its references. It looks at a few views, at a small size."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from diffshade.fitting.diagnostics.comparison import EXPLAINS, VISIBLE, Comparison, compare
from diffshade.fitting.diagnostics.mix_ups import SWAPPED, mix_ups
from diffshade.fitting.diagnostics.probes import gain_of_color_space, gains_of_freeing, promised_gain
from diffshade.fitting.diagnostics.silhouettes import dilated, reference_silhouettes
from diffshade.fitting.objective.problem import Problem
from diffshade.fitting.parameters.unknowns import Point, Unknowns
from diffshade.scene import Material

_MOST_NAMES = 6
_WRONG_OUTLINE = 0.15  # in pixels: the mean width of the strip that only one of the silhouettes covers
_ALL_BUT_A_FEW = 0.95  # of the pixels in dispute
_OTHER_SIDE = 0.6  # of an edge's contrast: more than anti-aliasing can change a pixel by
_WORTH_FREEING = 0.15  # the share of the squared error that a value must promise to remove
_ONLY_DETAIL = 0.06  # the most of the squared error that means over blocks may hold; white noise leaves 1/64 there
_DETAIL_RADIUS, _LINES_UP = 2, 0.75  # of the blur that a fine pattern is taken against; and one of `_alignments`
_FEW_PLACES, _MOSTLY = 0.1, 0.75  # shares of the pixels, and of the squared error that they hold
_BLACK, _WHITE = 0.03, 0.98  # between these a pixel says something of the tone curve
_POWERS = np.geomspace(1 / 2.5, 2.5, 13)  # from one sRGB encoding too many to one too few


class Doubts(NamedTuple):
    """Why the free values may do better than they did, and whether the shader may be at fault all the same."""

    advice: tuple[str, ...] = ()
    may_blame: bool = True


def advise(problem: Problem, point: Point, may_probe: bool, doubts: Doubts) -> list[str]:
    """Sentences, the likeliest cause first. With `may_probe`, small trial fits are run if no cause is plain."""
    comparison, unknowns = compare(problem, point), problem.unknowns
    unset = [missing.advice for missing in getattr(next(problem.parts(point)).objective.frame, "unset", {}).values()]
    if slips := [*mix_ups(comparison)]:
        return [*unset[:_MOST_NAMES], *slips]
    if doubts.may_blame and (filtered := [*_compression(comparison)]):  # colour that bleeds is no wrong outline
        advice, doubts = [], Doubts(tuple(filtered))
    else:
        advice = [*_outline(comparison, unknowns), *_background(comparison)] or [*_tone(comparison)]
    advice = advice or [*_look(problem, comparison, may_probe, doubts)]
    return [*unset[:_MOST_NAMES], *advice, *_bounds(problem, point)]


def _compression(comparison: Comparison) -> Iterator[str]:
    if comparison.coarse_share < _ONLY_DETAIL and min(_alignments(comparison)) > _LINES_UP:
        yield (
            "Only the finest detail differs. If the references were compressed, sharpened or scaled, use them as they "
            "were drawn. If thin features are out of place, start nearer."
        )


def _alignments(comparison: Comparison) -> list[float]:
    """How much of the render's fine pattern is in the references too, and of theirs in it; 1 where there is none."""
    inside = comparison.counted & ~dilated(~comparison.drawn, _DETAIL_RADIUS + 1)
    both = torch.stack([comparison.rendered, comparison.pictures.colors[..., :3]]).mean(dim=-1)
    broad = functional.avg_pool2d(both, 2 * _DETAIL_RADIUS + 1, 1, _DETAIL_RADIUS, count_include_pad=False)
    details = (both - broad)[:, inside]
    shared = details.prod(dim=0).mean()
    # A few edges, as of a highlight, are no pattern.
    return [float(shared / own.square().mean()) if own.abs().median() > VISIBLE / 2 else 1.0 for own in details]


def _outline(comparison: Comparison, unknowns: Unknowns) -> Iterator[str]:
    _, rendered, pictures, counted, drawn, *_ = comparison
    if not drawn.any():
        yield "The cameras see none of the objects: check where they stand and look, or free camera.pose."
        return
    if drawn.all() or (shown := reference_silhouettes(pictures)) is None:
        return
    # A pixel is in dispute if it stands out from the background in one picture and not in the other.
    ours, theirs = _contrast(rendered, ~drawn), _contrast(pictures.colors[..., :3], ~shown)
    edge = functional.max_pool2d(ours.maximum(theirs)[:, None], 3, 1, 1)[:, 0]
    disputed = counted & (drawn != shown) & ((ours - theirs).abs() > (_OTHER_SIDE * edge).clamp(min=5 * VISIBLE))
    rim = dilated(drawn) & ~drawn
    if disputed.sum() > _WRONG_OUTLINE * rim.sum():
        is_posed = any(own.path[-1] == "rotation" and own.path[1] != "lights" for own in unknowns.scalars)
        remedy = "free camera.fov or object.vertices" if is_posed else "free camera.pose, camera.fov or object.pose"
        share = max(float(disputed.sum() / (drawn | shown).sum()), 0.01)
        yield f"The outline is wrong over {share:.0%} of the object: check that it is the right mesh, or {remedy}."
        if (disputed & drawn).sum() > _ALL_BUT_A_FEW * disputed.sum():
            yield "The references show less than is drawn. If parts are meant to be see-through, set the blend mode."
        elif (disputed & ~dilated(drawn)).sum() > _MOSTLY * disputed.sum() and (disputed & rim).sum() < rim.sum() / 2:
            yield "The references show more than is drawn. If that is an overlay or another object, mask it out."


def _typical(images: torch.Tensor, where: torch.Tensor) -> torch.Tensor:
    """[N, 3]: each view's median colour there, or NaN."""
    return images.where(where[..., None], torch.nan).flatten(1, 2).nanmedian(dim=1).values


def _contrast(images: torch.Tensor, background: torch.Tensor) -> torch.Tensor:
    return (images - _typical(images, background).nan_to_num()[:, None, None]).abs().amax(dim=-1)


def _background(comparison: Comparison) -> Iterator[str]:
    _, rendered, pictures, counted, drawn, *_ = comparison
    outside, wanted = counted & ~dilated(drawn, 2), pictures.colors[..., :3]
    if not outside.any():
        return
    colors = _typical(wanted, outside)
    color, offsets = colors.nanmedian(dim=0).values, _typical(wanted - rendered, outside)
    if _contrast(wanted - rendered, outside)[outside].median() > 5 * VISIBLE:
        yield "The references have a background that the scene lacks: mask it out with weights, or cut it out."
    elif (offsets.abs() > VISIBLE).any() and ((colors - color).abs() > VISIBLE).any():
        yield "The background differs from view to view: free exposure or background, with per_view=True."
    elif (offsets.abs() > VISIBLE).any() and ((colors - offsets - colors.flip(-1)).abs() < VISIBLE).all():
        yield SWAPPED
    elif (offsets.abs() > VISIBLE).any():
        numbers = ", ".join(f"{value:.2f}" for value in color.tolist())
        yield f"The background differs: it is about ({numbers}) in the references. Set it, or free background."


def _tone(comparison: Comparison) -> Iterator[str]:
    """Whether a gain, a gain for each view, or a power turns the render into the references."""
    setting, rendered, pictures, *_ = comparison
    wanted, white = pictures.colors[..., :3], np.inf if setting.options.get("hdr") else _WHITE
    usable = comparison.inside[..., None] & (rendered.minimum(wanted) > _BLACK)
    usable &= rendered.maximum(wanted) < white
    rendered, wanted = rendered * usable, wanted * usable

    def left_by(power: float, shared: tuple[int, ...]) -> tuple[float, torch.Tensor]:
        """The squared error after the best gains, of which there is one along the axes `shared`."""
        curved = rendered.abs() ** power
        gains = (curved * wanted).sum(shared, keepdim=True) / curved.square().sum(shared, keepdim=True).clamp(min=1e-20)
        return float((gains * curved - wanted).square().sum()), gains

    error = float((rendered - wanted).square().sum())
    if not error > VISIBLE**2 * float(usable.sum()) / 4:
        return
    (after_gain, gain), (after_views, _) = left_by(1, (0, 1, 2, 3)), left_by(1, (1, 2, 3))
    after_tint = left_by(1, (0, 1, 2))[0]
    after_power = min(left_by(power, (0, 1, 2))[0] for power in _POWERS)
    if after_power < EXPLAINS * min(after_tint, after_views):
        yield "The contrast is that of another colour space or tone curve: check color_space, and the files' encoding."
    elif after_views < EXPLAINS * after_gain:
        yield "The exposure differs from view to view: free exposure with per_view=True."
    elif after_gain < EXPLAINS * error:
        direction = "brighter" if gain > 1 else "darker"
        remedy = " or light.intensity" if setting.scene.lights else ", or add a light, since the scene has none"
        yield f"The references are {direction} by a factor of {float(gain):.2f}: free exposure{remedy}."
    elif after_tint < EXPLAINS * error:
        yield "The references have another tint: free the material's colour, or light.color."


def _bounds(problem: Problem, point: Point) -> Iterator[str]:
    """Only upper bounds, since many values rightly rest at 0; and only if going past them would pay."""
    unknowns, space = problem.unknowns, problem.unknowns.space
    pressed = (point.x >= space.high) & (point.x != space.start)
    if not pressed.any():
        return
    inside = (point.x > space.low) & (point.x < space.high)
    model = problem.normal_equations(point, None, point.x[None])
    if promised_gain(model, inside | pressed) - promised_gain(model, inside) > _WORTH_FREEING:
        may_be_dark = problem.setting.scene.lights and space.plain[pressed].any()
        remedy = ", or free light.intensity if the render is too dark" if may_be_dark else ""
        labels = list(map(unknowns.label_of, np.flatnonzero(pressed).tolist()))
        yield f"{_listed(labels)} reached the upper bound: widen it{remedy}."


def _look(problem: Problem, comparison: Comparison, may_probe: bool, doubts: Doubts) -> Iterator[str]:
    """What is left when outline, background and tone agree."""
    setting, pictures = comparison.setting, comparison.pictures
    other = "gamma" if setting.scene.color_space == "linear" else "linear"
    if may_probe and (gain := gain_of_color_space(problem, setting, pictures, other)) > EXPLAINS:
        yield f"The references are in another colour space: color_space='{other}' removes {gain:.0%} of the error."
        return
    gains = gains_of_freeing(problem, setting, pictures) if may_probe else {}
    if helpful := [f"{name} ({gain:.0%})" for name, gain in gains.items() if gain > _WORTH_FREEING]:
        yield f"Part of the error would go if more were free: {_listed(helpful, 'or')}."
    if max(gains.values(), default=0) >= EXPLAINS:
        return
    yield from doubts.advice
    if not doubts.may_blame:
        return
    free = {unknown.path[-1] for unknown in problem.unknowns.all}
    maps = {
        name: material.get(name) is not None
        for material in setting.scene.materials
        for name, declared in material.shader.properties.items()
        if declared.kind in ("2d", "cube") and name not in free
    }
    if is_misplaced := _alignments(comparison)[0] < _LINES_UP:
        tilings = [f"{name}_ST" for name, is_set in maps.items() if is_set and f"{name}_ST" not in free]
        placing = _listed([*tilings[:2], *["object.rotation"] * bool(setting.scene.objects), "time"], "or")
        yield f"The render's pattern does not line up with the references': check its textures, or free {placing}."
    has_doubts = is_misplaced or bool(doubts.advice)
    if _lacks_light(comparison) and not has_doubts:
        yield (
            "The references have light in a few places that the render lacks, such as light that bounces between "
            "surfaces or a glint. The shader cannot draw that: mask those places, or try another shader."
        )
    else:
        unset = [name for name, is_set in maps.items() if not is_set]
        remedy = f"set or free a map ({_listed(unset[:3], 'or')}), or " if unset else ""
        if keywords := [word for material in setting.scene.materials for word in _loose_keywords(material, free)]:
            remedy += f"free a keyword ({_listed(keywords[:4], 'or')}), or "
        cause = "Otherwise, with" if has_doubts else "With"
        yield f"{cause} these parameters the shader cannot make the references' look: {remedy}try another shader."


def _loose_keywords(material: Material, free: Container[Any]) -> list[str]:
    """Those that no toggle stands for, as a custom inspector sets them. They are not free by default."""
    if material.shader.is_stock:
        return []
    toggled = {word for declared in material.shader.properties.values() for word in declared.keywords}
    pragmas = (pragma for own in material.shader.subshader().passes if own.code for pragma in own.code.pragmas)
    words = (word for pragma in pragmas if pragma.name.startswith("shader_feature") for word in pragma.arguments)
    return [word for word in words if word.strip("_") and word not in toggled and word not in free]


def _lacks_light(comparison: Comparison) -> bool:
    """Whether most of the error lies in a few pixels of a lit scene, where the references are brighter."""
    setting, rendered, pictures, *_ = comparison
    missing = (pictures.colors[..., :3] - rendered).mean(dim=-1)[comparison.inside]
    worst = missing.topk(int(_FEW_PLACES * len(missing))).values.clamp(min=0)
    return bool(setting.scene.lights) and bool(worst.square().sum() > _MOSTLY * missing.square().sum())


def _listed(names: list[str], last: str = "and") -> str:
    *others, final = list(dict.fromkeys(names))[:_MOST_NAMES] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final
