"""Fitted textures: where an unset one starts, what kind it is, and what becomes of texels that no view sees."""

from __future__ import annotations

import re

import numpy as np
import torch
from torch.nn import functional

from diffshade.compiler import ir
from diffshade.fitting.parameters import priors
from diffshade.pipeline.builtin.stock_textures import default_color
from diffshade.scene import Material, Texture, inspector
from diffshade.scene.setting import Path, Setting, as_array
from diffshade.scene.values import in_first_view

_NO_PROGRAM = ir.ShaderProgram((), {}, ())
_FINISHES = re.compile(r"metal|gloss|smooth|rough|spec|occlusion|mask|height|parallax", re.IGNORECASE)
_STEEPEST = 0.9  # the sine of the largest angle between a fitted normal and the surface's, 64 degrees


def blank_map(material: Material, name: str) -> Texture:
    """One texel for an unset texture property, with which the material looks as it does without."""
    declared = material.shader.properties[name]
    color = default_color(str(declared.default), _NO_PROGRAM, "", False)
    settings = inspector.import_settings(declared)
    settings["srgb"] &= not str(declared.default).startswith("linear")
    filled = material.copy(**{name: Texture(torch.ones(1, 1, 4))}) if declared.kind == "2d" else material
    # Setting one of Standard's maps turns on a keyword, under which it replaces the sliders.
    switched = filled.keywords - material.keywords
    if switched & {"_METALLICGLOSSMAP", "_SPECGLOSSMAP"}:
        rgb = _numbers(material, "_Metallic" if "_METALLICGLOSSMAP" in switched else "_SpecColor")[:3]
        smoothness = _numbers(material, "_Glossiness")[0] / max(_numbers(material, "_GlossMapScale")[0], 1e-6)
        color = (*np.broadcast_to(rgb, 3).tolist(), min(smoothness, 1.0))
    elif "_PARALLAXMAP" in switched:
        color, settings["srgb"] = (0.5, 0.5, 0.5, 1.0), False
    elif "_EMISSION" in switched:
        color = (0.0, 0.0, 0.0, 1.0)
    faces = (6,) if declared.kind == "cube" else ()
    return Texture(torch.tensor(color, dtype=torch.float32).repeat(*faces, 1, 1, 1), **settings)


def _numbers(material: Material, name: str) -> np.ndarray:
    return as_array(in_first_view(material[name])).reshape(-1)


def emits_light(path: Path, texture: Texture, setting: Setting) -> bool:
    """Whether the texture holds the radiance of the surroundings, which has no upper bound."""
    if path[1] == "lights":
        return path[-1] != "cookie"
    return path[1] in ("skybox", "reflection", "probes") and (not texture.srgb or bool(setting.options.get("hdr")))


def prior_of(name: str, texture: Texture) -> priors.Prior:
    """By the import settings, and else by the words that shader authors use for such maps."""
    if texture.normal_map:
        return priors.NORMALS
    return priors.FINISH if _FINISHES.search(name) else priors.COLOR


def with_unit_normals(data: torch.Tensor) -> torch.Tensor:
    """A normal map [..., C] whose tilts are limited, and whose z follows from x and y."""
    if data.shape[-1] < 2:
        return data
    tilt = 2 * data[..., :2] - 1
    tilt = tilt * (_STEEPEST / tilt.norm(dim=-1, keepdim=True).clamp(min=_STEEPEST))
    normal = torch.cat([tilt, (1 - tilt.square().sum(dim=-1, keepdim=True)).sqrt()], dim=-1)
    return torch.cat([(0.5 + 0.5 * normal)[..., : data.shape[-1]], data[..., 3:]], dim=-1)


def filled_in(data: torch.Tensor, coverage: torch.Tensor) -> torch.Tensor:
    """`data` [..., H, W, C] with the texels outside `coverage` [..., H, W] taken from their neighbours.

    This is the pull-push of Gortler et al., "The Lumigraph" (1996).
    """
    planes = data.reshape(-1, *data.shape[-3:]).permute(0, 3, 1, 2)
    weights = coverage.reshape(-1, 1, *data.shape[-3:-1]).to(data.dtype)
    mean = data[coverage].mean(dim=0)[:, None, None]  # for a face of a cube that is wholly unseen

    def pull_push(sums: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        coarse = mean
        if max(size := sums.shape[-2:]) > 1:
            half = (size[0] + 1) // 2, (size[1] + 1) // 2
            coarse = pull_push(*(functional.adaptive_avg_pool2d(level, half) for level in (sums, weights)))
            coarse = functional.interpolate(coarse, size, mode="bilinear")
        return torch.where(weights > 0, sums / weights.clamp(min=1e-30), coarse)

    return pull_push(planes * weights, weights).permute(0, 2, 3, 1).reshape(data.shape)
