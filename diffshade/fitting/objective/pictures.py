"""The reference pictures with their weights, and smaller copies of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from torch.nn import functional

from diffshade.errors import DiffshadeError
from diffshade.scene import PerView
from diffshade.scene.setting import Setting, as_array
from diffshade.scene.texture import as_pixels

_LEVEL = 1 / 255


@dataclass(frozen=True, eq=False)
class Pictures:
    """`colors` is [N, H, W, 3 or 4]; `weights` is None or [N, H, W, 1 or C]."""

    colors: torch.Tensor
    weights: torch.Tensor | None
    encoding: Literal["linear", "srgb"] | None = None  # a file's; None is that of the render
    is_cut_out: bool = False  # alpha is the object's coverage, and the colours are multiplied by it
    brightest: float = 1.0
    corners: np.ndarray | None = None  # [4, 4]: those of the first picture, for an array with some alpha of 0
    silhouettes: torch.Tensor | None = None  # [N, H, W, 1]: the coverage of a cut-out that has been composited

    @classmethod
    def of(cls, references: Any, weights: Any) -> Pictures:
        """What a file's numbers mean follows from its format. Arrays are taken to be as `render` returns them."""
        if isinstance(references, Pictures):
            own = references.weights if weights is None else _weights(weights, references.colors.shape, None)
            return replace(references, weights=own)
        colors, from_files = _read("the references", references), _is_path(references)
        encoding: Literal["linear", "srgb"] | None = None
        colors = colors[None] if colors.ndim == 3 else colors
        if colors.ndim != 4 or colors.shape[-1] > 4 or 0 in colors.shape:
            raise DiffshadeError(f"the references must be [N, H, W, C] with 1 to 4 channels, not {list(colors.shape)}")
        if from_files or colors.shape[-1] < 3:
            from diffshade.io.images import reading  # it brings the image libraries along
            from diffshade.io.images import references as files

            colors = reading.rgb_or_rgba(colors)
            encoding = None if not from_files else "linear" if files.is_linear(references) else "srgb"
        if weights is not None:
            weights = _weights(weights, colors.shape, references if from_files else None).to(colors.device)
        # All that the host needs to know comes over in one transfer.
        numbers = torch.stack([*colors.aminmax(), *(colors[..., 3].aminmax() if colors.shape[-1] == 4 else ())])
        if colors.shape[-1] == 4:
            corners = colors[0, :: max(colors.shape[1] - 1, 1), :: max(colors.shape[2] - 1, 1)]
            numbers = torch.cat([numbers, corners.flatten()])
        darkest, brightest, *others = numbers.tolist()
        alphas = others[:2]
        if not -np.inf < darkest <= brightest < np.inf:
            raise DiffshadeError("the references hold NaN or infinity")
        # A screenshot or photograph is opaque whatever alpha the shader wrote.
        if alphas[:1] == [1.0]:
            colors, weights = colors[..., :3], None if weights is None else weights[..., :3]
        found = cls(colors.contiguous(), weights, encoding, brightest=brightest)
        if from_files:
            return found._cut_out() if alphas and alphas[0] == 0 < alphas[1] else found
        has_holes = alphas[:1] == [0.0]
        return replace(found, corners=np.reshape(others[2:], (-1, 4))) if has_holes else found

    @property
    def is_linear(self) -> bool:
        return self.encoding == "linear"

    def _cut_out(self) -> Pictures:
        """Of pictures whose alpha is coverage. Formats of linear light have multiplied the colours by it already."""
        rgb, alpha = self.colors.split(3, dim=-1)
        colors = torch.cat([rgb * (alpha > 0 if self.is_linear else alpha), alpha], dim=-1)
        return replace(self, colors=colors, is_cut_out=True)

    def as_rendered(self, setting: Setting, is_background_free: bool) -> Pictures:
        """As a perfect render of the scene would be: in its colour space, and a cut-out over its background."""
        may_be_cut_out = self.is_cut_out or self.corners is not None
        backdrop = _backdrop(setting) if may_be_cut_out and not is_background_free else None
        pictures, is_scene_linear = self, setting.scene.color_space == "linear"
        if backdrop is not None and self.corners is not None:
            # An array whose transparent corners do not show the background is a cut-out too.
            is_foreign = np.abs(self.corners - backdrop).max(axis=1) > _LEVEL
            if (is_foreign & (self.corners[:, 3] == 0)).all() and not setting.options.get("hdr"):
                pictures = self._cut_out() if self.colors[..., 3].any() else self
        renders_linear = is_scene_linear and bool(setting.options.get("hdr"))
        if not pictures.is_cut_out and (self.encoding is None or self.is_linear == renders_linear):
            return pictures
        from diffshade.io.images.color import linear_to_srgb, srgb_to_linear

        if not pictures.is_cut_out:
            convert = srgb_to_linear if renders_linear else linear_to_srgb
            return replace(pictures, colors=convert(pictures.colors.clamp(min=0)), encoding=None)
        rgb, alpha = pictures.colors.split(3, dim=-1)
        rgb, weights = (rgb / alpha.clamp(min=1e-6)).clamp(min=0), pictures.weights
        if self.is_linear != is_scene_linear:  # to the space in which the scene blends
            rgb = srgb_to_linear(rgb) if is_scene_linear else linear_to_srgb(rgb)
        if backdrop is None:  # only what hides the background wholly can be compared
            solid = (alpha >= alpha.max() - _LEVEL / 2).float()
            weights = solid if weights is None else weights * solid
        else:
            behind = rgb.new_tensor(backdrop[:3])
            rgb = torch.lerp(srgb_to_linear(behind) if is_scene_linear else behind, rgb, alpha)
        colors = linear_to_srgb(rgb) if is_scene_linear and not renders_linear else rgb
        if backdrop is not None and backdrop[3] == 0:
            colors = torch.cat([colors, alpha], dim=-1)
        weights = None if weights is None else weights[..., : colors.shape[-1]]
        return Pictures(colors.contiguous(), weights, brightest=self.brightest, silhouettes=alpha)

    def __len__(self) -> int:
        return len(self.colors)

    @property
    def size(self) -> tuple[int, int]:
        return self.colors.shape[1], self.colors.shape[2]

    @cached_property
    def mass(self) -> float:
        """The total weight, as a number of pixels."""
        if self.weights is None:
            return float(self.colors.shape[:3].numel())
        return float(self.weights.sum()) / self.weights.shape[-1]

    def _mapped(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Pictures:
        weights, silhouettes = (None if data is None else change(data) for data in (self.weights, self.silhouettes))
        return replace(self, colors=change(self.colors), weights=weights, silhouettes=silhouettes)

    def select(self, views: Sequence[int]) -> Pictures:
        return self if list(views) == list(range(len(self))) else self._mapped(lambda data: data[list(views)])

    def to(self, device: torch.device) -> Pictures:
        return self._mapped(lambda data: data.to(device).contiguous())

    def resized(self, size: tuple[int, int]) -> Pictures:
        """Area means. Nothing under a weight of zero reaches them, and a pixel that is partly masked is left out."""
        if size == self.size:
            return self
        small = self._mapped(lambda data: shrink(data, size))
        if self.weights is None or small.weights is None:
            return small
        whole = shrink((self.weights > 0).float(), size) > 0.99
        colors = shrink(self.colors * self.weights, size) / small.weights.clamp(min=1e-30)
        return replace(small, colors=colors, weights=small.weights * whole if whole.any() else small.weights)


def _backdrop(setting: Setting) -> np.ndarray | None:
    """[4]: the colour of the pixels that no object covers, if it is one and is known."""
    scene = setting.scene
    has_sky = scene.skybox is not None or any(getattr(light, "background", False) for light in scene.lights)
    shows_sky = has_sky and any(camera and camera.clear == "skybox" for camera in setting.cameras)
    if shows_sky or isinstance(scene.background, PerView):
        return None
    color = np.append(as_array(scene.background), 1.0)[:4]
    return None if scene.post and color[3] else color


def shrink(images: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
    """[N, H, W, C] to [N, *size, C], by area means."""
    return functional.adaptive_avg_pool2d(images.permute(0, 3, 1, 2), size).permute(0, 2, 3, 1).contiguous()


def _is_path(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, str | os.PathLike)


def _read(what: str, value: Any) -> torch.Tensor:
    if _is_path(value):
        from diffshade.io.images.references import load_references

        return load_references(value)
    if isinstance(value, list | tuple) and value and all(isinstance(item, torch.Tensor) for item in value):
        if len({item.shape for item in value}) > 1:
            raise DiffshadeError(f"{what} differ in size: {sorted({tuple(item.shape) for item in value})}")
        value = torch.cat(list(value)) if value[0].ndim == 4 else torch.stack(list(value))
    return as_pixels(what, value).detach().float()


def _weights(value: Any, shape: torch.Size, files: Any) -> torch.Tensor:
    """`files` are those of the references, whose lens distortion a mask shares."""
    weights = _read("the weights", value)
    if _is_path(value):  # a mask is a picture's brightness, times its alpha if it has one
        alpha = weights[..., -1:] if weights.shape[-1] in (2, 4) else 1.0
        weights = weights[..., :1] * alpha
    count, height, width, channels = shape
    given = list(weights.shape)
    if weights.ndim == 3:
        weights = weights[..., None] if given[1:] == [height, width] and given[0] in (1, count) else weights[None]
    if files is not None and weights.ndim == 4:
        from diffshade.io.images.references import undistorted

        weights = undistorted(weights, files)
    if weights.ndim != 4 or any(have not in (1, want) for have, want in zip(weights.shape, shape, strict=True)):
        raise DiffshadeError(f"weights of shape {given} do not match references of shape {list(shape)}")
    if not (weights.min() >= 0 and 0 < weights.max() < float("inf")):
        raise DiffshadeError("weights must be finite, not negative, and not all zero")
    return weights.expand(count, height, width, channels if weights.shape[-1] > 1 else 1)
