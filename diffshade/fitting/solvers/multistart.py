"""Many starts at once, for losses with several minima or flat stretches."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from diffshade.fitting.checkpoint import stored
from diffshade.fitting.objective.problem import Level
from diffshade.fitting.objective.pyramid import search_levels
from diffshade.fitting.parameters.space import Array, Mask, Space
from diffshade.fitting.solvers.antialiasing import SURELY_SOFT, soften
from diffshade.fitting.solvers.coordinate_search import coordinate_search
from diffshade.fitting.solvers.levenberg import Descents
from diffshade.fitting.solvers.local import Fitter, Inspection

ROUND_STEPS = 14
LONGEST_DESCENT = 30
CLEAR_GAIN = 0.9  # a loss below this share of the best is another minimum, and not the same one again
ELITE = 6
SCOUTING_TOLERANCE = 3e-3  # a start needs only to show which minimum it leads to
_STARTS = {"cpu": 16, "cuda": 48}
_LADDER = (0, 0, 0.6, 0.6, 1, 0, 1, 0.3)  # for each barren round in turn, from the coarsest level to the finest
_REACHES = (1.0, 2.0, 1.0, 5.0, 1.0, 20.0)  # for each pair of rounds
_GRACE = 4  # steps that a descent gets before its prospects count
_ELSEWHERE = 0.1  # in units, and as a share of the loss: how far from the best a descent ends in another minimum
_FEWEST_WITNESSES, _MOST_DOUBTS = 12, 0.08  # to call a minimum unique: ended descents, and the share that disagrees


@stored
@dataclass
class Population:
    """The descents under way at one level, and the best minima that earlier ones reached."""

    descents: Descents
    age: Array  # [S]: the steps that each has taken
    elite: Array  # [E, P]: distinct minima, best first
    elite_loss: Array
    telling: Mask  # [P]: the axes along which minima differ
    loss_to_beat: float = math.nan
    ended: int = 0
    strayed: int = 0  # those of `ended` that did not lead back to the best point
    has_new_leader: bool = False  # whether the first of `elite` is clearly better than the best point was
    is_unanimous: bool = False  # whether all the descents lead back there

    def admit(self, x: Array, loss: Array) -> None:
        """Adds finished descents to the elite. Of those with about the same loss, the best stands for all."""
        x, loss = np.concatenate([self.elite, x]), np.concatenate([self.elite_loss, loss])
        order = np.argsort(loss, kind="stable")
        kept = [order[0]]
        for row in order[1:]:
            if len(kept) < ELITE and 1.02 * loss[kept[-1]] < loss[row] < np.inf:
                kept.append(row)
        self.elite, self.elite_loss = x[kept], loss[kept]


def search(fitter: Fitter, seen: Inspection) -> Inspection:
    """Rounds of starts on small pictures, until only noise is left or several in a row bring nothing."""
    run, solver = fitter.run, fitter.solver
    if run.stage("searching", lambda _: _is_one_bowl(fitter)):
        return seen
    most_starts = solver.starts or fitter.problem.by_device(_STARTS)
    populations: dict[Level, Population] = {}
    barren = 0
    for number in range(solver.rounds):
        if barren == 0:
            levels = run.stage("searching", lambda _: search_levels(fitter.problem, run.best.point, most_starts))
        level = levels[round(_LADDER[barren % len(_LADDER)] * (len(levels) - 1))]
        reach = _REACHES[number // 2 % len(_REACHES)]
        population = populations[level] = _round(fitter, level, populations.get(level), reach)
        barren += 1
        if population.has_new_leader and fitter.refine(population.elite[0]).loss < seen.loss:
            before, seen = seen.loss, fitter.inspect()
            if seen.loss < CLEAR_GAIN * before:
                barren, populations = 0, {level: population}
                fitter.minima_passed += 1
                seen = coordinate_search(fitter, soften(fitter, seen, SURELY_SOFT))
        patience = solver.rounds if seen.residual.is_gross else max(solver.rounds // 4, 2)
        if seen.residual.is_noise or (population.is_unanimous and barren) or barren >= patience:
            break
    return seen


def _is_one_bowl(fitter: Fitter) -> bool:
    """Whether only colours are free, and the best point's J^T J foretells the loss at far points."""
    problem, space = fitter.problem, fitter.problem.unknowns.space
    point, loss, curvature, _ = fitter.run.best
    if curvature is None or (problem.used(point) & space.shared & ~space.plain).any():
        return False
    for x in np.where(space.shared, space.draw(fitter.run.random(), 4), point.x):
        foretold = (x - point.x) @ curvature @ (x - point.x)
        if not foretold / 4 < problem.loss(point._replace(x=x)) - loss < 4 * foretold:
            return False
    return True


