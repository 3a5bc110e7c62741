import pytest
import torch

import diffshade as ds
from diffshade.fitting.diagnostics.residuals import residual_statistics
from diffshade.fitting.objective.pictures import Pictures, shrink
from tests.support.fits import eight_bit, fit_waves, waves

DISC = ds.Shader.parse("""
Shader "Disc" {
    Properties { _Radius ("", Range(0, 0.5)) = 0.1  _Glow ("", Range(0, 1)) = 1 }
    SubShader { Pass {
        CGPROGRAM
        #pragma vertex vert_img
        #pragma fragment frag
        #include "UnityCG.cginc"
        float _Radius, _Glow;
        float4 frag(v2f_img i) : SV_Target { clip(_Radius - length(i.uv - float2(0.47, 0.52))); return _Glow; }
        ENDCG
    } }
}""")


def fit_disc(samples, **options):
    """To a disc of radius 0.37 and brightness 0.6, drawn with this many samples along each side of a pixel."""
    axis = (torch.arange(32 * samples) + 0.5) / (32 * samples)
    inside = torch.hypot(axis - 0.47, axis[:, None] - 0.48) < 0.37
    references = eight_bit(shrink(0.6 * inside[None, :, :, None], (32, 32)))
    scene = ds.Scene([ds.Object(ds.Mesh.quad(), ds.Material(DISC))])
    return ds.fit(scene, ds.Camera.orthographic((0, 0, -1), size=0.5), references, backend="torch", **options)


def test_a_clip_threshold_is_fitted_to_the_last_pixel_without_a_search():
    result = fit_disc(1, solver=ds.Solver(starts=1))
    assert result.loss < 1e-9
    assert result.values["_Radius"] == pytest.approx(0.37, abs=2e-3)
    assert result.undetermined == [] and "antialias" not in result.rendering


def test_soft_edges_turn_on_antialiasing():
    result = fit_disc(4)
    assert result.rendering["antialias"] == 4
    assert [result.values["_Radius"], result.values["_Glow"]] == pytest.approx([0.37, 0.6], abs=1e-3)


def test_stripes_of_four_pixels_are_not_taken_for_noise():
    ramp = torch.linspace(0, 1, 64).expand(1, 64, 3, 64).mT
    stripes = 0.03 * torch.tensor([1.0, 1, -1, -1]).repeat(16)[:, None]
    noise = 0.03 * torch.randn(ramp.shape, generator=torch.Generator().manual_seed(0))
    verdicts = [
        residual_statistics([(ramp, Pictures(ramp + error, None))], False).is_noise for error in (noise, stripes)
    ]
    assert verdicts == [True, False]


def test_a_few_pixels_that_nothing_can_match_do_not_bend_the_values():
    references = waves(gain=0.6)
    references[:, 3, 4:12] = 1
    result = fit_waves(eight_bit(references), "_Gain", solver=ds.Solver(starts=1), antialias=1)
    least_squares = (references * waves()).sum() / waves().square().sum()
    assert abs(result.values["_Gain"] - 0.6) < 0.2 * (least_squares - 0.6)
    assert result.loss == pytest.approx((waves(gain=0.6) - references).square().mean().item(), rel=0.01)


def test_an_image_effect_is_fitted_to_a_screenshot_that_was_scaled_down():
    axis = (torch.arange(64) + 0.5) / 64
    inside = torch.hypot(axis - 0.47, axis[:, None] - 0.48) < 0.37
    references = shrink(0.6 * inside[None, :, :, None], (16, 16))
    scene = ds.Scene(post=[ds.Blit(ds.Material(DISC, _Radius=0.37))])
    result = ds.fit(scene, None, references, "_Glow", backend="torch")
    assert result.rendering["render_scale"] == 4 and result.values["_Glow"] == pytest.approx(0.6, abs=1e-4)


def test_soft_edges_are_found_though_a_colour_has_bent_to_imitate_them():
    shader = ds.Shader.parse("""
    Shader "Hatching" { Properties { _Ink ("", Range(0, 1)) = 0.2 _Paper ("", Range(0, 1)) = 0.7 } SubShader { Pass { CGPROGRAM
        #pragma vertex vert_img
        #pragma fragment frag
        #include "UnityCG.cginc"
        float _Ink, _Paper;
        float4 frag(v2f_img i) : SV_Target { return frac(2 * i.uv.x + 0.3 * i.uv.y) < 0.04 ? _Ink : _Paper; }
    ENDCG } } }""")

    def sheet(**values):
        return ds.Scene([ds.Object(ds.Mesh.quad(), ds.Material(shader, **values))])

    camera, plain, stages = ds.Camera.orthographic((0, 0, -1), size=0.5), {"backend": "torch", "device": "cpu"}, set()
    references = ds.render(sheet(_Ink=0.0, _Paper=1.0), camera, 24, antialias=3, **plain)[..., :3]
    result = ds.fit(sheet(), camera, references, callback=lambda progress: stages.add(progress.stage), **plain)
    assert result.rendering["antialias"] == 3 and result.values["_Ink"] < 1e-3 and "searching" not in stages
