"""Coverage and order, for triangles given in clip space."""

import sys
from types import SimpleNamespace

import pytest
import torch

from diffshade.compiler.backends import get_backend
from diffshade.compiler.render_state import Cull
from diffshade.rendering.raster import Coverage, Winner, nvidia, record_coverage
from diffshade.rendering.raster.a_buffer import record_sort
from diffshade.rendering.raster.results import triangle_key
from diffshade.runtime import Plan, Slot
from diffshade.runtime.autograd import run_nested
from diffshade.runtime.geometry import view_steps


def rasterize(setup, winner, clip, triangles, size):
    backend = get_backend(setup["backend"], setup["device"])
    triangles = torch.arange(len(clip)).view(-1, 3) if triangles is None else triangles
    plan = Plan(backend)
    tensors = {"clip": clip[None], "triangles": triangles, "mirrored": torch.zeros(1, 1)}
    sizes = {"height": size[0], "width": size[1], "vertex_count": len(clip), "triangle_count": len(triangles)}
    slots = {name: plan.input(tensor) for name, tensor in tensors.items()}
    answers = record_coverage(plan, setup["rasterizer"], Coverage(winner, Cull.OFF), slots, sizes | view_steps(slots))
    return [answer.cpu() for answer in run_nested(plan, answers)]


def layer_counts(setup, clip, triangles, size):
    return rasterize(setup, Winner.ALL, clip, triangles, size)[0].diff().view(size)


def winners(setup, clip, size, winner=Winner.NEAREST, triangles=None):
    return triangle_key(rasterize(setup, winner, clip, triangles, size)[0][..., 0]).view(size)


def sheet(xs, ys, draws):
    """The points [rows, columns] at random distances, joined by random diagonals and in either winding."""
    w = 2.0 ** torch.randint(-3, 4, xs.shape, generator=draws)
    clip = torch.stack([xs * w, ys * w, 0 * w, w], -1).view(-1, 4)
    index = torch.arange(xs.numel()).view(xs.shape)
    quads = torch.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], -1).view(-1, 4)
    for change in (lambda q: q.roll(1, 1), lambda q: q.flip(1)):
        quads = torch.where(torch.rand(len(quads), 1, generator=draws) < 0.5, quads, change(quads))
    return clip, quads[:, [0, 1, 2, 0, 2, 3]].view(-1, 3)


@pytest.mark.parametrize("size", [(32, 64), (45, 27)])
@pytest.mark.parametrize(("spacing", "jitter"), [(0.25, 0), (0.5, 0), (1, 0), (3, 0), (1, 1e-6), (0.7, 0.1), (9, 2)])
def test_a_sheet_covers_each_pixel_once(setup, size, spacing, jitter):
    """Without jitter, corners and edges lie on pixel centres."""
    draws = torch.Generator().manual_seed(0)
    ys, xs = torch.meshgrid(*(torch.arange(-spacing * 4 + 0.5, n + spacing * 4, spacing) for n in size), indexing="ij")
    shifts = jitter * (2 * torch.rand(2, *xs.shape, generator=draws) - 1)
    clip, triangles = sheet((xs + shifts[0]) * 2 / size[1] - 1, (ys + shifts[1]) * 2 / size[0] - 1, draws)
    for scale in (1.0, 1 + torch.rand(len(clip), 1, generator=draws)):
        assert (layer_counts(setup, clip * scale, triangles, size) == 1).all()
        assert (winners(setup, clip * scale, size, triangles=triangles) >= 0).all()


def test_a_centre_on_an_edge_goes_by_the_top_left_rule(setup):
    square = torch.tensor([[x, y, 0, 1] for y in (-0.375, 0.375) for x in (-0.375, 0.375)])
    expected = torch.zeros(8, 8, dtype=torch.int32)
    expected[2:5, 2:5] = 1
    assert layer_counts(setup, square, torch.tensor([[0, 1, 2], [1, 2, 3]]), (8, 8)).equal(expected)


def test_triangles_around_the_camera_match_ray_casting(setup):
    """Most are behind it or cross its plane. Near is 0.5 and far 2."""
    corners = torch.randn(60, 3, 3, generator=torch.Generator().manual_seed(1), dtype=torch.float64) * 1.5
    x, y, z = corners.view(-1, 3).T
    clip = torch.stack([x, y, (2.5 * z - 2) / 1.5, z], -1)
    across = (torch.arange(24, dtype=torch.float64) + 0.5) / 12 - 1
    rays = torch.stack([*torch.meshgrid(across, -across, indexing="xy"), torch.ones(24, 24)], -1)
    shares = torch.einsum("tij,yxj->yxti", corners.mT.inverse(), rays)
    depth = 1 / shares.sum(-1)
    hit = (shares > 0).all(-1) & (depth > 0.5) & (depth < 2)
    nearest = depth.where(hit, 9).argmin(-1).where(hit.any(-1), -1)
    assert hit.sum() > 500 and layer_counts(setup, clip, None, (24, 24)).long().equal(hit.sum(-1))
    snapping = 0.03 * (setup["rasterizer"] == "nvdiffrast")
    assert (winners(setup, clip, (24, 24)) != nearest).float().mean() <= snapping


