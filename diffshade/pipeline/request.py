"""What a call of `render` asks for: its arguments, checked and flattened."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from diffshade import torch_compat
from diffshade.compiler.backends.choice import resolve_device
from diffshade.errors import DiffshadeError, suggestion
from diffshade.pipeline.common.buffers import ID_BUFFERS
from diffshade.scene import Camera, Material, PerView, Scene, Value, values
from diffshade.scene.steps import as_replacement
from diffshade.scene.structure import Flat

MAX_ANTIALIAS = 8
_DEFAULT_ANTIALIAS = 3
_ORIGIN = Camera()
_ONLY_GPU = torch.device("cuda", 0)
_check_cameras, _check_scene = values.list_of(values.instance_of(Camera)), values.instance_of(Scene)
_check_text, _check_flag = values.instance_of(str), values.instance_of(bool, int)
_check_device = values.optional(values.instance_of(str, int, torch.device))
_check_dtype, _check_names = values.instance_of(torch.dtype), values.list_of(_check_text)


class Options(NamedTuple):
    """The arguments that are not values."""

    size: tuple[int, int]  # at which the frame is drawn, `render_scale` times that of the pictures
    backend: str
    device: torch.device | str | None
    rasterizer: str
    dtype: torch.dtype
    hdr: bool
    supersampling: int
    render_scale: int
    jumps: bool
    replacement_tag: str
    outputs: tuple[str, ...]  # none asks for the images alone, and not for a dict

    def result(self, tensors: Sequence[torch.Tensor]) -> Any:
        """What the call returns, from the tensors of its outputs."""
        if not self.outputs:
            return tensors[0]
        pairs = zip(self.outputs, tensors, strict=True)
        return {name: tensor.detach().long() if name in ID_BUFFERS else tensor for name, tensor in pairs}


class Request(NamedTuple):
    """The parts of a call, in the order in which they are flattened."""

    options: Options
    scene: Scene
    cameras: list[Camera]
    replacement: Material | None
    adjustments: dict[str, Value]  # `time_offset` and `exposure`, where they were given
    clock: dict[str, Value]  # `time`


class Mode(NamedTuple):
    """The state of torch that a plan depends on."""

    device: torch.device
    stream: int
    reverse: bool
    is_deterministic: bool

    @staticmethod
    def on(device: torch.device) -> Mode:
        stream = torch_compat.stream_handle(device)
        if stream and torch.cuda.is_current_stream_capturing():
            raise DiffshadeError("a render cannot be captured in your own CUDA graph; it replays graphs of its own")
        return Mode(device, stream, torch.is_grad_enabled(), torch.are_deterministic_algorithms_enabled())


def device_for(asked: torch.device | str | None, call: Flat | Scene) -> torch.device:
    """By default CUDA where there is one: of several GPUs that which holds the call's tensors, else the current one."""
    if asked is not None:
        return resolve_device(asked)
    if not torch.cuda.is_initialized():  # so no tensor lies on a GPU
        return resolve_device("cuda" if torch.cuda.is_available() else "cpu")
    if torch.cuda.device_count() == 1:
        return _ONLY_GPU
    tensors = (call if isinstance(call, Flat) else Flat(call)).arguments.tensors
    return next((held.tensor.device for held in tensors if held.tensor.is_cuda), None) or resolve_device("cuda")


def cameras_of(scene: Scene, camera: Camera | Sequence[Camera] | None) -> list[Camera]:
    camera = scene.camera if camera is None else camera
    if camera is None and scene.objects:
        raise DiffshadeError("no camera was given, and the scene has none")
    if not (cameras := _check_cameras("the cameras", _ORIGIN if camera is None else camera)):
        raise DiffshadeError("the list of cameras is empty")
    return cameras


def seconds_of(time: Value) -> Value:
    """One number, or a `PerView`."""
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


def _scaled(size: Any, render_scale: int, outputs: Any) -> tuple[int, int]:
    if not isinstance(render_scale, int) or not 1 <= render_scale <= MAX_ANTIALIAS:
        raise DiffshadeError(f"render_scale must be a whole number from 1 to {MAX_ANTIALIAS}, not {render_scale!r}")
    if outputs is not None:
        raise DiffshadeError("render_scale is for the colours alone: use antialias with outputs")
    height, width = values.image_size("size", size)
    return height * render_scale, width * render_scale


def _output_names(outputs: str | Sequence[str]) -> tuple[str, ...]:
    if not (names := _check_names("the outputs", outputs)):
        raise DiffshadeError("the list of outputs is empty")
    return tuple(dict.fromkeys(names))


def request_of(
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
    render_scale: int = 1,
    jumps: bool = True,
    replacement: Any = None,
    replacement_tag: str = "",
    time_offset: Value | None = None,
    exposure: Value | None = None,
    outputs: str | Sequence[str] | None = None,
    **unknown: Any,
) -> Request:
    """See `render` for the arguments."""
    for name in unknown:
        raise DiffshadeError(f"rendering has no option '{name}'{suggestion(name, [*OPTION_NAMES, 'outputs'])}")
    options = Options(
        values.image_size("size", size) if render_scale == 1 else _scaled(size, render_scale, outputs),
        _check_text("backend", backend),
        _check_device("device", device),
        _check_text("rasterizer", rasterizer),
        _check_dtype("dtype", dtype),
        bool(_check_flag("hdr", hdr)),
        supersampling(antialias),
        render_scale,
        bool(jumps),
        _check_text("replacement_tag", replacement_tag),
        () if outputs is None else _output_names(outputs),
    )
    given = (("time_offset", time_offset), ("exposure", exposure))
    adjustments = {name: values.scalar(name, value) for name, value in given if value is not None}
    cameras = cameras_of(_check_scene("the scene", scene), camera)
    stand_in = as_replacement("replacement", replacement)
    return Request(options, scene, cameras, stand_in, adjustments, {"time": seconds_of(time)})


OPTION_NAMES = tuple(
    name for name in request_of.__kwdefaults__ or () if name != "outputs"
)  # those that `fit` takes too
