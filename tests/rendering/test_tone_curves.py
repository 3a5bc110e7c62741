"""Edges that a later layer, a copy or a resolve stands between and the curve that finishes the picture."""

import pytest
import torch

import diffshade as ds
from tests.support.edge_scenes import BLENDED, QUAD, thing

FRONT = ds.Camera.orthographic(eye=(0, 0, -2), size=1)  # sees 4 square units
COPY = ds.Shader.parse("""Shader "Copy" { SubShader { Tags { "Queue" = "Transparent" } GrabPass {} Pass { CGPROGRAM
    #pragma vertex vert_img
    #pragma fragment frag
    #include "UnityCG.cginc"
    sampler2D _GrabTexture;
    float4 frag(v2f_img i) : SV_Target { return 0.8 * tex2D(_GrabTexture, i.pos.xy / _ScreenParams.xy); }
    ENDCG } } }""")
PANE = {"position": (0, 0, -1), "scale": 3}
COVERS = {
    "nothing": lambda: [],
    "veil": lambda: [thing(QUAD, "return float4(0.6, 0.6, 0.6, 0.3);", BLENDED, **PANE)],
    "refraction": lambda: [ds.Object(QUAD, ds.Material(COPY), **PANE)],
    "stripes": lambda: [thing(QUAD, "return float4(4 * step(0.5, frac(uv.xxx * 17)), 1);", BLENDED, **PANE)],
}
ACES = {"tone_mapping": "aces"}


def picture(side, state, cover, volume, antialias=1):
    square = thing(QUAD, "return float4(8, 1, 0.1, 1);", state, scale=(side, side, 1), rotation=(0, 0, 21))
    scene = ds.Scene([square, *COVERS[cover]()], background=(0.15, 0.2, 0.25), color_space="linear", volume=volume)
    return ds.render(scene, FRONT, 48, antialias=antialias, backend="torch", rasterizer="builtin")[0, ..., :2].cpu()


@pytest.mark.parametrize(
    ("state", "cover", "volume", "antialias"),
    [(BLENDED, "veil", None, 1), (BLENDED, "veil", ACES, 1), ("", "nothing", ACES, 2), ("", "refraction", ACES, 1)],
)
def test_a_square_gains_its_area_in_the_colours_that_end_up_on_its_sides(state, cover, volume, antialias):
    side = torch.tensor(1.0, requires_grad=True)
    image = picture(side, state, cover, volume, antialias)
    found = [float(torch.autograd.grad(image[..., c].mean(), side, retain_graph=True)[0]) for c in range(2)]
    step = (image[24, 24] - image[0, 0]).detach()
    assert found == pytest.approx((step * 2 / 4).tolist(), rel=0.04)  # of step * side^2 / 4


def test_a_hidden_edge_does_not_move_those_of_the_layer_over_it():
    _, change = torch.func.jvp(
        lambda side: picture(side, BLENDED, "stripes", None), (torch.ones(()),), (torch.ones(()),)
    )
    assert change.abs().max() < 1e-4
