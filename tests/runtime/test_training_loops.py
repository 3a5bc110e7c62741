"""Loops of renders record once, keep the manners of a torch operation, and leave nothing behind."""

import copy
import gc
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import diffshade as ds
from diffshade.compiler.backends import get_backend
from diffshade.pipeline.entry import forget_plans
from tests.support.staging import CLEAR, FRONT, assert_near, flat, quad, showing

SETTLED = 6  # calls, after which the runtime holds whatever has stayed the same
SQUARED = showing("_A * _A * tex2D(_MainTex, i.uv)", declarations="float _A; sampler2D _MainTex;")


@pytest.fixture
def squared(fused):
    """Draws gain² · texel everywhere, in a new scene each time."""

    def draw(gain, texels, size=8):
        return ds.render(ds.Scene([quad(SQUARED.copy(_A=gain, _MainTex=texels))]), FRONT, size, hdr=True, **fused)

    gain, texels = (torch.ones(shape, device=fused["device"], requires_grad=True) for shape in ((), (4, 4, 4)))
    for _ in range(SETTLED):
        torch.autograd.grad(draw(gain, texels).sum(), [gain, texels])
    return draw, gain, texels


def test_calls_may_overlap_and_go_back_twice(squared):
    draw, gain, texels = squared
    values = (2.0, 3.0, 4.0)
    images = [draw(gain * value, texels / value) for value in values]
    for _ in range(2):
        for value, image in zip(values, images, strict=True):
            by_gain, by_texels = torch.autograd.grad(image.mean(), [gain, texels], retain_graph=True)
            assert_near(image, value), assert_near(by_gain, 2 * value), assert_near(by_texels.sum(), value)
        draw(gain, texels).mean().backward()


def test_checkpoints_and_batched_seeds(squared):
    draw, gain, texels = squared
    gain.data.fill_(2)
    first = checkpoint(draw, gain, texels, use_reentrant=False)
    assert_near(torch.autograd.grad((first * draw(gain, texels)).mean(), gain)[0], 32, 1e-4)
    image = draw(gain, texels)
    seeds = torch.stack([torch.full_like(image, k / image.numel()) for k in (1, 2)])
    assert_near(torch.vmap(lambda seed: torch.autograd.grad(image, gain, seed, retain_graph=True)[0])(seeds), [4, 8])


def test_threads_take_turns(squared):
    draw, gain, texels = squared

    def slope(weight):
        return float(torch.autograd.grad(draw(gain * weight, texels).mean(), gain)[0])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(slope, range(24))) == pytest.approx([2 * weight**2 for weight in range(24)])


def test_a_second_derivative_is_refused(squared):
    draw, gain, texels = squared
    with pytest.raises((RuntimeError, ds.DiffshadeError), match=r"second|twice"):
        torch.autograd.grad(torch.autograd.grad(draw(gain, texels).sum(), gain, create_graph=True)[0], gain)


def test_plain_numbers_cameras_and_two_sizes_record_once_each(fused, recordings):
    for step in range(12):
        camera = ds.Camera.orthographic(eye=(0, 0, -5 - step), size=1 - step / 20)
        image = ds.render(ds.Scene([quad(flat((step / 16, 0.5, 0, 1.0)))]), camera, 8 + step % 2, **fused)
        assert_near(image, (step / 16, 0.5, 0, 1))
    assert len(recordings) == 2


def test_a_mesh_that_changes_size_soon_stops_recording(fused, recordings):
    """Strips of an eighth of the view, each with vertices of its own."""
    strip, material = ds.Mesh.quad(), showing("i.world.z")
    for count in (2, 3, 7, 1, 5, 8, 4):
        depth = torch.ones((), device=fused["device"], requires_grad=True)
        rows = [
            strip.vertices * torch.tensor([0.25, 2, 0]) + torch.tensor([k / 4 - 0.875, 0, 0.5]) for k in range(count)
        ]
        vertices = torch.cat(rows).to(depth.device) * torch.stack([depth.new_ones(()), depth.new_ones(()), depth])
        triangles = torch.cat([strip.triangles + 4 * k for k in range(count)]).to(depth.device)
        scene = ds.Scene([ds.Object(ds.Mesh(vertices, triangles), material)], background=CLEAR)
        mean = ds.render(scene, FRONT, 8, **fused).mean()
        assert_near(mean, count / 16), assert_near(torch.autograd.grad(mean, depth)[0], count / 16)
    assert len(recordings) == 2


def test_lights_that_come_in_and_out_of_range_soon_stop_recording(recordings):
    matte, generator = ds.Material("Legacy Shaders/Diffuse"), torch.Generator().manual_seed(0)
    tiles = [quad(matte, (x, y, 0), 0.6) for x in (-0.6, 0, 0.6) for y in (-0.5, 0.5)]

    def draw(x, y):
        return ds.render(ds.Scene(tiles, [ds.PointLight(position=(x, y, -0.2), range=0.6)]), FRONT, 8, backend="torch")

    places = (2 * torch.rand(16, 2, generator=generator) - 1).tolist()
    *_, last = [draw(*place) for place in places]
    assert len(recordings) == 5
    forget_plans()
    assert_near(last, draw(*places[-1]).cpu())


def test_a_minibatch_fit_does_not_record_in_each_step(fused, recordings):
    cameras = [ds.Camera.orthographic(eye=(view / 10, 0, -5), size=0.5) for view in range(4)]
    references, scene = torch.full((4, 8, 8, 4), 0.25), ds.Scene([quad(flat((0.5, 0.5, 0.5, 0.5)))])
    result = ds.fit(scene, cameras, references, ["_Color"], solver=ds.Solver("adam", steps=150, batch_views=2), **fused)
    assert_near(torch.as_tensor(result.values["_Color"]), 0.25, 0.01)
    assert len(recordings) <= 2


