"""Time until every value is within 2% of its range: the default fit, Adam, CMA-ES, and the default without jumps.

All start from the shader's defaults and use the same warm kernels. Adam runs at several rates, of which each effect
keeps the best. CMA-ES (`pip install cma`) renders each generation as one batch. The true values only stop the clock.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import cma
import numpy as np
import torch
import trials
from matplotlib.figure import Figure

import diffshade as ds
from diffshade import gallery
from diffshade.compiler.backends.choice import resolve_device
from diffshade.fitting.objective.losses import Residuals
from diffshade.fitting.objective.pictures import Pictures
from diffshade.fitting.objective.problem import Problem
from diffshade.fitting.parameters.selection import select
from diffshade.scene.setting import Setting

ADAM_RATES = (0.01, 0.03, 0.1, 0.3)
METHODS = ("default", "no jumps", "adam", "cma-es")


def race(job: dict[str, Any]) -> dict[str, Any]:
    effect = gallery.effect(job["effect"])
    size = (job["size"],) * 2 if job["size"] else effect.size
    truth, times = effect.random_truth(job["seed"]), list(effect.times)
    device = resolve_device(job["device"] or ("cuda" if torch.cuda.is_available() else "cpu"))
    references = trials.photograph(effect.with_values(truth), effect.cameras, times, size, device=device)
    setting = Setting.of(effect.scene, effect.cameras, times, len(times), dict(effect.options))
    unknowns = select(effect.params, setting)
    timer = time.process_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter

    def arrived(x: np.ndarray) -> bool:
        values = {scalars.label: scalars.filled(x[span]) for scalars, span in unknowns.spans}
        return trials.largest_miss(effect, truth, values) <= trials.TOLERANCE

    def fit(watch: Callable[[np.ndarray], bool], **options: Any) -> None:
        options |= {"time": times, "device": device, "callback": lambda progress: watch(progress.x), **effect.options}
        ds.fit(effect.scene, effect.cameras, references, effect.params, **options)

    def evolve(watch: Callable[[np.ndarray], bool]) -> None:
        space = unknowns.space
        pictures = Pictures.of(references, None)
        problem = Problem(setting, pictures, unknowns, range(len(times)), Residuals(), None, 1 << 30, device)
        bounds = [((side - space.start) / space.unit).tolist() for side in (space.low, space.high)]
        settings = {"bounds": bounds, "seed": job["seed"] + 1, "verbose": -9, "maxiter": job["steps"]}
        strategy = cma.CMAEvolutionStrategy(np.zeros(len(space.start)), 0.3, settings)
        while not strategy.stop():
            asked = strategy.ask()
            level = problem.full._replace(starts=len(asked))
            strategy.tell(
                asked, problem.losses(unknowns.start(), level, space.start + space.unit * np.array(asked)).tolist()
            )
            if watch(space.start + space.unit * strategy.result.xbest):
                break

    def timed(method: Callable[..., None], **options: Any) -> tuple[float, float]:
        """Seconds and steps to arrive, or infinity, on the second of two runs: the first compiles the kernels."""
        marks: list[float] = []
        reached: list[tuple[float, float]] = []

        def watch(x: np.ndarray) -> bool:
            marks.append(timer())
            if arrived(x):
                reached.append((marks[-1], len(marks)))
            return (
                bool(reached)
                or (warming and len(marks) >= 3 and method is not fit)
                or (warming and "solver" in options)
            )

        for warming in (True, False):  # noqa: B007
            marks.clear()
            reached.clear()
            began = timer()
            method(watch, **options)
        return (reached[0][0] - began, reached[0][1]) if reached else (math.inf, math.inf)

    results = {"default": timed(fit), "no jumps": timed(fit, jumps=False), "cma-es": timed(evolve)}
    for rate in ADAM_RATES:
        results[f"adam {rate}"] = timed(fit, solver=ds.Solver("adam", steps=job["steps"], learning_rate=rate))
    return (
        job
        | {name: seconds for name, (seconds, _) in results.items()}
        | {"steps": {n: r[1] for n, r in results.items()}}
    )


def main() -> None:
    parser = trials.arguments(__doc__, trials=5)
    parser.add_argument(
        "--effects", nargs="+", default=["phong", "toon", "hologram", "earth"], choices=gallery.NAMES, metavar="NAME"
    )
    parser.add_argument("--steps", type=int, default=400, help="the most for Adam and CMA-ES")
    options = parser.parse_args()
    jobs = [
        {"effect": effect, "seed": seed, "size": options.size, "device": options.device, "steps": options.steps}
        for seed in range(options.seed, options.seed + options.trials)
        for effect in options.effects
    ]
    rows = trials.run_all(race, jobs, options)

    table: list[list[Any]] = [["effect", "method", "arrived", "median seconds of those", "median steps of those"]]
    groups = trials.grouped(rows, "effect")
    figure = Figure(figsize=(3.2 * len(groups), 3.4), layout="constrained")
    for axes, ((effect,), group) in zip(figure.subplots(1, len(groups), squeeze=False)[0], groups.items(), strict=True):
        wins = {key: [row for row in group if row[key] < math.inf] for key in group[0]["steps"]}
        adams = [key for key in wins if key.startswith("adam")]
        best_adam = min(adams, key=lambda key: (-len(wins[key]), trials.median(wins[key], key)))
        for key in (best_adam if method == "adam" else method for method in METHODS):
            steps = trials.median([row["steps"] for row in wins[key]], key)
            table.append([effect, key, f"{len(wins[key])}/{len(group)}", trials.median(wins[key], key), steps])
            seconds = sorted(row[key] for row in wins[key])
            axes.step(seconds, np.arange(1, len(seconds) + 1) / len(group), where="post", marker="o", label=key)
        axes.set(title=effect, xlabel="seconds", ylabel="share of trials arrived", ylim=(0, 1.05))
        axes.set_xscale("log" if any(wins.values()) else "linear")
        axes.legend()
    trials.report(options.output, "solvers", rows, table, figure)


if __name__ == "__main__":
    main()
