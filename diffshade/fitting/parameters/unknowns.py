"""The three kinds of free value, and the vector of scalars that the solvers see."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import torch

from diffshade.fitting.checkpoint import stored
from diffshade.fitting.parameters import priors
from diffshade.fitting.parameters.space import Array, Mask, Space
from diffshade.scene import PerView, Texture, inspector
from diffshade.scene.material import WEIGHTS
from diffshade.scene.setting import Path, Setting


@stored
class Point(NamedTuple):
    """A value for everything that is free. Its arrays and tensors are never changed in place."""

    x: Array  # [P]: the free elements of the scalars, in order
    choices: tuple[int, ...]  # an index into the options of each choice
    dense: tuple[torch.Tensor, ...]
    # The scalars at which the frame is recorded, which decide the order of draws, the lights in use and shadow maps.
    anchor: Array
    samples: int = 0  # of anti-aliasing at full size; 0 leaves that to the render options
    jumps: bool = True  # False leaves the movement of edges out of the derivatives
    scales_frame: bool = False  # whether `samples` are a `render_scale`, which image effects share, or `antialias`
    is_draft: bool = False  # True draws it cheaply: see `Problem.has_draft`

    @property
    def sampling(self) -> dict[str, int]:
        """The render option that `samples` stand for."""
        return {"render_scale" if self.scales_frame else "antialias": self.samples} if self.samples else {}


@dataclass(eq=False)
class Scalars:
    """A number, colour, vector or matrix. `free`, `low`, `high`, `unit` and `additive` have the value's shape."""

    label: str
    path: Path
    start: Array  # [rows, *shape]: one row, or one for each view
    per_view: bool
    free: Mask
    low: Array
    high: Array
    unit: Array
    additive: Mask
    letters: str  # the names of the components

    @cached_property
    def free_indices(self) -> list[int]:
        """Into the flattened value."""
        return [index for index, is_free in enumerate(self.free.ravel().tolist()) if is_free]

    def component_label(self, index: int) -> str:
        """The name of one element of the flattened value."""
        if self.free.size == 1:
            return self.label
        return f"{self.label}.{self.letters[index]}" if self.free.size <= 4 else f"{self.label}[{index}]"

    def filled(self, numbers: Array, base: Array | None = None) -> Array:
        """`[..., *shape]`, or `[..., views, *shape]`: `base`, by default the start, with `numbers` where free."""
        lead = numbers.shape[:-1]
        rows = np.empty((*lead, *self.start.shape))
        rows[...] = self.start if base is None else base
        rows.reshape(*lead, len(self.start), -1)[..., self.free.reshape(-1)] = numbers.reshape(
            *lead, len(self.start), -1
        )
        return rows if self.per_view else rows.reshape((*lead, *self.free.shape))


@dataclass(eq=False)
class Dense:
    """A texture, or a table with a row for each vertex."""

    label: str
    path: Path
    start: torch.Tensor  # [..., channels]
    free: Mask  # [channels]
    low: float
    high: float
    unit: float
    prior: priors.Prior
    texture: Texture | None = None  # its settings
    is_blank: bool = False  # a texture of one colour, whose texels hold nothing that is worth keeping

    def place(self, setting: Setting, data: torch.Tensor) -> None:
        setting.set(self.path, self.texture.copy(data=data) if self.texture else data)


@dataclass(eq=False)
class Choice:
    """A toggle, enum, integer or keyword."""

    label: str
    path: Path
    options: list[float]  # the first is the start
    is_keyword: bool = False

    def place(self, setting: Setting, index: int) -> None:
        if index == 0:
            return
        if self.is_keyword:
            inspector.set_keyword(setting.get(self.path[:-1]), str(self.path[-1]), bool(self.options[index]))
        else:
            setting.set(self.path, self.options[index])