def screens(depths):
    """For each depth, a triangle that covers the picture."""
    return torch.tensor([[x, y, depth, 1.0] for depth in depths for x, y in ((-2, -2), (6, -2), (-2, 6))])


@pytest.mark.parametrize("count", [2, 32, 300])
def test_layers_come_in_triangle_order(setup, count):
    depths = [(index * 5 % 7 - 3) / 4 for index in range(count)]
    starts, layers = rasterize(setup, Winner.ALL, screens(depths), None, (3, 35))
    assert layers[: starts[-1]].view(-1, count).equal(torch.arange(count, dtype=torch.int32).expand(105, -1))
    assert (winners(setup, screens(depths), (3, 35), Winner.LAST) == count - 1).all()
    last_nearest = max(index for index, depth in enumerate(depths) if depth == min(depths))
    assert (winners(setup, screens(depths), (3, 35)) == last_nearest).all()


@pytest.mark.parametrize("deepest", [5, 32, 33, 64, 65, 140])
def test_shuffled_lists_are_sorted(backend, deepest):
    draws = torch.Generator().manual_seed(deepest)
    lists = [torch.randperm(1000, generator=draws)[:length].int() for length in range(deepest + 1)]
    starts = torch.tensor([0, *map(len, lists)]).cumsum(0).int()
    layers = torch.cat([*lists, torch.zeros(1, dtype=torch.int32)])
    given = {"starts": starts, "unsorted": layers, "layers": torch.zeros_like(layers)}
    plan, slots = Plan(backend), {name: Slot(1, shape=tuple(given[name].shape), is_integer=True) for name in given}
    result = record_sort(plan, 1, len(lists), slots, deepest, {})
    tensors = {slot: given[name].to(backend.device) for name, slot in slots.items()}
    for step in plan.steps:
        buffers = {name: tensors[slot] for name, slot in (step.inputs | step.outputs).items()}
        backend.launch(step.kernel, step.batches, step.lanes, buffers | step.parameters)
    found = tensors[result]
    assert found[:-1].cpu().equal(torch.cat([listed.sort().values for listed in lists]))


def test_triangles_without_area_or_with_nan_draw_nothing(setup):
    broken = [screens([-0.5]) for _ in range(8)]
    for axis in range(4):
        broken[axis][1, axis] = torch.nan
    broken[4][2, 0] = torch.inf
    broken[5][2] = broken[5][1]
    broken[6][:, :2] = torch.tensor([-0.875, 0.125, 0.875])[:, None]  # a line through pixel centres
    broken[7][:] = 0
    clip = torch.cat([screens([0.5]), *broken])
    assert (layer_counts(setup, clip, None, (8, 8)) == 1).all()
    assert (winners(setup, clip, (8, 8)) == 0).all()


@pytest.mark.parametrize(("reach", "w"), [(1e4, 1), (1e9, 1), (1, 1e9), (1, 1e-9), (1e5, 1e4)])
def test_huge_and_tiny_coordinates(setup, reach, w):
    if setup["rasterizer"] == "nvdiffrast" and reach > 1e8:
        pytest.skip("nvdiffrast's clipper loses a triangle a billion screens wide")
    clip = screens([0.25]) * torch.tensor([reach, reach, 1, 1]) * w
    assert (layer_counts(setup, clip, None, (8, 8)) == 1).all()
    assert (winners(setup, clip, (8, 8)) == 0).all()


def test_nvdiffrast_gets_a_context_for_each_shape_within_a_budget(monkeypatch):
    module = SimpleNamespace(torch=SimpleNamespace(RasterizeCudaContext=lambda device: object()))
    for name in ("nvdiffrast", "nvdiffrast.torch"):
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(nvidia, "_contexts", {})

    def context(views, triangles, side):
        return nvidia._context_for("gpu", views, triangles, side * side)

    training, validation = context(8, 1000, 512), context(2, 1000, 1024)
    assert training is not validation
    assert (context(8, 2000, 512), context(2, 500, 1024)) == (training, validation)
    assert len({context(1, 1000, side) for side in range(10, 40)} | {training, validation}) == 8
    # Four million triangles in eight views hold 2.9 GB, which neither a small mesh nor another shape keeps alive.
    assert context(8, 4_000_000, 512) is not context(8, 1000, 512)
    huge = context(8, 4_000_000, 512)
    context(1, 1000, 64)
    assert huge not in [kept.handle for kept in nvidia._contexts["gpu"].values()]
