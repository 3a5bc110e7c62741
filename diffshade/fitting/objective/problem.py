"""The loss of a point and its derivatives: at any image size, for any views, and for many starts at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import torch

from diffshade import pipeline
from diffshade.fitting.checkpoint import stored
from diffshade.fitting.objective.endless import sparing_endless
from diffshade.fitting.objective.losses import ImageLoss, Residuals
from diffshade.fitting.objective.objective import Objective
from diffshade.fitting.objective.pictures import Pictures
from diffshade.fitting.parameters.space import Array, Mask
from diffshade.fitting.parameters.unknowns import Point, Unknowns
from diffshade.fitting.solvers.levenberg import Quadratic
from diffshade.pipeline.code_watch import CodeWatch
from diffshade.pipeline.request import supersampling
from diffshade.rendering.geometry.capacity import Needs, with_room
from diffshade.scene import Scene
from diffshade.scene.setting import Path, Setting
from diffshade.scene.structure import Flat

_SHADOW_TEXELS_PER_PIXEL = 2  # along a side, on the smaller pictures of a search
_SMALLEST_SHADOW_MAP, _USUAL_SHADOW_MAP = 64, 256  # the second is the least that a light gets unasked
_Method = TypeVar("_Method", bound=Callable[..., Any])
_KEPT_LEVELS = 3
_PROBES = (-1.0, -0.4, 0.4, 1.0, 3.0)  # in units: where a scalar without a slope is tried


@stored
class Level(NamedTuple):
    """Which pixels a loss is taken over, and how many points are rendered at once."""

    size: tuple[int, int]
    views: tuple[int, ...]
    starts: int = 1

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1] * len(self.views) * self.starts


class Gradient(NamedTuple):
    loss: Array  # [S]
    scalars: Array  # [S, P]
    dense: list[torch.Tensor]


class _Recorded(NamedTuple):
    """A frame, the leaves that stand for its free scalars, and their columns of `x`."""

    recording: pipeline.Recording
    leaves: list[torch.Tensor]
    columns: np.ndarray

    def among(self, indices: set[int]) -> Mask:
        """For each leaf, whether it is one of these tensors of the call."""
        tensors = self.recording.flat.arguments.tensors
        chosen = {id(tensors[index].tensor) for index in indices if index < len(tensors)}
        return np.array([id(leaf) in chosen for leaf in self.leaves], dtype=bool)


@dataclass
class Part:
    """The views of a level that are rendered together."""

    objective: Objective
    views: tuple[int, ...]
    pictures: Pictures
    columns: np.ndarray  # of `x` that it reads
    in_table: Mask  # those of `columns` that are handed to kernels
    guarded: Mask  # those of `columns` that recording looked at
    computed: Any  # the numbers that recording derived

    @classmethod
    def of(cls, objective: Objective, views: tuple[int, ...], pictures: Pictures, recorded: _Recorded) -> Part:
        plan = recorded.recording.frame.plan
        in_table = recorded.among({source.index for source in plan.table.spans if source.tensor})
        guarded = recorded.among(plan.guards.tensors_read)
        return cls(objective, views, pictures, recorded.columns, in_table, guarded, recorded.recording.computed)

    def inputs(self, x: Array) -> np.ndarray:
        return x[:, self.columns].astype(np.float32)

    def render(self, x: Array) -> torch.Tensor:
        """[N, H, W, C] at one `x` [P], with the channels of the references."""
        return self.objective.images(self.inputs(x[None]))[0, ..., : self.pictures.colors.shape[-1]]


def _shrink_shadow_maps(scene: Scene, side: int) -> None:
    """For pictures of that `side`. Each texel of a moving caster's map has a derivative for each scalar, so a map of
    the size that was asked for, or of the least that is usual, would cost many times what a small picture does."""
    most = max(_SHADOW_TEXELS_PER_PIXEL * side, _SMALLEST_SHADOW_MAP)
    for light in scene.lights:
        if hasattr(light, "shadow_resolution") and most < (light.shadow_resolution or _USUAL_SHADOW_MAP):
            light.shadow_resolution = most


def _with_room(method: _Method) -> _Method:
    """Records the problem's frames again, with more room, whenever free values tessellate a mesh past theirs."""

    @wraps(method)
    def retried(problem: Problem, *arguments: Any, **named: Any) -> Any:
        return with_room(partial(method, problem, *arguments, **named), problem._needs, problem._parts.clear)

    return cast(_Method, retried)


