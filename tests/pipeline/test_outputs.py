"""`render(outputs=...)`, against rays that are intersected here."""

import math

import pytest
import torch
from torch.nn.functional import normalize

import diffshade as ds
from diffshade.errors import DiffshadeError
from tests.support.staging import FRONT, assert_near, draw, flat, pixel_centres, program, quad, shader, showing

EVERYTHING = ["color", "depth", "normal", "position", "uv", "mask", "object_id", "triangle_id"]
RED = (1, 0, 0, 1)
BLENDED = {"state": "Blend SrcAlpha OneMinusSrcAlpha ZWrite Off", "tags": '"Queue" = "Transparent"'}


def moved(vertex, declarations=""):
    """A white material whose vertex program first runs `vertex`."""
    return ds.Material(shader(program("1", "", declarations, f"{vertex} o.pos = UnityObjectToClipPos(v.vertex);")))


def test_a_tilted_quad_in_perspective(setup):
    tilt, size = math.radians(30), 16
    scene = ds.Scene([quad(flat(RED), (0, 0, 40), 1), quad(flat(RED), (0, 0, 1), (3, 2, 1), rotation=(0, 30, 0))])
    found = ds.render(scene, ds.Camera((0, 0, -4), fov=60), size, outputs=EVERYTHING, **setup)

    x, y = pixel_centres(size, math.tan(math.radians(30)))
    rays, eye = torch.stack([x, y, torch.ones_like(x)], -1), torch.tensor([0.0, 0, -4])
    normal, right = (
        -torch.tensor([math.sin(tilt), 0, math.cos(tilt)]),
        torch.tensor([math.cos(tilt), 0, -math.sin(tilt)]),
    )
    depth = (5 * normal[2] / (rays @ normal))[..., None]
    position = eye + rays * depth
    uv = torch.stack([(position - torch.tensor([0, 0, 1])) @ right / 3, position[..., 1] / 2], -1) + 0.5
    inside, mask = 0.5 - (uv - 0.5).abs().amax(-1, keepdim=True), found["mask"][0].cpu() > 0
    assert (mask == (inside > 0))[inside.abs() > 0.012].all()  # nvdiffrast snaps vertices to 1/16 of a pixel
    assert list(found) == EVERYTHING and 20 < mask.sum() < 100
    expected = {"depth": depth, "normal": normal, "position": position, "uv": uv, "mask": torch.ones(1)}
    for name, values in expected.items():
        assert_near(found[name][0], values * mask, 1e-4)
    assert found["object_id"].dtype == torch.int64 and found["object_id"][0].cpu().equal(mask * 2 - 1)
    assert found["color"].equal(ds.render(scene, ds.Camera((0, 0, -4), fov=60), size, **setup))


def test_triangles_are_numbered_through_the_sub_meshes():
    corners = [[(x, -3, 0), (x + 0.25, 3, 0), (x + 0.5, -3, 0)] for x in (-1, -0.5, 0, 0.5)]
    mesh = ds.Mesh(torch.tensor(corners).view(-1, 3), torch.arange(12).view(4, 3), submeshes=[(0, 1), (1, 4)])
    found = draw(
        [ds.Object(mesh, [flat(RED), flat(RED)])], size=(1, 4), outputs="triangle_id", camera=FRONT.copy(size=0.25)
    )
    assert found["triangle_id"].flatten().tolist() == [0, 1, 2, 3]


def test_many_objects_keep_their_numbers():
    places = [(column - 4.5, 0, 0) for column in (3, 1, 4, 0, 5, 9, 2, 6, 8, 7)]
    paint = flat(RED)
    found = draw([quad(paint, place, 1) for place in places], FRONT.copy(size=0.5), (1, 10), outputs=["object_id"])
    assert found["object_id"].flatten().tolist() == [3, 1, 6, 0, 2, 4, 7, 9, 8, 5]


@pytest.mark.parametrize("by_shader", [False, True])
def test_the_normals_of_an_ellipsoid(by_shader):
    radii = torch.tensor([-0.9, 0.5, 0.7])
    material = moved("v.vertex.xyz *= float3(1.8, 1, 1.4);") if by_shader else flat(RED)
    ball = ds.Object(ds.Mesh.sphere(24), material, scale=1 if by_shader else 2 * radii)
    found = draw([ball], size=(16, 16), outputs=["normal", "position", "mask"])
    assert_near(found["normal"], normalize(found["position"] / radii**2, dim=-1) * found["mask"], 0.01)


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_bent_mesh_has_the_position_and_normal_that_are_drawn(mirror):
    roof = ds.Object(ds.Mesh.plane(), moved("v.vertex.y = -abs(v.vertex.x);"), rotation=(-90, 0, 0))
    camera = ds.Camera(matrix=[[mirror, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, -5], [0, 0, 0, 1]], size=1)
    found, x = draw([roof], camera, outputs=["position", "normal"]), pixel_centres(8, 1)[0] * mirror
    assert_near(found["position"][0, ..., 2], x.abs(), 1e-4)
    assert_near(found["normal"][0], torch.stack([x.sign(), 0 * x, -torch.ones_like(x)], -1) / 2**0.5, 1e-4)


