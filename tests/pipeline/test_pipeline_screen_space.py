"""GrabPass, depth textures, render textures, blits, image effects and replacement shaders."""

import pytest
import torch

import diffshade as ds
from tests.support.staging import CLEAR, FRONT, assert_near, draw, flat, program, quad, shader, showing, textured

SCREEN = "i.screen.xy / i.screen.w"
NOISE = torch.rand(8, 8, 4, generator=torch.Generator().manual_seed(1))
LATE = '"Queue"="Transparent"'


def grabbing(name):
    read = name or "_GrabTexture"
    grab = f'GrabPass {{ "{name}" }}' if name else "GrabPass { }"
    return ds.Material(shader(grab, program(f"tex2D({read}, {SCREEN}) * 0.5", "", f"sampler2D {read};"), tags=LATE))


def test_an_unnamed_grab_copies_for_each_object_and_a_named_one_once():
    for name, share in (("", 0.25), ("_Behind", 0.5)):
        objects = [quad(textured(NOISE)), quad(grabbing(name), (0, 0, -1)), quad(grabbing(name), (0, 0, -2))]
        assert_near(draw(objects)[0], NOISE * share)


def test_a_refracted_grab_passes_its_gradient_to_what_lies_behind(setup):
    read = program(f"tex2D(_GrabTexture, 1 - {SCREEN}) * 0.5", "", "sampler2D _GrabTexture;")
    lens, texels = ds.Material(shader("GrabPass { }", read, tags=LATE)), NOISE.clone().requires_grad_()
    images = draw([quad(textured(texels)), quad(lens, (0, 0, -1))], **setup)
    assert_near(images[0], NOISE.flip(0, 1) * 0.5)
    assert_near(torch.autograd.grad((images[0].cpu() * NOISE).sum(), texels)[0], NOISE.flip(0, 1) * 0.5)


def test_the_depth_texture_holds_opaque_casters():
    read = f"LinearEyeDepth(SAMPLE_DEPTH_TEXTURE(_CameraDepthTexture, {SCREEN}))"
    probe = quad(showing(read, "", "sampler2D _CameraDepthTexture;", tags=LATE), scale=20)
    caster, no_caster = quad(ds.Material("Standard"), (10, 0, 2), 20), quad(flat(CLEAR), (0, 0, 1), 20)
    image = draw([probe, caster, no_caster], ds.Camera((0, 0, -3), near=1, far=50), (1, 2), hdr=True)
    assert_near(image[0, 0, :, 0], (50, 5), 1e-3)


def test_an_image_effect_reads_depth_and_normals():
    declarations = """sampler2D _CameraDepthNormalsTexture;
        float4 unpack(float2 uv) {
            float4 c;
            DecodeDepthNormal(tex2D(_CameraDepthNormalsTexture, uv), c.w, c.xyz);
            return c;
        }"""
    wall = quad(flat(CLEAR, tags='"RenderType"="Opaque"'), rotation=(0, 30, 0))
    scene = ds.Scene([wall], post=[showing("unpack(i.uv)", "ZTest Always", declarations)])
    assert_near(draw(scene, ds.Camera((0, 0, -3), far=12), (1, 1), hdr=True), (-0.5, 0, 0.75**0.5, 0.25), 1e-3)


def test_blit_binds_its_source_and_draws_the_passes_asked_for():
    halve, add = program("tex2D(_MainTex, i.uv) / 2", "", "sampler2D _MainTex;"), program("0.25", "Blend One One")
    material = ds.Material(shader(halve, add, properties='_MainTex ("", 2D) = "white" {}'))
    assert_near(ds.blit(material, NOISE, size=8, backend="torch")[0], NOISE / 2 + 0.25)
    assert_near(ds.blit(material, size=8, backend="torch"), 0.75)
    assert_near(ds.blit(material, NOISE, size=8, pass_index=1, backend="torch"), 0.25)
    with pytest.raises(ds.DiffshadeError, match="passes 0 to 1"):
        ds.blit(material, pass_index=2)


