"""The end of a fit: what the pictures leave open goes back to its start, and the rest gets an error bar."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from diffshade.fitting.diagnostics.covariance import ILL_DETERMINED, Covariance
from diffshade.fitting.diagnostics.gauge import absorbed_scalars
from diffshade.fitting.diagnostics.residuals import ResidualStatistics
from diffshade.fitting.objective.endless import sparing_endless
from diffshade.fitting.parameters.space import Array
from diffshade.fitting.solvers.levenberg import EXACT, NEARLY_EXACT, Quadratic
from diffshade.fitting.solvers.local import Fitter, Refinement

_PERIODS = (1.0, 2 * math.pi, 360.0)
_MOST_TURNS = _MOST_SIGNS = 6
_WIDE_PLATEAU = 0.25  # of a unit
_BISECTIONS = 6
_STANDARD_ERRORS, _HARDLY = 2.0, 1e-4  # the second is in units
_FLAT = 0.01  # the share of its curvature, and of the rise of the loss which that foretells, that a clamp leaves
_SAME_VALUE = 0.01  # of a unit
_CHI_SQUARE, _MOST_RISE = 10, 0.02  # a rise of the loss that is not significant: in variances, and at most as a share
# A model that cannot match the pictures also errs in ways that a parameter mimics. That part leaves no residual, and
# no number of pixels averages it out. It is taken to be this share of the structured error that is left.
_MIMICKED_SHARE = 0.5


@dataclass
class Identifiability:
    """`reasons` says why, for each undetermined scalar by its place in `x`."""

    errors: Array
    reasons: dict[int, str] = field(default_factory=dict)
    idle_choices: list[int] = field(default_factory=list)  # those without effect


def return_to_start(fitter: Fitter) -> None:
    """Of the points that fit equally well, makes the best one that which keeps most of the start."""
    run, space = fitter.run, fitter.problem.unknowns.space
    if not len(space.start):
        return
    seen = fitter.inspect()
    rise = min(_CHI_SQUARE / max(seen.residual.active, 1) + fitter.solver.tolerance, _MOST_RISE)
    allowed = seen.loss + abs(seen.loss) * rise + NEARLY_EXACT
    x = run.stage("settling", lambda _: _nearest_equivalent(fitter, allowed))

    # An undetermined value may have chased what cannot be matched, such as JPEG's blocks.
    if not seen.residual.is_gross:
        allowed += abs(seen.loss) * min(_mimicked(seen.residual), _MOST_RISE - rise)

    def loose(state: dict[str, Any]) -> list[list[int]]:
        found = fitter.covariance(seen.residual.active)
        # What was off and is hardly on goes off again, since any emission at all changes a material's keywords.
        noise = np.maximum(_STANDARD_ERRORS * np.where(np.isinf(found.errors), 0.0, found.errors), _HARDLY * space.unit)
        is_off = (space.start == 0) & (space.low == 0) & (x < noise)
        is_drowned = np.isfinite(found.errors) & (_widened(found, seen.residual) > ILL_DETERMINED * space.scale(x))
        is_drowned &= not seen.residual.is_gross
        singles = np.flatnonzero(found.zero_column | found.ill_determined | is_drowned | is_off).tolist()
        return [[index for index in group if x[index] != space.start[index]] for group in (found.redundant, singles)]

    def adopt(trial: Refinement, state: dict[str, Any]) -> None:
        run.prefer(run.best.point._replace(x=trial.x), trial.loss)

    redundant, singles = run.stage("settling", loose)
    frozen = np.zeros(len(x), dtype=bool)
    attempts = [redundant + singles]
    while attempts:
        if not (group := attempts.pop(0)):
            continue
        held = frozen | np.isin(np.arange(len(x)), group)
        limit = 12 if set(group) & set(redundant) else 2  # the partners of a redundant scalar must make up for it
        trial = fitter.descend(np.where(held, space.start, x), frozen=held, limit=limit)
        if trial.loss <= allowed:
            x, frozen = trial.x, held
            run.stage("settling", partial(adopt, trial))
        elif len(group) > 1:
            attempts += [[index] for index in group]


def _nearest_equivalent(fitter: Fitter, allowed: float) -> Array:
    """Undoes whole turns of angles and offsets, and changes of sign that cancel, where the picture stays the same.

    A scalar without a slope, such as a loop count, becomes a whole number if that is as good.
    """
    run, problem, space = fitter.run, fitter.problem, fitter.problem.unknowns.space
    x, curvature = run.best.point.x, run.best.curvature

    def takes(candidate: Array) -> bool:
        if not ((candidate >= space.low).all() and (candidate <= space.high).all()):
            return False
        point = run.best.point._replace(x=candidate)
        return (loss := problem.loss(point)) <= allowed and run.prefer(point, loss)

    def if_nearer(candidate: Array) -> Array:
        return candidate if space.distance(candidate) < space.distance(x) - 1e-6 and takes(candidate) else x

    flipped = np.flatnonzero(x * space.start < 0)[:_MOST_SIGNS]
    for subset in sorted(range(1, 1 << len(flipped)), key=int.bit_count, reverse=True):
        chosen = [index for bit, index in enumerate(flipped) if subset >> bit & 1]
        x = if_nearer(np.where(np.isin(np.arange(len(x)), chosen), -x, x))
    for index in np.flatnonzero(~space.bounded & (space.additive | (space.start == 0))):
        for period in _PERIODS:
            if 0 < abs(turns := round((x[index] - space.start[index]) / period)) < _MOST_TURNS:
                x = if_nearer(x - turns * period * (np.arange(len(x)) == index))
    for index in () if curvature is None else np.flatnonzero((np.diag(curvature) == 0) & (x != space.start)):
        candidates = (np.where(np.arange(len(x)) == index, whole(x), x) for whole in (np.floor, np.ceil))
        x = next(filter(takes, candidates), x)
    return x


def _mimicked(residual: ResidualStatistics) -> float:
    """The share of the loss by which a model's error may have moved the values."""
    return _MIMICKED_SHARE * residual.structured / residual.mean_square if residual.structured else 0.0


