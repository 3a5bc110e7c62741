"""Finds out whether the references have soft edges, and how many samples a pixel suit them."""

from __future__ import annotations

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from diffshade.fitting.diagnostics.comparison import VISIBLE
from diffshade.fitting.diagnostics.residuals import difference
from diffshade.fitting.diagnostics.silhouettes import fringes
from diffshade.fitting.parameters.unknowns import Point
from diffshade.fitting.run import Scored
from diffshade.fitting.solvers.local import Fitter, Inspection, quick_descent

SURELY_SOFT = 0.35  # a share of the loss; blur alone brings a wrong picture some way closer
LIKELY_SOFT = 0.8  # likewise, once the rest of the fit is done
_UNBENDING_STEPS, _UNBENDING_TOLERANCE = 5, 0.2  # of a trial descent with anti-aliasing
_UNBENT = 0.5  # the share of the loss that such a trial must get below, where the fit is close already
_PROMISING = 0.7  # the share of the loss that 2 x 2 samples must get down to for more to be tried
_CLEARLY_BETTER = 0.8  # the share of the loss that `render_scale` must get below, or `antialias` in its place
_MOST_SAMPLES = {"cpu": 1 << 23, "cuda": 1 << 28}  # of anti-aliasing that was not asked for, with up to four scalars
_SHADOWS_COST = 32  # of a sample under a free panorama, in ordinary samples


def choose_antialiasing(fitter: Fitter, seen: Inspection, share: float) -> bool:
    """Takes up the anti-aliasing that suits the references, if it leaves at most `share` of the loss.

    Photographs and most screenshots have soft edges, and fitting hard ones to them biases highlights and rims.
    """
    problem = fitter.problem
    if {"antialias", "render_scale"} & problem.setting.options.keys():
        return False
    if seen.residual.is_noise and not seen.residual.is_spiky:
        return False

    def work(state: dict[str, Any]) -> bool:
        loss = fitter.run.best.loss
        # Image effects run after anti-aliasing, but before a screenshot is scaled down.
        ways = (False, True) if problem.setting.scene.post or problem.setting.scene.before else (False,)
        least, softened = min(
            (_best_sampling(fitter, way, share, problem.loss, loss) for way in ways), key=itemgetter(0)
        )
        # Mip levels and screen derivatives also tell the two apart, and so does the colour space of the mean.
        if softened.samples and len(ways) == 1 and not softened.dense:
            other = softened._replace(scales_frame=not softened.scales_frame)
            if (other_loss := problem.loss(other)) < _CLEARLY_BETTER * least:
                least, softened = other_loss, other
        wanted = share
        if least >= share * loss and (trial := _worth_a_trial(fitter, seen, share, softened, least)):
            wanted = share if seen.residual.is_gross else max(share, _UNBENT)
            least, softened = _unbent(fitter, trial, wanted * loss)
        if helps := bool(least < wanted * loss):
            fitter.run.offer(softened, least)
        return helps or _soften_by_outline(fitter, share)

    return fitter.run.stage("inspecting", work)


def _worth_a_trial(fitter: Fitter, seen: Inspection, share: float, softened: Point, least: float) -> Point | None:
    """The start of a descent with other samples than the best point has. `softened` has the loss `least`.

    The scalars have bent to imitate soft edges, which hides much of what anti-aliasing gains. In a close fit, or at
    the end of one, it may hide all, as when an outline has turned grey.
    """
    point, loss, *_ = fitter.run.best
    if point.dense or not len(point.x):
        return None
    if softened.sampling != point.sampling and least < LIKELY_SOFT * loss:
        return softened
    may_be_hidden = seen.residual.is_spiky and (share == LIKELY_SOFT or not seen.residual.is_gross)
    if may_be_hidden and not point.samples and _can_afford(fitter, 2):
        return softened._replace(samples=softened.samples or 2)
    return None


def _unbent(fitter: Fitter, start: Point, enough: float) -> tuple[float, Point]:
    """The loss and the point after a short descent. If 2 x 2 samples help, but not `enough`, 3 x 3 are tried too."""
    descent = quick_descent(fitter.problem, start, _UNBENDING_STEPS, _UNBENDING_TOLERANCE)
    found = float(descent.loss[0]), start._replace(x=descent.x[0])
    if start.samples == 2 and enough <= found[0] < LIKELY_SOFT * fitter.run.best.loss and _can_afford(fitter, 3):
        return min(found, _unbent(fitter, found[1]._replace(samples=3), enough), key=itemgetter(0))
    return found


def _soften_by_outline(fitter: Fitter, share: float) -> bool:
    """Maps take up the softness within an object, but cannot reach the pixels that its outline only grazes."""
    problem, best = fitter.problem, fitter.run.best
    dense, scene = problem.unknowns.dense, problem.setting.scene
    if best.point.samples or not (dense and all(own.texture for own in dense) and scene.objects) or scene.post:
        return False
    outside = fringes(problem.unknowns.apply(problem.setting, best.point), problem.full.size, problem.device)

    def measure(point: Point) -> float:
        total = 0.0
        for part in problem.parts(point):
            error = difference(part.render(point.x), part.pictures, problem.pixel_loss.saturates)
            total += float(error[outside[list(part.views)].to(error.device)].square().sum())
        return total

    if not (hard := measure(best.point)) > VISIBLE**2 * float(outside.sum()):
        return False
    least, softened = _best_sampling(fitter, False, share, measure, hard)
    if helps := least < SURELY_SOFT * hard:
        fitter.run.best = Scored(softened, problem.loss(softened), None, best.penalty)
    return helps


def _can_afford(fitter: Fitter, samples: int) -> bool:
    problem = fitter.problem
    affordable = problem.by_device(_MOST_SAMPLES) * 4 // max(len(problem.unknowns.space.start), 4)
    return problem.full.pixels * samples**2 <= affordable // (_SHADOWS_COST if problem.sums_shadows else 1)


def _best_sampling(
    fitter: Fitter, scales_frame: bool, share: float, measure: Callable[[Point], float], loss: float
) -> tuple[float, Point]:
    """The best point with the number of samples that suits it by `measure`, which gives `loss` for it as it is."""
    point = fitter.run.best.point
    losses = {point.samples: loss} if not point.samples or point.scales_frame == scales_frame else {}
    point = point._replace(scales_frame=scales_frame)
    for samples in (0, 2, 3, 4):
        if samples > 2 and losses.get(2, np.inf) > max(share, _PROMISING) * losses[0]:
            break
        if samples not in losses and (not samples or _can_afford(fitter, samples)):
            losses[samples] = measure(point._replace(samples=samples))
    # Adam pays for the samples in hundreds of steps, so with maps more of them must be clearly better.
    enough = min(losses.values()) / (share if point.dense else 1)
    samples = min((count for count in losses if losses[count] <= enough), default=min(losses))
    return losses[samples], point._replace(samples=samples)


def soften(fitter: Fitter, seen: Inspection, share: float) -> Inspection:
    """`choose_antialiasing`, with the scalars refitted if it changes anything."""
    for _ in range(2):  # the best number of samples may show only once the scalars have unbent
        if not choose_antialiasing(fitter, seen, share):
            break
        fitter.refine()
        seen = fitter.inspect()
    return seen
