import pytest
import torch

import diffshade as ds
from tests.support.fits import SCREEN, eight_bit, fit_waves, waves

PLAIN = {"backend": "torch", "device": "cpu"}
LOCAL = {"solver": ds.Solver(starts=1)}


def test_an_exact_fit_is_good_without_a_look_at_the_pictures(monkeypatch):
    monkeypatch.delattr("diffshade.fitting.objective.objective.Objective.images")
    result = fit_waves(waves(gain=0.6), "_Gain")
    assert (result.verdict, result.advice, result.errors_withheld) == ("good", [], None)


def test_noise_is_no_fault():
    noise = 0.02 * torch.randn(waves().shape, generator=torch.Generator().manual_seed(0))
    assert fit_waves(waves(gain=0.6) + noise, "_Gain").verdict == "good"


@pytest.mark.parametrize(
    ("references", "words"),
    [
        (waves(gain=1.3), "brighter by a factor of 1.30"),
        (waves() * torch.tensor([0.7, 1, 1.3, 1])[:, None, None, None], "exposure with per_view=True"),
        (waves() ** (1 / 2.2), "colour space"),
        (waves(frequency=5.6, depth=0.2), "_Frequency"),
        (waves(flip=True), "upside down"),
        (waves() * 2 - 1, "from -1 to 1"),
        (waves() + 0.03 * (-1) ** torch.arange(32)[:, None] * torch.tensor([1, 0, -1]), "finest detail"),
    ],
)
def test_the_advice_names_the_cause(references, words):
    result = fit_waves(references, {"_Depth": (0.19, 0.21)}, antialias=1, **LOCAL)
    assert result.verdict != "good"
    assert words in result.advice[0]


@pytest.mark.parametrize(("inset", "background", "words"), [(7, 0.0, "outline"), (4, 0.2, "about (0.20, 0.20, 0.20)")])
def test_a_wrong_outline_or_background(inset, background, words):
    references = torch.full((16, 16, 3), background)
    references[4:12, inset:12] = 0.9
    scene = ds.Scene([ds.Object(ds.Mesh.quad(), ds.Material("Unlit/Color"), scale=0.5)])
    result = ds.fit(scene, SCREEN, references, "_Color.rgb", **PLAIN)
    assert result.verdict == "poor" and words in result.advice[0]
    assert result.errors_withheld and result.errors["_Color"][:3].isinf().all()


def test_error_bars_hold_the_truth_under_a_wrong_model():
    result = fit_waves(eight_bit(waves(gain=0.6, depth=0.35, frequency=4)), "_Gain", antialias=1, **LOCAL)
    miss = abs(result.values["_Gain"] - 0.6)
    assert result.verdict == "approximate"
    assert 0.003 < miss < 2 * result.errors["_Gain"] < 0.15


def test_a_held_out_view_gets_its_own_exposure():
    result = fit_waves(waves(gain=0.6), [ds.Parameter("_Gain", per_view=True)], held_out=[2])
    assert result.held_out_loss < 1e-10 and not result.undetermined
    assert result.values["_Gain"].tolist() == pytest.approx([0.6] * 4, abs=1e-4)


@pytest.mark.parametrize("offset", [-1, 1])
def test_a_loss_need_not_end_at_zero(offset):
    result = fit_waves(waves(gain=0.6), "_Gain", loss=lambda a, b: (a - b).square().mean() + offset, **LOCAL)
    assert result.values["_Gain"] == pytest.approx(0.6, abs=3e-3)
    assert result.loss == pytest.approx(offset, abs=1e-5)


def test_a_state_resumed_in_a_changed_scene_reports_that_scene():
    states = []
    fit_waves(waves(gain=0.6), "_Gain", callback=lambda progress: states.append(progress.state()))
    result = fit_waves(waves(gain=0.6), "_Gain", {"_Color": (0.5, 0.5, 0.5)}, resume=states[-1])
    assert result.values["_Gain"] == pytest.approx(1.2, abs=1e-4)


def test_a_loop_count_is_fitted_by_default():
    shader = ds.Shader.parse("""
    Shader "Halving" { Properties { _Count ("", Range(1, 6)) = 1 } SubShader { Pass { CGPROGRAM
        #pragma vertex vert_img
        #pragma fragment frag
        #include "UnityCG.cginc"
        float _Count;
        float4 frag(v2f_img i) : SV_Target { float x = 1; for (int k = 0; k < _Count; k++) x /= 2; return x; }
    ENDCG } } }""")
    result = ds.fit(ds.Scene(post=[ds.Blit(ds.Material(shader))]), None, torch.full((2, 2, 3), 1 / 16), **PLAIN)
    assert result.values["_Count"] == 4 and not result.undetermined


def test_the_shader_is_not_blamed_for_what_a_network_has_yet_to_learn():
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3))
    shader = ds.PythonShader(lambda uv: layers(uv))
    scene = ds.Scene([ds.Object(ds.Mesh.quad(), ds.Material(shader))])
    with torch.no_grad():
        scene.objects[0].material["weights"] = 5 * shader.weights()
        references = ds.render(scene, SCREEN, 12, hdr=True, **PLAIN)[..., :3]
    scene.objects[0].material["weights"] = None
    result = ds.fit(scene, SCREEN, references, "weights", hdr=True, steps=60, **PLAIN)
    assert result.verdict != "good" and not result.converged
    assert "steps=400" in result.advice[-1] and not any("shader" in sentence for sentence in result.advice)


@pytest.mark.parametrize("rounded", [False, True])
def test_a_value_that_ends_at_a_clamp_is_known_from_one_side_only(rounded):
    scene = ds.Scene([ds.Object(ds.Mesh.quad(), ds.Material("Unlit/Color", _Color=(1, 0.5, 0.5)))])
    references = torch.tensor([1.0, 0.3, 0.7]).expand(8, 8, 3)
    result = ds.fit(scene, SCREEN, eight_bit(references) if rounded else references, {"_Color.rgb": (0, 4)}, **PLAIN)
    assert result.reasons == {"_Color.r": "saturated: a greater value gives the same picture"}
    assert result.errors["_Color"][1:3].max() < 0.01


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda pictures: pictures[[0, 1, 3, 2]], "camera 2 sees picture 3"),
        (lambda pictures: pictures.flip(-1), "red and blue"),
        (lambda pictures: pictures.mean(-1, keepdim=True), "grey"),
    ],
)
def test_a_slip_in_the_references_is_named(slip, words):
    references, start = slip(waves((1, 0.6, 0.2), depth=0.9, speed=5)), {"_Color": (1, 0.6, 0.2), "_Speed": 5}
    assert words in fit_waves(references, {"_Depth": (0.89, 0.91)}, start, antialias=1, **LOCAL).advice[0]


def test_a_keyword_without_a_toggle_is_named():
    shader = ds.Shader.parse("""
    Shader "Rings" { Properties { _Grey ("", Range(0, 1)) = 0.4 } SubShader { Pass { CGPROGRAM
        #pragma vertex vert_img
        #pragma fragment frag
        #pragma shader_feature _RINGS_ON
        #include "UnityCG.cginc"
        float _Grey;
        float4 frag(v2f_img i) : SV_Target { return _Grey; }
    ENDCG } } }""")
    scene = ds.Scene(post=[ds.Blit(ds.Material(shader))])
    result = ds.fit(scene, None, waves(depth=0.9)[:1], **LOCAL, **PLAIN)
    assert "free a keyword (_RINGS_ON)" in result.advice[-1]
