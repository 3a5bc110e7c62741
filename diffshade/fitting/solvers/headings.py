"""Finds which way an environment light is turned. That is one angle, so all of it can be tried."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from diffshade.fitting.objective.problem import Problem
from diffshade.fitting.parameters.space import Array
from diffshade.fitting.solvers.local import Fitter

_HEADINGS, _FINALISTS = 18, 2
_SCREENING_STEPS = 6


def heading_columns(problem: Problem) -> list[int]:
    """The places in `x` of the environment lights' rotations."""
    lights = problem.setting.scene.lights
    paths = {
        ("scene", "lights", index, "rotation") for index, light in enumerate(lights) if light.kind == "environment"
    }
    return [span.start for scalars, span in problem.unknowns.spans if scalars.path in paths and not scalars.per_view]


def scan_headings(fitter: Fitter, columns: list[int]) -> None:
    """Descends from the best few minima along each of those angles, if more than noise is left."""
    for column in columns:
        if (seen := fitter.inspect()).residual.is_noise:
            return
        starts = fitter.run.stage("searching", partial(_minima, fitter, column))
        trials = [fitter.descend(start, limit=_SCREENING_STEPS) for start in starts]
        if trials and (winner := min(trials, key=lambda trial: trial.loss)).loss < seen.loss:
            fitter.refine(winner.x)


def _minima(fitter: Fitter, column: int, state: dict[str, Any]) -> Array:
    """[at most `_FINALISTS`, P]. The other scalars have made up for a wrong heading, so they start afresh."""
    problem, space = fitter.problem, fitter.problem.unknowns.space
    starts = np.tile(space.start, (_HEADINGS, 1))
    starts[:, column] += np.linspace(-180, 180, _HEADINGS, endpoint=False)
    starts = space.nearest(starts)
    # One Gauss-Newton step on the other scalars stands in for fitting them, so that a wrong brightness hides nothing.
    others, losses = np.arange(starts.shape[1]) != column, np.zeros(_HEADINGS)
    for row, x in enumerate(starts):
        loss, slope, curvature = problem.quadratic(fitter.run.best.point, None, x[None])
        losses[row] = loss[0]
        if curvature is not None and others.any() and np.isfinite(curvature).all():
            block = curvature[0][np.ix_(others, others)]
            losses[row] -= slope[0, others] @ np.linalg.pinv(block, rcond=1e-6) @ slope[0, others]
    is_minimum = (losses <= np.roll(losses, 1)) & (losses <= np.roll(losses, -1))
    return starts[[row for row in np.argsort(losses) if is_minimum[row]][:_FINALISTS]]
