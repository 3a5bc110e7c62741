"""From a camera's samples to its picture: the resolve, and then a volume, a clamp or just the sRGB encoding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from diffshade.pipeline.common.full_screen import converted, resolved
from diffshade.pipeline.common.post_processing import curve_of
from diffshade.pipeline.common.recorder import Recorder
from diffshade.rendering import Target
from diffshade.rendering.edges.tone_curves import through_curve
from diffshade.scene import Volume


def _only(target: Target, name: str) -> Target:
    return replace(target, attachments={own: slot for own, slot in target.attachments.items() if own == name})


def _curve(recorder: Recorder, picture: Target, volume: Volume | None, hdr: bool) -> Callable[[Target], Target]:
    if volume:
        return curve_of(recorder, picture, volume, hdr)
    return partial(converted, recorder, hdr=hdr) if picture.hdr != hdr else lambda colors: colors


def finished(
    recorder: Recorder, samples: Target, factor: int, volume: Volume | None, hdr: bool, is_encoded: bool
) -> Target:
    """The picture of a target with `factor` samples along each side of a pixel. `is_encoded`: it ends up as sRGB.

    The slope of a curve on either side of an edge says little about the step between the two, so edges go round it.
    Without antialiasing the picture keeps its other attachments, and silhouettes are moved later, in finished colours.
    """
    frame, picture = recorder.frame, resolved(recorder, samples, factor)
    if not samples.has_curve:
        return picture
    curve = _curve(recorder, picture, volume, hdr)
    result = curve(_only(picture, "color"))
    color, views = frame.attachment(result), result.views  # a curve can differ between views where the picture does not

    if "edges" in picture.attachments and picture.attachments["edges"].active:
        # As they are, without the derivatives of silhouettes.
        plain, colors, edges = (
            frame.attachment(_only(target, name), name, views)
            for target, name in ((samples, "color"), (picture, "color"), (picture, "edges"))
        )
        color = through_curve(
            frame.plan, replace(picture, attachments={"color": colors}), plain, edges, curve, is_encoded
        )
    attachments = {name: slot for name, slot in picture.attachments.items() if name != "edges"} | {"color": color}
    return replace(
        result, attachments=attachments, occluders=picture.occluders, encoded_samples=int(is_encoded), has_curve=False
    )
