"""Each private part of torch that diffshade/torch_compat.py uses still does what it did. A failure names the one."""

import re
from pathlib import Path

import torch
from torch.autograd import forward_ad

from diffshade import torch_compat as compat


def test_no_other_module_uses_private_torch():
    private = re.compile(
        r"\btorch(\.\w+)*\._[A-Za-z]|\bforward_ad\._|from torch[\w.]* import _|\._(version|cdata|use_count)\b"
    )
    files = [path for path in Path(compat.__file__).parent.rglob("*.py") if path.name != "torch_compat.py"]
    assert not [f"{path.name}: {found[0]}" for path in files if (found := private.search(path.read_text("utf-8")))]


def test_what_tracing_sees_of_torch():
    seen, x = [], torch.ones(2, requires_grad=True)

    def handler(operator, arguments, named):
        seen.append(operator)
        return operator(*arguments, **named)

    with compat.watching_operators(handler):
        y = torch.zeros(2).add_(x)
    parameters = [(given.name, given.default, given.is_written) for given in compat.parameters_of(seen[-1])]
    assert parameters == [("self", None, True), ("other", None, False), ("alpha", 1, False)]
    assert compat.base_of(y[0]) is compat.base_of(y) is y and compat.output_count(y.unbind()[0].grad_fn) == 2
    assert compat.MODULE_BOOKKEEPING.isdisjoint({"training", "_forward_hooks"}) and compat.MODULE_BOOKKEEPING

    def inside(x):
        with compat.without_transforms():
            assert not compat.is_transformed()
        return x.sum()

    torch.func.grad(inside)(x)


def test_forward_mode():
    assert not compat.has_forward_mode() and not compat.is_transformed()
    with forward_ad.dual_level():
        assert compat.has_forward_mode() and compat.is_transformed()
        dual = forward_ad.make_dual(torch.ones(1), torch.ones(1))
        with compat.forward_mode_enabled(False):
            doubled = dual * 2
        assert forward_ad.unpack_dual(doubled).tangent is None


def test_the_wrappers_of_torch_func():
    batch, escaped = torch.arange(6.0).view(2, 3), []

    def inside(row):
        assert compat.is_transformed() and compat.is_wrapped(row)
        assert compat.without_batch_wrappers(row) is batch
        assert compat.first_item(row).tolist() == [0, 1, 2]
        return row

    def outside(x):
        with compat.outside_transforms():
            assert not compat.is_wrapped(torch.ones(1))
        escaped.append(x * 2)
        return x.sum()

    torch.func.vmap(inside)(batch), torch.func.grad(outside)(batch)
    assert compat.is_wrapped(escaped[0]) and not compat.is_wrapped(compat.unwrapped(escaped[0]))


def test_autocast_and_saved_tensor_hooks():
    assert not compat.is_autocast_enabled() and not compat.has_saved_tensor_hooks()
    with torch.autocast("cpu"), torch.autograd.graph.save_on_cpu():
        assert compat.is_autocast_enabled() and compat.has_saved_tensor_hooks()


def test_reference_and_edit_counts():
    tensor = torch.ones(3)
    storages, edits = compat.native_reference_counts(tensor)[1], compat.edit_count(tensor)
    alias = tensor.detach().add_(1)
    assert compat.native_reference_counts(tensor)[1] == storages + 1 and compat.edit_count(tensor) == edits + 1
    del alias
    assert compat.native_reference_counts(tensor)[1] == storages


def test_zeros_without_memory():
    x, seen = torch.ones(2, requires_grad=True), []
    (y := x * 2).register_hook(lambda gradient: seen.append(compat.is_implicit_zero(gradient)))
    y.sgn().sum().backward()
    assert seen == [True] and not compat.is_implicit_zero(x)


def test_streams_trees_and_donated_buffers():
    if torch.cuda.is_available():
        assert compat.stream_handle(torch.device("cuda", 0)) == torch.cuda.current_stream(0).cuda_stream
    with compat.without_donated_buffers():
        assert compat.tree_leaves({"a": [1, (2,)]}) == [1, 2]


def test_joining_tensors():
    parts = [torch.tensor(1.0), torch.tensor([[2.0, 4.0], [3.0, 5.0]]).T]
    assert compat.joined(parts).tolist() == [1, 2, 3, 4, 5]