def test_blit_takes_a_batch_of_images():
    batch = torch.stack([NOISE, NOISE.flip(0)])
    assert_near(ds.blit(textured(None), batch, size=8, backend="torch"), batch)


def test_a_multi_tap_blit_shifts_each_uv_set_by_pixels():
    fragment, declarations = "tex2D(_MainTex, i.uv) - tex2D(_MainTex, i.color.xy)", "sampler2D _MainTex;"
    material = ds.Material(shader(program(fragment, "", declarations, "o.color = v.texcoord1;")))
    image = ds.blit(material, NOISE, size=8, offsets=[(1, 0), (0, 2)], hdr=True, backend="torch")
    assert_near(image[0], NOISE.roll(-1, 1) - NOISE.roll(2, 0))


def test_image_effects_chain_through_render_textures():
    half = ds.RenderTexture(downsample=2, filter="point")
    gain = showing("tex2D(_MainTex, i.uv) * _Gain", "", "sampler2D _MainTex; float _Gain;", '_Gain ("", Float) = 0.5')
    post = [gain, ds.Blit(target=half), ds.Blit(gain, half, values={"_Gain": 1.5})]
    expected = NOISE.view(4, 2, 4, 2, 4).mean((1, 3), keepdim=True).expand(4, 2, 4, 2, 4).reshape(8, 8, 4) * 0.75
    assert_near(draw(ds.Scene([quad(textured(NOISE))], post=post))[0], expected)


def counting(state):
    return ds.Blit(textured(None, "tex2D(_MainTex, i.uv) + float4(1, _Time.y, 0, 0)"), state, state)


def test_a_repeat_feeds_a_render_texture_back():
    state = ds.RenderTexture((2, 2), hdr=True, data=torch.full((2, 2, 4), 10.0))
    scene = ds.Scene([quad(textured(state))], before=[ds.Repeat([counting(state)], count=3)])
    assert_near(draw(scene, time=0.5, hdr=True), (13, 11.5, 10, 10))


def test_a_repeat_at_a_rate_runs_up_to_the_time_of_each_view():
    state = ds.RenderTexture((2, 2), hdr=True)
    scene = ds.Scene([quad(textured(state))], before=[ds.Repeat([counting(state)], rate=10)])
    assert_near(draw(scene, time=[0.3, 0, 0.15], hdr=True)[:, 0, 0, :2], [(4, 0.6), (1, 0), (2, 0.1)])
    with pytest.raises(ds.DiffshadeError, match="at most"):
        draw(scene, time=1e9)


def test_a_persistent_render_texture_carries_over_to_the_next_call():
    state = ds.RenderTexture((2, 2), hdr=True, persistent=True)
    scene = ds.Scene([quad(textured(state))], before=[counting(state)])
    assert [float(draw(scene, hdr=True)[0, 0, 0, 0]) for _ in range(3)] == pytest.approx([1, 2, 3])


def test_a_second_camera_feeds_a_later_draw():
    screen = ds.RenderTexture()
    elsewhere = FRONT.copy(position=(10, 0, -5), target=(10, 0, 0))
    scene = ds.Scene(
        [quad(textured(screen)), quad(textured(NOISE), (10, 0, 0))], before=[ds.Capture(screen, elsewhere)]
    )
    assert_near(draw(scene)[0], NOISE)


def test_a_planar_mirror_shows_the_mirrored_scene_and_nothing_behind_it():
    picture, camera = ds.RenderTexture(), ds.Camera.look_at((1, 2, -4), fov=50)
    mirror = quad(textured(picture, f"tex2D(_MainTex, {SCREEN})"), scale=100, rotation=(90, 0, 0))
    sign, below = quad(showing("float4(i.uv, 0, 1)"), (0, 0.8, 0), 1.5), quad(flat((1, 1, 1, 1)), (0, -1, -1), 1.5)
    scene = ds.Scene(
        [mirror, sign, below], background=CLEAR, before=[ds.Capture(picture, mirror=((0, 0, 0), (0, 1, 0)))]
    )
    twin = sign.copy(position=(0, -0.8, 0), scale=(1.5, -1.5, 1.5))
    assert_near(draw(scene, camera, (16, 24)), draw([sign, twin], camera, (16, 24)), 1e-4)


