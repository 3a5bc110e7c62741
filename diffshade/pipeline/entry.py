"""`render` and `blit`, and `record`, which lays out their frame without running it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from diffshade.drawing import Frame, Slot, Target
from diffshade.drawing.draws import MOST_THREADS
from diffshade.errors import DiffshadeError, suggestion
from diffshade.pipeline import reuse
from diffshade.pipeline.environment import Environment
from diffshade.pipeline.fingerprints import leaves
from diffshade.pipeline.forward import CameraPass, Shot
from diffshade.pipeline.full_screen import exposed
from diffshade.pipeline.queues import Replacement
from diffshade.pipeline.recorder import CLEAR, Recorder
from diffshade.pipeline.steps import StepRunner
from diffshade.scene import Blit, Camera, Material, PerView, RenderTexture, Scene, Texture, Value, values
from diffshade.scene.steps import as_replacement

MAX_ANTIALIAS = 8
_DEFAULT_ANTIALIAS = 3
_ORIGIN = Camera()


class Recording(NamedTuple):
    """A frame ready to run, the slot of its images, and those of the render textures that persist."""

    frame: Frame
    image: Slot
    persistent: dict[RenderTexture, Slot]

    @property
    def backend(self) -> str:
        return self.frame.backend

    @property
    def rasterizer(self) -> str:
        return self.frame.rasterizer

    def run(self) -> torch.Tensor:
        """The images. Each persistent render texture keeps its content in the last view."""
        images, *contents = self.frame.run(self.image, *self.persistent.values())
        for texture, content in zip(self.persistent, contents, strict=True):
            texture.data = content[-1].detach().clone()
        return images


def _cameras(scene: Scene, camera: Camera | Sequence[Camera] | None) -> Sequence[Camera]:
    camera = scene.camera if camera is None else camera
    if camera is None and scene.objects:
        raise DiffshadeError("no camera was given, and the scene has none")
    cameras = values.list_of(values.instance_of(Camera))("the cameras", _ORIGIN if camera is None else camera)
    if not cameras:
        raise DiffshadeError("the list of cameras is empty")
    if any((each.clear, each.culling_mask) != (cameras[0].clear, cameras[0].culling_mask) for each in cameras):
        raise DiffshadeError("the cameras of one call must have the same `clear` and `culling_mask`")
    return cameras


def _seconds(time: Value) -> Value:
    if isinstance(time, PerView):
        return values.scalar("time", time)
    shape = values.shape_of("time", time)
    if len(shape) > 1 or shape == (0,):
        raise DiffshadeError(f"time must be one number or one for each view, not {values.describe(time)}")
    return PerView(time) if shape not in ((), (1,)) else time


def supersampling(antialias: bool | int) -> int:
    if not isinstance(antialias, int) or not 0 <= antialias <= MAX_ANTIALIAS:
        raise DiffshadeError(
            f"antialias must be True, False, or up to {MAX_ANTIALIAS} samples a side, not {antialias!r}"
        )
    return _DEFAULT_ANTIALIAS if antialias is True else max(1, antialias)


def default_device(*parts: Any) -> torch.device | str:
    if not torch.cuda.is_available():
        return "cpu"
    found = leaves(parts) if torch.cuda.device_count() > 1 else ()
    return next((leaf.device for leaf in found if isinstance(leaf, torch.Tensor) and leaf.is_cuda), "cuda")


def record(
    scene: Scene,
    camera: Camera | Sequence[Camera] | None = None,
    size: tuple[int, int] | int = (512, 512),
    time: Value = 0.0,
    *,
    backend: str = "auto",
    device: torch.device | str | None = None,
    rasterizer: str = "auto",
    dtype: torch.dtype = torch.float32,
    hdr: bool = False,
    antialias: bool | int = False,
    jumps: bool = True,
    replacement: Any = None,
    replacement_tag: str = "",
    time_offset: Value | None = None,
    exposure: Value | None = None,
    _on_disagreement: Callable[[], None] | None = None,
    **unknown: Any,
) -> Recording:
    """Everything that `render` would draw, as one frame. See `render` for the arguments."""
    for name in unknown:
        raise DiffshadeError(f"rendering has no option '{name}'{suggestion(name, record.__kwdefaults__ or ())}")
    values.instance_of(Scene)("the scene", scene)
    cameras, seconds, factor = _cameras(scene, camera), _seconds(time), supersampling(antialias)
    size, hdr = values.image_size("size", size), bool(values.instance_of(bool, int)("hdr", hdr))
    counts = {len(cameras), len(seconds.values) if isinstance(seconds, PerView) else 1}
    if len(counts - {1}) > 1:
        raise DiffshadeError(f"{len(cameras)} cameras and {len(seconds.values)} times: give one of either, or as many")
    if max(counts) * size[0] * size[1] > MOST_THREADS:
        raise DiffshadeError(f"one call draws at most {MOST_THREADS:,} pixels over all views; draw fewer at a time")
    device = default_device(scene, cameras, time) if device is None else device
    frame = Frame(views=max(counts), device=device, backend=backend, rasterizer=rasterizer, dtype=dtype, jumps=jumps)

    with Recorder(frame, scene, size, {}) as recorder:
        clock = {"seconds": seconds}
        if time_offset is not None:
            clock["offset"] = values.scalar("time_offset", time_offset)
        stand_in = as_replacement("replacement", replacement)
        shot = Shot(
            cameras,
            size,
            recorder.group("time", clock),
            scene.objects,
            scene.background,
            scene.skybox if cameras[0].clear == "skybox" else None,
            hdr=hdr or exposure is not None,
            supersampling=factor,
            replacement=Replacement(stand_in, replacement_tag) if stand_in else None,
            on_disagreement=_on_disagreement,
        )
        picture = _picture(recorder, shot, list(clock.values()))
        if exposure is not None:
            picture = exposed(recorder, picture, values.scalar("exposure", exposure), hdr)
        kept = {texture: frame.image(target) for texture, target in recorder.contents.items() if texture.persistent}
    return Recording(frame, frame.image(picture), kept)


def _picture(recorder: Recorder, shot: Shot, clock: Sequence[Value]) -> Target:
    environment = Environment(recorder)
    camera = CameraPass(recorder, shot, environment)
    steps = StepRunner(recorder, shot, camera, environment, clock)
    steps.run(recorder.scene.before, shot.time)
    steps.picture = camera.picture()
    steps.run(recorder.scene.post, shot.time)
    return steps.picture


class _ViewsDisagree(Exception):
    """The views sort transparent objects so differently that halves of the batch are cheaper to draw."""


def _recordings(
    scene: Scene, size: Any, options: dict[str, Any], cameras: Sequence[Camera], seconds: Value
) -> list[Recording]:
    def split_if_possible() -> None:
        if not any(isinstance(leaf, PerView) for leaf in leaves([scene, cameras, options])):
            raise _ViewsDisagree

    try:
        return [record(scene, cameras, size, seconds, _on_disagreement=split_if_possible, **options)]
    except _ViewsDisagree:
        recordings = []
    for half in (slice(len(cameras) // 2), slice(len(cameras) // 2, None)):
        times = PerView(seconds.values[half]) if isinstance(seconds, PerView) else seconds
        recordings += _recordings(scene, size, options, cameras[half], times)
    return recordings


def render(
    scene: Scene,
    camera: Camera | Sequence[Camera] | None = None,
    size: tuple[int, int] | int = (512, 512),
    time: Value = 0.0,
    **options: Any,
) -> torch.Tensor:
    """Images [N, H, W, 4] with row 0 on top, differentiable with respect to every tensor in the scene.

    `camera` (by default the scene's) and `time` are each one or a sequence of N; `size` is (height, width). Options:
      backend      "auto", "torch" or "fused";  rasterizer  "auto", "builtin" or "nvdiffrast"
      device       by default CUDA where there is one;  dtype  torch.float64 runs on the torch back end
      hdr          False clamps after each pass, as an 8-bit target does, and encodes linear colour as sRGB
      antialias    True, or the number of samples along each side of a pixel
      jumps        whether gradients count the movement of silhouettes, `clip` edges and steps
      replacement  a shader that stands in for the objects' own, by their `replacement_tag` if one is given
      time_offset  added to the time;  exposure  multiplies linear light before the final clamp
    """
    if torch.compiler.is_compiling():  # our kernels are compiled already, and recording cannot be traced
        return torch.compiler.disable(render)(scene, camera, size, time, **options)
    values.instance_of(Scene)("the scene", scene)
    cameras, seconds = _cameras(scene, camera), _seconds(time)
    if "replacement" in options:
        options["replacement"] = as_replacement("replacement", options["replacement"])
    kinds = " ".join([type(each).__name__ for each in options.values()])  # antialias=True is not antialias=1
    gpu = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
    parts = reuse.rendered(
        partial(_recordings, scene, size, options), cameras, seconds, [scene, size, options, kinds, gpu]
    )
    return parts[0] if len(parts) == 1 else torch.cat(parts)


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
        source = RenderTexture(layers.data.shape[1:3], hdr=True, wrap="repeat", mipmaps=True)
        before, time = [Blit(None, layers, source)], _seconds(time)
        if not isinstance(time, PerView):
            time = PerView([time] * len(layers.data))
        elif len(layers.data) not in (1, len(time.values)):
            raise DiffshadeError(f"{len(layers.data)} source images and {len(time.values)} times: give as many")
    step = Blit(material, source, None, pass_index, offsets)
    scene = Scene(background=CLEAR, color_space=color_space or material.color_space, before=before, post=step)
    return render(scene, camera, size, time, **options)
