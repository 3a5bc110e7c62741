"""`fit`: from a scene and pictures to a result."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from diffshade.errors import DiffshadeError, suggestion
from diffshade.fitting.diagnostics.identifiability import Identifiability, identifiability, return_to_start
from diffshade.fitting.diagnostics.verdict import INTERRUPTED, assess
from diffshade.fitting.held_out import score_held_out
from diffshade.fitting.objective.losses import measures
from diffshade.fitting.objective.pictures import Pictures
from diffshade.fitting.objective.problem import Problem
from diffshade.fitting.options import Loss, Parameter, Solver
from diffshade.fitting.parameters.selection import select
from diffshade.fitting.parameters.unknowns import Unknowns
from diffshade.fitting.result import FitInterrupted, FitResult, Progress
from diffshade.fitting.run import Run, Stopped
from diffshade.fitting.solvers import maps
from diffshade.fitting.solvers.local import Fitter, Regularizer
from diffshade.fitting.solvers.mismatch import discount_mismatch, must_refit_maps
from diffshade.fitting.solvers.strategy import solve
from diffshade.fitting.summary import Findings, scene_at, summarize
from diffshade.pipeline.request import OPTION_NAMES, device_for
from diffshade.scene import Camera, Material, Scene
from diffshade.scene.paths import material_path
from diffshade.scene.setting import Setting
from diffshade.scene.values import image_size

_BYTES_PER_PIXEL, _BYTES_PER_DERIVATIVE = 256, 32  # that a fit keeps, with room to spare
_HOST_MEMORY = 4 << 30
_SURELY_HDR = 1.5  # for arrays, which have no format to tell: above what noise adds to white
_OPTIONS_TRIED = 5  # of each choice, to find the properties that it brings into use


def fit(
    scene: Scene,
    camera: Camera | Sequence[Camera] | None,
    references: Any,
    params: str | Sequence[str | Parameter] | Mapping[str, tuple[float, float] | None] | None = None,
    *,
    material: Material | str | None = None,
    time: Any = 0.0,
    weights: Any = None,
    held_out: Sequence[int] = (),
    loss: str | Loss | Callable[..., torch.Tensor] = "l2",
    regularizer: Regularizer | None = None,
    solver: str | Solver = "auto",
    steps: int | None = None,
    seed: int = 0,
    callback: Callable[[Progress], bool | None] | None = None,
    resume: Mapping[str, Any] | None = None,
    **rendering: Any,
) -> FitResult:
    """Finds the values of `params` that make `scene` look like `references`. Nothing passed in is changed.

    references: `[N, H, W, C]` or `[H, W, C]` as a tensor or array (floats, 8 or 16 bits), or image paths.
    params:     names, patterns or `Parameter`s, or a dict from name to bounds. None is all that the shaders use.
    material:   one of the scene's, or its name. Bare names such as `_Color`, and the default, then mean its alone.
    weights:    a mask or weights, `[H, W]`, `[N, H, W]` or `[N, H, W, 1 | C]`, or image paths.
    held_out:   the views that are only scored.
    regularizer: from a dict of the free textures and tables, by name, to a tensor that is added to the loss.
    steps:      short for `Solver(steps=...)`.
    resume:     a `Progress.state()` of a fit with the same arguments.
    rendering:  as for `render`: `backend`, `device`, `rasterizer`, `hdr`, `antialias` and the like.
    """
    solver = solver if isinstance(solver, Solver) else Solver(method=solver)
    solver = solver if steps is None else dataclasses.replace(solver, steps=steps)
    loss = loss if isinstance(loss, Loss) else Loss(function=loss) if callable(loss) else Loss(loss)
    with torch.inference_mode(False), torch.enable_grad():
        pictures = Pictures.of(references, weights)
        _check_size(rendering.pop("size", pictures.size), pictures)
        _check_keywords(rendering)
        if "hdr" not in rendering and (pictures.is_linear or pictures.brightest > _SURELY_HDR):
            _refuse_bytes(pictures)
            rendering["hdr"] = True
        setting = Setting.of(scene, camera, time, len(pictures), rendering)
        unknowns = select(params, setting, None if material is None else material_path(scene, material))
        shown = pictures.as_rendered(setting, is_background_free=unknowns.frees("scene", "background"))
        training, scored = _split(held_out, shown)
        device = device_for(rendering.get("device"), scene)
        saturates = bool(rendering.get("hdr")) and pictures.brightest == 1
        pixel_bytes = _BYTES_PER_PIXEL + _BYTES_PER_DERIVATIVE * sum(len(own.free_indices) for own in unknowns.scalars)
        budget = (solver.batch_views or 0) * math.prod(pictures.size) or _memory(device) // pixel_bytes
        problem = Problem(setting, shown, unknowns, training, *measures(loss, saturates), budget, device)
        if params is None:
            problem = _without_unused(problem)
        _check_method(solver, problem.unknowns, regularizer)

        identity = cache(partial(_identity, problem, pictures, solver, loss, seed))
        show = partial(scene_at, problem.unknowns, setting)
        if callback:
            callback = partial(problem.call_back, callback)
        run = Run(problem.unknowns.start(), seed, solver.steps, callback, identity, show, problem.floor)
        if resume is not None:
            run.resume(resume, problem.loss)
        fitter = Fitter(run, problem, solver, regularizer)
        try:
            return summarize(fitter, _search_and_examine(fitter, scored))
        except KeyboardInterrupt:
            if not run.losses:
                raise
            unexamined = Findings(Identifiability(np.full(len(run.best.point.x), math.inf)), INTERRUPTED)
            raise FitInterrupted(summarize(fitter, unexamined)) from None


def _search_and_examine(fitter: Fitter, scored: tuple[int, ...]) -> Findings:
    run = fitter.run
    converged, was_stopped = False, True
    with contextlib.suppress(Stopped):
        run.check_limit()
        converged, was_stopped = solve(fitter), False
        if not must_refit_maps(fitter):
            return_to_start(fitter)
        discount_mismatch(fitter)
    if not math.isfinite(run.best.loss):
        raise DiffshadeError("the loss is NaN or infinite at the start and at every point tried")
    fitter.record_anew()
    coverage = maps.coverage(fitter.problem, run.best.point)
    maps.fill_unseen(fitter, coverage)
    found = identifiability(fitter)
    held_out_loss = score_held_out(fitter, scored)
    return Findings(found, assess(fitter, was_stopped, converged, held_out_loss), converged, held_out_loss, coverage)


def _refuse_bytes(pictures: Pictures) -> None:
    colors, brightest = pictures.colors, pictures.brightest
    if not pictures.is_linear and (brightest == 255 or (16 <= brightest < 255 and colors.equal(colors.round()))):
        raise DiffshadeError("the references seem to run from 0 to 255: divide them by 255, or pass hdr=True")


def _check_size(size: Any, pictures: Pictures) -> None:
    if image_size("size", size) != pictures.size:
        raise DiffshadeError(f"a fit renders at the references' size, {pictures.size}, not at {size}")


def _check_keywords(rendering: Mapping[str, Any]) -> None:
    for name in rendering.keys() - OPTION_NAMES:
        known = [*inspect.signature(fit).parameters, *OPTION_NAMES]
        raise DiffshadeError(f"fit has no option '{name}'{suggestion(name, known)}")


def _split(held_out: Sequence[int], pictures: Pictures) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The views to fit, and those to score."""
    count = len(pictures)
    if not isinstance(held_out, Iterable) or not all(view in range(-count, count) for view in held_out):
        raise DiffshadeError(f"held_out must list some of the {count} views by number, not {held_out!r}")
    scored = tuple(sorted({int(view) % count for view in held_out}))
    training = tuple(view for view in range(count) if view not in scored)
    if not training or (scored and pictures.weights is not None and not pictures.select(training).mass):
        raise DiffshadeError("every view is held out or masked, so nothing is left to fit")
    return training, scored