@dataclass(eq=False)
class Unknowns:
    """All that is free in a fit."""

    scalars: list[Scalars] = field(default_factory=list)
    dense: list[Dense] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)

    @cached_property
    def spans(self) -> list[tuple[Scalars, slice]]:
        """Where each of `scalars` lies in `x`."""
        ends = accumulate((len(own.start) * len(own.free_indices) for own in self.scalars), initial=0)
        return list(zip(self.scalars, starmap(slice, pairwise(ends)), strict=True))

    @cached_property
    def space(self) -> Space:
        rows = []  # one for each element of `x`
        for owner, own in enumerate(self.scalars):
            low, high, unit, additive = (
                array.ravel().tolist() for array in (own.low, own.high, own.unit, own.additive)
            )
            for start in own.start.reshape(len(own.start), -1).tolist():
                rows += [
                    (start[i], low[i], high[i], unit[i], additive[i], not own.per_view, owner) for i in own.free_indices
                ]
        table = np.array(rows, dtype=np.float32).reshape(-1, len(fields(Space))).T.astype(np.float64, order="C")
        return Space(table[0], table[1], table[2], table[3], table[4] > 0, table[5] > 0, table[6].astype(np.int64))

    def start(self) -> Point:
        return Point(self.space.start, (0,) * len(self.choices), tuple(d.start for d in self.dense), self.space.start)

    @property
    def all(self) -> list[Scalars | Dense | Choice]:
        return [*self.scalars, *self.dense, *self.choices]

    def frees(self, *path: str) -> bool:
        """Whether anything at or under `path` is free."""
        return any(unknown.path[: len(path)] == path for unknown in self.all)

    @property
    def frees_surroundings(self) -> bool:
        """Whether the radiance around the objects is free, as an environment light's panorama or a sky."""
        return any(dense.prior is priors.RADIANCE for dense in self.dense)

    @property
    def frees_a_network(self) -> bool:
        return any(dense.path[-1] == WEIGHTS for dense in self.dense)

    def guide_of(self, index: int) -> int | None:
        """The colour map whose edges `dense[index]` is likely to share, as where paint gives way to metal."""
        own = self.dense[index]
        for other, dense in enumerate(self.dense if own.prior.follows_color and own.start.ndim == 3 else ()):
            if dense.prior is priors.COLOR and dense.path[:-1] == own.path[:-1] and dense.start.ndim == 3:
                return other
        return None

    def label_of(self, index: int) -> str:
        """The name of the parameter to which an element of `x` belongs."""
        return self.scalars[self.space.owner[index]].label

    def apply(self, setting: Setting, point: Point) -> Setting:
        """A copy of `setting`, which has all the views, at `point`. What has not moved keeps its own value."""
        setting = setting.select(range(len(setting.times)))
        has_moved = (point.x != self.space.start).tolist()
        for scalars, span in self.spans:
            if any(has_moved[span]):
                value = scalars.filled(point.x[span]).tolist()
                setting.set(scalars.path, PerView(list(map(_tuples, value))) if scalars.per_view else _tuples(value))
        for dense, data in zip(self.dense, point.dense, strict=True):
            dense.place(setting, data.detach().to(dense.start.device))
        for choice, index in zip(self.choices, point.choices, strict=True):
            choice.place(setting, index)
        return setting

    def plant(self, setting: Setting, x: Array, view: int) -> tuple[list[torch.Tensor], list[int]]:
        """Puts a leaf tensor with the value in `x` in the place of each free scalar, per-view ones as of `view`.

        Returns the leaves and their places in `x`.
        """
        leaves, columns, numbers = [], [], x.tolist()
        for scalars, span in self.spans:
            row = view if scalars.per_view else 0
            elements = scalars.start[row].reshape(-1).tolist()
            indices = scalars.free_indices
            for order, index in enumerate(indices):
                columns.append(span.start + row * len(indices) + order)
                elements[index] = torch.scalar_tensor(numbers[columns[-1]], dtype=torch.float32, requires_grad=True)
                leaves.append(elements[index])
            setting.replace_numbers(scalars.path, _nest(elements, scalars.free.shape))
        return leaves, columns


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _nest(elements: list[Any], shape: tuple[int, ...]) -> Any:
    if not shape:
        return elements[0]
    length = len(elements) // shape[0]
    return tuple(_nest(elements[i * length : (i + 1) * length], shape[1:]) for i in range(shape[0]))
