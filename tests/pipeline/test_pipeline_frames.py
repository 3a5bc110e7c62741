"""Small exact pictures: orientation, cameras, transforms, queues, colour and bad input."""

import math

import pytest
import torch

import diffshade as ds
from diffshade import pipeline
from tests.support.staging import (
    CLEAR,
    FRONT,
    assert_near,
    decode,
    draw,
    flat,
    program,
    quad,
    shader,
    showing,
    textured,
)

RED, GREEN, BLUE = (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1)
BLENDED = {"state": "Blend SrcAlpha OneMinusSrcAlpha ZWrite Off Cull Off", "tags": '"Queue"="Transparent"'}
LETTER_F = torch.tensor([[1.0, 1, 1], [1, 0, 0], [1, 1, 0], [1, 0, 0], [1, 0, 0]])


def covered(image):
    return image[..., 3].nonzero().tolist()


def test_a_letter_f_is_neither_flipped_nor_mirrored(setup):
    material = textured(ds.Texture(LETTER_F, filter="point"))
    expected = LETTER_F.repeat_interleave(4, 0).repeat_interleave(4, 1)
    assert_near(draw([quad(material, scale=(1.2, 2, 1))], size=(20, 12), **setup)[0, ..., 0], expected)
    assert_near(ds.blit(material, size=(20, 12), **setup)[0, ..., 0], expected)


@pytest.mark.parametrize(
    "camera",
    [
        ds.Camera.look_at(eye=(0, 0, -4), fov=90),
        ds.Camera((0, 0, -4), fov=90),
        ds.Camera(matrix=[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, -4], [0, 0, 0, 1]], fov=90),
        ds.Camera.orthographic(eye=(0, 0, -4), size=4),
        ds.Camera((-3, 0, -4), fov=90, shift=(0.25, 0)),
        ds.Camera.from_opencv(
            [[8, 0, 11.5], [0, 8, 7.5], [0, 0, 1]], [[-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 1, 4]], (16, 24)
        ),
    ],
)
def test_a_known_point_lands_on_a_known_pixel(camera):
    # A unit at the origin's depth is 2 pixels, and the origin is the corner (8, 12).
    assert covered(draw([quad(flat(RED), (1.25, 2.75, 0), 0.1)], camera, (16, 24))[0]) == [[2, 14]]


def test_cameras_of_different_forms_share_a_batch():
    cameras = [ds.Camera.look_at((1, 1, -3)), FRONT, ds.Camera((0, 0, -2), (0, 10, 0), fov=80)]
    objects = [quad(showing("float4(i.uv, _Time.y, 1)"), scale=1.3)]
    apart = torch.cat([draw(objects, camera, time=time) for camera, time in zip(cameras, (0.1, 0.2, 0.3), strict=True)])
    assert_near(draw(objects, cameras, time=[0.1, 0.2, 0.3]), apart)


def test_a_triangle_that_crosses_the_near_plane_is_cut_there(setup):
    floor = ds.Mesh([(-500, -1, -5), (0, -1, 200), (500, -1, -5)], [(0, 1, 2)])
    camera = ds.Camera(fov=90, near=2)
    image = draw([ds.Object(floor, showing("float4(i.world, 1)"))], camera, (16, 16), hdr=True, **setup)[0]
    assert image[..., 3].sum(1).tolist() == [0] * 8 + [16] * 4 + [0] * 4
    assert_near(image[8:12, 5, 2], 8 / (torch.arange(4) + 0.5), 1e-3)


def test_a_mirrored_transform_keeps_its_front_faces():
    material = showing("float4(i.uv.x, unity_WorldTransformParams.w, i.normal.z, 1)")
    image = draw(
        [quad(material, scale=(-2, 2, 1))], size=(1, 4), hdr=True, camera=ds.Camera.orthographic((0, 0, -5), size=0.25)
    )
    assert_near(image[0, 0], [[u, -1, -1, 1] for u in (0.875, 0.625, 0.375, 0.125)])
    assert covered(draw([quad(material, scale=(2, 2, -1))])[0]) == []


