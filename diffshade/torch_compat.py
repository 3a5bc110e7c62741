"""Every use of torch's private API. tests/test_torch_compat.py says which one a new release of torch has moved."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves as tree_leaves

_functorch = torch._C._functorch

# A tensor that was made under `torch.func` stays wrapped after the transform has ended.
unwrapped: Callable[[Tensor], Tensor] = _functorch.unwrap_if_dead
is_wrapped: Callable[[Tensor], bool] = _functorch.is_functorch_wrapped_tensor
outside_transforms: Callable[[], Any] = torch._C._DisableFuncTorch
forward_mode_enabled: Callable[[bool], Any] = forward_ad._set_fwd_grad_enabled
# The numbers of several tensors in one row, without a Python call for each.
joined: Callable[[list[Tensor]], Tensor] = torch._C._nn.flatten_dense_tensors
is_autocast_enabled: Callable[[], bool] = torch._C._is_any_autocast_enabled
# The attributes of every module that have no say in what it computes.
MODULE_BOOKKEEPING = frozenset(vars(torch.nn.Module())) - {"training", "_parameters", "_buffers", "_modules"}
MODULE_BOOKKEEPING -= {"_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"}
# Those that run around every module.
GLOBAL_MODULE_HOOKS = torch.nn.modules.module._global_forward_pre_hooks, torch.nn.modules.module._global_forward_hooks


class OperatorParameter(NamedTuple):
    name: str
    default: Any
    is_written: bool
    is_out: bool


def has_forward_mode() -> bool:
    """Whether a level of `torch.autograd.forward_ad` is open."""
    return forward_ad._current_level >= 0


def is_transformed() -> bool:
    """Whether this is inside forward mode or a transform of `torch.func`."""
    return forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def without_batch_wrappers(tensor: Tensor) -> Tensor:
    """The whole batch behind a tensor of `torch.func.vmap`. Only that knows whether it requires a gradient."""
    while _functorch.is_batchedtensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor


def first_item(tensor: Tensor) -> Tensor:
    """The plain tensor behind all transforms of `torch.func`, for the first item of each batch."""
    if not is_wrapped(tensor):
        return tensor
    axis, inner = _functorch.maybe_get_bdim(tensor), first_item(_functorch.get_unwrapped(tensor))
    with outside_transforms():
        return inner if axis < 0 else inner.select(axis, 0)


def has_saved_tensor_hooks() -> bool:
    """Whether `torch.utils.checkpoint` or the like sees what is saved for the backward pass."""
    return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None


def stream_handle(device: torch.device) -> int:
    """The current CUDA stream, at a tenth of the cost of `torch.cuda.current_stream`; 0 on other devices."""
    return torch._C._cuda_getCurrentRawStream(device.index) if device.type == "cuda" else 0


def native_reference_counts(tensor: Tensor) -> tuple[int, int]:
    """How many C++ references there are to the tensor, and to its storage."""
    return tensor._use_count(), torch._C._storage_Use_Count(tensor.untyped_storage()._cdata)  # type: ignore[attr-defined]


def edit_count(tensor: Tensor) -> int:
    """The in-place edits that torch has counted. It misses some, so equal counts prove nothing."""
    return -1 if tensor.is_inference() else tensor._version


def is_implicit_zero(tensor: Tensor) -> bool:
    """Whether it is one of autograd's zeros that have no memory."""
    return tensor._is_zerotensor()


def without_transforms() -> Any:
    """A context in which `torch.func` is not active at all, so that autograd works as it does outside."""
    from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

    return temporarily_clear_interpreter_stack()


def base_of(tensor: Tensor) -> Tensor:
    """The tensor that autograd knows it as a view of, or itself."""
    return tensor if tensor._base is None else tensor._base


def recomputed_attributes(module: torch.nn.Module) -> list[str]:
    """Those that torch's hooks for `weight_norm`, `spectral_norm` and pruning set before each run."""
    hooks = [hook for hook in module._forward_pre_hooks.values() if type(hook).__module__.startswith("torch.nn.utils")]
    return [getattr(hook, "name", None) or getattr(hook, "_tensor_name", "") for hook in hooks]


def without_compiling() -> Any:
    """A context in which compiled functions run as they were written. It does not import the compiler."""
    return torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else contextlib.nullcontext()


def output_count(node: Any) -> int:
    """That of the operation behind a node of autograd's graph."""
    return len(node._input_metadata)


def uncompiled(function: Any) -> Any:
    """The function or module that `torch.compile` was given for it, or itself."""
    if isinstance(function, torch.nn.Module):
        return function._modules["_orig_mod"] if "_orig_mod" in function._modules else function  # noqa: SIM401
    return getattr(function, "__dict__", {}).get("_torchdynamo_orig_callable", function)


@functools.cache
def parameters_of(operator: Any) -> list[OperatorParameter]:
    return [
        OperatorParameter(
            given.name, given.default_value, bool(given.alias_info and given.alias_info.is_write), given.is_out
        )
        for given in operator._schema.arguments
    ]


def watching_operators(handler: Callable[[Any, Any, Any], Any]) -> Any:
    """A context in which each ATen operator goes to `handler(operator, arguments, named)` instead, below autograd."""
    return _Operators(handler)


class _Operators(TorchDispatchMode):
    def __init__(self, handler: Callable[[Any, Any, Any], Any]) -> None:
        super().__init__()
        self.handler = handler

    def dispatch(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.handler(func, args, kwargs or {})


# Defined in the class, it would be wrapped in a way that imports torch.compile's front end, which takes seconds.
_Operators.__torch_dispatch__ = _Operators.dispatch  # type: ignore[method-assign,assignment]


@contextlib.contextmanager
def without_donated_buffers() -> Iterator[None]:
    """Keeps `torch.compile` from freeing what a backward pass has read, so that the pass can run again."""
    from torch._functorch import config

    with config.patch(donated_buffer=False):
        yield


def native_library() -> str:
    """The path of torch's own extension module, through which the libraries that it has loaded are found."""
    return torch._C.__file__
