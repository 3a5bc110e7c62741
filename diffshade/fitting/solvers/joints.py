"""The angles of a skeleton's joints, each scanned in turn.

A descent cannot bring a limb to a place that it does not overlap. Random starts rarely get all limbs right at once, but
limbs hardly affect one another, so each can be sought on its own, on small pictures and without derivatives.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from diffshade.fitting.objective.problem import Level, Problem
from diffshade.fitting.parameters.space import Array
from diffshade.fitting.solvers.levenberg import Descents
from diffshade.fitting.solvers.local import Fitter, Inspection

_TURNS = np.linspace(-90, 90, 16)  # degrees from the start; a limb a fifth as wide as it is long overlaps the next
_CANDIDATES, _TRIAL_STEPS = 4, 5  # for each joint: the angles that are followed up, and the steps of their descents
_CLEAR_GAIN = 0.97  # the share of the loss below which a candidate is another minimum
_SIDE, _MOST_VIEWS = 48, 4  # of the pictures that are scanned
_SWEEPS, _SETTLING_STEPS = 4, 8
_WORTH_ANOTHER = 0.9  # the share of the loss that a sweep must get below


class _Joint(NamedTuple):
    """One free angle."""

    column: int  # its place in `x`
    below: list[int]  # those of the bones that hang on it, parents first


def _joints(problem: Problem) -> list[_Joint]:
    """Parents first. Poses that differ between views are left to the descent."""
    joints = []
    for scalars, span in problem.unknowns.spans:
        if scalars.path[1] != "skeletons" or scalars.path[-1] != "rotation" or scalars.per_view:
            continue
        ancestors: list[set[int]] = []
        for parent in problem.setting.get(scalars.path[:-1]).parents:
            ancestors.append({parent, *ancestors[parent]} if parent >= 0 else set())
        bones = dict(enumerate(scalars.free.nonzero()[0].tolist(), span.start))
        for column, bone in bones.items():
            joints.append(_Joint(column, [other for other in bones if bone in ancestors[bones[other]]]))
    return joints


def frees_only_a_pose(problem: Problem) -> bool:
    """Whether `search_joints` leaves random starts nothing to find. Blend weights are found from anywhere."""
    columns = {joint.column for joint in _joints(problem)}
    spans = (span for scalars, span in problem.unknowns.spans if scalars.path[-1] != "blend_weights")
    return bool(columns) and all(columns.issuperset(range(span.start, span.stop)) for span in spans)


def search_joints(fitter: Fitter, seen: Inspection) -> Inspection:
    """Sweeps over the free angles of skeletons while more than noise is left and that helps."""
    joints, full = _joints(fitter.problem), fitter.problem.full
    factor, count = max(min(full.size) // _SIDE, 1), min(len(full.views), _MOST_VIEWS)
    views = tuple(full.views[index * len(full.views) // count] for index in range(count))
    level = Level((full.size[0] // factor, full.size[1] // factor), views)
    for _ in range(_SWEEPS if joints else 0):
        if seen.residual.is_noise:
            break
        x = fitter.run.stage("searching", partial(_sweep, fitter, joints, level))
        if (x == seen.x).all():
            break
        fitter.refine(fitter.descend(x, level=level, limit=_SETTLING_STEPS).x)
        before, seen = seen.loss, fitter.inspect()
        if seen.loss > _WORTH_ANOTHER * before:
            break
    return seen


def _sweep(fitter: Fitter, joints: list[_Joint], level: Level, state: dict[str, Any]) -> Array:
    """For each joint, descends from its best few angles, under each of which the joints below it are sought afresh."""
    problem, space, point = fitter.problem, fitter.problem.unknowns.space, fitter.run.best.point
    model = partial(problem.quadratic, point, level._replace(starts=_CANDIDATES))

    def scanned(x: Array, column: int) -> Array:
        """[turns, P]: the minima along one angle, best first, and then the other turns."""
        starts = np.tile(x, (len(_TURNS), 1))
        starts[:, column] = space.start[column] + _TURNS
        losses = problem.losses(point, level._replace(starts=len(_TURNS)), starts := space.nearest(starts))
        beside = np.pad(losses, 1, constant_values=np.inf)
        return starts[np.lexsort((losses, (losses >= beside[:-2]) | (losses > beside[2:])))]

    if not state:
        state.update(x=point.x.copy(), loss=float(model(np.tile(point.x, (_CANDIDATES, 1))).loss[0]), done=0)
    for column, below in joints[state["done"] :]:
        x, frozen = state["x"].copy(), np.ones(len(point.x), dtype=bool)
        x[below], frozen[[column, *below]] = space.start[below], False
        candidates = scanned(x, column)[:_CANDIDATES]
        for other in below:
            candidates = np.stack([scanned(candidate, other)[0] for candidate in candidates])
        # The turns are too coarse to compare with a point that has been refined.
        descents = Descents.at(candidates)
        for _ in range(_TRIAL_STEPS):
            descents.advance(model, space, fitter.solver.tolerance, frozen)
        if descents.loss[best := descents.loss.argmin()] < _CLEAR_GAIN * state["loss"]:
            state.update(x=descents.x[best].copy(), loss=float(descents.loss[best]))
        state["done"] += 1
        fitter.run.tick()
    return np.asarray(state["x"])
