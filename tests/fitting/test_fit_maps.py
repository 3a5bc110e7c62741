import math

import pytest
import torch

import diffshade as ds
from diffshade.fitting.diagnostics.silhouettes import facing
from diffshade.fitting.parameters.anchors import Anchors
from diffshade.fitting.parameters.maps import filled_in
from diffshade.fitting.parameters.selection import select
from diffshade.fitting.parameters.smoothing import Texels
from diffshade.scene.setting import Setting
from tests.support.fits import SCREEN, SIZE, TIMES, fit_waves, waves

PLAIN = {"backend": "torch", "device": "cpu"}
TEXELS = ds.Parameter("_MainTex", size=4)


def standard(shader="Standard", **values):
    light = ds.DirectionalLight(rotation=(25, 10, 0))
    return ds.Scene([ds.Object(ds.Mesh.quad(), ds.Material(shader, **values))], [light], color_space="linear")


@pytest.mark.parametrize(
    ("shader", "name", "values"),
    [
        ("Standard", "_MetallicGlossMap", {"_Metallic": 0.4, "_Glossiness": 0.3, "_GlossMapScale": 0.8}),
        ("Standard (Specular setup)", "_SpecGlossMap", {"_SpecColor": (0.5, 0.3, 0.1), "_Glossiness": 0.3}),
    ],
)
def test_an_unset_map_starts_at_the_present_look(shader, name, values):
    setting = Setting.of(standard(shader, _Color=(0.6, 0.5, 0.4), **values), SCREEN, 0.0, 1, {})
    unknowns = select([ds.Parameter(name, size=2)], setting)
    mapped = unknowns.apply(setting, unknowns.start()).scene
    assert mapped.materials[0][name] is not None
    torch.testing.assert_close(*(ds.render(scene, SCREEN, 4, **PLAIN) for scene in (setting.scene, mapped)))


def test_normals_stay_unit_and_off_the_horizon():
    black = torch.zeros(4, 4, 3)  # which only a normal that faces away from the light would give
    result = ds.fit(
        standard(),
        SCREEN,
        black,
        [ds.Parameter("_BumpMap", size=2)],
        steps=12,
        **PLAIN,
        solver=ds.Solver(smoothness=0, learning_rate=3),
    )
    normals = 2 * result.values["_BumpMap"][..., :3] - 1
    torch.testing.assert_close(normals.norm(dim=-1), torch.ones(2, 2))
    assert 0.4 < normals[..., 2].min() < 0.6


def test_a_start_that_is_clipped_everywhere_is_left():
    result = fit_waves(waves(gain=0.8), [TEXELS], {"_Gain": 9}, steps=30)
    assert result.values["_MainTex"][..., :3].mean() == pytest.approx(0.8 / 9, abs=0.005)


def test_unseen_texels_follow_their_neighbours():
    data, seen = torch.zeros(4, 16, 1), torch.zeros(4, 16, dtype=torch.bool)
    data[:, :2], data[:, -2:], seen[:, :2], seen[:, -2:] = 0.2, 0.8, True, True
    row = filled_in(data, seen)[1, :, 0]
    assert row[:3].tolist() == pytest.approx([0.2] * 3, abs=0.03) and row[-3] == pytest.approx(0.8, abs=0.03)
    assert (row.diff() > -1e-6).all()


def test_a_painted_texture_keeps_what_no_view_saw():
    painted, mask = torch.rand(*SIZE, 3, generator=torch.Generator().manual_seed(0)), torch.ones(SIZE)
    mask[:, 24:] = 0
    start = {"_MainTex": ds.Texture(painted, filter="point", mipmaps=False)}
    result = fit_waves(waves(gain=0.5), "_MainTex", start, weights=mask, steps=8)
    assert result.values["_MainTex"][:, 24:].equal(painted[:, 24:])
    assert result.loss < result.initial_loss


def test_a_regularizer_is_added_to_the_loss():
    # The least of m (t - 0.8)^2 + m t^2 is at t = 0.4.
    weight = waves().square().mean()
    result = fit_waves(
        waves(gain=0.8),
        [ds.Parameter("_MainTex", size=1)],
        regularizer=lambda maps: weight * maps["_MainTex"][..., :3].square().mean(),
        steps=50,
    )
    assert result.values["_MainTex"][0, 0, :3].tolist() == pytest.approx([0.4] * 3, abs=0.01)
    assert result.loss == pytest.approx(0.4**2 * weight.item(), rel=0.05)
    with pytest.raises(ds.DiffshadeError, match="regularizer"):
        fit_waves(waves(), "_Gain", regularizer=torch.sum)


