"""A second fit, for pictures that the shader has turned out not to match, such as photographs.

Edges that another renderer filtered differently, light that bounced in a corner, and the sheen at grazing angles, which
every shader approximates in its own way, hold most of the squared error but say little about the values. Least squares
bends the values towards them, and each texel of a map can chase an error of its own.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from diffshade.fitting.diagnostics.residuals import difference
from diffshade.fitting.diagnostics.silhouettes import facing
from diffshade.fitting.objective.problem import Problem
from diffshade.fitting.parameters.anchors import Anchors
from diffshade.fitting.parameters.space import Mask
from diffshade.fitting.parameters.unknowns import Point
from diffshade.fitting.run import Scored
from diffshade.fitting.solvers import adam, maps
from diffshade.fitting.solvers.course import Course
from diffshade.fitting.solvers.local import Fitter, Inspection

_STEPS, _STEPS_WITH_LIGHT = 20, 210  # of Levenberg-Marquardt; and of Adam on a panorama, whose steps are dear
_LEAST_SCALE, _SCALE_IN_MEDIANS = 1 / 255, 3.0  # where an error begins to count as an outlier
_CONCENTRATED = 0.8  # the share of the squared error that the outliers must hold
_MOST_RISE = 1.1  # of the squared error; values that cost more were not just nudged by the outliers
_SAMPLES = 1 << 18
_MISMATCH = 0.003  # the root mean square of structured error from which maps are fitted again
# A pixel's weight rises over these cosines of the angle of view. Standard's sheen is twice GGX's at the first, and
# about right at the second. The least weight keeps texels that are seen only from the side.
_GRAZING, _LEAST_WEIGHT = (0.3, 0.6), 0.01


def may_refit_maps(fitter: Fitter) -> bool:
    """Not with a mesh, whose outliers are its silhouette, which is what it is fitted by."""
    dense = fitter.problem.unknowns.dense
    return bool(dense) and all(own.texture for own in dense) and fitter.solver.steps is None


def must_refit_maps(fitter: Fitter) -> bool:
    """A material and its light trade against each other so freely that they are always fitted with care."""
    return may_refit_maps(fitter) and Anchors.of(fitter.problem.unknowns) is not None


def is_mismatched(fitter: Fitter, seen: Inspection) -> bool:
    return seen.residual.structured > _MISMATCH**2 or (not seen.residual.is_noise and bool(_huber_scale(fitter, seen)))


def discount_mismatch(fitter: Fitter) -> None:
    """Makes the best point one that is less bent by what cannot be matched, though its loss is higher."""
    if not fitter.problem.unknowns.dense:
        _refit_scalars(fitter, fitter.inspect())
    elif may_refit_maps(fitter) and (is_mismatched(fitter, seen := fitter.inspect()) or must_refit_maps(fitter)):
        _refit_maps(fitter, seen)
        fitter.trusting = seen.residual


def _refit_scalars(fitter: Fitter, seen: Inspection) -> None:
    run, problem = fitter.run, fitter.problem
    if fitter.solver.method == "adam" or not (scale := _huber_scale(fitter, seen)):
        return
    robust = _under_huber(problem, scale)
    settled = seen.x == problem.unknowns.space.start  # what the pictures leave open has gone back there

    def conclude(point: Point) -> None:
        if (loss := problem.loss(point)) <= _MOST_RISE * seen.loss:
            run.prefer(point, loss)

    if not settled.all():
        with run.detour(lambda: Scored(run.best.point), conclude):
            Fitter(run, robust, fitter.solver).descend(frozen=settled, limit=_STEPS, competes=True)


def _refit_maps(fitter: Fitter, seen: Inspection) -> None:
    """From their start, with less weight at grazing angles, and with priors as strong as the residual calls for."""
    run, problem, unknowns = fitter.run, fitter.problem, fitter.problem.unknowns
    placing, anchors = _placing(problem), Anchors.of(unknowns)
    start = anchors.start() if anchors else unknowns.start()
    x = np.where(placing, seen.x, start.x) if anchors else seen.x
    robust = problem
    if anchors or seen.residual.structured > _MISMATCH**2:  # else the sheen is right, and only a few pixels are not
        robust = _without_grazing(problem, start._replace(x=seen.x, choices=seen.choices))
    if not anchors and (scale := _huber_scale(fitter, seen)):
        robust = _under_huber(robust, scale)

    def anew() -> Scored:
        point = run.best.point._replace(x=x, dense=start.dense)
        return Scored(point, robust.loss(point))

    def conclude(point: Point) -> None:
        if run.prefer(point, problem.loss(point)):
            run.best = run.best._replace(penalty=adam.penalty_of(fitter, point.dense)[0])

    with run.detour(anew, conclude):
        careful = Fitter(run, robust, fitter.solver, fitter.regularizer)
        if not anchors:
            maps.begin(careful)
        frozen = placing if anchors else placing | (x == start.x)
        course = Course(
            careful, _STEPS_WITH_LIGHT if anchors else adam.USUAL_STEPS, frozen, seen.residual.correlated_area
        )
        if not anchors and course.phases[:-1]:
            # Under coarse maps a highlight cannot line up, and smoothness would run to a bound to be rid of it.
            course.frozen = np.ones_like(frozen)
            course.descend(course.phases[:-1])
            course.frozen, course.phases = frozen, course.phases[-1:]
        course.finish(course.phases)


def _placing(problem: Problem) -> Mask:
    """[P]: the scalars of cameras and of objects' poses. They were found by the silhouettes, which now count little."""
    places = [own.path[0] == "cameras" or own.path[1] == "objects" for own in problem.unknowns.scalars]
    return np.array(places, dtype=bool)[problem.unknowns.space.owner]