@pytest.mark.parametrize("layers", [2, 40])
def test_blended_layers_may_outgrow_a_loop(fused, layers):
    """A stack of panes slides in from the side, so that later frames have many more fragments."""
    pane = ds.Mesh.quad()
    mesh = ds.Mesh(pane.vertices, pane.triangles.repeat(layers, 1))
    place = torch.tensor([1.875, 0, 0], device=fused["device"])
    scene = ds.Scene(
        [ds.Object(mesh, flat((0.125,) * 4, "ZWrite Off Blend One One"), place, scale=2)], background=CLEAR
    )
    for frame in range(2 * SETTLED):
        place[0] = shift = (1.875 if frame < SETTLED else 0.5) - 0.125 * (frame % 2)
        with torch.inference_mode():
            assert_near(ds.render(scene, FRONT, 48, hdr=True, **fused).mean(), layers / 8 * (1 - shift / 2))


def test_nothing_of_a_scene_is_kept_alive(fused):
    texels, vertices = torch.rand(4, 4, 4, device=fused["device"]), ds.Mesh.quad().vertices.clone().requires_grad_()
    mesh = ds.Mesh(vertices, ds.Mesh.quad().triangles.clone())
    scene = ds.Scene([ds.Object(mesh, SQUARED.copy(_A=1.0, _MainTex=texels))])
    for _ in range(SETTLED):
        ds.render(scene, FRONT, 8, **fused).sum().backward()
    references = [*map(weakref.ref, (texels, vertices, mesh, scene, scene.objects[0].material))]
    del texels, vertices, mesh, scene
    gc.collect()
    assert [reference() for reference in references] == [None] * len(references)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("rasterizer", ["builtin", "auto"])
def test_device_memory_is_flat_as_executables_come_and_go(rasterizer):
    """Each size has an executable of its own. Torch's allocator and this process's graphs are what could grow."""
    gain, texels, used = torch.ones((), device="cuda", requires_grad=True), torch.rand(64, 64, 4), []
    for index in range(400):
        scene = ds.Scene([quad(SQUARED.copy(_A=gain, _MainTex=texels + index))])
        for _ in range(3):
            ds.render(scene, FRONT, (256 + index % 20, 256 + index // 20), rasterizer=rasterizer).sum().backward()
        if index % 100 == 99:
            gc.collect()
            used.append(torch.cuda.memory_allocated())
    # Pictures grow by a fifteenth over the run, and the textures' mip levels are kept up to a stated count.
    assert used[-1] < used[0] * 1.1 + (32 << 20), used


def test_a_first_render_leaves_the_process_as_it_is(monkeypatch, capfd):
    def refuse(*_):
        raise AssertionError("a process-wide side effect")

    ds.render(ds.Scene([quad(flat(CLEAR))]), FRONT, 4)
    for owner, name in [(gc, "disable"), (gc, "freeze"), (gc, "collect"), (gc, "set_threshold")]:
        monkeypatch.setattr(owner, name, refuse)
    monkeypatch.setattr(sys, "setrecursionlimit", refuse), monkeypatch.setattr(torch.cuda, "empty_cache", refuse)
    nested = "(" * 150 + "0.25" + ")" * 150
    assert_near(ds.render(ds.Scene([quad(showing(nested))]), FRONT, 4), 0.25)
    assert capfd.readouterr() == ("", "")


def test_a_deep_copy_shares_nothing():
    scene = ds.Scene([quad(SQUARED.copy(_A=torch.ones(()), _MainTex=torch.full((2, 2, 4), 0.5)))], background=CLEAR)
    twin = copy.deepcopy(scene).objects[0]
    twin.mesh.vertices.zero_(), twin.material["_A"].zero_(), twin.material["_MainTex"].data.zero_()
    assert_near(ds.render(scene, FRONT, 4), 0.5)


def test_a_fit_result_pickles():
    result = ds.fit(ds.Scene([quad(flat((0.5, 0.5, 0.5, 0.5)))]), FRONT, torch.full((4, 4, 4), 0.25), ["_Color"])
    assert_near(ds.render(pickle.loads(pickle.dumps(result)).scene, FRONT, 4), 0.25, 1e-4)


@pytest.mark.parametrize("method", ["lm", "adam", "compile"])
def test_fixed_textures_are_read_once(method, monkeypatch):
    """What a pixel needs of them is cached, so later steps launch no kernel that has their texels as an input."""
    backend, reads = get_backend("fused", "cpu"), []
    launch, texels = backend.launch, torch.rand(5, 7, 4)

    def spy(kernel, batches, lanes, arguments):
        sizes = [arguments[buffer.name].numel() for buffer in kernel.inputs]
        reads.extend([kernel.name] * (texels.numel() in sizes))
        launch(kernel, batches, lanes, arguments)

    scene = ds.Scene([quad(SQUARED.copy(_A=0.3, _MainTex=ds.Texture(texels, mipmaps=False)))])
    references = 9 * ds.render(scene, FRONT, 16, device="cpu")
    monkeypatch.setattr(backend, "launch", spy)
    if method == "compile":
        frame = ds.compile(scene, FRONT, 16, inputs=["_A"], device="cpu")
        for step in range(12):
            frame({"_A": torch.tensor(step / 12, requires_grad=True)}).sum().backward()
    else:
        ds.fit(scene, FRONT, references, ["_A"], solver=method, steps=12, device="cpu")
    assert 1 <= len(reads) <= 4, reads