@cache
def _memory(device: torch.device) -> int:
    """The bytes that a fit may fill. Not the free ones: the result would then depend on what else is running."""
    return torch.cuda.get_device_properties(device).total_memory * 3 // 4 if device.type == "cuda" else _HOST_MEMORY


def _without_unused(problem: Problem) -> Problem:
    """Keeps the properties that reach the picture as it is, or with any one choice changed."""
    unknowns, start = problem.unknowns, problem.unknowns.start()
    used = problem.used(start)
    for index, choice in enumerate(unknowns.choices):
        for option in range(1, min(len(choice.options), _OPTIONS_TRIED)):
            if not all(used[span].any() for _, span in unknowns.spans):
                choices = tuple(option * (other == index) for other in range(len(unknowns.choices)))
                used = used | problem.used(start._replace(choices=choices))
    kept = [scalars for scalars, span in unknowns.spans if used[span].any()]
    if not kept and not unknowns.choices:
        raise DiffshadeError("there is nothing to fit: the picture depends on none of the shaders' properties")
    if len(kept) == len(unknowns.scalars):
        return problem
    return dataclasses.replace(problem, unknowns=Unknowns(kept, unknowns.dense, unknowns.choices))


def _check_method(solver: Solver, unknowns: Unknowns, regularizer: Any) -> None:
    if solver.method == "lm" and unknowns.dense:
        raise DiffshadeError(f"Levenberg-Marquardt cannot fit '{unknowns.dense[0].label}': use the method auto or adam")
    if regularizer is not None and not (callable(regularizer) and unknowns.dense):
        raise DiffshadeError("a regularizer is a function of the free textures and tables, so params must name one")


def _identity(problem: Problem, pictures: Pictures, solver: Solver, loss: Loss, seed: int) -> str:
    """Tells the states of different fits apart. Stored states hold this text, so its form must not change."""
    unknowns, colors = problem.unknowns, pictures.colors
    labels = [unknown.label for unknown in unknowns.all]
    sample = colors.flatten()[:: colors.numel() // 61 | 1].tolist()
    options = dataclasses.replace(solver, optimizer=None), loss.name, loss.scale, seed
    return repr((labels, unknowns.space.start.tolist(), problem.full, [round(value, 3) for value in sample], options))
