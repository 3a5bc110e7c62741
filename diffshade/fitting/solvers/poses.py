"""Finds a camera whose pose is free and not even roughly known."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
import torch

from diffshade.fitting.diagnostics.silhouettes import reference_silhouettes, world_normals
from diffshade.fitting.objective.pictures import shrink
from diffshade.fitting.objective.problem import Level, Problem
from diffshade.fitting.parameters.space import Array
from diffshade.fitting.solvers.levenberg import Descents
from diffshade.fitting.solvers.local import Fitter, Inspection, Refinement
from diffshade.fitting.solvers.multistart import SCOUTING_TOLERANCE
from diffshade.fitting.solvers.templates import Guess, PoseMatcher, angle_between
from diffshade.scene import Camera, PerView, Scene
from diffshade.scene.affine import euler
from diffshade.scene.poses import world_vertices
from diffshade.scene.rotations import euler_degrees
from diffshade.scene.setting import as_array

_GUESSES, _STEPS = 12, 25
_SIDE = 96  # of the pictures on which the guesses descend
_ALIGNED = 0.9  # the silhouettes' intersection over their union, from which one view of several needs no search
_FEWEST_PIXELS = 16
_HEAD_START = 0.95  # on the loss of the descent from the given pose, so that it wins a tie
_FINALISTS, _CLOSE = 4, 2.0  # the most poses that are refined, and their loss over the winner's at most
_OTHER_POSE = 5.0  # degrees
_AS_WELL, _INVISIBLE = 1.2, 2 / 255**2  # a loss below this many times the best, plus about a level of 8 bits, is a tie


def search_poses(fitter: Fitter, seen: Inspection) -> Inspection:
    """Descends from the poses whose views resemble the references, for each camera that has a pose of its own."""
    run, problem = fitter.run, fitter.problem
    free = {scalars.path: scalars for scalars in problem.unknowns.scalars if scalars.free.all()}
    pose = [free.get(("cameras", field)) for field in ("position", "rotation")]
    if seen.residual.is_noise or pose[0] is None or pose[1] is None or pose[0].per_view != pose[1].per_view:
        return seen
    x = seen.x
    for views in [(view,) for view in problem.full.views] if pose[0].per_view else [problem.full.views]:
        starts = run.stage("searching", partial(_starts, fitter, views[0], x, pose[0].per_view))
        if len(starts):
            x, *runners_up = run.stage("searching", partial(_race, fitter, views, starts))
            fitter.rivals = runners_up if len(views) == len(problem.full.views) else []
    if (x == seen.x).all():
        return seen
    fitter.refine(x)
    return fitter.inspect()


def _starts(fitter: Fitter, view: int, x: Array, is_one_of_many: bool, state: Any) -> Array:
    """[S, P]: `x` and then the guesses for this view, or nothing if it cannot be searched or need not be."""
    problem, point = fitter.problem, fitter.run.best.point
    unknowns, nothing = problem.unknowns, np.zeros((0, len(x)))
    pictures, size = problem.pictures.select([view]), _reduced(problem.full.size, 2 * _SIDE)
    if (shown := reference_silhouettes(pictures)) is None or shown.sum() < _FEWEST_PIXELS:
        return nothing
    brightness = pictures.colors[..., :3].mean(dim=-1).cpu()
    target = shrink(torch.stack([shown.float(), shown * brightness], dim=-1), size)[0]
    if is_one_of_many:
        fitted = unknowns.apply(problem.setting, point._replace(x=x)).select([view])
        drawn = world_normals(fitted.scene, fitted.cameras, size, problem.device)[0, ..., 3]
        if drawn.minimum(target[..., 0]).sum() > _ALIGNED * drawn.maximum(target[..., 0]).sum():
            return nothing
    # What was fitted under a wrong pose has made up for it, so the shared values start afresh.
    base = np.where(unknowns.space.shared, unknowns.space.start, x)
    setting = unknowns.apply(problem.setting, point._replace(x=base)).select([view])
    lens, ball = _lens(setting.cameras[0], pictures.size), _bounding_ball(setting.scene)
    if lens is None or ball is None:
        return nothing
    guesses = PoseMatcher(setting.scene, *ball, target, lens, problem.device).guesses(_GUESSES)
    return np.stack([x, *(_placed(problem, base, view, guess, ball[0]) for guess in guesses)])


def _placed(problem: Problem, base: Array, view: int, guess: Guess, centre: Array) -> Array:
    """`base` with the camera where the guess has it, and the first light too if that is free."""
    values: dict[Any, Any] = {
        ("cameras", "position"): guess.position,
        ("cameras", "rotation"): euler_degrees(guess.axes),
    }
    if (lights := problem.setting.scene.lights) and (length := np.linalg.norm(guess.to_light)):
        x, y, z = toward = guess.to_light / length
        if lights[0].kind in ("directional", "spot"):
            values["scene", "lights", 0, "rotation"] = np.degrees([math.asin(y), math.atan2(-x, -z), 0.0])
        if lights[0].kind in ("point", "spot") and not isinstance(lights[0].position, PerView):
            distance = np.linalg.norm(as_array(lights[0].position) - centre) or np.linalg.norm(guess.position - centre)
            values["scene", "lights", 0, "position"] = centre + distance * toward
    placed = base.copy()
    for scalars, span in problem.unknowns.spans:
        if scalars.path in values:
            rows = placed[span].reshape(len(scalars.start), -1)
            rows[view if scalars.per_view else 0] = np.asarray(values[scalars.path])[scalars.free]
    return problem.unknowns.space.nearest(placed)


def _race(fitter: Fitter, views: tuple[int, ...], starts: Array, state: dict[str, Any]) -> list[Array]:
    """The end of the best of the descents from `starts`, which run side by side on small pictures.

    It is followed by a few at other poses that do nearly as well, which those pictures are too rough to rule out.
    """
    problem = fitter.problem
    level = Level(_reduced(problem.full.size, _SIDE), views[:1], len(starts))
    model = partial(problem.quadratic, fitter.run.best.point._replace(anchor=starts[1]), level)
    if not state:
        state.update(descents=Descents.at(starts), step=0)
    descents: Descents = state["descents"]
    while state["step"] < _STEPS and descents.advance(model, problem.unknowns.space, SCOUTING_TOLERANCE):
        state["step"] += 1
        fitter.run.tick()
    losses = np.nan_to_num(descents.loss, nan=np.inf) * np.where(np.arange(len(starts)) == 0, _HEAD_START, 1)
    finalists: list[Array] = []
    for row in np.argsort(losses):
        is_new = all(turn_between(problem, descents.x[row], other) > _OTHER_POSE for other in finalists)
        if not finalists or (
            is_new and losses[row] < _CLOSE * losses.min() + _INVISIBLE and len(finalists) < _FINALISTS
        ):
            finalists.append(descents.x[row])
    return finalists


def try_rivals(fitter: Fitter) -> None:
    """Refines the poses that came close in the search, and keeps as `fitter.rivals` those that match as well.

    A mesh that is symmetric, or nearly so, has such poses. None is kept if the best is near the pose that was given.
    """
    if not fitter.rivals:
        return
    problem, leader = fitter.problem, fitter.inspect()
    ends: list[Inspection | Refinement] = [leader, *(fitter.refine(x, limit=_STEPS) for x in fitter.rivals)]
    best = min(ends, key=lambda end: end.loss)
    was_given = turn_between(problem, best.x, problem.unknowns.space.start) < 2 * _OTHER_POSE
    alike = [end.x for end in ends if end.loss < _AS_WELL * best.loss + _INVISIBLE and not was_given]
    fitter.rivals = [x for x in alike if turn_between(problem, x, best.x) > _OTHER_POSE]


def turn_between(problem: Problem, first: Array, second: Array) -> float:
    """The largest angle between a camera's rotations at two values of `x`, in degrees."""
    (span,) = (span for scalars, span in problem.unknowns.spans if scalars.path == ("cameras", "rotation"))
    axes: Any = ([np.array(euler(row)) for row in x[span].reshape(-1, 3).tolist()] for x in (first, second))
    return math.degrees(max(map(angle_between, *axes)))


