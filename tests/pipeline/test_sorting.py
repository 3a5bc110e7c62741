"""Transparent objects from any side, against blending by hand."""

import pytest
import torch

import diffshade as ds
from tests.support.staging import assert_near, flat, quad

OVER = {"state": "Blend SrcAlpha OneMinusSrcAlpha ZWrite Off Cull Off", "tags": '"Queue" = "Transparent"'}


def blended(colors, places, eyes):
    """[views, 3]: all colours over black, the farthest first."""
    pixels = []
    for eye in eyes:
        pixel = torch.zeros(3)
        for index in (places - eye).norm(dim=1).argsort(descending=True):
            pixel = pixel.lerp(colors[index, :3], colors[index, 3])
        pixels.append(pixel)
    return torch.stack(pixels)


@pytest.mark.parametrize(("count", "shaders", "most_plans"), [(5, 1, 1), (40, 1, 1), (3, 2, 2)])
def test_new_cameras_need_no_new_plan(fused, recordings, count, shaders, most_plans):
    generator = torch.Generator().manual_seed(0)
    places, colors = torch.randn(count, 3, generator=generator), torch.rand(count, 4, generator=generator)
    colors.requires_grad_()
    states = [OVER, OVER | {"state": OVER["state"] + " ZTest Always"}]
    for _ in range(6):
        # Whichever way a camera looks along the Z axis, it sees through all the quads.
        eyes = 8 * torch.randn(4, 3, generator=generator).sign() * torch.tensor([0.5, 0.5, 1])
        camera = ds.Camera.look_at(ds.PerView(eyes), fov=1)
        layers = [quad(flat(colors[i], **states[i % shaders]), tuple(places[i].tolist()), 30) for i in range(count)]
        found = ds.render(ds.Scene(layers), camera, 1, **fused)[:, 0, 0, :3].cpu()
        assert_near(found, expected := blended(colors, places, eyes))
        assert_near(*(torch.autograd.grad(pixels.square().sum(), colors)[0] for pixels in (found, expected)))
    assert len(recordings) <= most_plans


def test_the_outlines_of_a_sorted_batch_move_as_those_of_one_that_is_in_order():
    def gradient(order):
        shift = torch.zeros(3, 3, requires_grad=True)
        colors, places = [(1, 0, 0, 0.6), (0, 1, 0, 0.5), (0, 0, 1, 0.7)], torch.tensor([0.02, 0.03, -1.0])
        layers = [quad(flat(colors[i], **OVER), shift[i] + places * i, 1) for i in order]
        images = ds.render(ds.Scene(layers), ds.Camera.orthographic((0, 0, -5), size=1), 16, backend="torch")
        return torch.autograd.grad((images.cpu() * torch.linspace(0, 1, 16 * 4).view(16, 4)).sum(), shift)[0]

    assert gradient([0, 1, 2]).abs().max() > 1
    assert_near(gradient([2, 0, 1]), gradient([0, 1, 2]))