def _without_grazing(problem: Problem, point: Point) -> Problem:
    if problem.image_loss or not problem.setting.scene.objects:
        return problem
    pictures, setting = problem.pictures, problem.unknowns.apply(problem.setting, point)
    views = (setting.select([view]) for view in range(len(pictures)))
    cosines = torch.stack(
        [facing(view.scene, view.cameras[0], pictures.size, view.shifted_times()[0], problem.device) for view in views]
    )
    weights = ((cosines - _GRAZING[0]) / (_GRAZING[1] - _GRAZING[0])).clamp(0, 1).square().clamp(min=_LEAST_WEIGHT)
    weights = weights[..., None].to(pictures.colors.device) * (1 if pictures.weights is None else pictures.weights)
    return replace(problem, pictures=replace(pictures, weights=weights))


def _under_huber(problem: Problem, scale: float) -> Problem:
    """The loss of Huber (1964)."""
    return replace(problem, pixel_loss=replace(problem.pixel_loss, name="huber", scale=scale))


def _huber_scale(fitter: Fitter, seen: Inspection) -> float | None:
    """None unless a few pixels dominate a least-squares fit."""
    if fitter.problem.image_loss or fitter.problem.pixel_loss.name != "l2" or not seen.residual.is_spiky:
        return None
    return fitter.run.stage("inspecting", lambda _: _outlier_scale(fitter))


def _outlier_scale(fitter: Fitter) -> float | None:
    """None if the error is not concentrated. A power of two of 8-bit levels, since each scale has its own kernel."""
    problem = fitter.problem
    errors = (difference(*pair, problem.pixel_loss.saturates) for pair in problem.images(fitter.run.best.point))
    sizes = torch.cat([error.flatten()[:: error.numel() // _SAMPLES | 1].abs() for error in errors])
    if not len(sizes := sizes[sizes > 1e-7]):
        return None
    scale = _LEAST_SCALE * 2 ** float((_SCALE_IN_MEDIANS * sizes.median() / _LEAST_SCALE).log2().round().clamp(min=0))
    return scale if sizes[sizes > 3 * scale].square().sum() > _CONCENTRATED * sizes.square().sum() else None
