"""The numeric values that a scene holds, and the checks on them."""

from __future__ import annotations

import ctypes
import math
import numbers
import os
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
import xxhash

from diffshade.errors import DiffshadeError, suggestion

_HASHED_WHOLE, _SAMPLES = 1 << 17, 251  # bytes; runs of 64 bytes
NUMBERS = frozenset({float, int})

Value: TypeAlias = Any  # a number, tensor or array, a nested sequence of those, or a `PerView` of any of them
Check: TypeAlias = Callable[[str, Any], Any]  # (what the value is for, the value) -> the value to keep


@dataclass(frozen=True, eq=False)
class PerView:
    """Stands in for a numeric value that differs from view to view."""

    values: Sequence[Value]

    def __post_init__(self) -> None:
        if not isinstance(self.values, Sequence) and not getattr(self.values, "ndim", 0):
            raise DiffshadeError(f"PerView takes a sequence with a value for each view, not {describe(self.values)}")


def describe(value: Any) -> str:
    """A short description of a value, for messages."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return f"an array of shape {list(value.shape)}"
    return reprlib.repr(value)


def shape_of(what: str, value: Value) -> tuple[int, ...]:
    """The shape of a value whose numbers are all finite. GPU tensors are not read: that would stall the GPU."""
    shape: tuple[int, ...]
    if isinstance(value, float | int | numbers.Real | np.bool_):
        shape, finite = (), math.isfinite(value)
    elif type(value) is tuple and value and NUMBERS.issuperset(map(type, value)):
        shape, finite = (len(value),), all(map(math.isfinite, value))
    elif isinstance(value, torch.Tensor):
        shape, finite = tuple(value.shape), not value.is_cpu or bool(value.detach().isfinite().all())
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
        for single in value.values if isinstance(value, PerView) else [value]:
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


def path(what: str, value: Any) -> Path:
    return Path(instance_of(str, os.PathLike)(what, value))


def optional(check: Check) -> Check:
    """Accepts None as well."""
    return lambda what, value: None if value is None else check(what, value)


def list_of(check: Check) -> Check:
    """Accepts one item or a sequence of them, and keeps a new list."""

    def check_all(what: str, value: Any) -> list[Any]:
        items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
        return [check(f"each of {what}", item) for item in items]

    return check_all


def image_size(what: str, value: Any) -> tuple[int, int]:
    """Accepts (height, width), or one number for a square."""
    pair = (value, value) if isinstance(value, int) else value
    if shape_of(what, pair) != (2,) or any(side < 1 or side != int(side) for side in pair):
        raise DiffshadeError(f"{what} must be a positive (height, width) in pixels, not {describe(value)}")
    return int(pair[0]), int(pair[1])


def stamp(tensor: torch.Tensor) -> tuple[int, ...]:
    """Changes when the tensor is replaced or edited in place. Only meaningful while the tensor is kept alive.

    torch does not count edits through `.data` or NumPy, so CPU memory is hashed. A sample does for a large tensor,
    unless NumPy shares it, which makes its storage fixed in size.
    """
    tensor = torch._C._functorch.unwrap_if_dead(tensor)
    marks = id(tensor), 0 if tensor.is_inference() else tensor._version
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return marks
    storage = tensor.untyped_storage()
    address, size = storage.data_ptr(), storage.nbytes()
    if not tensor.is_cpu or not address:
        return *marks, address
    memory: Any = (ctypes.c_char * size).from_address(address)
    if size > _HASHED_WHOLE and storage.resizable():
        memory = np.ndarray((_SAMPLES,), "V64", memory, strides=((size - 64) // (_SAMPLES - 1),)).tobytes()
    return *marks, address, xxhash.xxh3_64_intdigest(memory)
