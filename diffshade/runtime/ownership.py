"""The one definition of "the same tensor": equal content.

Versions, addresses and samples prove nothing, since fused optimisers, `.data`, NumPy and inference mode all bypass
them. So a tensor is hashed whole in every call, unless nobody else can reach it: then it cannot have changed.
"""

from __future__ import annotations

import ctypes
import itertools
import sys
import weakref
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
import xxhash
from torch import Tensor

from diffshade import torch_compat
from diffshade.errors import DiffshadeError

_ALIGNMENT = 16  # bytes: kernels load four numbers at once
_serials = itertools.count()


def readable(tensor: Tensor, alignment: int = _ALIGNMENT) -> Tensor:
    """The tensor as kernels read it: dense, contiguous, aligned, and with its numbers really in memory."""
    tensor = torch_compat.unwrapped(tensor)
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    if not tensor.numel():
        return tensor
    if torch_compat.is_implicit_zero(tensor):
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    if not (address := tensor.data_ptr()):
        raise DiffshadeError(f"a tensor of shape {list(tensor.shape)} on the device '{tensor.device}' holds no data")
    if address % alignment or tensor.is_neg() or not tensor.is_contiguous():
        return tensor.clone(memory_format=torch.contiguous_format)
    return tensor


def numbers_in(tensor: Tensor) -> list[float]:
    """Those of a small tensor in one list. Python flattens it sooner than torch can make a view."""
    numbers: Any = tensor.tolist()
    for _ in range(tensor.ndim - 1):
        numbers = [*itertools.chain.from_iterable(numbers)]
    return numbers if tensor.ndim else [numbers]


def digest_of(tensor: Tensor) -> Hashable:
    """Of all of a CPU tensor. `numpy()` would mark its storage as shared for good."""
    tensor = readable(tensor)
    memory: Any = (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())
    return xxhash.xxh3_128_intdigest(memory), tensor.shape, tensor.dtype


class Content:
    """What is known of a tensor's numbers. Equal tokens mean equal numbers."""

    __slots__ = ("bounds", "extremes", "token")

    def __init__(self, token: Hashable) -> None:
        self.token = token
        self.extremes: tuple[float, float] | None = None
        self.bounds: Bounds | None = None


class Bounds(NamedTuple):
    """The least and the greatest number of each channel."""

    low: tuple[float, ...]
    high: tuple[float, ...]


class Held:
    """A tensor that a mesh, a texture or a plan holds. The runtime reads `tensor`; everyone else gets `lend()`."""

    __slots__ = ("_content", "_is_private", "tensor")

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self._content: Content | None = None
        self._is_private = False  # nobody else has had it since `_content` was found

    def __reduce__(self) -> Any:
        return Held, (self.tensor,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Held:
        return Held(self.tensor.__deepcopy__(memo))

    @property
    def shape(self) -> torch.Size:
        return self.tensor.shape

    def lend(self) -> Tensor:
        """The tensor, for someone who may edit it, now or later."""
        self._is_private = False
        return self.tensor

    def _references(self) -> tuple[int, ...]:
        tensor, storage = self.tensor, self.tensor.untyped_storage()
        in_python = (
            count(owner) for owner in (tensor, storage) for count in (sys.getrefcount, weakref.getweakrefcount)
        )
        return *in_python, *torch_compat.native_reference_counts(tensor)

    def _is_unreachable(self) -> bool:
        """Whether this is the only way to its memory. That of NumPy, DLPack or a file is not resizable."""
        if torch_compat.is_wrapped(self.tensor) or self.tensor.layout is not torch.strided:
            return False
        if self._references() != _SOLE_REFERENCES:
            return False
        storage = self.tensor.untyped_storage()
        return storage.resizable() and not (self.tensor.is_cpu and storage.is_shared())

    def content(self) -> Content | None:
        """None for a tensor on a GPU that others can reach: only the GPU could tell whether it has changed."""
        if not self._is_private:
            is_private = self._is_unreachable()
            if self.tensor.is_cpu:
                token = digest_of(self.tensor)
                self._content = self._content if self._content and self._content.token == token else Content(token)
            else:
                self._content = Content(next(_serials)) if is_private else None
            self._is_private = is_private
        return self._content

    def extremes(self, content: Content | None = None) -> tuple[float, float]:
        """The least and the greatest number, NaN if any is. They are kept in `content`, which must be up to date."""
        content = content or Content(None)
        if content.extremes is None:
            numbers = readable(self.tensor.detach())
            low, high = torch.stack(numbers.aminmax()).tolist() if numbers.numel() else (0, 0)
            content.extremes = low, high
        return content.extremes

    def bounds(self) -> Bounds:
        """Over all rows of a tensor [..., channels]; zeros if there are none."""
        content = self.content() or Content(None)
        if content.bounds is None:
            rows = self.tensor.detach().flatten(0, -2)
            corners = torch.stack((rows if len(rows) else rows.new_zeros(1, rows.shape[1])).aminmax(dim=0))
            content.bounds = Bounds(*map(tuple, corners.tolist()))
        return content.bounds


with torch_compat.outside_transforms():
    _SOLE_REFERENCES = Held(torch.empty(1, device="cpu"))._references()
