"""Derivatives at jumps and silhouettes, against finite differences of supersampled pictures."""

import pytest
import torch

from diffshade.compiler.shaderlab.subshaders import MAX_PASSES
from diffshade.pipeline.entry import forget_plans
from diffshade.rendering import Frame
from diffshade.rendering.fragment import pass_loops
from diffshade.rendering.raster import builtin
from diffshade.rendering.targets import occluder_id
from tests.support import edge_scenes as scenes
from tests.support.shaders import shader_of
from tests.support.staging import decode

LAST_DRAW = 2**21 - 1
# Each is about half a percent above the error measured on the CPU, which leaves room for a rasterizer that snaps.
TOLERANCE = 0.016
WIDER_TOLERANCES = {
    "cut by a depth mask": 0.042, "turning contour": 0.04,
    **dict.fromkeys(["marched sphere", "depth texture", "shadow of a caster", "break in a loop", "blended rim"], 0.024),
    **dict.fromkeys(["soft shadow of a light", "clip after a loop", "fog as an image effect", "two-sided clip"], 0.02),
}  # fmt: skip


@pytest.mark.parametrize("name", scenes.CASES)
def test_edges_match_supersampled_differences(name):
    tolerance = WIDER_TOLERANCES.get(name, TOLERANCE)
    assert scenes.reverse_slope(name, 256) == pytest.approx(scenes.supersampled_slope(name, 1024), rel=tolerance)


@pytest.mark.parametrize("name", ["floor", "clip", "two-sided clip", "silhouette", "three depths"])
def test_every_setup_and_both_modes_agree(name, setup):
    expected = scenes.supersampled_slope(name, 512)
    reverse = scenes.reverse_slope(name, 96, **setup)
    assert reverse == pytest.approx(expected, rel=0.03)
    assert scenes.forward_slope(name, 96, **setup) == pytest.approx(reverse, rel=1e-3)


@pytest.fixture
def rasterize_with(monkeypatch):
    """Makes the rasterizer see `change(clip)` in place of the clip positions."""

    def install(change):
        record = builtin.record

        def changed(plan, coverage, views, slots, sizes):
            (clip,) = plan.call(change, [slots["clip"]], [4], differentiable=False)
            return record(plan, coverage, views, {**slots, "clip": clip}, sizes)

        monkeypatch.setattr(builtin, "record", changed)
        forget_plans()

    yield install
    forget_plans()


def test_a_contour_is_found_where_the_rasterizer_snaps_vertices(rasterize_with):
    """As nvdiffrast does, to 1/16 pixel."""
    exact = scenes.reverse_slope("turning contour", 256, rasterizer="builtin")

    def snapped(clip):
        xy, z, w = clip.split([2, 1, 1], dim=-1)
        return torch.cat([(xy / w * 2048).round() / 2048 * w, z, w], dim=-1)

    rasterize_with(snapped)
    assert scenes.reverse_slope("turning contour", 256, rasterizer="builtin") == pytest.approx(exact, rel=0.005)


@pytest.mark.parametrize("name", ["step", "blended clip", "silhouette"])
def test_edge_derivatives_leave_the_picture_as_it_is(name):
    p = scenes.CASES[name][1]
    with torch.no_grad():
        plain = scenes.picture(name, p, 32, backend="torch")
    assert torch.equal(scenes.picture(name, torch.tensor(p, requires_grad=True), 32, backend="torch"), plain)


def test_edges_in_depth_textures_are_found_in_each_view():
    cameras = [scenes.CAMERA, scenes.ds.Camera.look_at(eye=(-0.4, 0.1, -2.2), fov=40)]

    def slope(camera):
        p = torch.tensor(0.8, requires_grad=True)
        return float(torch.autograd.grad(scenes.ds.render(scenes.fog_effect(p), camera, (40, 56))[..., 0].sum(), p)[0])

    assert slope(cameras) == pytest.approx(sum(map(slope, cameras)), rel=1e-3)


def test_a_uv_seam_is_no_silhouette():
    """The sphere's inside, with a texture that wraps, has its pointwise derivative."""
    values = {"_MainTex": scenes.BLOBS[:-1, :-1]}

    def slope(jumps):
        turn = torch.tensor(90.0, requires_grad=True)
        ball = scenes.thing(scenes.SPHERE, "return tex2D(_MainTex, uv);", values=values, rotation=(0, turn, 0))
        images = scenes.ds.render(scenes.ds.Scene([ball]), scenes.CAMERA, (96, 96), backend="torch", jumps=jumps)
        return float(torch.autograd.grad(images[0, 40:60, 38:58].square().sum(), turn)[0])

    assert slope(True) == pytest.approx(slope(False), rel=0.02)


def test_solids_have_numbers_of_their_own_within_an_int32():
    numbers = [occluder_id(draw, shape) for draw in (0, 1, LAST_DRAW) for shape in range(MAX_PASSES)]
    assert len(set(numbers)) == len(numbers) and max(numbers) < 2**31
    for draw, shape in ((0, MAX_PASSES), (LAST_DRAW + 1, 0)):
        with pytest.raises(scenes.ds.DiffshadeError, match="jumps=False"):
            occluder_id(draw, shape)