def test_a_minified_texture_of_odd_size_averages_its_texels(setup):
    texels = torch.rand(3, 5, 4, generator=torch.Generator().manual_seed(0))
    assert_near(ds.blit(textured(texels, "tex2D(_MainTex, i.uv * 100)"), size=(4, 4), **setup), texels.mean((0, 1)))


@pytest.mark.parametrize("size", [(7, 2049), (2049, 7)])
def test_a_long_thin_target(setup, size):
    image = ds.blit(showing("float4(i.uv * _ScreenParams.xy, i.pos.xy)"), size=size, hdr=True, **setup)[0]
    x, y = torch.meshgrid(torch.arange(size[1]) + 0.5, torch.arange(size[0]).flip(0) + 0.5, indexing="xy")
    assert_near(image, torch.stack([x, y, x, y], -1), 2e-3)


def test_an_empty_mesh_and_an_empty_scene_show_the_background(setup):
    for objects in ([], [ds.Object(ds.Mesh([], []), flat(RED))]):
        images = draw(ds.Scene(objects, background=(0.1, 0.2, 0.3)), [FRONT] * 2, (3, 5), **setup)
        assert images.shape == (2, 3, 5, 4)
        assert_near(images, (0.1, 0.2, 0.3, 1))


def test_an_index_out_of_range_is_an_error():
    with pytest.raises(ds.DiffshadeError, match="index 3"):
        draw([ds.Object(ds.Mesh(torch.eye(3), [(0, 1, 3)]), flat(RED))])


def test_queues_come_before_the_order_of_the_scene():
    last, first = flat(RED, "ZTest Always", '"Queue"="Overlay"'), flat(GREEN, "ZTest Always")
    assert_near(draw([quad(last), quad(first)]), RED)
    first.queue = 4001
    assert_near(draw([quad(first), quad(last)]), GREEN)


def test_transparent_objects_are_sorted_for_each_view():
    layers = [quad(flat((*color[:3], 0.5), **BLENDED), (0, 0, z)) for color, z in ((RED, 0), (GREEN, 1), (BLUE, -1))]
    images = draw(layers, [FRONT, ds.Camera.orthographic(eye=(0, 0, 5), size=1), FRONT])
    assert_near(images[:, 4, 4, :3], [(0.25, 0.125, 0.5), (0.25, 0.5, 0.125), (0.25, 0.125, 0.5)])


def test_sub_meshes_take_materials_in_order_and_spare_ones_repeat_the_last():
    mesh = ds.Mesh([(-1, -1, 0), (-1, 1, 0), (1, 1, 0), (1, -1, 0)], [(0, 1, 2), (0, 2, 3)], submeshes=[(0, 1), (1, 2)])
    image = draw([ds.Object(mesh, [flat(RED), flat(GREEN), flat(BLUE, "Blend One One")])])[0]
    assert_near(image[[0, 7], [0, 7]], [RED, (0, 1, 1, 1)])


def test_ldr_clamps_after_each_pass_and_hdr_does_not():
    objects = [quad(ds.Material(shader(program("3"), program("0.25", "Blend DstColor Zero"))))]
    assert_near(draw(objects), 0.25)
    assert_near(draw(objects, hdr=True), 0.75)


def test_linear_colour_decodes_what_unity_decodes():
    properties = '_A ("", Color) = (.5,.5,.5,.5) [HDR] _B ("", Color) = (.5,.5,.5,.5) [Gamma] _C ("", Float) = .5'
    material = showing("float4(_A.r, _B.r, _C, _A.a)", "", "float4 _A, _B; float _C;", properties)
    grey = float(decode(0.5))
    assert_near(draw(ds.Scene([quad(material)], color_space="linear"), hdr=True), (grey, 0.5, grey, 0.5))
    assert_near(draw(ds.Scene([quad(material)], color_space="linear"))[..., 0], 0.5)
    assert_near(draw([quad(material)]), 0.5)


