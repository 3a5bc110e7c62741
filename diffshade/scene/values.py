"""The numeric values that a scene holds, and the checks on them."""

from __future__ import annotations

import math
import numbers
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch

from diffshade import torch_compat
from diffshade.errors import DiffshadeError, suggestion
from diffshade.runtime.nonfinite import is_finite

MOST_PLAIN_NUMBERS = 1024  # of an array that is copied into a plan's table of uniforms; a larger one stays a tensor
NUMBERS = frozenset({float, int})
_SEQUENCES, _REALS = (tuple, list), (float, int, numbers.Real, np.bool_)

Value: TypeAlias = Any  # a number, tensor or array, a nested sequence of those, or a `PerView` of any of them
Check: TypeAlias = Callable[[str, Any], Any]  # (what the value is for, the value) -> the value to keep


@dataclass(frozen=True, eq=False)
class PerView:
    """Stands in for a value that differs from view to view: numbers, a texture, a table of vertices or a mesh.

    `values` is a sequence with an entry for each view, or one array or tensor whose first axis is that of the views.
    """

    values: Sequence[Value]

    def __post_init__(self) -> None:
        if not isinstance(self.values, Sequence) and not len(getattr(self.values, "shape", ())):
            raise DiffshadeError(f"PerView takes a sequence with a value for each view, not {describe(self.values)}")


def in_first_view(value: Any) -> Any:
    """The first entry of a `PerView`; any other value as it is."""
    return value.values[0] if isinstance(value, PerView) else value


def describe(value: Any) -> str:
    """A short description of a value, for messages."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return f"an array of shape {list(value.shape)}"
    return reprlib.repr(value)


def is_free_to_read(tensor: torch.Tensor) -> bool:
    """Reading a GPU's tensor would stall the GPU, and `vmap` allows no reading. A render checks those."""
    return tensor.is_cpu and not torch.compiler.is_compiling() and not torch_compat.is_wrapped(tensor)


def shape_of(what: str, value: Value) -> tuple[int, ...]:
    """The shape of a value whose numbers are all finite, as far as they are free to read."""
    shape: tuple[int, ...]
    if type(value) in _SEQUENCES and value and NUMBERS.issuperset(map(type, value)):
        shape, finite = (len(value),), all(map(math.isfinite, value))
    elif isinstance(value, torch.Tensor):
        shape, finite = tuple(value.shape), not is_free_to_read(value) or is_finite(value)
    elif isinstance(value, _REALS):
        shape, finite = (), math.isfinite(value)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        shape, finite = value.shape, bool(np.isfinite(value).all())
    elif isinstance(value, Sequence) and not isinstance(value, str | bytes):
        shapes = {shape_of(what, item) for item in value}
        if len(shapes) != 1:
            raise DiffshadeError(f"{what} must be a full grid of numbers, not {describe(value)}")
        shape, finite = (len(value), *shapes.pop()), True
    else:
        raise DiffshadeError(f"{what} must be made of numbers, not {describe(value)}")
    if not finite:
        raise DiffshadeError(f"{what} holds NaN or infinity")
    return shape


def numeric(wanted: str, *shapes: tuple[int, ...]) -> Check:
    """Accepts finite values of one of `shapes`, or of any shape if none is listed."""

    def check(what: str, value: Value) -> Value:
        if type(value) is not PerView:
            singles = [value]
        elif len(getattr(value.values, "shape", ())) > 0:  # one array, whose rows need not be checked one by one
            singles = [] if shape_of(what, value.values)[1:] in shapes or not shapes else [*value.values[:1]]
        else:
            singles = list(value.values)
        for single in singles:
            if shape_of(what, single) not in shapes and shapes:
                raise DiffshadeError(f"{what} must be {wanted}, not {describe(single)}")
        return value

    return check


numbers_of_any_shape = numeric("numbers")
scalar = numeric("one number", (), (1,))
vector2 = numeric("2 numbers", (2,))
vector3 = numeric("3 numbers", (3,))
vector4 = numeric("4 numbers", (4,))
rgba = numeric("3 or 4 numbers (red, green, blue, alpha)", (3,), (4,))
matrix4 = numeric("a 4x4 matrix", (4, 4))


def between(low: float, high: float = math.inf) -> Check:
    """Accepts a scalar strictly inside the interval. Tensors are left alone, since optimisers move them."""

    def check(what: str, value: Value) -> Value:
        if isinstance(scalar(what, value), float | int) and not low < value < high:
            upper = f" and below {high:g}" if high < math.inf else ""
            raise DiffshadeError(f"{what} must be above {low:g}{upper}, not {value:g}")
        return value

    return check


def one_of(*names: str) -> Check:
    """Accepts one of the names, in any letter case."""

    def check(what: str, value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in names:
            hint = suggestion(str(value), names)
            raise DiffshadeError(f"{what} must be one of {', '.join(names)}, not {describe(value)}{hint}")
        return value.lower()

    return check


def instance_of(*kinds: type) -> Check:
    """Accepts instances of the given classes."""

    def check(what: str, value: Any) -> Any:
        if not isinstance(value, kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise DiffshadeError(f"{what} must be of type {wanted}, not {describe(value)}")
        return value

    return check


def optional(check: Check) -> Check:
    """Accepts None as well."""
    return lambda what, value: None if value is None else check(what, value)


def list_of(check: Check) -> Check:
    """Accepts one item or a sequence of them, and keeps a new list."""

    def check_all(what: str, value: Any) -> list[Any]:
        is_many = type(value) in _SEQUENCES or (isinstance(value, Sequence) and not isinstance(value, str))
        items = value if is_many else [value]
        return [check(f"each of {what}", item) for item in items]

    return check_all


def image_size(what: str, value: Any) -> tuple[int, int]:
    """Accepts (height, width), or one number for a square."""
    if type(value) is int and value > 0:
        return value, value
    pair = (value, value) if isinstance(value, int) else value
    if shape_of(what, pair) != (2,) or any(side < 1 or side != int(side) for side in pair):
        raise DiffshadeError(f"{what} must be a positive (height, width) in pixels, not {describe(value)}")
    return int(pair[0]), int(pair[1])
