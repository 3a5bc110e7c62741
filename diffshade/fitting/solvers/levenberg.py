"""Levenberg-Marquardt inside bounds, for a batch of starts at once, in float64 on the host.

The damping is that of Marquardt, "An Algorithm for Least-Squares Estimation of Nonlinear Parameters" (1963). On a
GPU most of a step is the host's, and on so few numbers each call of NumPy costs more than its arithmetic. So vectors
are worked on for all starts together, and what is one number for each start is left to plain Python.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from diffshade.fitting.checkpoint import stored
from diffshade.fitting.parameters.space import Array, Mask, Space

EXACT = 1e-13  # a mean squared error that is only float32 rounding
NEARLY_EXACT = 10 * EXACT  # what rounding leaves in a long shader. A step that fails from here is not tried again
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1e-3, 1e-7, 1e3
WIDEST_STEP, _SHORTEST_STEP = 0.75, 1e-7  # in units of `Space.scale`; float32 does not feel a shorter one
_TRUSTED, _DOUBTED = 0.6, 0.2  # gain ratios (gained over promised) past which the damping falls and rises
_LUCKY = 1.2  # a gain ratio that shows the step to have been too short
_TINY = 1e-300  # under a divisor
_sum, _least, _greatest = np.add.reduce, np.minimum.reduce, np.maximum.reduce  # without the methods' wrappers


class Quadratic(NamedTuple):
    """`loss(x + d)` is about `loss + 2 d.slope + d.curvature.d`, for each of S points."""

    loss: Array  # [S]
    slope: Array  # [S, P]: J^T r
    curvature: Array | None  # [S, P, P]: J^T J, or None where it has to be learnt from the slopes


Model = Callable[[Array], Quadratic]


class _Trial(NamedTuple):
    """One descent's next step."""

    loss: float  # before it; infinite for a descent that has only just begun
    promised: float  # the gain that the model foretells
    length: float  # along its longest axis, in units of `Space.scale`

    def is_futile(self, gain_ratio: float, tolerance: float) -> bool:
        size = abs(self.loss)  # a user's loss can be negative
        is_slight = self.promised * gain_ratio <= tolerance * size or self.length < _SHORTEST_STEP
        is_slight |= size < NEARLY_EXACT and self.promised < EXACT
        return size < EXACT or (is_slight and size < math.inf)