def _round(fitter: Fitter, level: Level, earlier: Population | None, reach: float) -> Population:
    """Runs descents side by side, giving each a new start once it has no hope of the lead."""
    run, problem, space = fitter.run, fitter.problem, fitter.problem.unknowns.space

    def begin(leader: Array) -> Population:
        if earlier:
            resumed = copy.deepcopy(earlier)
            resumed.has_new_leader = resumed.is_unanimous = False
            return resumed
        x = np.concatenate([leader, propose(run.random(), space, leader, level.starts - 1, reach, afresh=0.6)])
        telling = problem.used(run.best.point) & ~space.plain
        return Population(Descents.at(x), np.zeros(len(x)), leader, np.array([np.inf]), telling)

    def work(state: dict[str, Any]) -> Population:
        leader, model = run.best.point.x[None], partial(problem.quadratic, run.best.point, level)
        if not state:
            state.update(population=begin(leader), step=0)
        population: Population = state["population"]
        descents = population.descents
        while state["step"] < ROUND_STEPS and not (population.has_new_leader or population.is_unanimous):
            descents.advance(model, space, SCOUTING_TOLERANCE, ~space.shared)
            population.age += 1
            state["step"] += 1
            if math.isnan(population.loss_to_beat):  # row 0 begins at the best point
                population.loss_to_beat = min(descents.loss[0], 1e30)
            lead = min(population.elite_loss[0], descents.loss.min())
            if count := int((over := _over(descents, population.age, lead)).sum()):
                population.admit(descents.x[over], descents.loss[over])
                moved = np.abs(descents.x - leader) > _ELSEWHERE * space.scale(leader)
                elsewhere = moved[:, population.telling].any(axis=1) | (descents.loss > (1 + _ELSEWHERE) * lead)
                population.ended += count
                population.strayed += int((over & elsewhere).sum())
                random = run.random(state["step"])
                descents.restart(over, propose(random, space, population.elite, count, reach, afresh=0.25))
                population.age[over] = 0
            if lead >= population.elite_loss[0] < CLEAR_GAIN * population.loss_to_beat:
                population.loss_to_beat, population.has_new_leader = population.elite_loss[0], True
            doubts = population.strayed + (population.age > _GRACE).sum()
            has_quorum = state["step"] > _GRACE and population.ended >= _FEWEST_WITNESSES
            population.is_unanimous = bool(has_quorum and doubts < _MOST_DOUBTS * population.ended)
            run.tick()
        return population

    return run.stage("searching", work)


def _over(descents: Descents, age: Array, lead: float) -> Mask:
    """Which descents have ended, or would not take the lead even if they went on gaining as in their last step."""
    hope = descents.loss * (1 - np.minimum(descents.gain, 0.9)) ** np.maximum(10 - age / 3, 1)
    stuck = (descents.damping > 3) & ((descents.loss > lead) | (descents.gain < 0.05))
    return np.asarray(descents.done | ((age >= _GRACE) & ((hope > lead) | stuck)) | (age >= LONGEST_DESCENT))


def propose(random: np.random.Generator, space: Space, elite: Array, count: int, reach: float, afresh: float) -> Array:
    """`[count, P]` starts: good points with some parameters drawn anew or nudged, and a share `afresh` wholly new."""
    size = len(space.start)
    parents = elite[np.minimum(random.geometric(0.6, count) - 1, len(elite) - 1)]
    drawn = space.draw(random, count, reach)
    style = random.random((count, 1))

    urge = random.exponential(size=(count, size)) * np.where(space.plain, 6.0, 1.0) + np.where(space.shared, 0, np.inf)
    changes = np.where(style < afresh, size, random.geometric(0.45, (count, 1)))
    changed = (urge.argsort(axis=1).argsort(axis=1) < changes) & space.shared

    nudged = parents + space.scale(parents) * 0.3 * 0.03 ** random.random((count, 1)) * random.normal(
        size=(count, size)
    )
    x = np.where(changed, np.where(style > 0.8, nudged, drawn), parents)
    # A strength that sank to its bound to hide a misplaced feature would hide it in the right place too.
    sunk = (parents <= space.low) | (parents >= space.high) | (np.abs(parents) < 0.1 * np.abs(space.start))
    revived = sunk & ~changed & space.shared & (random.random((count, 1)) < 0.6)
    return np.clip(np.where(revived, (drawn + space.start) / 2, x), space.low, space.high)
