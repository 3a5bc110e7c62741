"""What J^T J says: which scalars the pictures determine, and how well."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from diffshade.fitting.parameters.space import Array, Mask

_NULL = 3e-6  # an eigenvalue of the columns' correlations that float32 sums cannot tell from zero
_ZERO_COLUMN = 1e-13  # a mean squared change of the picture, for a change of one unit, that is only rounding
_LEAST_LOSS = 1e-15  # what float32 pictures differ by at the least
ILL_DETERMINED = 0.25  # a standard error, in units, past which nothing was learnt


@dataclass(frozen=True)
class Covariance:
    """All are [P], up to `groups`."""

    errors: Array  # standard errors; infinite where undetermined
    zero_column: Mask  # no effect on the picture here
    ill_determined: Mask  # an effect that the noise drowns
    groups: list[list[int]]  # scalars that act only together
    redundant: list[int]  # those of `groups` that can be held still without losing any picture
    stiffness: Array  # [P]: the diagonal of J^T J
    freedom: float  # the loss over the variance of the noise: about the number of residuals


def covariance(curvature: Array, loss: float, count: float, scale: Array) -> Covariance:
    """From the mean J^T J [P, P], and the mean loss over `count` residuals."""
    variance = max(loss, _LEAST_LOSS) / max(count - len(curvature), 1)
    curvature = np.where(np.isfinite(curvature), curvature, 0.0)
    diagonal = curvature.diagonal()
    zero_column = diagonal * scale**2 <= _ZERO_COLUMN
    inverse_norms = np.where(zero_column, 0.0, 1 / np.sqrt(np.where(zero_column, 1.0, diagonal)))
    strengths, directions = np.linalg.eigh(
        curvature * (inverse_norms[:, None] * inverse_norms) + np.diag(zero_column * 1.0)
    )
    null = strengths < _NULL
    errors = inverse_norms * np.sqrt(variance * (directions[:, ~null] ** 2 / strengths[~null]).sum(axis=1))

    # Elimination on the null directions: each leaves one scalar redundant, the last that has a real part in it.
    rows, redundant = directions[:, null].T.copy(), []
    for index in range(len(rows)):
        sizes = np.abs(rows[index:]).max(axis=0)
        column = int(np.flatnonzero(sizes >= 0.3 * sizes.max())[-1])
        pivot = index + int(np.abs(rows[index:, column]).argmax())
        rows[[index, pivot]] = rows[[pivot, index]]
        lead = rows[index] / rows[index, column]
        rows -= np.outer(rows[:, column], lead)
        rows[index] = lead
        redundant.append(column)
    groups = [np.flatnonzero(np.abs(row) > 0.01).tolist() for row in rows]

    coupled = np.zeros(len(scale), dtype=bool)
    coupled[[member for group in groups for member in group]] = True
    ill_determined = ~zero_column & ~coupled & (errors > ILL_DETERMINED * scale)
    errors = np.where(zero_column | coupled | ill_determined, np.inf, errors)
    return Covariance(errors, zero_column, ill_determined, groups, redundant, diagonal, max(loss, 0) / variance)
