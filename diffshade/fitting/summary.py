"""From the best point of a run to a `FitResult`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from diffshade.fitting.diagnostics.identifiability import Identifiability
from diffshade.fitting.diagnostics.verdict import Assessment
from diffshade.fitting.parameters.space import Array
from diffshade.fitting.parameters.unknowns import Point, Unknowns
from diffshade.fitting.result import FitResult
from diffshade.fitting.solvers.local import Fitter
from diffshade.scene.setting import Setting

_LIGHT_IS_FREE = "the environment is fitted too, and other values would do as well under another one"
_POOR = "the render is far from the references, so the residual says nothing about the values"


class Findings(NamedTuple):
    """What is known of the best point once the search is over."""

    identifiability: Identifiability
    assessment: Assessment
    converged: bool = False
    held_out_loss: float | None = None
    coverage: Sequence[torch.Tensor] = ()  # for each texture or table


def summarize(fitter: Fitter, findings: Findings) -> FitResult:
    run, problem = fitter.run, fitter.problem
    unknowns, best, given = problem.unknowns, run.best.point, problem.setting
    points = np.array([unknowns.space.start, *run.points[:-1], best.x])  # the start, then the history
    fitted = unknowns.apply(given, best)
    coverage = {dense.label: mask.cpu() for dense, mask in zip(unknowns.dense, findings.coverage, strict=False)}
    reasons = dict(_undetermined(unknowns, findings.identifiability, problem.training))
    reasons |= {label: "no pixel depends on it" for label, mask in coverage.items() if not mask.any()}
    withheld = _why_withheld(unknowns, findings.assessment) if len(best.x) else None
    errors = np.full(len(best.x), np.inf) if withheld else findings.identifiability.errors

    rows = {scalars.label: scalars.filled(points[:, span]) for scalars, span in unknowns.spans}
    objective = next(problem.parts(best)).objective
    return FitResult(
        values={label: _tensor(own[-1, ...]) for label, own in rows.items()} | _other_values(unknowns, best),
        initial_values={label: _tensor(own[0, ...]) for label, own in rows.items()}
        | _other_values(unknowns, unknowns.start()),
        errors={value.label: _tensor(value.filled(errors[span], np.zeros(1))) for value, span in unknowns.spans},
        errors_withheld=withheld,
        undetermined=list(reasons),
        reasons=reasons,
        coverage=coverage,
        converged=findings.converged,
        verdict=findings.assessment.verdict,
        advice=list(findings.assessment.advice),
        initial_loss=run.losses[0] + run.floor,
        loss=run.best.loss + run.floor,
        held_out_loss=None if findings.held_out_loss is None else findings.held_out_loss + run.floor,
        steps=run.steps,
        seconds=run.seconds,
        backend=objective.backend,
        rasterizer=objective.rasterizer,
        device=str(problem.device),
        scene=fitted.scene,
        cameras=fitted.cameras,
        times=fitted.shifted_times(),
        rendering={key: value for key, value in fitted.options.items() if key != "time_offset"} | best.sampling,
        references=problem.pictures,
        loss_history=[loss + run.floor for loss in (*run.losses[:-1], run.best.loss)],
        value_history={label: _tensor(own[1:]) for label, own in rows.items()},
        at_step=partial(_at_step, unknowns, given, best, points[1:]),
    )


def _why_withheld(unknowns: Unknowns, assessment: Assessment) -> str | None:
    if unknowns.frees_surroundings:
        return _LIGHT_IS_FREE
    return _POOR if assessment.verdict == "poor" else None


def _at_step(
    unknowns: Unknowns, given: Setting, best: Point, points: Array, step: int
) -> tuple[Any, list[Any], list[float]]:
    return scene_at(unknowns, given, best._replace(x=points[step]))


def scene_at(unknowns: Unknowns, given: Setting, point: Point) -> tuple[Any, list[Any], list[float]]:
    """The scene, the cameras and the times."""
    setting = unknowns.apply(given, point)
    return setting.scene, setting.cameras, setting.shifted_times()


def _tensor(array: Array) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32))


def _other_values(unknowns: Unknowns, point: Point) -> dict[str, torch.Tensor]:
    """Those of all but the scalars."""
    values = {}
    for dense, data in zip(unknowns.dense, point.dense, strict=True):
        values[dense.label] = data.detach().to("cpu", copy=True)
    for choice, index in zip(unknowns.choices, point.choices, strict=True):
        values[choice.label] = torch.tensor(choice.options[index])
    return values


def _joined(reasons: dict[str, str], label: str) -> str:
    """One reason for all the components of a value, or each with the components that it holds for."""
    parts: dict[str, str] = {}
    for component, reason in reasons.items():
        suffix = component.removeprefix(label)
        parts[reason] = parts[reason] + suffix.lstrip(".") if reason in parts else suffix
    return "; ".join(f"{suffix}: {reason}" if len(parts) > 1 else reason for reason, suffix in parts.items())


def _in_views(reasons: dict[int, str], count: int) -> str:
    """For one component, by view, of which `count` were fitted."""
    views = "" if len(reasons) == count else f" in view{'s' * (len(reasons) > 1)} {', '.join(map(str, reasons))}"
    return "; ".join(dict.fromkeys(reasons.values())) + views


def _undetermined(unknowns: Unknowns, found: Identifiability, training: Sequence[int]) -> Iterator[tuple[str, str]]:
    """A held-out view's own values are no part of the fit, and so are not listed."""
    for scalars, span in unknowns.spans if found.reasons else ():
        labels, reasons = [scalars.component_label(index) for index in scalars.free_indices], {}
        rows = training if scalars.per_view else (0,)
        for first, label in enumerate(labels, span.start):
            if own := {row: why for row in rows if (why := found.reasons.get(first + row * len(labels)))}:
                reasons[label] = _in_views(own, len(rows))
        if len(reasons) == len(labels):
            yield scalars.label, _joined(reasons, scalars.label)
        else:
            yield from reasons.items()
    for index in found.idle_choices:
        yield unknowns.choices[index].label, "another choice gives the same picture"
