"""A loop of renders skips the work whose inputs stay the same, and gives what fresh recordings give."""

import gc
import weakref

import pytest
import torch

import diffshade as ds
from diffshade import pipeline
from diffshade.pipeline import reuse
from diffshade.raster import Rasterization
from tests.pipeline.test_pipeline_reuse import OPTIONS, World, assert_as_fresh, outcome
from tests.support.staging import FRONT, flat, quad

SETTLED = 5  # calls


@pytest.fixture
def rasterized(monkeypatch):
    """Grows by one whenever a rasterizer runs."""
    calls, real = [], Rasterization.__call__
    monkeypatch.setattr(Rasterization, "__call__", lambda *given: calls.append(1) or real(*given))
    reuse._kept.clear()
    return calls


def settle(scene, camera=FRONT, time=0.0, size=16, **options):
    for _ in range(SETTLED):
        ds.render(scene, camera, size, time, **options)


def shadowed():
    color, place, sun = torch.full((4,), 0.8, requires_grad=True), torch.zeros(3), torch.tensor([20.0, 20, 0])
    paint = ds.Material("Legacy Shaders/Diffuse", _Color=color)
    objects = [ds.Object(ds.Mesh.cube(), paint, place, scale=0.4), quad(paint, (0, 0, 1), scale=3)]
    return ds.Scene(objects, [ds.DirectionalLight(rotation=sun, shadows="hard", shadow_resolution=32)]), color


def test_fitting_a_colour_rasterizes_nothing(setup, rasterized):
    scene, color = shadowed()
    settle(scene, **setup)
    for shade in (0.2, 0.5):
        color.data.fill_(shade)
        rasterized.clear()
        found = outcome(lambda: ds.render(scene, FRONT, 16, **setup), [color])
        assert not rasterized
        torch.testing.assert_close(found, outcome(pipeline.record(scene, FRONT, 16, **setup).run, [color]))


EDITS = {
    "a place": lambda scene: scene.objects[0].position.data.add_(0.3),
    "the light": lambda scene: scene.lights[0].rotation.data.neg_(),
    "vertices": lambda scene: scene.objects[0].mesh.vertices.data.mul_(1.7),
    "triangles": lambda scene: scene.objects[0].mesh.triangles.data.clamp_(max=3),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_late_change_shows(edit, setup):
    reuse._kept.clear()
    scene, color = shadowed()
    settle(scene, **setup)
    before = ds.render(scene, FRONT, 16, **setup)
    EDITS[edit](scene)
    assert not torch.equal(ds.render(scene, FRONT, 16, **setup), before)
    for _ in range(SETTLED):
        assert_as_fresh(scene, leaves=[color], size=16, **setup)


def test_one_vertex_of_a_large_mesh_on_the_device_shows(setup):
    """Torch does not count this edit, and a sample of the memory would miss it."""
    vertices = torch.zeros(50_000, 3, device=setup["device"])
    vertices[30_001:30_003] = torch.tensor([[0.0, 1, 0], [1, 0, 0]])
    mesh = ds.Mesh(vertices, [[30_000, 30_001, 30_002]], normals=torch.ones_like(vertices))
    scene = ds.Scene([ds.Object(mesh, flat((1, 1, 1, 1)))], background=(0, 0, 0, 0))
    settle(scene, **setup)
    assert ds.render(scene, FRONT, 16, **setup).any()
    mesh.vertices.data[30_002] = 0
    assert not ds.render(scene, FRONT, 16, **setup).any()


def test_a_picture_is_the_callers_to_edit():
    scene = ds.Scene([quad(flat((0.5,) * 4), scale=9)])
    for _ in range(2 * SETTLED):
        assert ds.render(scene, FRONT, 4).mul_(2).eq(1).all()


@pytest.mark.parametrize("seed", [1])
def test_random_changes_between_runs_of_calls(seed):
    world = World(seed)
    world.material["_Tint"].requires_grad_()
    for _ in range(8):
        reuse._kept.clear()
        settle(world.scene, world.cameras, world.time, 6, **OPTIONS, **world.options)
        world.random.choice([world.edit_in_place, world.replace_tensor, world.move_cameras])()
        for _ in range(2):
            assert_as_fresh(world.scene, world.cameras, world.time, world.leaves(), **world.options)
            settle(world.scene, world.cameras, world.time, 6, **OPTIONS, **world.options)


def test_a_sub_mesh_is_not_kept_alive():
    cube = ds.Mesh.cube()
    mesh = ds.Mesh(cube.vertices, cube.triangles.clone(), submeshes=[(0, 6), (6, 12)])
    settle(ds.Scene([ds.Object(mesh, [flat((1, 0, 0, 1)), flat((0, 1, 0, 1))])]))
    triangles = weakref.ref(mesh.triangles)
    del mesh
    gc.collect()
    assert triangles() is None
