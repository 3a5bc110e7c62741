"""Whether a fit explains its references, and if not, what to do about it."""

from __future__ import annotations

import math
from typing import NamedTuple

from diffshade.fitting.diagnostics.advice import Doubts, advise
from diffshade.fitting.diagnostics.residuals import ResidualStatistics
from diffshade.fitting.result import Verdict
from diffshade.fitting.solvers.local import Fitter
from diffshade.fitting.solvers.poses import turn_between

# Root mean squares of the error that has structure, on the objects, where white is 1.
_INVISIBLE, _GLARING = 0.005, 0.05
_MOST_NOISE = 0.25  # as a share of the references' variance: more is a pattern that does not line up
_OVERFIT = 4.0  # held-out over training loss
_RUGGED = 2  # minima that a search has left for clearly better ones, from which there may well be more
_MOST_NAMES = 6
_LONGER = 4  # times the steps that were taken: what a descent that was still gaining is advised


class Assessment(NamedTuple):
    verdict: Verdict
    advice: tuple[str, ...] = ()


INTERRUPTED = Assessment("poor", ("The fit was interrupted, so its result has not been checked.",))


def assess(fitter: Fitter, was_stopped: bool, converged: bool, held_out_loss: float | None) -> Assessment:
    """The verdict on the best point. Only a fit that leaves more than noise is looked at again."""
    problem, best = fitter.problem, fitter.run.best
    residual = fitter.residual()
    verdict = _verdict(residual)
    may_probe = fitter.solver.steps is None and not was_stopped  # whoever limits the steps wants no further ones
    advice = []
    if verdict != "good":
        doubts = Doubts(may_blame=False) if was_stopped else _doubts(fitter, converged)
        advice = advise(problem, best.point, may_probe, doubts)
    if verdict != "good" and was_stopped:
        advice.insert(0, "The fit stopped before it had converged: allow it more steps.")
    if fitter.rivals and not was_stopped:
        verdict = "approximate" if verdict == "good" else verdict
        degrees = max(turn_between(problem, x, best.point.x) for x in fitter.rivals)
        cause = f"A camera that is turned by {degrees:.0f} degrees matches as well, as when a mesh is symmetric"
        advice.append(f"{cause}: start near the true pose, or fix the light or the pose.")
    if held_out_loss is not None and held_out_loss > _OVERFIT * best.loss + (2 * _INVISIBLE) ** 2:
        verdict = "approximate" if verdict == "good" else verdict
        remedy = "add views, fit smaller maps or raise the solver's smoothness" if best.point.dense else "check them"
        advice.append(f"The held-out views are matched much worse than the fitted ones: {remedy}.")
    return Assessment(verdict, tuple(advice))


def _doubts(fitter: Fitter, converged: bool) -> Doubts:
    """The shader is blamed only if the solver has done all that it can."""
    unknowns, solver = fitter.problem.unknowns, fitter.solver
    longer = f"steps={_LONGER * max(round(fitter.run.steps, -2), 100)}"
    if unknowns.frees_a_network:
        prior = ", or with the solver's smoothness at 0" * bool(solver.smoothness and len(unknowns.dense) > 1)
        advice = f"A network goes on gaining, ever more slowly, as it is trained: fit it with {longer}{prior}."
        return Doubts((f"{advice} If that brings little, give it more weights.",), may_blame=False)
    if not converged or (unknowns.dense and solver.steps is not None):
        return Doubts((f"The descent may have ended before the least error: fit with {longer}.",), may_blame=False)
    if fitter.trusting and _verdict(fitter.trusting) == "good":
        advice = "The maps were fitted again with less weight on outliers and grazing angles, and err more there"
        return Doubts((f"{advice}. For the closest match, give steps={fitter.run.steps}.",), may_blame=False)
    if solver.starts == 1 and unknowns.scalars and not unknowns.dense:
        return Doubts(
            ("The search is off, so this may be a local minimum: leave the solver's starts at their default.",)
        )
    if (solver.method == "adam" or solver.optimizer is not None) and not unknowns.dense:
        return Doubts(("Gradient descent may have ended in a local minimum: try the default solver, which searches.",))
    if fitter.minima_passed >= _RUGGED:
        advice = "The loss has many minima, and the search may have missed the best"
        return Doubts((f"{advice}: start nearer, narrow the bounds or free less at once.",))
    space = unknowns.space
    is_open = ~space.bounded & ~space.additive & space.shared & fitter.problem.used(fitter.run.best.point)
    if not unknowns.dense and fitter.residual().is_gross and is_open.any():
        names = ", ".join(list(dict.fromkeys(map(unknowns.label_of, is_open.nonzero()[0].tolist())))[:_MOST_NAMES])
        return Doubts(
            (f"The search seldom goes far from the start of a value without bounds: give bounds to {names}.",)
        )
    return Doubts()


def _verdict(residual: ResidualStatistics) -> Verdict:
    if residual.is_noise:
        return "good"
    white = max(math.sqrt(residual.variance), 1.0)
    structured, is_incoherent = (
        math.sqrt(residual.structured) / white,
        residual.mean_square > _MOST_NOISE * residual.variance,
    )
    if structured > _GLARING or (is_incoherent and math.sqrt(residual.mean_square) / white > _GLARING):
        return "poor"
    return "approximate" if structured > _INVISIBLE else "good"
