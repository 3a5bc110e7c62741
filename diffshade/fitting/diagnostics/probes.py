"""Small trial fits that find out what would help: other free values, or the other colour space."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import numpy as np

from diffshade.errors import DiffshadeError
from diffshade.fitting.objective.pictures import Pictures
from diffshade.fitting.objective.problem import Problem
from diffshade.fitting.parameters.selection import select
from diffshade.fitting.parameters.space import Mask
from diffshade.fitting.parameters.unknowns import Scalars, Unknowns
from diffshade.fitting.solvers.levenberg import Quadratic
from diffshade.fitting.solvers.local import quick_descent
from diffshade.scene.setting import Path, Setting

_SURROUNDINGS = ("light.rotation", "light.position", "light.intensity", "light.color", "ambient")
_MOST_COLUMNS = 48
_MOST_TRIED, _WORTH_TRYING = 5, 0.03  # the second is a share of the loss, which one step must promise
_STEPS, _TOLERANCE = 10, 0.01


def _variant(problem: Problem, setting: Setting, pictures: Pictures, scalars: list[Scalars]) -> Problem:
    views = range(len(pictures))
    return replace(
        problem, setting=setting, pictures=pictures, unknowns=Unknowns(scalars), training=views, image_loss=None
    )


def _candidates(setting: Setting, free: set[Path]) -> list[Scalars]:
    """The shared scalars worth trying, at their fitted values; those at the paths `free` first."""
    found: list[Scalars] = []
    for params in (*_SURROUNDINGS, None):
        with contextlib.suppress(DiffshadeError):  # the scene has no such thing
            found += [scalars for scalars in select(params, setting).scalars if not scalars.per_view]
    found.sort(key=lambda scalars: scalars.path not in free)
    columns = np.cumsum([scalars.free.sum() for scalars in found])
    return found[: np.searchsorted(columns, _MOST_COLUMNS, side="right")]


def promised_gain(model: Quadratic, chosen: Mask) -> float:
    """The share of the loss at one point that a Gauss-Newton step of the `chosen` scalars would remove."""
    assert model.curvature is not None
    slope, curvature = model.slope[0, chosen], model.curvature[0][np.ix_(chosen, chosen)]
    if not (model.loss[0] > 0 and np.isfinite(curvature).all() and np.isfinite(slope).all()):
        return 0.0
    norms = np.sqrt(np.diag(curvature)) + 1e-12
    correlations, pulls = curvature / np.outer(norms, norms) + 1e-3 * np.eye(len(norms)), slope / norms
    return float(pulls @ np.linalg.solve(correlations, pulls) / model.loss[0])


def gains_of_freeing(problem: Problem, setting: Setting, pictures: Pictures) -> dict[str, float]:
    """By name, best first: the share of the loss that goes if that value is free too.

    One Gauss-Newton step picks a few, which a short descent each then tries. `setting` is the fitted one, with the
    views of `pictures`.
    """
    free = {unknown.path for unknown in problem.unknowns.all}
    if not (candidates := _candidates(setting, free)):
        return {}
    trial = _variant(problem, setting, pictures, candidates)
    start = trial.unknowns.start()
    model, owner = trial.normal_equations(start, None, start.x[None]), trial.unknowns.space.owner

    def gain(owners: list[int]) -> float:
        return promised_gain(model, np.isin(owner, owners))

    base = [index for index, scalars in enumerate(candidates) if scalars.path in free]
    promised = {index: gain([*base, index]) - gain(base) for index in range(len(candidates)) if index not in base}
    best = sorted(promised, key=promised.__getitem__, reverse=True)[:_MOST_TRIED]
    if not (tried := [index for index in best if promised[index] > _WORTH_TRYING]):
        return {}

    def left_by(owners: list[int]) -> float:
        return float(quick_descent(trial, start, _STEPS, _TOLERANCE, ~np.isin(owner, owners)).loss[0])

    before = left_by(base)
    gains = {candidates[index].label: (before - left_by([*base, index])) / float(model.loss[0]) for index in tried}
    return dict(sorted(gains.items(), key=lambda item: -item[1]))


def gain_of_color_space(problem: Problem, setting: Setting, pictures: Pictures, color_space: str) -> float:
    """The share of the loss that goes if the free scalars are fitted in that colour space."""
    free = {unknown.path for unknown in problem.unknowns.all}
    scalars = [candidate for candidate in _candidates(setting, free) if candidate.path in free]
    if not scalars or setting.options.get("hdr") or not setting.scene.lights:
        return 0.0
    present = _variant(problem, setting, pictures, scalars)
    other = _variant(problem, replace(setting, scene=setting.scene.copy(color_space=color_space)), pictures, scalars)
    start = other.unknowns.start()
    descent = quick_descent(other, start, _STEPS, _TOLERANCE)
    return 1 - float(descent.loss[0]) / max(present.loss(start), 1e-30)
