"""The stages that work from one point: a descent, a look at the residual, the discrete choices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from diffshade.fitting.checkpoint import stored
from diffshade.fitting.diagnostics.covariance import Covariance, covariance
from diffshade.fitting.diagnostics.residuals import ResidualStatistics, residual_statistics
from diffshade.fitting.objective.problem import Level, Problem
from diffshade.fitting.options import Solver
from diffshade.fitting.parameters.space import Array, Mask
from diffshade.fitting.parameters.unknowns import Point
from diffshade.fitting.run import Run, Scored
from diffshade.fitting.solvers.levenberg import NEARLY_EXACT, Descents

Regularizer = Callable[[dict[str, torch.Tensor]], torch.Tensor]
LONGEST_REFINEMENT = 100
_SCREENING_STEPS = 8
_ANY_GAIN, _NEAR_CURE = 0.99, 0.03  # shares of the loss that another option of a choice must get below
_RECORDINGS = 3  # the most times that one descent has its frame recorded anew


@stored
class Refinement(NamedTuple):
    """Where a descent ended."""

    x: Array
    choices: tuple[int, ...]
    loss: float
    converged: bool


@stored
class Inspection(NamedTuple):
    """The best point at some stage, and what it left."""

    x: Array
    choices: tuple[int, ...]
    loss: float
    residual: ResidualStatistics


def quick_descent(problem: Problem, start: Point, steps: int, tolerance: float, frozen: Mask | None = None) -> Descents:
    """A trial that is no part of a fit's history."""
    descent, model = Descents.at(start.x[None]), partial(problem.quadratic, start, None)
    for _ in range(steps):
        if not descent.advance(model, problem.unknowns.space, tolerance, frozen):
            break
    return descent


