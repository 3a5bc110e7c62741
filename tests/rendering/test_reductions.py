"""Sums and boxes that take several launches, against dense torch code."""

import numpy as np
import pytest
import torch

from diffshade.compiler.backends import get_backend
from diffshade.pipeline.common.sparse import SparseMatrix
from diffshade.rendering.geometry.bounds import record_box
from diffshade.runtime import Plan
from diffshade.runtime.autograd import run_nested


@pytest.fixture
def plan(setup):
    return Plan(get_backend(setup["backend"], torch.empty(0, device=setup["device"]).device))


def test_a_sparse_product_and_its_gradient(plan):
    random = np.random.default_rng(0)
    blocks = [(random.integers(50, size=(3, count)), random.random((3, count))) for count in (1, 32, 33, 1100)]
    dense = np.zeros((12, 50))
    for index, (columns, weights) in enumerate(blocks):
        np.add.at(dense, (3 * index + np.arange(3)[:, None], columns), weights)
    source = torch.rand(2, 50, 4, requires_grad=True)
    (product,) = run_nested(plan, [SparseMatrix(blocks, torch.float32).times(plan, plan.input(source, views=2))])
    expected = torch.tensor(dense).float() @ source
    torch.testing.assert_close(product.cpu(), expected, rtol=1e-5, atol=0)
    gradients = [torch.autograd.grad(result.square().sum(), source)[0] for result in (product, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=0)


@pytest.mark.parametrize("count", [1, 32, 1025])
def test_the_box_of_each_view(plan, count):
    points = torch.randn(2, count, 3)
    (box,) = run_nested(plan, [record_box(plan, plan.input(points, views=2))])
    assert box.view(2, -1)[:, :6].cpu().equal(torch.cat(points.aminmax(dim=1), 1))
