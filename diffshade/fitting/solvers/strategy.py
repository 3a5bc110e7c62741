"""The order of a fit: the cheap local descent first, and more only while more than noise is left."""

from __future__ import annotations

import numpy as np

from diffshade.fitting.objective.problem import Level
from diffshade.fitting.solvers import adam, maps
from diffshade.fitting.solvers.antialiasing import LIKELY_SOFT, SURELY_SOFT, choose_antialiasing, soften
from diffshade.fitting.solvers.coordinate_search import coordinate_search
from diffshade.fitting.solvers.course import Course, takes_second_order_steps
from diffshade.fitting.solvers.headings import heading_columns, scan_headings
from diffshade.fitting.solvers.joints import frees_only_a_pose, search_joints
from diffshade.fitting.solvers.local import Fitter
from diffshade.fitting.solvers.mismatch import is_mismatched, may_refit_maps, must_refit_maps
from diffshade.fitting.solvers.multistart import search
from diffshade.fitting.solvers.poses import search_poses, try_rivals

_RESTARTS, _WORTH_ANOTHER = 4, 0.7  # further phases of Adam, while each gets below this share of the loss
_FIRST_LOOK = 60  # steps that show the cameras and the anti-aliasing, where a second fit is sure to follow
_NO_GAIN = 0.9  # a restart that leaves this share of the loss shows that the descent had ended
_SEARCHES = 3  # another follows each change of a discrete choice
_LARGE = {"cpu": 1 << 20, "cuda": 1 << 25}  # pixels from which a descent begins on smaller pictures
_PRESSED_SHARE = 0.02  # of a texture's values at their upper bound


def solve(fitter: Fitter) -> bool:
    """Improves `run.best`. Returns whether the fit converged."""
    problem, solver = fitter.problem, fitter.solver
    if problem.unknowns.dense or solver.method == "adam" or solver.optimizer is not None:
        return _by_gradients(fitter)
    start = None
    if problem.full.pixels > problem.by_device(_LARGE) and min(problem.full.size) >= 256:
        fitter.measure()
        small = Level((problem.full.size[0] // 4, problem.full.size[1] // 4), problem.full.views)
        start = fitter.descend(level=small, limit=20).x
    converged = fitter.refine(start).converged
    searches = solver.starts != 1 and bool(problem.unknowns.space.shared.any())
    if searches and (headings := heading_columns(problem)):
        scan_headings(fitter, headings)
        searches = solver.starts is not None  # each start of a search would filter the panorama anew
    seen = search_poses(fitter, fitter.inspect()) if solver.starts != 1 else fitter.inspect()
    seen = search_joints(fitter, seen) if searches else seen
    if solver.starts is None and frees_only_a_pose(problem) and not seen.residual.is_gross:
        searches = False
    seen = fitter.choose(coordinate_search(fitter, soften(fitter, seen, SURELY_SOFT)), strict=searches)
    for _ in range(_SEARCHES if searches else 0):
        found = seen if seen.residual.is_noise else search(fitter, seen)
        seen = fitter.choose(found)
        if seen.choices == found.choices:
            break
    soften(fitter, seen, LIKELY_SOFT)
    try_rivals(fitter)
    return converged or fitter.refine().converged


def _by_gradients(fitter: Fitter) -> bool:
    """Adam on everything. Where maps can be fitted again, this first fit trusts the shader to match the pictures."""
    run, problem, solver = fitter.run, fitter.problem, fitter.solver
    size, second_order = len(problem.unknowns.space.start), takes_second_order_steps(fitter)
    has_maps = any(dense.texture for dense in problem.unknowns.dense)
    steps = _FIRST_LOOK if (is_first_look := must_refit_maps(fitter)) else adam.USUAL_STEPS
    if solver.steps is not None:  # a fifth is kept for Levenberg-Marquardt
        steps = max((solver.steps - run.inherited_steps) * (4 if second_order else 5) // 5 - 1, 1)
    course = Course(fitter, steps, np.full(size, second_order), 1.0 if may_refit_maps(fitter) else None)

    def descend(phases: list[adam.Phase]) -> bool:
        if phases[:-1]:
            course.descend(phases[:-1])
        if has_maps:
            course.thaw_unabsorbed()
            # Edges are judged before the finest level, whose texels would take up some of their softness.
            choose_antialiasing(fitter, fitter.inspect(), LIKELY_SOFT)
        return course.finish(phases[-1:])

    fitter.measure()
    maps.begin(fitter)
    if solver.method != "adam" and problem.unknowns.dense and size and solver.starts != 1 and solver.steps is None:
        search_poses(fitter, fitter.inspect())
        fitter.rivals = ()  # the maps will suit the winner alone
    course.thaw_unabsorbed()
    levelled = descend(course.phases)
    seen = fitter.inspect()
    if solver.steps is None and not seen.residual.is_noise:
        chosen = fitter.choose(seen)
        # A tint is left at its start unless the texture that takes its place has run out of range.
        if pressed := bool(course.frozen.any()) and run.stage("inspecting", lambda _: _presses_on_bounds(fitter)):
            course.frozen[:] = False
        softened = has_maps and choose_antialiasing(fitter, chosen, LIKELY_SOFT)
        if pressed or softened or chosen.choices != seen.choices:
            levelled = descend(course.phases)
            seen = fitter.inspect()
        for _ in range(0 if is_first_look else _RESTARTS):
            if seen.residual.is_noise or (levelled and may_refit_maps(fitter) and is_mismatched(fitter, seen)):
                break
            before, levelled = seen.loss, descend([adam.RESTART])
            seen = fitter.inspect()
            if seen.loss > _WORTH_ANOTHER * before:
                levelled |= seen.loss > _NO_GAIN * before
                break
    if solver.steps is None and any(dense.path[-1] == "vertices" for dense in problem.unknowns.dense):
        adam.descend(fitter, course.smoothers, adam.LAST_DIGITS, np.ones(size, dtype=bool))
    # A network's loss levels out because the rate falls, and would go on falling as a power of the steps.
    return (levelled and not problem.unknowns.frees_a_network) or is_first_look or seen.residual.is_noise


def _presses_on_bounds(fitter: Fitter) -> bool:
    pairs = zip(fitter.problem.unknowns.dense, fitter.run.best.point.dense, strict=True)
    return any(float((data[..., :3] >= dense.high).float().mean()) > _PRESSED_SHARE for dense, data in pairs)