@stored
@dataclass
class Descents:
    """S independent descents. Every field has S rows."""

    x: Array
    loss: Array
    slope: Array
    curvature: Array
    damping: Array
    radius: Array  # the longest step along any axis, in units of `Space.scale`
    stride: Array  # [S, P]: how far past the Gauss-Newton step each axis goes
    previous: Array  # [S, P]: the last Gauss-Newton step, if it gained more than it promised
    gain_ratio: Array  # what the last step gained over what it promised, if more than 1
    gain: Array  # the share of the loss that the last accepted step removed
    done: Mask

    @classmethod
    def at(cls, x: Array) -> Descents:
        """Descents whose first step only evaluates `x`, `[S, P]`."""
        count, size = x.shape
        return cls(
            x=x.copy(),
            loss=np.full(count, np.inf),
            slope=np.zeros_like(x),
            curvature=np.zeros((count, size, size)),
            damping=np.full(count, FIRST_DAMPING),
            radius=np.full(count, WIDEST_STEP),
            stride=np.ones_like(x),
            previous=np.zeros_like(x),
            gain_ratio=np.ones(count),
            gain=np.ones(count),
            done=np.zeros(count, dtype=bool),
        )

    def restart(self, rows: Mask, x: Array) -> None:
        """Begins the chosen rows anew at `x`."""
        fresh = Descents.at(x)
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(fresh, field.name)

    def advance(self, model: Model, space: Space, tolerance: float, frozen: Mask | None = None) -> bool:
        """Tries one step in every row. False, with no evaluation, once all are done."""
        losses, scale = self.loss.tolist(), space.scale(self.x)
        if all(map(math.isinf, losses)) and not self.done.any():
            self._begin(space.nearest(self.x), model, scale)
            return True
        reach = self.radius[:, None] * scale
        if frozen is not None:
            reach = np.where(frozen, 0.0, reach)
        low, high = np.maximum(space.low - self.x, -reach), np.minimum(space.high - self.x, reach)
        newton = scale * _solve_in_box(self._damped(scale), self.slope * scale, low / scale, high / scale)
        promised = -_sum(newton * (2 * self.slope + _times(self.curvature, newton)), 1)

        # An edge that is many pixels from its place asks for one pixel a step, so repeated steps lengthen.
        if np.count_nonzero(self.previous):
            repeated = (newton * self.previous > 0) & (np.abs(newton) > 0.6 * np.abs(self.previous))
            self.stride = np.where(repeated, 2 * self.stride, 1.0)
        else:
            self.stride.fill(1.0)
        step = _clip(newton * self.stride, low, high)

        trials = list(map(_Trial, losses, promised.tolist(), _greatest(np.abs(step / scale), 1, initial=0.0).tolist()))
        ended = [
            trial.is_futile(ratio, tolerance) for trial, ratio in zip(trials, self.gain_ratio.tolist(), strict=True)
        ]
        self.done |= ended
        if (done := np.count_nonzero(self.done)) == len(trials):
            return False
        if done:
            step[self.done] = 0
        x = space.nearest(self.x + step)
        self._accept_or_reject(x, model(x), newton, trials, scale)
        return True

    def _begin(self, x: Array, model: Model, scale: Array) -> None:
        """The first evaluation of all rows. It does what a step of length 0 would, with a fraction of the work."""
        loss, slope, curvature = model(x)
        slope, is_finite = _finite(slope), loss < np.inf
        curvature = self._secant(x - self.x, loss, slope, scale) if curvature is None else _finite(curvature)
        self.x[is_finite], self.loss[is_finite], self.slope[is_finite] = x[is_finite], loss[is_finite], slope[is_finite]
        self.curvature[is_finite], self.done = curvature[is_finite], ~is_finite

    def _damped(self, scale: Array) -> Array:
        """The damped curvature in units of `scale`. Weak axes get a share of the others' damping."""
        matrix = np.multiply(self.curvature, _outer(scale), order="C")
        diagonal = matrix.reshape(len(matrix), -1)[:, :: matrix.shape[1] + 1]
        typical = np.array([[_typical(row)] for row in diagonal.tolist()])
        diagonal += self.damping[:, None] * (diagonal + 0.3 * typical)
        return matrix

    def _accept_or_reject(self, x: Array, found: Quadratic, newton: Array, trials: list[_Trial], scale: Array) -> None:
        """Keeps the trial points `x` that are better."""
        slope = _finite(found.slope)
        if found.curvature is None:
            learnt = self._secant(x - self.x, found.loss, slope, scale)
            self.curvature = np.where(np.isfinite(found.loss)[:, None, None], learnt, self.curvature)
        curvature = self.curvature if found.curvature is None else _finite(found.curvature)
        self.previous.fill(0.0)
        for row, (trial, loss, is_done) in enumerate(zip(trials, found.loss.tolist(), self.done.tolist(), strict=True)):
            if is_done:
                continue
            if not loss < trial.loss:
                self._reject(row, trial)
                continue
            if math.isfinite(trial.loss) and self._adapt(row, trial, trial.loss - loss) > _LUCKY:
                self.previous[row] = newton[row]
            self.x[row], self.loss[row], self.slope[row], self.curvature[row] = x[row], loss, slope[row], curvature[row]

    def _adapt(self, row: int, trial: _Trial, gained: float) -> float:
        """Suits the damping to how well the model foretold a step that gained. Returns the gain ratio."""
        ratio = gained / max(trial.promised, _TINY)
        damping = max(self.damping[row] * (0.15 if ratio > _TRUSTED else 3 if ratio < _DOUBTED else 1), LEAST_DAMPING)
        self.damping[row], self.radius[row] = damping, min(2 * self.radius[row], WIDEST_STEP)
        self.gain_ratio[row], self.gain[row] = min(max(ratio, 1.0), 1e3), gained / max(abs(trial.loss), _TINY)
        self.done[row] = damping > MOST_DAMPING
        return ratio

    def _reject(self, row: int, trial: _Trial) -> None:
        if max(self.stride[row].tolist(), default=1.0) <= 1:  # else it is the stride's fault, and not the model's
            self.damping[row], self.radius[row] = max(10 * self.damping[row], 1e-2), 0.5 * trial.length
            self.gain_ratio[row] = 1.0
        self.done[row] = self.damping[row] > MOST_DAMPING or not NEARLY_EXACT < abs(trial.loss) < math.inf

    def _secant(self, step: Array, loss: Array, slope: Array, scale: Array) -> Array:
        """The curvature after a BFGS update with Powell's damping; at first, one that steps a tenth of a unit.

        See Nocedal and Wright, "Numerical Optimization" (2006), procedure 18.2.
        """
        change = slope - self.slope
        pushed = np.einsum("spq,sq->sp", self.curvature, step)
        modelled = np.maximum(np.einsum("sp,sp->s", step, pushed), _TINY)
        measured = np.einsum("sp,sp->s", step, change)
        blend = np.where(measured < 0.2 * modelled, 0.8 * modelled / np.maximum(modelled - measured, _TINY), 1.0)
        change = blend[:, None] * change + (1 - blend[:, None]) * pushed
        measured = np.maximum(np.einsum("sp,sp->s", step, change), _TINY)
        updated = self.curvature + _outer(change) / measured[:, None, None] - _outer(pushed) / modelled[:, None, None]
        updated = np.where(np.abs(step).sum(axis=1)[:, None, None] > 0, updated, self.curvature)
        steepest = np.abs(slope * scale).max(axis=1, initial=0.0)
        first = 10 * steepest[:, None, None] * np.eye(step.shape[1]) / _outer(scale)
        return np.where(np.isinf(self.loss)[:, None, None], first, updated)


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)