def test_a_contour_is_found_in_the_last_draw_that_has_a_number(setup, monkeypatch):
    """A white ball of diameter p covers pi p^2 / 4 of the 4 square units in view."""
    begin = Frame.__init__

    def begin_late(frame, *arguments, **named):
        begin(frame, *arguments, **named)
        frame._draw_count = LAST_DRAW

    monkeypatch.setattr(Frame, "__init__", begin_late)
    p = torch.tensor(1.0, requires_grad=True)
    scene = scenes.ds.Scene([scenes.thing(scenes.SPHERE, "return 1;", scale=(p, p, p))])
    camera = scenes.ds.Camera.orthographic(eye=(0, 0, -2), target=(0, 0, 0), size=1)
    scenes.ds.render(scene, camera, (24, 24), **setup)[..., 0].mean().backward()
    assert float(p.grad) == pytest.approx(torch.pi / 8, rel=0.02)


def test_a_pixel_beside_a_sliver_does_not_race_along_it(rasterize_with):
    """A triangle 0.004 pixels high ends 0.004 short of a row of centres, as snapping would have it cover them."""
    rasterize_with(lambda clip: clip + torch.tensor([0, -0.0015, 0, 0]))
    lift, low = torch.tensor(0.0, requires_grad=True), 0.125 + 0.001
    corners = [[-3, low, 0], [0, low + 0.001, 0], [3, low, 0]]
    sliver = scenes.ds.Mesh(corners, [[0, 1, 2]], uv=[[0, 0], [0, 1], [0, 0]])
    scene = scenes.ds.Scene([scenes.thing(sliver, "return uv.y + 2;", position=(0, lift, 0))])
    camera = scenes.ds.Camera.orthographic(eye=(0, 0, -2), target=(0, 0, 0), size=1)
    row = scenes.ds.render(scene, camera, 8, hdr=True, jumps=False, device="cpu")[0, 3, :, 0]
    assert row.min() > 0.9 and torch.autograd.grad(row.sum(), lift)[0] == 0


@pytest.mark.parametrize("antialias", [1, 3])
@pytest.mark.parametrize("edge", ["silhouette", "step"])
@pytest.mark.parametrize(("inside", "outside"), [(1.0, 0.0), (0.2, 0.7)])
def test_an_edge_in_linear_light_counts_as_the_encoded_picture_shows_it(edge, antialias, inside, outside):
    """A disc of diameter p covers pi p^2 / 4 of the 4 square units in view. The colours are given as sRGB."""
    p = torch.tensor(1.0, requires_grad=True)
    a, b = float(decode(inside)), float(decode(outside))
    if edge == "silhouette":
        disc = scenes.thing(scenes.ds.Mesh.sphere(32), f"return {a};", scale=(p, p, p))
    else:
        shader = shader_of(f"return length(uv - 0.5) < _A / 4 ? {a} : {b};")
        disc = scenes.ds.Object(scenes.QUAD, scenes.ds.Material(shader, _A=p), scale=2)
    scene = scenes.ds.Scene([disc], background=(outside,) * 3, color_space="linear")
    image = scenes.ds.render(scene, scenes.ds.Camera.orthographic(eye=(0, 0, -2), size=1), 96, antialias=antialias)
    (slope,) = torch.autograd.grad(image[..., 0].mean(), p)
    assert float(slope) == pytest.approx((inside - outside) * torch.pi / 8, rel=0.03)


@pytest.mark.parametrize("name", ["silhouette", "occlusion", "outline", "blended silhouette"])
def test_silhouettes_in_linear_light_match_supersampled_differences(name, monkeypatch):
    in_gamma = scenes.scene_of
    monkeypatch.setattr(scenes, "scene_of", lambda name, p: in_gamma(name, p).copy(color_space="linear"))
    reverse = scenes.reverse_slope(name, 256)
    assert reverse == pytest.approx(scenes.supersampled_slope(name, 1024), rel=0.03)  # 2.6% where vertices snap
    assert scenes.forward_slope(name, 256) == pytest.approx(reverse, rel=1e-3)


def test_a_loop_of_lights_that_saturate_has_the_derivative_of_one_kernel(monkeypatch):
    def slope(repeats):
        monkeypatch.setattr(pass_loops, "MOST_REPEATS", repeats)
        forget_plans()
        p = torch.tensor(1.0, requires_grad=True)
        ball = scenes.ds.Object(scenes.SPHERE, scenes.ds.Material("Legacy Shaders/Diffuse"), scale=(p, p, p))
        scene = scenes.ds.Scene([ball], [scenes.ds.PointLight(position=(x, 0.5, -1.5), intensity=0.7) for x in (0, 1)])
        return float(torch.autograd.grad(scenes.ds.render(scene, scenes.CAMERA, 48, backend="torch").sum(), p)[0])

    looped, whole = slope(0), slope(2)
    forget_plans()
    assert looped == pytest.approx(whole, rel=0.01)
