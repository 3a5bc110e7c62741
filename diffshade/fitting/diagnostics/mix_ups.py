"""Slips in preparing the references: their order, their way up, their channels and their range."""

from __future__ import annotations

from collections.abc import Iterator

import torch

from diffshade.fitting.diagnostics.comparison import EXPLAINS, VISIBLE, Comparison

SWAPPED = "The references seem to have red and blue swapped, as OpenCV reads pictures: reverse the channels."
_FAR_BELOW_BLACK = -0.25  # more than noise gives
_MOST_NAMED = 3  # of the views that are out of order


def mix_ups(comparison: Comparison) -> Iterator[str]:
    """At most one. The free values have bent to the references as they are, which counts against each slip."""
    views = sorted(comparison.thumbnails)
    rendered, wanted = torch.stack([comparison.thumbnails[view] for view in views], 1)
    if wanted.min() < _FAR_BELOW_BLACK and not comparison.setting.options.get("hdr"):
        yield "The references have negative values, as if they ran from -1 to 1: bring them to the range from 0 to 1."
        return
    if not (error := _unexplained(rendered, wanted)) > VISIBLE**2:
        return
    # A plain and symmetric object looks flipped under a light from the other side.
    or_light = " Or else the light is on the wrong side: free light.rotation." * bool(comparison.setting.scene.lights)
    remedies = {
        f"The references seem to be upside down: row 0 must be the top one.{or_light}": wanted.flip(1),
        f"The references seem to be mirrored: check the handedness of the cameras and mesh.{or_light}": wanted.flip(2),
        SWAPPED: wanted.flip(3),
    }
    left = {advice: _unexplained(rendered, changed) for advice, changed in remedies.items()}
    if (wanted == wanted[..., :1]).all():
        advice = "The references are grey and the render is not: use colour pictures, or make the scene grey."
        left[advice] = _unexplained(rendered.mean(-1, keepdim=True), wanted)
    nearest = torch.cdist(rendered.flatten(1), wanted.flatten(1)).argmin(1).tolist()
    if pairs := [f"camera {views[own]} sees picture {views[at]}" for own, at in enumerate(nearest) if own != at]:
        advice = f"The references are not in the order of the cameras and times: {', '.join(pairs[:_MOST_NAMED])}."
        left[advice] = _unexplained(rendered, wanted[nearest]) if len(set(nearest)) == len(views) else error
    if left[best := min(left, key=left.__getitem__)] < EXPLAINS * error:
        yield best


def _unexplained(rendered: torch.Tensor, wanted: torch.Tensor) -> float:
    return float((rendered - wanted).square().mean())
