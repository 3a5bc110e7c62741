"""Derivatives of the shadows of many thin casters, against their areas."""

import pytest
import torch

import diffshade as ds
from tests.support.edge_scenes import QUAD

SHADOW = ds.Shader.parse("""Shader "Shadow" { SubShader { CGPROGRAM
    #pragma surface surf Shadow fullforwardshadows noambient
    struct Input { float3 worldPos; };
    half4 LightingShadow(SurfaceOutput s, half3 to, half attenuation) { return _LightColor0 * attenuation; }
    void surf(Input IN, inout SurfaceOutput o) {}
    ENDCG } Fallback "Diffuse" }""")
ABOVE = ds.Camera.orthographic(eye=(0, 1, 0), target=(0, 0, 0), up=(0, 0, 1), size=1)  # sees 4 square units
SUN = ds.DirectionalLight(
    rotation=(90, 0, 0), color=(1, 1, 1), shadows="soft", shadow_resolution=256, shadow_normal_bias=0.0
)
COUNT, PITCH, LENGTH = 12, 0.1, 1.2
MIDDLES = (torch.arange(COUNT) - 5.5) * PITCH


def strips(middles, width, height=2.0):
    """The corners [4 N, 3] of level strips side by side."""
    x = middles[:, None] + QUAD.vertices[:, 0] * width
    z = QUAD.vertices[:, 1].expand_as(x) * LENGTH
    return torch.stack([x, torch.full_like(x, height), z], dim=-1).flatten(0, 1)


def shadow_area(corners, sun, **options):
    """Of quads that are unseen but for their shadows. Their edges run aslant of both pixels and texels."""
    triangles = torch.cat([QUAD.triangles + first for first in range(0, len(corners), 4)])
    mesh = ds.Mesh(corners, triangles, normals=torch.tensor([0.0, 1, 0]).repeat(len(corners), 1))
    casters = ds.Object(mesh, ds.Material("Standard"), rotation=(0, 33, 0), cast_shadows="shadows_only")
    ground = ds.Object(ds.Mesh.plane(1), ds.Material(SHADOW), cast_shadows="off")
    return 4 * (1 - ds.render(ds.Scene([ground, casters], [sun]), ABOVE, 64, **options)[..., 0].mean().cpu())


def slope(corners_at, sun=SUN):
    p = torch.tensor(0.0, requires_grad=True)
    return float(torch.autograd.grad(shadow_area(corners_at(p), sun), p)[0])


@pytest.mark.parametrize("resolution", [256, 1024])
@pytest.mark.parametrize("width", [0.012, 0.06, 0.08])
def test_the_shadows_of_close_strips_gain_their_area_as_they_widen(width, resolution):
    """A pixel is 0.031 wide. In the coarser map several edges lie under one filter, and in the finer within a pixel."""
    found = slope(lambda p: strips(MIDDLES, width + p), SUN.copy(shadow_resolution=resolution))
    assert found == pytest.approx(COUNT * LENGTH, rel=0.05)


def test_strips_that_slide_out_from_over_others_each_move_their_own_edge():
    def corners(p):
        return torch.cat([strips(MIDDLES, 0.04), strips(MIDDLES + 0.03 + p, 0.04, height=2.2)])

    assert slope(corners) == pytest.approx(COUNT * LENGTH, rel=0.03)


def test_strips_that_pass_between_others_cast_as_much_shadow():
    found = slope(lambda p: strips(MIDDLES + torch.arange(COUNT) % 2 * p, 0.06))
    assert found == pytest.approx(0, abs=0.02 * COUNT * LENGTH)


def test_the_two_sides_of_a_slit_close_in_under_one_filter():
    assert slope(lambda p: strips(torch.tensor([-0.3, 0.3]), 0.57 + p)) == pytest.approx(2 * LENGTH, rel=0.05)


def test_ramps_that_rise_out_of_the_ground_cast_more_shadow_from_their_feet():
    """Each climbs by 0.5 for each unit of its length. From above, its outline stands still."""

    def corners(p):
        level = strips(MIDDLES, 0.06, height=0.0)
        return level + (level[:, 2:] * 0.5 + p) * torch.tensor([0.0, 1, 0])

    assert slope(corners) == pytest.approx(COUNT * 0.06 / 0.5, rel=0.1)


def test_a_crowd_under_a_point_light_gains_its_area_in_forward_mode():
    """The strips lie halfway to the light, so their shadows have four times their area."""
    lamp = ds.PointLight(position=(0, 4, 0), range=1000, shadows="hard", shadow_resolution=256)

    def area(p):
        return shadow_area(strips(MIDDLES, 0.05 + p, height=4.0) / 2, lamp, backend="torch")

    _, found = torch.func.jvp(area, (torch.tensor(0.0),), (torch.ones(()),))
    assert float(found) == pytest.approx(COUNT * LENGTH, rel=0.05)