def test_linear_colour_blends_before_encoding():
    scene = ds.Scene([quad(flat((1, 1, 1, 0.5), **BLENDED))], background=(0.2, 0.2, 0.2, 1), color_space="linear")
    assert_near(decode(draw(scene)[..., 0]), (1 + decode(0.2)) / 2)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("_Time", (0.1, 2, 4, 6)),
        ("_SinTime", [math.sin(2 / parts) for parts in (8, 4, 2, 1)]),
        ("_ScreenParams", (4, 2, 1.25, 1.5)),
        ("_ProjectionParams", (1, 0.5, 10, 0.1)),
        ("_ZBufferParams", (-19, 20, -1.9, 2)),
        ("float4(_WorldSpaceCameraPos, LinearEyeDepth(i.pos.z))", (0, 0, -3, 3)),
        ("mul(unity_CameraToWorld, float4(0, 0, 1, 1))", (0, 0, -2, 1)),
        ("mul(UNITY_MATRIX_V, float4(1, 2, 0, 1))", (1, 2, -3, 1)),
        ("mul(unity_CameraInvProjection, mul(UNITY_MATRIX_P, float4(1, 2, 3, 4)))", (1, 2, 3, 4)),
        ("mul(unity_WorldToObject, float4(20, 40, 0, 1))", (1, 2, 0, 1)),
    ],
)
def test_built_in_variables(expression, expected):
    camera = ds.Camera((0, 0, -3), near=0.5, far=10)
    assert_near(draw([quad(showing(expression), scale=20)], camera, (2, 4), time=2.0, hdr=True), expected, 1e-4)


def test_a_uniform_comes_from_the_material_then_the_globals_and_is_else_zero():
    declarations = "float _A, _B, _C; float3 _Points[2]; float3x3 _Turn;"
    material = showing("float4(_A, _B, _C + _Turn[1][0], _Points[1].x)", "", declarations)
    material["_A"] = 1.0
    shared = {"_A": 5.0, "_B": 2.0, "_Points": [(1, 2, 3, 4), (5, 6, 7, 8)], "_Turn": torch.arange(16.0).view(4, 4)}
    assert_near(draw(ds.Scene([quad(material)], globals=shared), hdr=True), (1, 2, 4, 5))


@pytest.mark.parametrize("read", ["UnpackNormal(tex2D(_Map, i.uv)).xy", "tex2D(_Map, i.uv).wy * 2 - 1"])
def test_the_default_normal_map_is_flat_for_either_reader(read):
    material = showing(f"float4({read}, 0, 0)", "", "sampler2D _Map;", '_Map ("", 2D) = "bump" {}')
    assert_near(draw([quad(material)], hdr=True), 0)


def test_antialiasing_gives_coverage_and_keeps_pixel_coordinates():
    image = draw(
        [quad(showing("float4(i.pos.x, ddx(i.pos.x), 0, 1)"), (1.125, 0, 0))], size=(4, 4), antialias=4, hdr=True
    )
    assert_near(image[0, 0, :, 3], (0, 0, 0.75, 1))
    assert_near(image[0, 0, 3, :2], (3.5, 1))


def test_exposure_scales_linear_light_before_the_clamp():
    scene = ds.Scene([quad(showing("float4(2, 0.4, 8, 1)"))], color_space="linear")
    assert_near(decode(draw(scene, exposure=0.25)), (0.5, 0.1, 1, 1))