def test_an_environment_has_no_upper_bound():
    scene = standard().copy(lights=[ds.EnvironmentLight(torch.full((4, 8, 3), 0.5))])
    (panorama,) = select("light.texture", Setting.of(scene, SCREEN, 0.0, 1, {})).dense
    assert (panorama.low, panorama.high, panorama.prior.is_logarithmic) == (0, float("inf"), True)


def test_maps_are_fitted_again_if_structure_is_left_and_that_fit_can_be_resumed(monkeypatch):
    monkeypatch.setattr("diffshade.fitting.solvers.adam.USUAL_STEPS", 12)
    monkeypatch.setattr("diffshade.fitting.solvers.strategy._RESTARTS", 0)
    references, states = waves(gain=0.6, depth=0.5), []
    options = {"params": [TEXELS], "antialias": 2}  # so that most steps are on drafts
    whole = fit_waves(references, **options, callback=lambda progress: states.append(progress.state()))
    resumed = fit_waves(references, **options, resume=states[-4])
    stopped = fit_waves(references, **options, resume=states[-4], callback=lambda progress: True)
    assert whole.steps == 24 and resumed.values["_MainTex"].equal(whole.values["_MainTex"])
    assert stopped.loss == whole.loss_history[12]
    rendered = ds.render(whole.scene, SCREEN, SIZE, TIMES, **whole.rendering)[..., :3]
    assert whole.loss == pytest.approx((rendered - references).square().mean().item(), rel=1e-3)


def test_a_finish_may_change_where_the_colour_does():
    step = (torch.arange(8) >= 4).float().expand(8, 8)[..., None]
    free, guided = (Texels(step).roughness_gradient(step, math.inf, guide) for guide in (None, step))
    assert free[0, 3:5, 0].tolist() == [-1, 1] and 0 < guided[0, 4, 0] < 0.1


def test_the_weight_of_a_pixel_follows_the_cosine_of_its_view():
    ball = ds.Scene([ds.Object(ds.Mesh.sphere(), ds.Material("Unlit/Color"), scale=0.8)])
    cosines = facing(ball, SCREEN, (20, 20), 0.0, torch.device("cpu"))[10]
    x = (torch.arange(10, 17) + 0.75) / 20 - 0.5  # the outer samples of the pixels right of the middle
    torch.testing.assert_close(cosines[10:17], (1 - (x**2 + 0.0375**2) / 0.4**2).sqrt(), atol=0.02, rtol=0)
    assert cosines[18:].tolist() == [0, 1]


def test_a_free_light_is_drawn_back_to_its_tint_and_a_metalness_leaves_its_bound():
    scene = standard().copy(lights=[ds.EnvironmentLight(grey := torch.full((4, 8, 3), 0.5))])
    setting = Setting.of(scene, SCREEN, 0.0, 1, {})
    anchors = Anchors.of(select(["light.texture", "_Color.r", "_Glossiness", "_Metallic"], setting))
    red, green, _ = anchors.light_slope(grey * torch.tensor([1.5, 1, 1]), grey).sum(dim=(0, 1))
    assert red > 0 > green and anchors.start().x.tolist() == [1, 0.5, 0.5]
    assert Anchors.of(select("light.texture", setting)) is None


def test_soft_edges_are_told_by_the_outline_where_a_map_hides_them():
    def card(texels):
        material = ds.Material("Unlit/Texture", _MainTex=ds.Texture(texels, mipmaps=False))
        return ds.Scene([ds.Object(ds.Mesh.quad(), material, rotation=(0, 0, 20), scale=0.7)], background=(0.1,) * 3)

    texels = torch.rand(16, 16, 3, generator=torch.Generator().manual_seed(0))
    references = ds.render(card(texels), SCREEN, 24, antialias=2, **PLAIN)[..., :3]
    result = ds.fit(card(torch.full((16, 16, 3), 0.5)), SCREEN, references, "_MainTex", steps=40, **PLAIN)
    assert result.rendering.get("antialias") == 2
