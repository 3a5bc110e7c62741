"""Derivatives of the outlines of overlapping blended layers, and of casters in shadow maps, against their areas."""

import math

import pytest
import torch

import diffshade as ds
from tests.support.edge_scenes import BLENDED, CUBE, QUAD, SPHERE, thing
from tests.support.shaders import shader_of

FRONT = ds.Camera.orthographic(eye=(0, 0, -2), target=(0, 0, 0), size=1)  # sees 4 square units
ADDED = "ZWrite Off Blend One One"
LAMP = ds.PointLight(position=(0, 4, 0), range=1000, shadows="hard", shadow_resolution=128)


def slopes(picture, value):
    """Of the mean red, in reverse and in forward mode."""
    p = torch.tensor(value, requires_grad=True)
    reverse = torch.autograd.grad(picture(p)[..., 0].mean(), p)[0]
    forward = torch.func.jvp(lambda p: picture(p)[..., 0].mean().cpu(), (p.detach(),), (torch.ones(()),))[1]
    return [float(reverse), float(forward)]


def test_shells_that_end_within_one_pixel_each_move_at_their_own_speed(setup):
    """Square k has the side p * s_k, and from outside inwards each takes 0.3 of the way to white that is left."""
    sides = torch.linspace(1.2, 1.05, 8)
    mesh = ds.Mesh(
        torch.cat([QUAD.vertices * side for side in sides]), torch.cat([QUAD.triangles + 4 * k for k in range(8)])
    )

    def picture(p):
        shells = thing(mesh, "return float4(1, 1, 1, 0.3);", BLENDED, scale=(p, p, 1), rotation=(0, 0, 21))
        return ds.render(ds.Scene([shells]), FRONT, 48, **setup)

    expected = sum(0.3 * 0.7**k * 2 * float(side) ** 2 / 4 for k, side in enumerate(sides))
    assert slopes(picture, 1.0) == pytest.approx([expected] * 2, rel=0.015)


@pytest.mark.parametrize("moving", ["front", "back"])
def test_a_hidden_layer_has_an_outline_where_it_juts_out_by_less_than_a_pixel(moving):
    """Over black, the front square shows as 0.2 and the back one, which is a quarter of a pixel wider, as 0.6."""

    def picture(p):
        front, back = (p, 1.02) if moving == "front" else (1.0, p * 1.02)
        vertices = torch.cat([QUAD.vertices * front, QUAD.vertices * back + torch.tensor([0, 0, 0.1])])
        colors = torch.tensor([0.25, 0.75]).repeat_interleave(4)[:, None].expand(-1, 4)
        mesh = ds.Mesh(vertices, torch.cat([QUAD.triangles, QUAD.triangles + 4]), colors=colors)
        pair = thing(mesh, "return float4(color.rgb, 0.8);", "Blend SrcAlpha OneMinusSrcAlpha", rotation=(0, 0, 21))
        return ds.render(ds.Scene([pair]), FRONT, 48, backend="torch")

    expected = (0.2 - 0.6) * 2 / 4 if moving == "front" else 0.6 * 2 * 1.02**2 / 4
    assert slopes(picture, 1.0) == pytest.approx([expected] * 2, rel=0.02)


def test_a_batch_of_strips_whose_edges_meet_gains_light_as_they_widen():
    """One strip ends and the next begins between the same two pixels, which are then alike."""

    def picture(p):
        places = [(0.8 * (k - 4.5) * 0.1, 0.6 * (k - 4.5) * 0.1, 0) for k in range(10)]
        pose = {"scale": (p, 1, 1), "rotation": (0, 0, math.degrees(math.atan2(0.6, 0.8)))}
        strips = [thing(QUAD, "return 0.25;", ADDED, position=place, **pose) for place in places]
        return ds.render(ds.Scene(strips), FRONT, 64, backend="torch")

    assert slopes(picture, 0.097) == pytest.approx([10 * 0.25 / 4] * 2, rel=0.02)


@pytest.mark.parametrize("state", ["", BLENDED])
def test_a_strip_thinner_than_a_pixel_gains_its_area_as_it_widens(state):
    def picture(p):
        strip = thing(QUAD, "return 1;", state, position=(0.013, 0, 0), scale=(p, 1.6, 1), rotation=(0, 0, 27))
        return ds.render(ds.Scene([strip]), FRONT, 128, backend="torch")

    # It is 0.3 pixels wide, so only some 50 centres lie on it.
    assert slopes(picture, 0.3 / 64) == pytest.approx([1.6 / 4] * 2, rel=0.08)