def test_a_replacement_shader_goes_by_tag_and_keeps_each_objects_values():
    subshaders = (
        f'SubShader {{ Tags {{ "Kind"="{kind}" }} {program(fragment, "", "float4 _Color;")} }}'
        for kind, fragment in (("A", "_Color / 2"), ("B", "_Color / 4"))
    )
    replacement = ds.Shader.parse(f'Shader "Swap" {{ {" ".join(subshaders)} }}')
    objects = [
        quad(flat((0.8,) * 4, tags=f'"Kind"="{kind}"'), (x, 0, 0)) for kind, x in zip("ABC", (-2, 0, 2), strict=True)
    ]
    assert_near(draw(objects, size=(1, 3), replacement=replacement, replacement_tag="Kind")[0, 0, :, 0], (0.4, 0.2, 0))
    assert_near(draw(objects, size=(1, 3), replacement=replacement), 0.4)


def test_a_grab_has_the_size_of_the_picture_under_antialiasing():
    material = ds.Material(
        shader("GrabPass { }", program("_GrabTexture_TexelSize", "", "float4 _GrabTexture_TexelSize;"))
    )
    assert_near(draw([quad(material)], size=4, antialias=2, hdr=True), (0.25, 0.25, 4, 4))


@pytest.mark.parametrize("shadow_distance", [None, 20])
def test_a_plain_read_of_the_shadow_texture_gives_the_light_left_at_that_place_on_the_screen(shadow_distance):
    declarations = "#pragma multi_compile_fwdbase\nsampler2D _ShadowMapTexture;"
    reading = program("tex2Dproj(_ShadowMapTexture, i.screen).r", 'Tags { "LightMode" = "ForwardBase" }', declarations)
    wall = quad(ds.Material(shader(reading, fallback='"Diffuse"')))
    blocker = quad(ds.Material("Diffuse"), (0.5, 2, -2), 1)
    sun = ds.DirectionalLight(rotation=(45, 0, 0), shadows="hard", shadow_resolution=512, shadow_strength=0.75)
    scene = ds.Scene([wall, blocker], [sun], shadow_distance=shadow_distance)
    assert_near(draw(scene, ds.Camera.look_at((0, 0, -5), fov=11), (1, 2))[0, 0, :, 0], (1, 0.25))


@pytest.mark.parametrize(
    ("api", "vertex"),
    [
        ("opengl", ""),
        ("direct3d", ""),
        ("opengl", "o.screen /= o.pos.w;"),
        ("opengl", "o.screen = 0; UNITY_TRANSFER_SHADOW(o, 0)"),
    ],
)
def test_a_screen_position_in_the_shadow_coordinates_gives_the_shadow_there(api, vertex):
    declarations = '#pragma multi_compile_fwdbase\n#include "AutoLight.cginc"\n#define _ShadowCoord screen'
    state = 'Tags { "LightMode" = "ForwardBase" }'
    reading = program("SHADOW_ATTENUATION(i)", state, declarations, vertex)
    wall = quad(ds.Material(shader(reading, fallback='"Diffuse"')))
    blocker = quad(ds.Material("Diffuse"), (0.5, 2.5, -2), 1)
    sun = ds.DirectionalLight(rotation=(45, 0, 0), shadows="hard", shadow_resolution=512, shadow_strength=0.75)
    scene = ds.Scene([wall, blocker], [sun], graphics_api=api)
    assert_near(draw(scene, ds.Camera.look_at((0, 0, -5), fov=22), 2)[0, ..., 0], ((1, 0.25), (1, 1)))