@dataclass
class Fitter:
    """`run.best` is read only inside stages: between them, a resumed fit's is ahead of where the chain stands."""

    run: Run
    problem: Problem
    solver: Solver
    regularizer: Regularizer | None = None
    rivals: Sequence[Array] = ()  # values of `x` at other poses, which the pictures have not ruled out
    minima_passed: int = 0  # how often a search has found a clearly better one
    trusting: ResidualStatistics | None = None  # what the first fit of maps left, if a second has replaced it
    _inspected: tuple[Scored, ResidualStatistics] | None = None
    _covariance: tuple[Scored, float, Covariance] | None = None

    def refine(self, x: Array | None = None, choices: tuple[int, ...] | None = None, **options: Any) -> Refinement:
        """A descent whose points compete with the best. The arguments are those of `descend`.

        The frame is recorded anew where the descent ends, and if it then looks different, the descent goes on.
        """
        run = self.run
        before = run.stage("refining", lambda _: run.best._replace(point=run.best.point._replace(dense=())))
        ended = self.descend(x, choices, competes=True, **options)
        for attempt in range(_RECORDINGS):
            if not run.stage("refining", lambda _: self.record_anew()):
                break
            if attempt < _RECORDINGS - 1:
                ended = self.descend(competes=True, **options)
            ended = run.stage("refining", partial(self._at_least, before, ended, attempt == _RECORDINGS - 1))
        return ended

    def _at_least(self, before: Scored, ended: Refinement, is_last: bool, state: dict[str, Any]) -> Refinement:
        """Goes back to `before` if the descent's gain turned out to be that of a stale frame."""
        run = self.run
        before = before if math.isfinite(before.loss) else before._replace(loss=run.losses[0])  # it is the start
        if before.loss < run.best.loss:
            run.best = before._replace(point=before.point._replace(dense=run.best.point.dense))
        return Refinement(run.best.point.x, run.best.point.choices, run.best.loss, ended.converged and not is_last)

    def descend(
        self,
        x: Array | None = None,
        choices: tuple[int, ...] | None = None,
        *,
        level: Level | None = None,
        frozen: Mask | None = None,
        limit: int = LONGEST_REFINEMENT,
        competes: bool = False,
    ) -> Refinement:
        """Levenberg-Marquardt from `x` and `choices`, by default the best."""
        run, problem = self.run, self.problem

        def work(state: dict[str, Any]) -> Refinement:
            point = run.best.point
            if not state:
                state.update(descent=Descents.at((point.x if x is None else x)[None]), step=0)
                state["choices"] = point.choices if choices is None else choices
            point = point._replace(choices=state["choices"])
            descent, model = state["descent"], partial(problem.quadratic, point, level)
            space, tolerance = problem.unknowns.space, self.solver.tolerance
            while state["step"] < limit and descent.advance(model, space, tolerance, frozen):
                state["step"] += 1
                if competes:
                    curvature = None if problem.image_loss else descent.curvature[0].copy()
                    run.offer(point._replace(x=descent.x[0].copy()), descent.loss[0], curvature)
                run.tick()
            return Refinement(descent.x[0], point.choices, float(descent.loss[0]), bool(descent.done[0]))

        return run.stage("refining", work)

    def record_anew(self) -> bool:
        """Makes the best loss that of the scene as `render` would draw it. Returns whether that changed it."""
        best = self.run.best
        if not self.problem.is_stale(best.point):
            return False
        point = best.point._replace(anchor=best.point.x)
        loss = self.problem.loss(point)
        changed = not math.isclose(loss, best.loss, rel_tol=0.01, abs_tol=NEARLY_EXACT)
        self.run.best = Scored(point, loss, None if changed else best.curvature, best.penalty)
        return changed

    def measure(self) -> None:
        """Records the loss of the start."""

        def work(state: dict[str, Any]) -> None:
            if not self.run.losses:
                self.run.offer(self.run.best.point, self.problem.loss(self.run.best.point))
                self.run.tick()

        self.run.stage("starting", work)

    def inspect(self) -> Inspection:
        def work(state: dict[str, Any]) -> Inspection:
            best = self.run.best
            return Inspection(best.point.x, best.point.choices, best.loss, self.residual())

        return self.run.stage("inspecting", work)

    def residual(self) -> ResidualStatistics:
        """What the best point leaves. An exact fit needs no look at the pictures."""
        best, problem = self.run.best, self.problem
        if problem.image_loss is None and best.loss < NEARLY_EXACT:
            return ResidualStatistics(problem.pictures.mass)
        if self._inspected is None or self._inspected[0] is not best:
            self._inspected = best, residual_statistics(problem.images(best.point), problem.pixel_loss.saturates)
        return self._inspected[1]

    def covariance(self, count: float) -> Covariance:
        """At the best point, for `count` residuals that are all noise."""
        best, problem = self.run.best, self.problem
        if self._covariance is None or self._covariance[0] is not best or self._covariance[1] != count:
            point, loss, curvature, _ = best
            if curvature is None:
                found = problem.normal_equations(point, None, point.x[None])
                assert found.curvature is not None
                loss, curvature = found.loss[0], found.curvature[0]
            self._covariance = best, count, covariance(curvature, loss, count, problem.unknowns.space.scale(point.x))
        return self._covariance[2]

    def choose(self, seen: Inspection, strict: bool = False) -> Inspection:
        """Tries the other options of each choice in turn, refitting the scalars, until none helps.

        Of many options some will make up for scalars that are still wrong, so a `strict` pass takes only a near cure.
        """
        tried = {seen.choices}
        improved = True
        while improved and not seen.residual.is_noise:
            improved = False
            for index, choice in enumerate(self.problem.unknowns.choices):
                trials = []
                for option in range(len(choice.options)):
                    choices = (*seen.choices[:index], option, *seen.choices[index + 1 :])
                    if choices not in tried and not seen.residual.is_noise:
                        tried.add(choices)
                        trials.append(self.descend(self._revived(seen.x), choices, limit=_SCREENING_STEPS))
                winner = min(trials, key=lambda trial: trial.loss, default=None)
                share = _NEAR_CURE if strict and len(choice.options) > 3 else _ANY_GAIN
                if winner and winner.loss < share * seen.loss:
                    self.refine(winner.x, winner.choices)
                    seen, improved = self.inspect(), True
        return seen

    def _revived(self, x: Array) -> Array:
        """What ran into a bound to make up for a wrong choice goes back to its start."""
        space = self.problem.unknowns.space
        return np.where((x <= space.low) | (x >= space.high), space.start, x)