def _reduced(size: tuple[int, int], side: int) -> tuple[int, int]:
    factor = max(max(size) // side, 1)
    return max(size[0] // factor, 1), max(size[1] // factor, 1)


def _lens(camera: Camera, size: tuple[int, int]) -> tuple[tuple[float, float], tuple[float, float]] | None:
    """As `PoseMatcher` takes it. None for a camera without perspective."""
    if camera.lens == "perspective":
        half_height = math.tan(math.radians(as_array(camera.fov).item()) / 2)
        half_width, (right, up) = half_height * size[1] / size[0], as_array(camera.shift).tolist()
        return (2 * right * half_width, 2 * up * half_height), (half_width, half_height)
    if camera.lens == "intrinsics":
        (fx, _, cx), (_, fy, cy), _ = as_array(camera.intrinsics).tolist()
        height, width = camera.image_size
        return (((width - 1) / 2 - cx) / fx, (cy - (height - 1) / 2) / fy), (width / 2 / fx, height / 2 / fy)
    return None


def _bounding_ball(scene: Scene) -> tuple[Array, float] | None:
    """The centre and radius of a ball around the objects of a scene that has one view."""
    points = np.concatenate([np.zeros((0, 3)), *map(world_vertices, scene.objects)])
    if not len(points):
        return None
    low, high = points.min(axis=0), points.max(axis=0)
    return ((low + high) / 2, radius) if (radius := float(np.linalg.norm(high - low)) / 2) > 0 else None
