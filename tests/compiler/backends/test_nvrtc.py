"""The kernels of renders, derivatives, fits and derived data compile for CUDA. This needs NVRTC, but no GPU."""

from unittest import mock

import pytest
import torch

import diffshade as ds
from diffshade.compiler.backends import emitter, fixed_point, fused
from diffshade.compiler.backends.interpreter import TorchBackend
from diffshade.pipeline.entry import forget_plans
from diffshade.rendering.raster.kernels import merge_layers
from diffshade.runtime import prefix_sums
from tests.support.edge_scenes import fog_effect
from tests.support.operations import every_operation_kernel
from tests.support.shaders import shader_of

cuda = pytest.importorskip("diffshade.compiler.backends.cuda", reason="needs the cuda extra")
ELF = b"\x7fELF"  # how a cubin starts
BODY = """
    static const float table[3] = {0.1, 0.5, 0.9};
    float sum = table[(uint)(uv.x * 2.9)] + asin(uv.y) + acos(uv.x) + atan2(uv.y, _A) + tanh(_A) + fmod(uv.x, _A);
    [loop] for (int n = 0; n < _B; n++) sum = sin(sum * _A) + n % (int)_B + (asint(uv.x) >> n & 1);
    clip(uv.x - _A);
    return tex2D(_MainTex, uv) * pow(abs(sum), _A) * round(uv.y * 3) * rsqrt(1 + exp(cos(sum)));
"""


@pytest.fixture(scope="module")
def sources():
    """What the torch back end is asked to run is what the fused one would compile."""
    forget_plans()  # or derived data that an earlier test left would spare their kernels
    color = torch.full((4,), 0.5, requires_grad=True)
    shift, texels = torch.tensor(0.3, requires_grad=True), torch.full((4, 4, 3), 0.5, requires_grad=True)
    veil = ds.Material(shader_of(BODY, "Cull Off Blend SrcAlpha One"), _A=shift, _B=3, _MainTex=texels)
    solid = ds.Object(ds.Mesh.cube(), ds.Material(shader_of("return _Color;"), _Color=color), scale=shift)
    quad = ds.Mesh.quad()
    bare = ds.Mesh(quad.vertices.clone().requires_grad_(), quad.triangles, uv=quad.uv)  # no normals or tangents
    bumpy = ds.Object(bare, ds.Material(shader_of("return color + normal.x;", vertex="v.color = v.tangent;")))
    crowd = [solid.copy(position=(0, index, 0), scale=1.0) for index in range(8)]
    camera, options = ds.Camera.look_at((0, 0, -2)), {"size": 8, "backend": "torch", "device": "cpu"}
    with mock.patch.object(TorchBackend, "launch", autospec=True, side_effect=TorchBackend.launch) as launch:
        images = ds.render(ds.Scene([solid, *crowd, ds.Object(ds.Mesh.cube(), veil)]), camera, **options)
        images.sum().backward()
        ds.render(fog_effect(shift), camera, **options).sum().backward()
        ds.render(ds.Scene([bumpy]), camera, **options).sum().backward()
        ds.fit(ds.Scene([solid]), camera, images.detach(), ["_Color"], steps=1, **options)
    kernels = [call.args[1] for call in launch.call_args_list]
    kernels += [
        merge_layers(is_sorted=True),
        prefix_sums._reduce_kernel(),
        prefix_sums._scan_kernel(),
    ]  # the torch back end needs none
    kernels.append(every_operation_kernel())
    return {source.text: source for source in map(emitter.emit, dict.fromkeys(kernels))}.values()


def compiled(source, architecture, definitions=""):
    return cuda.compile_cuda(fused.translation_unit(source, 128, definitions), architecture, source.exact)


def test_the_sample_is_broad(sources):
    for name in (
        "halve",
        "halve_reverse",
        "link_charts",
        "join_charts",
        "reduce",
        "scan",
        "normals",
        "tangents_reverse",
    ):
        assert any(source.text.startswith(f"KERNEL {name}(") for source in sources), name
    for statement in ("BEGIN_SUMS", "add4", "ADD", "keep_least", "advance", "unite", "tape_slot", "TABLE", "budget"):
        assert any(statement in source.text for source in sources), statement


@pytest.mark.parametrize("architecture", [75, 90])
def test_kernels_compile(sources, architecture):
    for source in sources:
        assert compiled(source, architecture).startswith(ELF)


def test_the_deterministic_variants_compile(sources):
    summing = [source for source in sources if source.float_sums]
    assert any(source.has_sums for source in summing) and any("add4" in source.text for source in summing)
    for source in summing:
        assert compiled(source, 90, fixed_point.DEFINITION).startswith(ELF)


def test_a_card_that_is_newer_than_nvrtc_gets_ptx():
    newest = max(cuda.nvrtc.nvrtcGetSupportedArchs()[1])
    ptx = compiled(emitter.emit(every_operation_kernel()), newest + 10)
    assert f".target sm_{newest}".encode() in ptx and b".entry operations(" in ptx and ptx.endswith(b"\0")


def test_a_card_that_is_too_old_is_named():
    with pytest.raises(ds.DiffshadeError, match="this one is sm_20"):
        compiled(emitter.emit(every_operation_kernel()), 20)