def _typical(diagonal: list[float]) -> float:
    """The geometric mean of the entries that are not negligible."""
    least = 1e-9 * max([0.0, *diagonal])
    logs = [math.log(entry) for entry in diagonal if entry > least]
    return math.exp(sum(logs) / max(len(logs), 1))


def _times(matrices: Array, rows: Array) -> Array:
    return np.asarray((matrices @ rows[:, :, None])[:, :, 0])


def _clip(values: Array, low: Array | float, high: Array | float) -> Array:
    return np.minimum(np.maximum(values, low), high)


def _outer(rows: Array) -> Array:
    return rows[:, :, None] * rows[:, None, :]


def _solve_in_box(matrix: Array, slope: Array, low: Array, high: Array) -> Array:
    """About the least of `2 d.slope + d.matrix.d` for `low <= d <= high`.

    Each pass walks towards the free minimum, stops at the first wall and holds that axis there, so
    the value only falls.
    """
    held = ((low >= 0) & (slope >= 0)) | ((high <= 0) & (slope <= 0))
    step, pull, reduced = np.zeros(slope.shape), slope, matrix
    for _ in range(min(slope.shape[1], 12)):
        if np.count_nonzero(held):
            pull = np.where(held, 0.0, slope + _times(matrix, step))
            reduced = np.where(held[:, :, None] | held[:, None, :], _identity(slope.shape[1]), matrix)
        move = -np.linalg.solve(reduced, pull[:, :, None])[:, :, 0]
        goal = step + move
        if not np.count_nonzero((goal < low) | (goal > high)):
            return goal
        room = np.where(move > 0, high, low) - step
        share = np.divide(room, move, out=np.full(move.shape, np.inf), where=np.abs(move) > 1e-30)
        walked = np.maximum(_least(share, 1, keepdims=True, initial=1.0), 0.0)
        if min(walked.ravel().tolist()) == 1:  # only rounding has left a held axis past its wall
            return goal
        step += walked * move
        held |= share <= walked
    return step


@functools.lru_cache(maxsize=8)
def _identity(size: int) -> Array:
    return np.eye(size)