def shadow_area(mesh, position=(0, 2, 0), lamp=LAMP, **pose):
    """A point light 4 above the ground, and an unseen caster halfway: white is the share that lies in its shadow."""
    shader = ds.Shader.parse("""Shader "Shadow" { SubShader { CGPROGRAM
        #pragma surface surf Shadow fullforwardshadows noambient
        struct Input { float3 worldPos; };
        half4 LightingShadow(SurfaceOutput s, half3 to, half attenuation) { return _LightColor0 * attenuation; }
        void surf(Input IN, inout SurfaceOutput o) {}
        ENDCG } Fallback "Diffuse" }""")
    caster = ds.Object(mesh, ds.Material("Standard"), position, cast_shadows="shadows_only", **pose)
    ground = ds.Object(ds.Mesh.plane(1), ds.Material(shader), cast_shadows="off")
    above = ds.Camera.orthographic(eye=(0, 1, 0), target=(0, 0, 0), up=(0, 0, 1), size=2)
    return 1 - ds.render(ds.Scene([ground, caster], [lamp]), above, 64, backend="torch")


def test_the_shadow_of_a_spinning_ball_stands_still():
    turn = torch.tensor(0.0)
    _, change = torch.func.jvp(lambda p: shadow_area(SPHERE, rotation=(0, 0, p)), (turn,), (torch.tensor(57.3),))
    # Were the shadow to move with the point nearest the light, this would be 2 * 2.06 * 1.33 of 16 square units.
    assert float(change[..., 0].abs().mean()) < 0.34 * 0.1


def test_the_shadow_of_a_turning_box_follows_the_edge_behind_its_steep_side():
    """Seen from the light, a side is less than a texel wide. The outline is the one of the projected corners."""

    def exact(degrees):
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        corners = [(x * cosine - y * sine, x * sine + y * cosine) for x in (-0.3, 0.3) for y in (-0.3, 0.3)]
        return max(4 * x / (2 - y) for x, y in corners)

    def right_end(p):
        return shadow_area(CUBE, rotation=(0, 0, p), scale=0.6)[:, 30:34, 32:]

    expected = (exact(11.01) - exact(10.99)) / 0.02 / 2
    assert slopes(right_end, 11.0) == pytest.approx([expected] * 2, rel=0.03)


def test_the_foot_of_a_shadow_stays_where_a_wall_rises_out_of_the_ground():
    """The wall stands at x = 1, so the light casts its top edge, at the height h, to 4 / (4 - h)."""

    def across(h):
        return shadow_area(CUBE, (1.01, h - 1, 0), scale=(0.02, 2, 1))[:, 30:34]

    assert slopes(across, 1.5) == pytest.approx([1.02 * 4 / 2.5**2 / 4] * 2, rel=0.05)


def test_a_receiver_that_the_light_sees_edge_on_has_no_spikes():
    """A pixel is 1/16 wide, so an edge that moves as fast as the ball changes it by 16 at most."""
    sun = ds.DirectionalLight(rotation=(0.002, 30, 0), shadows="hard", shadow_resolution=128)

    def picture(height):
        return shadow_area(SPHERE, (0, height, 0), sun)

    _, change = torch.func.jvp(picture, (torch.tensor(0.3),), (torch.ones(()),))
    assert change.abs().max() < 32


def test_an_image_effect_with_a_curve_in_two_pieces_moves_edges_once():
    """The pieces meet, and the curve is nearly the identity. A square of side p covers p^2 of the 4 square units."""
    curve = shader_of("float c = tex2D(_MainTex, uv).r; return c > 0.5 ? c * 1.02 - 0.01 : c;")

    def picture(p):
        square = thing(QUAD, "return 0.9;", scale=(p, p, 1), rotation=(0, 0, 21))
        return ds.render(ds.Scene([square], post=[ds.Material(curve)]), FRONT, 48, backend="torch")

    assert slopes(picture, 1.0) == pytest.approx([0.908 * 2 / 4] * 2, rel=0.02)


@pytest.mark.parametrize(("kind", "width"), [("hard", 0.016), ("soft", 0.07)])
def test_the_shadow_of_a_thin_strip_gains_its_area_as_it_widens(kind, width):
    """A texel of the map is 0.031 wide at the caster, whose shadow has four times its area."""

    def picture(p):
        return shadow_area(QUAD, (0.013, 2, 0), LAMP.copy(shadows=kind), rotation=(90, 27, 0), scale=(p, 1.6, 1))

    assert slopes(picture, width) == pytest.approx([4 * 1.6 / 16] * 2, rel=0.08)
