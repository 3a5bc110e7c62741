"""The fused, cached objective against a plain render with torch's own loss and finite differences."""

import gc
import weakref

import pytest
import torch

import diffshade as ds
from diffshade import pipeline
from diffshade.compiler.backends import get_backend
from diffshade.fitting.objective import programs
from diffshade.fitting.objective.losses import Residuals
from diffshade.fitting.objective.objective import Objective
from diffshade.runtime.schedule import Schedule

SOURCE = """
Shader "Test/Glow" {
    Properties { _MainTex("", 2D) = "white" {} _Color("", Color) = (1, 1, 1, 1) _Power("", Float) = 2 _Idle("", Float) = 0 }
    SubShader { Pass {
        BLEND
        CGPROGRAM
        #pragma vertex vert
        #pragma fragment frag
        #include "UnityCG.cginc"
        sampler2D _MainTex; float4 _Color; float _Power, _Idle;
        struct v2f { float4 pos : SV_POSITION; float2 uv : TEXCOORD0; float3 n : TEXCOORD1; };
        v2f vert(appdata_base v) {
            v2f o; o.pos = UnityObjectToClipPos(v.vertex); o.uv = v.texcoord.xy * _Color.a; o.n = v.normal; return o;
        }
        float4 frag(v2f i) : SV_Target {
            float glow = pow(saturate(-normalize(i.n).z), _Power);
            return float4(tex2D(_MainTex, i.uv).rgb * _Color.rgb * glow, 0.6);
        }
        ENDCG
    } }
}
"""
SHADERS = {
    "opaque": ds.Shader.parse(SOURCE.replace("BLEND", "")),
    "blended": ds.Shader.parse(SOURCE.replace("BLEND", "Cull Off ZWrite Off Blend SrcAlpha OneMinusSrcAlpha")),
}
CAMERAS = [ds.Camera.look_at(eye=eye, target=(0, 0, 0), fov=40) for eye in [(0.1, 0.2, -2), (1, 0.5, -1.5)]]
SIZE = (14, 18)
X = torch.tensor([[0.9, 0.5, 0.7, 0.8, 2.5, 0.0], [0.3, 0.6, 0.2, 0.9, 1.5, 1.0]])
RANDOM = torch.Generator().manual_seed(0)
TEXTURE = torch.rand(4, 4, 3, generator=RANDOM)
REFERENCES, WEIGHTS = torch.rand(2, *SIZE, 3, generator=RANDOM), torch.rand(2, *SIZE, 1, generator=RANDOM)


def scene_of(kind, color, power, idle, texture):
    material = ds.Material(SHADERS[kind], _Color=color, _Power=power, _Idle=idle, _MainTex=texture)
    return ds.Scene([ds.Object(ds.Mesh.sphere(), material)], color_space="linear" if kind == "blended" else "gamma")


def residuals(kind, x, texture, setup):
    scene = scene_of(kind, x[:4], x[4], x[5], texture)
    images = ds.render(scene, CAMERAS, SIZE, **setup | {"backend": "torch"}, dtype=torch.float64).cpu()
    return ((images[..., :3] - REFERENCES) * (WEIGHTS / (3 * WEIGHTS.sum())).sqrt()).reshape(-1)


def objective_of(kind, setup, texture, starts):
    scalars = [value.clone().requires_grad_() for value in (X[0, :4], X[0, 4], X[0, 5])]
    recording = pipeline.record(scene_of(kind, *scalars, texture), CAMERAS * starts, SIZE, **setup)
    dense = [texture] if texture.requires_grad else []
    return Objective(recording, scalars, REFERENCES, Residuals(), dense, WEIGHTS, starts)


def close(actual, expected):
    torch.testing.assert_close(
        *(torch.as_tensor(numbers).cpu().double() for numbers in (actual, expected)), rtol=2e-3, atol=2e-6
    )


@pytest.mark.parametrize("kind", SHADERS)
def test_loss_gradient_and_normal_equations_of_two_starts(kind, setup):
    objective = objective_of(kind, setup, TEXTURE, starts=2)
    r = torch.stack([residuals(kind, x.double(), TEXTURE, setup) for x in X])
    steps = torch.eye(6, dtype=torch.float64) * 1e-6
    moved = torch.stack([torch.stack([residuals(kind, x + step, TEXTURE, setup) for step in steps]) for x in X])
    jacobian = (moved - r[:, None]) / 1e-6
    assert objective.used.tolist() == [True] * 5 + [False]
    for x in (X.flip(0), X * 0.5, X * 0.7, X * 0.9, X):  # often enough for a CUDA graph to take over
        loss, products = objective.loss(x), objective.normal_equations(x)
        also_loss, gradient, _ = objective.gradient(x)
    for found in (loss, also_loss, products[0]):
        close(found, r.square().sum(1))
    close(gradient, 2 * (jacobian @ r[..., None])[..., 0])
    close(products[1], (jacobian @ r[..., None])[..., 0])
    close(products[2], jacobian @ jacobian.mT)


