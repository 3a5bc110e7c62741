"""`render` and `blit`, and `record`, which lays out their frame without running it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from diffshade.errors import DiffshadeError
from diffshade.pipeline.common.recorder import CLEAR
from diffshade.pipeline.common.sorting import ViewsDisagree
from diffshade.pipeline.common.unset import SceneFrame
from diffshade.pipeline.executables import Executables, keep_contents
from diffshade.pipeline.request import Mode, Options, Request, device_for, request_of, seconds_of
from diffshade.pipeline.vmap import render_batch
from diffshade.rendering import Slot
from diffshade.runtime.autograd import Computed, run_once
from diffshade.scene import Blit, Camera, Material, PerView, RenderTexture, Scene, Texture, Value, values
from diffshade.scene.structure import Flat

_executables = Executables(splits=True)  # those of `render` and `blit`
_recordings = Executables(adapts=False)  # those of `record`, and so of fits


def forget_plans() -> None:
    """Empties the caches of `render` and `record`, which frees the derived data that they hold."""
    _executables.clear()
    _recordings.clear()


class Recording(NamedTuple):
    """A frame ready to run, and the values that it was recorded for."""

    frame: SceneFrame
    outputs: list[Slot]
    persistent: list[int]
    flat: Flat
    computed: Computed
    options: Options

    @property
    def image(self) -> Slot:
        return self.outputs[0]

    @property
    def backend(self) -> str:
        return self.frame.backend

    @property
    def rasterizer(self) -> str:
        return self.frame.rasterizer

    def run(self) -> Any:
        """What `render` gives. Each persistent render texture keeps its content in the last view."""
        outputs = run_once(self.frame.plan, self.outputs, self.flat.arguments, self.computed)
        return self.options.result(keep_contents(self.flat, outputs, self.persistent))


def record(
    scene: Scene,
    camera: Camera | Sequence[Camera] | None = None,
    size: tuple[int, int] | int = (512, 512),
    time: Value = 0.0,
    **options: Any,
) -> Recording:
    """Everything that `render` would draw, as one frame. See `render` for the arguments."""
    flat = Flat(*(request := request_of(scene, camera, size, time, **options)))
    recorded, computed = _recordings.record(flat, Mode.on(device_for(request.options.device, flat)))
    return Recording(*recorded, flat, computed, request.options)


def _render(request: Request) -> Sequence[torch.Tensor]:
    flat = Flat(*request)
    mode = Mode.on(device_for(request.options.device, flat))
    try:
        return _executables.outputs(
            flat, mode, batched=None if flat.snapshots else partial(render_batch, _render, flat)
        )
    except ViewsDisagree:
        cameras, time = request.cameras, request.clock["time"]
    halves = (slice(len(cameras) // 2), slice(len(cameras) // 2, None))
    clocks = [{"time": PerView(time.values[half]) if isinstance(time, PerView) else time} for half in halves]
    parts = zip(halves, clocks, strict=True)
    drawn = [_render(request._replace(cameras=cameras[half], clock=clock)) for half, clock in parts]
    return [torch.cat(pair) for pair in zip(*drawn, strict=True)]


def render(
    scene: Scene,
    camera: Camera | Sequence[Camera] | None = None,
    size: tuple[int, int] | int = (512, 512),
    time: Value = 0.0,
    **options: Any,
) -> Any:
    """Images [N, H, W, 4] with row 0 on top, differentiable with respect to every tensor in the scene.

    `camera` (by default the scene's) and `time` are each one or a sequence of N; `size` is (height, width). Options:
      backend      "auto", "torch" or "fused";  rasterizer  "auto", "builtin" or "nvdiffrast"
      device       by default CUDA where there is one;  dtype  torch.float64 runs on the torch back end
      hdr          False clamps after each pass, as an 8-bit target does, and encodes linear colour as sRGB
      antialias    True, or the number of samples along each side of a pixel
      render_scale draws the whole frame, image effects too, so many times as large, and scales the result down
      jumps        whether gradients count the movement of silhouettes, `clip` edges and steps
      replacement  a shader that stands in for the objects' own, by their `replacement_tag` if one is given
      time_offset  added to the time;  exposure  multiplies linear light before the final clamp
      outputs      asks for a dict of [N, H, W, C] instead, with any of "color", "depth", "normal", "position", "uv",
                   "mask", "object_id", "triangle_id" and the `outputs` of Python shaders
    """
    if torch.compiler.is_compiling():  # our kernels are compiled already, and recording cannot be traced
        return torch.compiler.disable(render)(scene, camera, size, time, **options)
    request = request_of(scene, camera, size, time, **options)
    return request.options.result(_render(request))


def blit(
    material: Material,
    source: Any = None,
    size: tuple[int, int] | int = (512, 512),
    time: Value = 0.0,
    *,
    pass_index: int = -1,
    offsets: Sequence[Value] = (),
    color_space: str | None = None,
    camera: Camera | None = None,
    **options: Any,
) -> torch.Tensor:
    """Images [N, H, W, 4] of one full-screen quad over a target cleared to 0, with `source` as `_MainTex`.

    `source` is a texture, or images [N, H, W, C] with one for each view. `pass_index` and `offsets` are those of
    `Blit`, `camera` only sets the camera's variables, and the options are those of `render`.
    """
    values.instance_of(Material)("the material of a blit", material)
    before = []
    if getattr(source, "ndim", 0) == 4:
        layers = Texture(source, "array", "point", mipmaps=False)
        source = RenderTexture(layers.shape[1:3], hdr=True, wrap="repeat", mipmaps=True)
        before, time = [Blit(None, layers, source)], seconds_of(time)
        if not isinstance(time, PerView):
            time = PerView([time] * layers.shape[0])
        elif layers.shape[0] not in (1, len(time.values)):
            raise DiffshadeError(f"{layers.shape[0]} source images and {len(time.values)} times: give as many")
    step = Blit(material, source, None, pass_index, offsets)  # type: ignore[arg-type]
    scene = Scene(background=CLEAR, color_space=color_space or material.color_space, before=before, post=step)
    return render(scene, camera, size, time, **options)
