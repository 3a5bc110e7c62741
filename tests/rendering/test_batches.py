"""Many objects become one draw, with the pictures and derivatives that they have one by one."""

import math

import pytest
import torch

import diffshade as ds
from diffshade import pipeline
from diffshade.pipeline.entry import forget_plans
from diffshade.rendering import batches
from diffshade.runtime import Launch
from tests.support.shaders import shader_of

COUNT = 9
MESHES = [ds.Mesh.sphere(), ds.Mesh.cube(), ds.Mesh.capsule()]
QUAD = ds.Mesh.quad()
CAMERAS = [ds.Camera.look_at(eye=eye, fov=50) for eye in ((0.3, 0.8, -3), (1, 2, -2.5))]
FLAT_VIEW = ds.Camera.orthographic(eye=(0, 0, -2), target=(0, 0, 0), size=0.5)
BLENDED = "ZWrite Off Blend SrcAlpha OneMinusSrcAlpha"


def pixel_launches(scene, camera, **options):
    steps = pipeline.record(scene, camera, 16, **options).frame.plan.steps
    return sum(isinstance(step, Launch) and step.kernel.name == "pixel" for step in steps)


def slack(setup):
    """In a batch, nvdiffrast compares the depths of snapped triangles, which decides a pixel or two differently."""
    return 0.03 if setup["rasterizer"] == "nvdiffrast" else 0