def _widened(found: Covariance, residual: ResidualStatistics) -> Array:
    """The standard errors, with the model's error counted."""
    return found.errors * math.sqrt(1 + _mimicked(residual) * found.freedom)


def identifiability(fitter: Fitter) -> Identifiability:
    """The standard errors at the best point, and the reasons where there are none."""
    problem, point, residual = fitter.problem, fitter.run.best.point, fitter.residual()
    unknowns, space = problem.unknowns, problem.unknowns.space
    found = fitter.covariance(residual.active)
    errors = _widened(found, residual)
    reasons = dict.fromkeys(np.flatnonzero(found.ill_determined).tolist(), "its effect is lost in the residual")
    for index in np.flatnonzero(np.isfinite(errors) & (errors > ILL_DETERMINED * space.scale(point.x))).tolist():
        errors[index], reasons[index] = math.inf, "its effect is smaller than what the shader cannot match"
    partners: dict[int, dict[str, None]] = {}
    for group in found.groups:
        for index in group:
            partners.setdefault(index, {}).update(dict.fromkeys(map(unknowns.label_of, group)))
    for index, labels in partners.items():
        others = [label for label in labels if label != unknowns.label_of(index)]
        reasons[index] = f"acts only together with {', '.join(others) or 'its other components'}"
    for index in np.flatnonzero(found.zero_column).tolist():
        is_used = problem.used(point)[index]
        width = _plateau_width(fitter, index) if is_used else math.inf
        errors[index] = width / math.sqrt(12)  # of a uniform distribution
        if math.isinf(width):
            causes = (
                "saturated or out of sight" if any(problem.setting.times) else "saturated, hidden, or idle at time 0"
            )
            reasons[index] = f"no effect at this value: {causes}" if is_used else "unused"
    for index, side in _saturating(fitter, errors, found.stiffness):
        errors[index], reasons[index] = math.inf, f"saturated: a {side} value gives the same picture"
    for rival in fitter.rivals:
        apart = np.abs(rival - point.x) > np.maximum(3 * errors, _SAME_VALUE * space.scale(point.x))
        errors[apart] = math.inf
        reasons |= dict.fromkeys(np.flatnonzero(apart).tolist(), "another value does as well, with another pose")
    if unknowns.dense and len(errors):
        for index in np.flatnonzero(absorbed_scalars(problem, point)).tolist():
            errors[index] = math.inf
            reasons[index] = f"acts only together with {', '.join(dense.label for dense in unknowns.dense)}"
    return Identifiability(errors, reasons, [index for index in range(len(point.choices)) if _is_idle(fitter, index)])