def test_a_recording_names_its_back_end_and_rasterizer(setup):
    recording = pipeline.record(ds.Scene([quad(flat(RED))]), FRONT, 4, **setup)
    assert (recording.backend, recording.rasterizer) == (setup["backend"], setup["rasterizer"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"camera": None}, "no camera"),
        ({"camera": []}, "empty"),
        ({"camera": [FRONT] * 2, "time": [0, 1, 2]}, "2 cameras and 3 times"),
        ({"time": math.nan}, "NaN"),
        ({"size": (0, 4)}, "positive"),
        ({"size": (4, 100_000)}, "at most"),
        ({"antialias": "yes"}, "antialias"),
        ({"antialiasing": True}, "did you mean 'antialias'"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(ds.DiffshadeError, match=message):
        draw(ds.Scene([quad(flat(RED))], background=CLEAR), **arguments)


def test_views_that_sort_very_differently_are_still_each_right(monkeypatch):
    monkeypatch.setattr("diffshade.pipeline.common.forward._TOLERATED_DRAWS", 1)
    generator = torch.Generator().manual_seed(0)
    places, colors = torch.randn(4, 3, generator=generator), torch.rand(4, 4, generator=generator)
    layers = [quad(flat(color, **BLENDED), place, 9) for place, color in zip(places, colors, strict=True)]
    layers[0].material = flat(colors[0], **BLENDED | {"state": "Blend One One ZWrite Off"})  # so they are no batch
    cameras = [ds.Camera.look_at(eye * 6 / eye.norm()) for eye in torch.randn(3, 3, generator=generator)]
    apart = torch.cat([draw(layers, camera, 1) for camera in cameras])
    assert_near(draw(layers, cameras, 1), apart)
    assert_near(pipeline.record(ds.Scene(layers, background=CLEAR), cameras, 1, backend="torch").run(), apart)


def test_objects_with_one_shader_share_their_kernels():
    def kernels(count):
        objects = [quad(flat((i / count, 0, 0, 1)), (i, 0, 0)) for i in range(count)]
        steps = pipeline.record(ds.Scene(objects), FRONT, 4).frame.plan.steps
        return {kernel for step in steps for kernel in step.kernels}

    assert kernels(6) == kernels(3)
    assert kernels(40) == kernels(20)  # as a batch


def test_the_size_of_a_texture_is_known_without_reading_its_texels():
    material = showing(
        "_Map_TexelSize", "", "float4 _Map_TexelSize;", '_Map ("", 2D) = "" {}', _Map=torch.ones(2, 8, 3)
    )
    assert_near(draw([quad(material)], hdr=True), (0.125, 0.5, 8, 2))


def test_a_sampler_is_lent_to_a_texture_that_only_the_depth_reads():
    """The wall's depth is 0 where the lender's repeating point sampler finds a black texel, and else 1."""
    source = """Shader "Depth" { Properties { _Lender ("", 2D) = "" {} _Depths ("", 2D) = "" {} } SubShader { Pass {
        CGPROGRAM
        #pragma vertex vert_img
        #pragma fragment frag
        #include "UnityCG.cginc"
        Texture2D _Depths; SamplerState sampler_Lender;
        float4 frag(v2f_img i, out float depth : SV_Depth) : SV_Target {
            depth = _Depths.Sample(sampler_Lender, i.uv * 2).r; return 1;
        }
    ENDCG } } }"""
    depths = ds.Texture(torch.tensor([[[0.0], [1.0]]]), wrap="clamp", mipmaps=False)
    lender = ds.Texture(torch.ones(1, 1, 1), filter="point", wrap="repeat", mipmaps=False)
    wall = quad(ds.Material(ds.Shader.parse(source), _Depths=depths, _Lender=lender))
    assert_near(draw([wall, quad(flat(CLEAR))], size=4)[0, 0, :, 0], [1, 0, 1, 0])


def test_sorting_layer_and_order_count_for_more_than_queue_and_distance():
    def pane(red, queue, z, **sorting):
        return quad(flat((red, 0, 0, 1), "ZWrite Off", f'"Queue"="{queue}"'), (0, 0, z), **sorting)

    near_and_late = pane(0.25, "Overlay", -1)
    assert_near(draw([pane(0.5, "Transparent", 1, sorting_order=1), near_and_late])[..., 0], 0.5)
    layered = pane(0.75, "Transparent", 2, sorting_layer=1, sorting_order=-5)
    assert_near(draw([layered, pane(0.5, "Transparent", 1, sorting_order=1), near_and_late])[..., 0], 0.75)
    assert_near(draw([near_and_late, pane(0.5, "Geometry", 1, sorting_layer=9)])[..., 0], 0.25)