def test_a_texture_edited_in_place_is_read_afresh(setup):
    texture = torch.zeros_like(TEXTURE, device=setup["device"]).requires_grad_()
    objective = objective_of("opaque", setup, texture, starts=1)
    for scale in (0.1, 0.3, 0.5, 0.7, 1.0):
        texture.detach().copy_(TEXTURE * scale)
        (gradient,) = objective.gradient(X[:1])[2]
    direction = torch.randn(TEXTURE.shape, generator=RANDOM, dtype=torch.float64)
    ahead, behind = (residuals("opaque", X[0], TEXTURE + h * direction, setup).square().sum() for h in (1e-4, -1e-4))
    close((gradient.cpu() * direction).sum(), (ahead - behind) / 2e-4)

    def measure(images):
        return ((images[..., :3].cpu() - REFERENCES).square() * WEIGHTS).sum((1, 2, 3, 4)) / (3 * WEIGHTS.sum())

    expected = gradient.cpu().clone()
    close(objective.backpropagate(X[:1], measure)[2][0], expected)


def test_a_blended_draw_may_outgrow_its_earlier_steps(setup):
    def ball(size):
        material = ds.Material(SHADERS["blended"], _MainTex=TEXTURE)
        return ds.Scene([ds.Object(ds.Mesh.sphere(), material, scale=(size, size, size))])

    size, references = torch.tensor(1.0, requires_grad=True), torch.zeros(2, 48, 48, 3)
    objective = Objective(pipeline.record(ball(size), CAMERAS, 48, **setup), [size], references, Residuals())
    for value in [0.2] * 6 + [1.5] * 6:
        expected = ds.render(ball(value), CAMERAS, 48, **setup)[..., :3].square().mean()
        close(objective.loss(torch.tensor([[value]]))[0], expected.cpu())


def test_what_finds_no_room_is_computed_again(monkeypatch):
    def products():
        scalars = [value.clone().requires_grad_() for value in (X[0, :4], X[0, 4], X[0, 5])]
        scene = scene_of("opaque", *scalars, TEXTURE)
        scene.objects += [scene.objects[0].copy(position=(shift, 0, 0)) for shift in (-0.4, 0.4)]
        recording = pipeline.record(scene, CAMERAS, SIZE, backend="torch", device="cpu")
        objective = Objective(recording, scalars, REFERENCES, Residuals())
        return [*objective.normal_equations(X[1:]), objective.gradient(X[1:])[1], objective.images(X[1:])]

    roomy = products()
    monkeypatch.setattr(get_backend("torch"), "memory", 10)
    for cramped, expected in zip(products(), roomy, strict=True):
        close(cramped, expected)


def test_objectives_of_one_form_share_their_programs_and_none_of_their_values(setup, monkeypatch):
    def check(texture, references, shift):
        scalars = [value.clone().requires_grad_() for value in (X[0, :4], X[0, 4], X[0, 5])]
        scene = scene_of("opaque", *scalars, texture)
        scene.objects[0].position = (shift, 0, 0)
        expected = (ds.render(scene, CAMERAS, SIZE, **setup)[..., :3].cpu() - references).square().mean().detach()
        with monkeypatch.context() as patch:
            patch.setattr(programs, "Schedule", lambda *arguments: built.append(1) or Schedule(*arguments))
            objective = Objective(pipeline.record(scene, CAMERAS, SIZE, **setup), scalars, references, Residuals())
            close(objective.normal_equations(X[:1]).loss[0], expected)
        return [weakref.ref(tensor.untyped_storage()) for tensor in (texture, references, *scalars)]

    built = []
    given = check(TEXTURE.clone(), REFERENCES.clone(), 0.0)
    built.clear()
    given += check(1 - TEXTURE, 1 - REFERENCES, 0.0)
    assert not built
    for shift in (0.7, 30.0, 0.0):  # fewer pixels are live, then none
        given += check(TEXTURE / 2, REFERENCES / 2, shift)
    gc.collect()
    assert not any(reference() is not None for reference in given)
