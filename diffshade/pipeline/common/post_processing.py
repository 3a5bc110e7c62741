"""A `Volume`, as passes of `volume.shader` over the camera's picture."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from pathlib import Path

from diffshade.compiler import ir
from diffshade.compiler.shaderlab import Shader
from diffshade.pipeline.common.full_screen import blit_call
from diffshade.pipeline.common.placement import is_settled, numbers
from diffshade.pipeline.common.programs import rewritten
from diffshade.pipeline.common.recorder import CLEAR, Recorder
from diffshade.rendering import DrawItem, Target
from diffshade.scene import Bloom, Material, Value, Volume

_PREFILTER, _BLUR, _UPSAMPLE, _FINAL = range(4)  # the shader's passes


@cache
def _shader() -> Shader:
    return Shader.load(Path(__file__).with_name("volume.shader"))


@lru_cache(maxsize=256)
def _without_jumps(program: ir.ShaderProgram) -> ir.ShaderProgram:
    """Its curves are continuous across their branches. Taken for jumps, they would count the picture's edges twice."""

    def rule(node: ir.Node, args: tuple[ir.Node, ...]) -> ir.Node | None:
        is_choice = node.op in (ir.Op.LT, ir.Op.LE, ir.Op.FLOOR) and args[0].type is ir.Type.FLOAT
        return ir.rebuild(node, tuple(map(ir.detach, args))) if is_choice else None

    return rewritten(program, rule)


def _drawn(
    recorder: Recorder,
    index: int,
    empty: Target,
    sources: Mapping[str, Target],
    values: Mapping[str, Value],
    *keywords: str,
) -> Target:
    material = Material(_shader(), keywords=keywords)
    material.values.update(values)
    bindings = {name: partial(recorder.frame.color_texture, source) for name, source in sources.items()}
    mesh, call = blit_call(recorder, _shader().subshader().passes[index], material, bindings)
    call = call._replace(program=_without_jumps(call.program))
    return recorder.frame.draw(empty, DrawItem(mesh, recorder.bind((material,), [call])), disjoint=True)


def _bloom(recorder: Recorder, picture: Target, bloom: Bloom) -> Target:
    """A pyramid of ever wider Gaussian blurs, blended from the coarsest up."""

    def drawn(index: int, size: tuple[int, int], sources: Mapping[str, Target], **values: Value) -> Target:
        return _drawn(recorder, index, recorder.target(size, CLEAR, True), sources, values)

    def smaller(size: tuple[int, int], factor: int) -> tuple[int, int]:
        return max(1, size[0] // factor), max(1, size[1] // factor)

    size = smaller(picture.size, max(1, bloom.downsampling))
    levels = [drawn(_PREFILTER, size, {"_MainTex": picture}, _Threshold=bloom.threshold, _Clamp=bloom.clamp)]
    for _ in range(1, min(int(math.log2(max(size))) - 1, bloom.levels)):
        finer, size = levels[-1], smaller(size, 2)
        across = drawn(_BLUR, size, {"_MainTex": finer}, _Step=(2 / finer.size[1], 0.0))
        levels.append(drawn(_BLUR, size, {"_MainTex": across}, _Step=(0.0, 1 / size[0])))
    glow = levels.pop()
    for finer in reversed(levels):
        glow = drawn(_UPSAMPLE, finer.size, {"_MainTex": finer, "diffshade_Glow": glow}, _Scatter=bloom.scatter)
    return glow


def _differs(value: Value, neutral: float) -> bool:
    return any(number != neutral for number in numbers(value)[:3])


def _in_use(recorder: Recorder, value: Value, neutral: float = 0.0) -> bool:
    """Whether it may change the picture, now or in a fit."""
    return not is_settled(value) or recorder.guards.decide(partial(_differs, value, neutral))


def curve_of(recorder: Recorder, picture: Target, volume: Volume, hdr: bool) -> Callable[[Target], Target]:
    """What the volume makes of unclamped colours, under the bloom of `picture`. Steps without effect are left out."""
    used, sources = partial(_in_use, recorder), {}
    values = {
        "_Exposure": volume.exposure,
        "_Temperature": volume.temperature,
        "_Tint": volume.tint,
        "_Contrast": volume.contrast,
        "_ColorFilter": volume.color_filter,
        "_HueShift": volume.hue_shift,
        "_Saturation": volume.saturation,
    }
    steps = {
        "WHITE_BALANCE": used(volume.temperature) or used(volume.tint),
        "CONTRAST": used(volume.contrast),
        "HUE_SHIFT": used(volume.hue_shift),
    }
    keywords = [name for name, is_used in steps.items() if is_used]
    if keywords or used(volume.color_filter, 1.0) or used(volume.saturation):
        keywords.append("HDR_GRADING" if volume.hdr_grading else "LDR_GRADING")
    if (bloom := volume.bloom) and used(bloom.intensity):
        sources["diffshade_Glow"] = _bloom(recorder, picture, bloom)
        values |= {"_BloomIntensity": bloom.intensity, "_BloomTint": bloom.tint}
        keywords.append("BLOOM")
    if vignette := volume.vignette:
        stretch = picture.size[1] / picture.size[0] if vignette.rounded else 1.0
        values |= {"_VignetteIntensity": vignette.intensity, "_VignetteSmoothness": vignette.smoothness}
        values |= {"_VignetteColor": vignette.color, "_VignetteCenter": vignette.center, "_VignetteStretch": stretch}
        keywords.append("VIGNETTE")
    empty = recorder.target(picture.size, CLEAR, hdr)
    keywords.append(volume.tone_mapping.upper())
    return lambda colors: _drawn(recorder, _FINAL, empty, {"_MainTex": colors} | sources, values, *keywords)