def seeded(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def crowd(shader, colors, places, **options):
    """Overlapping objects of three meshes; every third is mirrored."""
    objects = [
        ds.Object(MESHES[i % 3], ds.Material(shader, _Color=colors[i]), places[i], (20 * i, 30, 0), (0.6 - 1.2 * (i % 3 == 1), 0.5, 0.7))
        for i in range(COUNT)
    ]  # fmt: skip
    return ds.Scene(objects, **options)


def lit(colors, places):
    lights = [ds.DirectionalLight(shadows="hard", shadow_resolution=64), ds.DirectionalLight(rotation=(0, 60, 0))]
    return crowd(ds.Shader.find("Legacy Shaders/Diffuse"), colors, places, lights=lights)


def cut_out(colors, places):
    body = "clip(normal.y + _Color.a - 0.5); return _Color * (normal.x * 0.3 + 0.7);"
    return crowd(shader_of(body, "Cull Off"), colors, places)


def blended(colors, places):
    return crowd(shader_of("return _Color;", BLENDED), colors, places)


@pytest.mark.parametrize(("make", "moving"), [(lit, True), (cut_out, True), (blended, False), (blended, True)])
def test_a_batch_has_the_picture_and_derivatives_of_its_objects(setup, monkeypatch, make, moving):
    colors, places, weights = seeded(COUNT, 4) * 0.8 + 0.1, seeded(COUNT, 3, seed=1) * 2 - 1, seeded(2, 48, 48, 4)

    def results(fewest):
        monkeypatch.setattr(batches, "FEWEST", fewest)
        forget_plans()
        leaves = [colors.clone().requires_grad_(), places.clone().requires_grad_(moving)]
        images = ds.render(make(*leaves), CAMERAS, 48, **setup).cpu()
        return images, *torch.autograd.grad((images * weights).sum(), leaves[: 1 + moving])

    # One by one, a shadow's edge is also counted where it runs under the outline of a later object.
    # And only a batch knows the order of two layers' outlines that lie between the same pixels.
    tolerances = 1e-4, 1e-4, 4e-2 if make is blended else 2e-2
    for found, expected, tolerance in zip(results(8), results(math.inf), tolerances, strict=False):
        assert expected.abs().max() > 0.1
        assert (found - expected).norm() < (tolerance + slack(setup)) * expected.norm()


@pytest.mark.parametrize(("make", "draws"), [(lit, 2), (cut_out, 1), (blended, 1)])
def test_objects_that_differ_in_mesh_and_numbers_take_one_pass_over_the_pixels(make, draws):
    assert pixel_launches(make(seeded(COUNT, 4), seeded(COUNT, 3)), CAMERAS[0], backend="torch") == draws


def test_of_coplanar_objects_the_last_in_the_scene_shows(setup):
    """Two shaders alternate, and each quad leaves a column of the one before it."""
    shaders = shader_of("return _Color;"), shader_of("return _Color.bgra;")
    objects = [
        ds.Object(QUAD, ds.Material(shaders[i % 2], _Color=(0, i / 16, 0, 1)), (i / 16, 0, 0)) for i in range(16)
    ]
    scene = ds.Scene(objects)
    assert pixel_launches(scene, FLAT_VIEW, **setup) == 2
    image = ds.render(scene, FLAT_VIEW, 16, **setup)[0].cpu()
    torch.testing.assert_close(image[..., 1], (torch.arange(16) / 16).expand(16, 16))


def test_blended_objects_merge_in_order_and_see_their_own_ids(setup):
    shader = ds.Shader.parse(f"""Shader "Ids" {{ SubShader {{ Pass {{ {BLENDED} CGPROGRAM
        #pragma vertex vert
        #pragma fragment frag
        float _A;
        void vert(float4 v : POSITION, uint id : SV_VertexID, out float n : TEXCOORD0, out float4 p : SV_POSITION) {{
            n = id < 4; p = UnityObjectToClipPos(v);
        }}
        float4 frag(float n : TEXCOORD0, uint id : SV_PrimitiveID) : SV_Target {{ return float4(_A, n, id < 2, 0.5); }}
    ENDCG }} }} }}""")
    shades = seeded(COUNT).tolist()
    scene = ds.Scene([ds.Object(QUAD, ds.Material(shader, _A=shade)) for shade in shades], background=(0, 0, 0, 0))
    red = sum(shade * 0.5 ** (COUNT - i) for i, shade in enumerate(shades))
    expected = torch.tensor([red, 1 - 0.5**COUNT, 1 - 0.5**COUNT]).expand(8, 8, 3)
    torch.testing.assert_close(ds.render(scene, FLAT_VIEW, 8, **setup)[0, ..., :3].cpu(), expected)


def test_sub_meshes_and_shared_vertices_get_their_gradients(setup):
    """Each of eight strips shows one half of a two-part quad, whose vertex colours are summed over all of them."""
    colors = torch.full((4, 4), 0.5, requires_grad=True)
    mesh = ds.Mesh(QUAD.vertices, QUAD.triangles, colors=colors, submeshes=[(0, 1), (1, 2)])
    shader = shader_of("return color * _A;")
    materials = [ds.Material(shader, _A=1.0), ds.Material(shader, _A=0.0)]
    scene = ds.Scene([ds.Object(mesh, materials, ((i - 3.5) / 8, 0, 0), scale=(1 / 8, 1, 1)) for i in range(8)])
    images = ds.render(scene, FLAT_VIEW, 128, **setup)
    images[..., 0].mean().backward()
    expected = torch.zeros(4).index_fill(0, QUAD.triangles[0].long(), 1 / 6)
    torch.testing.assert_close(colors.grad[:, 0], expected, atol=5e-3, rtol=0)


def test_a_fit_finds_each_objects_own_value(setup):
    shader, truth = shader_of("return _A;"), seeded(COUNT) * 0.8 + 0.1

    def strips(values):
        return ds.Scene([
            ds.Object(QUAD, ds.Material(shader, _A=value), ((i - 4) / COUNT, 0, 0), scale=(1 / COUNT, 1, 1))
            for i, value in enumerate(values)
        ])  # fmt: skip

    references = truth.repeat_interleave(2)[:, None].expand(1, 18, 18, 3)
    result = ds.fit(strips([0.5] * COUNT), FLAT_VIEW, references, ["_A"], **setup)
    found = torch.tensor([float(placed.material["_A"]) for placed in result.scene.objects])
    torch.testing.assert_close(found, truth, atol=1e-3, rtol=0)


def painted(state, images, **settings):
    """Reads its texture in both stages, and its size as a uniform."""
    shader = shader_of(
        "return float4(tex2D(_MainTex, uv * 1.7).rgb * color.r + _MainTex_TexelSize.xyx, 0.7);", state,
        "float4 _MainTex_TexelSize;", "v.color = tex2Dlod(_MainTex, float4(0.3, 0.6, 0, 1));",
    )  # fmt: skip
    scene = crowd(shader, seeded(COUNT, 4), seeded(COUNT, 3, seed=1) * 2 - 1)
    for placed, image in zip(scene.objects, images * 2, strict=False):
        placed.material["_MainTex"] = ds.Texture(image, **settings)
    return scene


@pytest.mark.parametrize(("state", "settings"), [("", {"filter": "trilinear"}), (BLENDED, {"mipmaps": False})])
def test_textures_of_any_size_join_a_batch(setup, monkeypatch, state, settings):
    images, weights = [seeded(3 + 9 * i, 40 - 5 * i, 3 + i % 2, seed=i) for i in range(7)], seeded(2, 32, 32, 4)
    assert pixel_launches(painted(state, images, **settings), CAMERAS[0], **setup) == 1

    def results(fewest):
        monkeypatch.setattr(batches, "FEWEST", fewest)
        forget_plans()
        leaves = [image.clone().requires_grad_() for image in images]
        fixed, free = (
            ds.render(painted(state, texels, **settings), CAMERAS, 32, **setup) for texels in (images, leaves)
        )
        gradients = torch.autograd.grad((free.cpu() * weights).sum(), leaves)
        return fixed, free, torch.cat([gradient.flatten() for gradient in gradients])

    for found, expected in zip(results(8), results(math.inf), strict=True):
        assert (found - expected).norm() < (1e-4 + slack(setup)) * expected.norm()


def test_each_strip_shows_its_own_texture_as_it_is_now(setup):
    images = [torch.full((2 + i, 3, 4), i / 8) for i in range(8)]
    paints = [ds.Material("Unlit/Texture", _MainTex=image) for image in images]
    scene = ds.Scene([ds.Object(QUAD, paints[i], ((i - 3.5) / 8, 0, 0), scale=(1 / 8, 1, 1)) for i in range(8)])
    for edited in (0, 0, 0, 0, 0, 5, 7):
        images[edited].mul_(0.5 if edited else 1)
        expected = torch.stack([image.mean() for image in images])
        torch.testing.assert_close(ds.render(scene, FLAT_VIEW, 8, **setup)[0, 4, :, 0].cpu(), expected)