@dataclass(eq=False)
class Problem:
    """Functions of a `Point`. Where they also take `x` [starts, P], its rows stand in for the point's scalars.

    `level` is by default `full`. All that a problem keeps between calls is a cache.
    """

    setting: Setting
    pictures: Pictures
    unknowns: Unknowns
    training: Sequence[int]
    pixel_loss: Residuals
    image_loss: ImageLoss | None  # takes the place of `pixel_loss`
    pixel_budget: int  # the most pixels in memory at once
    device: torch.device
    _python_call: Flat | None = field(default=None, init=False)  # the last recorded, if it has Python shaders
    _watch: CodeWatch | None = field(default=None, init=False)
    _parts: dict[Any, dict[Any, Part]] = field(default_factory=dict, init=False)
    _needs: Needs = field(default_factory=dict, init=False)
    _used: dict[tuple[int, ...], Mask] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.full = Level(self.pictures.size, tuple(self.training))
        self._loaded = [dense.start for dense in self.unknowns.dense]  # what the leaves, which frames read, hold
        self._leaves = [data.to(self.device, copy=True).contiguous().requires_grad_() for data in self._loaded]

    @cached_property
    def floor(self) -> float:
        """The loss of a perfect match, which for a user's function need not be 0. Losses here are counted from it."""
        if self.image_loss is None:
            return 0.0
        pictures = self.pictures.select(self.batches(self.unknowns.start(), self.full)[0]).to(self.device)
        for error in (0.0, 1e-6):  # a logarithm of the error has no value at 0
            if math.isfinite(floor := float(self.image_loss(pictures.colors + error, pictures).detach())):
                return floor
        return 0.0

    def call_back(self, callback: Callable[[Any], bool | None], progress: Any) -> bool | None:
        """Calls a user's code. If that changes what Python shaders read, the frames are recorded anew."""
        if self._watch is None and self._python_call:
            self._watch = CodeWatch(self._python_call, bound_except=self._leaves)
        answer = callback(progress)
        if self._watch and not self._watch.is_current():
            self._watch = None
            self._parts.clear()
        return answer

    def by_device(self, limits: Mapping[str, int]) -> int:
        """The limit for "cpu", or that for "cuda" on any accelerator."""
        return limits["cpu" if self.device.type == "cpu" else "cuda"]

    def batches(self, point: Point, level: Level) -> list[tuple[int, ...]]:
        """The level's views in groups that fit in memory, each spread over the whole sequence."""
        return self._batches(level, self._samples(point, level))

    def _batches(self, level: Level, samples: tuple[int, int]) -> list[tuple[int, ...]]:
        per_view = level.size[0] * level.size[1] * level.starts * math.prod(samples) ** 2
        count = -(-len(level.views) // max(self.pixel_budget // per_view, 1))
        return [level.views[first::count] for first in range(count)]

    def parts(self, point: Point, level: Level | None = None, batch: tuple[int, ...] | None = None) -> Iterator[Part]:
        """Each is valid until the next is asked for. A view with scalars of its own is a part of its own."""
        level = level or self.full
        for index, data in enumerate(point.dense):
            if data is not self._loaded[index]:
                self._leaves[index].detach().copy_(data)
                self._loaded[index] = data
        batches = self._batches(level, samples := self._samples(point, level))
        drawing = samples, point.jumps, point.is_draft
        key = level if len(batches) == 1 else level._replace(views=()), point.choices, drawing, point.anchor.tobytes()
        kept = self._parts.pop(key, {})
        while len(self._parts) >= (_KEPT_LEVELS if len(batches) == 1 else 1):
            del self._parts[next(iter(self._parts))]
        self._parts[key] = kept
        for views in batches if batch is None else [batch]:
            for group in [views] if self.unknowns.space.is_shared else [(view,) for view in views]:
                if len(batches) > 1:
                    part = self._minibatch(kept, point, level._replace(views=group), batches)
                else:
                    part = kept[group] = kept.get(group) or self._build(point, level._replace(views=group))
                if part.pictures.mass > 0:
                    yield part

    def _minibatch(self, kept: dict[Any, Part], point: Point, level: Level, batches: Sequence[tuple[int, ...]]) -> Part:
        """Minibatches that record the same frame share an objective, which loads one after another."""
        recorded, pictures = self._record(point, level), self._pictures(level)
        if (frame := recorded.recording.frame) not in kept:
            while len(kept) >= _KEPT_LEVELS:
                del kept[next(iter(kept))]
            kept[frame] = Part.of(self._objective(recorded, pictures, level), level.views, pictures, recorded)
            # A look at other views shows what differs, before any kernel is specialised to these.
            others = next(views for views in batches if level.views[0] not in views)
            second = self._record(point, level._replace(views=(others * len(level.views))[: len(level.views)]))
            if second.recording.frame is frame:
                kept[frame].objective.load(second.recording, pictures.colors, pictures.weights)
        kept[frame].objective.load(recorded.recording, pictures.colors, pictures.weights)
        return Part.of(kept[frame].objective, level.views, pictures, recorded)

    def has_draft(self, point: Point) -> bool:
        """Whether a draft of the point is several times cheaper to draw.

        A draft has no anti-aliasing. Nor has it the shadows of a free panorama.
        """
        return self._samples(point, self.full)[0] > 1 or self.sums_shadows

    @property
    def sums_shadows(self) -> bool:
        """Whether a free panorama casts shadows. Each pixel then visits all its directions in each step."""
        return any(self.setting.get(path).shadows for path in self._free_environments)

    @property
    def _free_environments(self) -> list[Path]:
        paths = (dense.path[:-1] for dense in self.unknowns.dense if dense.path[1] == "lights")
        return [path for path in paths if self.setting.get(path).kind == "environment"]

    def _samples(self, point: Point, level: Level) -> tuple[int, int]:
        """Along each side of a pixel: those of anti-aliasing, and those of the whole frame."""
        options = self._options(point, level)
        return supersampling(options.get("antialias") or 1), options.get("render_scale", 1)

    def _options(self, point: Point, level: Level) -> dict[str, Any]:
        is_full = (level.size, level.starts) == (self.full.size, 1)
        own = (point.sampling if is_full else {}) | ({"antialias": False} if point.is_draft else {})
        return self.setting.options | own | ({} if point.jumps else {"jumps": False})

    @_with_room
    def _record(self, point: Point, level: Level) -> _Recorded:
        setting = replace(self.setting, options=self._options(point, level)).select(level.views * level.starts)
        for choice, index in zip(self.unknowns.choices, point.choices, strict=True):
            choice.place(setting, index)
        for dense, leaf in zip(self.unknowns.dense, self._leaves, strict=True):
            dense.place(setting, leaf)
        for path in self._free_environments if point.is_draft else ():
            setting.set((*path, "shadows"), False)
        if level.size != self.full.size:
            _shrink_shadow_maps(setting.scene, max(level.size))
        leaves, columns = self.unknowns.plant(setting, point.anchor, level.views[0])
        options = {**setting.options, "device": self.device}
        cameras = None if setting.cameras[0] is None else setting.cameras
        recording = pipeline.record(setting.scene, cameras, level.size, setting.times, **options)
        self._python_call = recording.flat if recording.flat.snapshots else None
        return _Recorded(recording, leaves, np.array(columns, dtype=np.int64))

    def _pictures(self, level: Level) -> Pictures:
        return self.pictures.select(level.views).to(self.device).resized(level.size)

    def _objective(self, recorded: _Recorded, pictures: Pictures, level: Level) -> Objective:
        recording, leaves, _ = recorded
        return Objective(
            recording, leaves, pictures.colors, self.pixel_loss, self._leaves, pictures.weights, level.starts
        )

    def _build(self, point: Point, level: Level) -> Part:
        recorded, pictures = self._record(point, level), self._pictures(level)
        return Part.of(self._objective(recorded, pictures, level), level.views, pictures, recorded)

    def is_stale(self, point: Point) -> bool:
        """Whether the scene at the point's scalars would be drawn otherwise than the frame of its anchor is."""
        moved = point.x != point.anchor
        for part in self.parts(point):
            if (moved[part.columns] & part.guarded).any():
                fresh = self._record(point._replace(anchor=point.x), self.full._replace(views=part.views)).recording
                if fresh.frame is not part.objective.frame or fresh.computed != part.computed:
                    return True
        return False

    def used(self, point: Point) -> Mask:
        """Which scalars reach the picture at all, with the point's choices."""
        if point.choices not in self._used:
            space = self.unknowns.space
            used, read = np.zeros((2, len(space.start)), dtype=bool)
            for part in self.parts(point):
                used[part.columns] |= np.asarray(part.objective.used, dtype=bool)
                read[part.columns] |= part.in_table
            # A loop count, an index or a threshold has no slope, so other values are tried.
            for index in np.flatnonzero(read & ~np.isin(space.owner, space.owner[used])):
                axis = space.unit * (np.arange(len(used)) == index)
                probes = (self.loss(point._replace(x=space.nearest(point.x + step * axis))) for step in _PROBES)
                here = self.loss(point)
                used[index] = any(not math.isclose(loss, here, rel_tol=1e-5, abs_tol=1e-12) for loss in probes)
            self._used[point.choices] = used
        return self._used[point.choices]

    def loss(self, point: Point, level: Level | None = None) -> float:
        return float(self.losses(point, level, point.x[None])[0])

    def losses(self, point: Point, level: Level | None, x: Array) -> Array:
        return sparing_endless(lambda rows: [self._losses(point, level, rows)], x, point.anchor)[0]

    @_with_room
    def _losses(self, point: Point, level: Level | None, x: Array) -> Array:
        total, mass = np.zeros(len(x)), 0.0
        for part in self.parts(point, level):
            if self.image_loss:
                loss = self._image_losses(part, part.objective.images(part.inputs(x)))
            else:
                loss = part.objective.loss(part.inputs(x))
            total, mass = total + part.pictures.mass * _to_host(loss)[0], mass + part.pictures.mass
        return total / mass - self.floor

    def quadratic(self, point: Point, level: Level | None, x: Array) -> Quadratic:
        """The model of the loss that a descent steps on."""
        return Quadratic(*sparing_endless(partial(self._quadratic, point, level), x, point.anchor))

    def _quadratic(self, point: Point, level: Level | None, x: Array) -> Quadratic:
        if self.image_loss is None:
            return self.normal_equations(point, level, x)
        found = self.gradient(point, level, x)
        return Quadratic(found.loss, found.scalars / 2, None)

    @_with_room
    def normal_equations(self, point: Point, level: Level | None, x: Array) -> Quadratic:
        """Of the pixel loss."""
        count, size = x.shape
        if size == 0:
            return Quadratic(self.losses(point, level, x), x, np.zeros((count, 0, 0)))
        total, mass = Quadratic(np.zeros(count), np.zeros(x.shape), curvature := np.zeros((count, size, size))), 0.0
        for part in self.parts(point, level):
            if len(part.columns) == size and len(part.views) == len((level or self.full).views):  # the only one
                return part.objective.normal_equations(x.astype(np.float32))
            loss, slope, block = part.objective.normal_equations(part.inputs(x))
            assert block is not None
            total.loss[:] += part.pictures.mass * loss
            total.slope[:, part.columns] += part.pictures.mass * slope
            curvature[:, part.columns[:, None], part.columns] += part.pictures.mass * block
            mass += part.pictures.mass
        return Quadratic(total.loss / mass, total.slope / mass, curvature / mass)

    @_with_room
    def gradient(self, point: Point, level: Level | None, x: Array, batch: tuple[int, ...] | None = None) -> Gradient:
        """The loss and its gradients, over the views of `batch` if one is given."""
        losses, gradient, mass = np.zeros(len(x)), np.zeros_like(x), 0.0
        dense: list[torch.Tensor] = []
        for part in self.parts(point, level, batch):
            if self.image_loss:
                found = part.objective.backpropagate(part.inputs(x), partial(self._image_losses, part))
            else:
                found = part.objective.gradient(part.inputs(x))
            loss, slope = _to_host(*found[:2])
            losses += part.pictures.mass * loss
            gradient[:, part.columns] += part.pictures.mass * slope
            mass += part.pictures.mass
            if dense:
                dense = [mean.lerp_(own, part.pictures.mass / mass) for mean, own in zip(dense, found[2], strict=True)]
            else:
                dense = found[2]
        return Gradient(losses / (mass or np.nan) - self.floor, gradient / (mass or np.nan), dense)

    def images(self, point: Point, level: Level | None = None) -> Iterator[tuple[torch.Tensor, Pictures]]:
        """The point's render [N, H, W, C] with its references, a part at a time."""
        for part in self.parts(point, level):
            yield part.render(point.x), part.pictures

    def _image_losses(self, part: Part, images: torch.Tensor) -> torch.Tensor:
        assert self.image_loss
        channels = part.pictures.colors.shape[-1]
        return torch.stack([self.image_loss(start[..., :channels], part.pictures) for start in images])


def _to_host(*tensors: torch.Tensor) -> list[Array]:
    """As float64 arrays, in one transfer."""
    if not tensors[0].is_cpu:
        joined = torch.cat([tensor.detach().reshape(-1) for tensor in tensors]).cpu()
        pieces = joined.split([tensor.numel() for tensor in tensors])
        tensors = tuple(piece.view(tensor.shape) for piece, tensor in zip(pieces, tensors, strict=True))
    return [tensor.detach().numpy().astype(np.float64) for tensor in tensors]