def test_what_the_picture_does_not_show_is_not_there():
    clipped = showing("f(i.uv)", declarations="float4 f(float2 uv) { clip(0.25 - uv.x); return 1; }")
    faint = showing("float4(1, 1, 1, i.uv.x < 0.5 ? 0.1 : 0)", **BLENDED)
    hidden = flat(RED, "Stencil { Ref 1 Comp Equal }")
    blocker = flat(RED, "ColorMask 0", '"Queue" = "Background"')
    objects = [quad(clipped), quad(faint, (0, 0, 1)), quad(hidden, (0, 0, -1)), quad(flat(RED), (0, 0, 2))]
    found = draw([*objects, quad(blocker, (1.5, 0, -2))], size=(4, 4), outputs=["object_id", "depth"])
    assert found["object_id"][0, 0].flatten().tolist() == [0, 1, 3, -1]
    assert_near(found["depth"][0, 0, :, 0], [5, 6, 7, 0], 1e-3)


def test_a_written_depth_moves_the_surface():
    text = program("1").replace(": SV_Target { return 1; }", ": SV_Target { z = 0.25; return 1; }")
    material = ds.Material(shader(text.replace("frag(v2f i)", "frag(v2f i, out float z : SV_Depth)")))
    assert_near(draw([quad(material)], FRONT.copy(near=1, far=9), outputs="depth")["depth"], 3)


def test_antialiasing_averages_all_but_ids():
    found = draw([quad(flat(RED), (0.25, 0, 0))], size=(2, 2), outputs=["mask", "depth", "object_id"], antialias=4)
    assert_near(found["mask"][0, 0, :, 0], [0.75, 1])
    assert_near(found["depth"][0, 0, :, 0], [3.75, 5], 1e-3)
    assert not found["object_id"].any()


def test_gradients_of_the_outline_and_of_the_depth(fused):
    width, z = (torch.tensor(value, device=fused["device"], requires_grad=True) for value in (1.03, 0.5))
    scene = ds.Scene([quad(flat(RED), (0, 0, z), (width, 4, 1))])
    found = ds.render(scene, FRONT, 32, outputs=["mask", "depth", "triangle_id"], **fused)
    (of_mask,) = torch.autograd.grad(found["mask"].mean(), width, retain_graph=True)
    by_width, by_z = torch.autograd.grad(found["depth"].mean(), [width, z])
    assert_near(torch.stack([of_mask, by_width, by_z]), [0.5, 0.5 * 5.5, 0.5], 1e-3)  # the view is 2 wide


def test_compiled_and_mapped_calls_give_dicts():
    options = {"outputs": ["depth", "object_id"], "backend": "torch", "device": "cpu"}
    scene, places = ds.Scene([quad(flat(RED))]), torch.tensor([[0.0, 0, 1], [0, 0, 2]])
    frame = ds.compile(scene, FRONT, 2, inputs="object.position", **options)
    assert_near(torch.stack([frame({"object.position": place})["depth"].mean() for place in places]), [6, 7], 1e-3)
    mapped = torch.func.vmap(lambda place: ds.render(ds.Scene([quad(flat(RED), place)]), FRONT, 2, **options))(places)
    assert_near(mapped["depth"].mean((1, 2, 3, 4)), [6, 7], 1e-3)


def test_wrong_names_are_refused():
    with pytest.raises(DiffshadeError, match="normal"):
        draw([quad(flat(RED))], outputs=["normals"])
    with pytest.raises(DiffshadeError, match="no option 'outputs'"):
        ds.fit(ds.Scene([quad(flat(RED))]), FRONT, torch.zeros(2, 2, 3), outputs=["depth"])


def test_the_picture_and_all_buffers_share_one_rasterization_of_each_object():
    red = flat(RED)
    scene = ds.Scene([quad(red, (0, 0, 1), 1), quad(red, (1, 0, 2), 1)])
    scene.objects[1].mesh = scene.objects[0].mesh
    plan = ds.pipeline.record(scene, FRONT, 8, outputs=EVERYTHING, device="cpu").frame.plan
    assert [kernel.name for step in plan.steps for kernel in step.kernels].count("cover_win") == 2