def _saturating(fitter: Fitter, errors: Array, stiffness: Array) -> list[tuple[int, str]]:
    """The scalars that have stopped where a clamp sets in. J^T J there is that of the side on which they still act.

    All are nudged at once, and those that lose their slope are tried alone. An exact fit has to be quick, so there
    only values of 1 are suspected.
    """
    problem, space, point = fitter.problem, fitter.problem.unknowns.space, fitter.run.best.point
    suspects = np.isfinite(errors) & (stiffness > 0)
    if abs(fitter.run.best.loss) < NEARLY_EXACT:
        suspects &= (np.abs(point.x - 1) < _HARDLY) & (space.high > 1)
    if not np.count_nonzero(suspects):
        return []

    def model(x: Array) -> Quadratic:
        return Quadratic(*sparing_endless(partial(problem.normal_equations, point, None), x[None], point.anchor))

    unmoved = cache(partial(model, point.x))
    nudges, found = np.where(suspects, np.maximum(3 * errors, _SAME_VALUE * space.scale(point.x)), 0.0), []
    for sign, side in ((1, "greater"), (-1, "smaller")):
        nudged = space.nearest(point.x + sign * nudges)
        curvature = model(nudged).curvature
        assert curvature is not None
        is_flat = (np.abs(nudged - point.x) > nudges / 2) & (curvature[0].diagonal() < _FLAT * stiffness)
        for index in np.flatnonzero(suspects & is_flat).tolist():
            alone = np.where(np.arange(len(nudged)) == index, nudged, point.x)
            rise = model(alone).loss[0] - unmoved().loss[0]
            if rise < _FLAT * stiffness[index] * nudges[index] ** 2:
                found.append((index, side))
    return found


def _is_same(loss: float, other: float) -> bool:
    return abs(loss - other) <= 1e-4 * abs(other) + EXACT


def _plateau_width(fitter: Fitter, index: int) -> float:
    """For a scalar without a slope, such as a frame rate: the stretch over which the picture stays the same."""
    problem, space, point = fitter.problem, fitter.problem.unknowns.space, fitter.run.best.point
    level, width = problem.loss(point), 0.0

    def same(shift: float) -> bool:
        moved = np.clip(point.x + shift * (np.arange(len(point.x)) == index), space.low, space.high)
        return _is_same(problem.loss(point._replace(x=moved)), level)

    reaches = _WIDE_PLATEAU * space.scale(point.x)[index] * np.array([-1, 1])
    if any(map(same, reaches)):
        return math.inf
    for outside in reaches:
        inside = 0.0
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if same(middle) else (inside, middle)
        width += abs(outside)
    return width


def _is_idle(fitter: Fitter, index: int) -> bool:
    """Whether the nearest other option gives the same loss."""
    problem, (point, loss, *_) = fitter.problem, fitter.run.best
    options, chosen = problem.unknowns.choices[index].options, point.choices[index]
    others = [option for option in range(len(options)) if option != chosen]
    nearest = min(others, key=lambda option: abs(options[option] - options[chosen]), default=0)
    choices = (*point.choices[:index], nearest, *point.choices[index + 1 :])
    return _is_same(problem.loss(point._replace(choices=choices)), loss)
