"""The seam for a second render pipeline: a small one is built here from `common/` alone."""

import pytest

import diffshade as ds
from diffshade.compiler.shaderlab.builtin.dialect import BuiltInDialect
from diffshade.pipeline import recording
from diffshade.pipeline.common import cameras
from diffshade.pipeline.common.bindings import Invocation, Prepass, PrepassOrder
from diffshade.pipeline.common.queues import items_of
from diffshade.pipeline.common.recorder import program_of
from diffshade.pipeline.common.variables import COMMON_VARIABLES, reading
from diffshade.rendering import DrawItem
from tests.support.staging import assert_near, draw, program, quad, shader
from tests.test_import_order import IMPORTS


@pytest.mark.parametrize(
    ("own", "allowed"),
    [("builtin", {"choice", "urp.pipeline"}), ("urp", {"choice"})],
)
def test_few_files_name_a_pipeline(own, allowed):
    room, own = "diffshade.pipeline.", f"diffshade.pipeline.{own}"
    users = {name for name, _, other in IMPORTS if other.startswith(own) and not name.startswith(own)}
    assert {name.removeprefix(room) for name in users if name.startswith(room)} == allowed


def test_common_files_know_no_dialect():
    used = {other for name, _, other in IMPORTS if ".pipeline.common" in name}
    assert not [other for other in used if "shaderlab.builtin" in other or "shaderlab.urp" in other]


class ToyDialect(BuiltInDialect):
    color_modes = ("toy",)

    def __reduce__(self):
        return ToyDialect, ()

    def defines(self, light_mode):
        return {**super().defines(light_mode), "TOY_BLUE": "0.75"}


class ToyCamera:
    def __init__(self, recorder, setup, log):
        self.recorder, self.setup, self.log = recorder, setup, log

    def prepass(self, order, value):
        return Prepass(order, lambda: self.log.append(order) or self.recorder.frame.constant_texture((value,) * 4))

    def bindings(self):
        frame, size = self.recorder.frame, self.setup.size
        fields = cameras.camera_fields(self.setup.cameras) | {"pixels": size, "aspect": 1.0}
        view = frame.compute(cameras.camera_block, {"camera": frame.block(fields)})
        return {
            "view": lambda: {"view": view},
            "_Shadow": self.prepass(PrepassOrder.SHADOWS, 0.125),
            "_Depth": self.prepass(PrepassOrder.DEPTH, 0.375),
            "_Unread": self.prepass(PrepassOrder.ENVIRONMENT, 1.0),
        }

    def picture(self, output=0, hdr=None):
        recorder = self.recorder
        (item,) = items_of(self.setup.objects, recorder.dialect)
        bindings = self.bindings() | {"object": recorder.pose(item.object)}
        calls = [
            Invocation(program_of(drawn, recorder.keywords), recorder.state(drawn, item.materials), bindings)
            for drawn in item.subshader.passes
            if drawn.drawn_in_color
        ]
        recorder.run_prepasses([(item.materials, calls)])
        target = recorder.target(self.setup.size, self.setup.background, False)
        return recorder.frame.draw(target, DrawItem(item.object.mesh, recorder.bind(item.materials, calls)))


class ToyPipeline:
    dialect = ToyDialect()
    variables = COMMON_VARIABLES | {"_ToyRed": reading("", lambda given: (0.25,))}

    def __init__(self):
        self.log = []

    def camera(self, recorder, setup):
        return ToyCamera(recorder, setup, self.log)


def test_another_pipeline_has_its_own_passes_macros_uniforms_and_prepasses(monkeypatch):
    color = "float4(_ToyRed, tex2D(_Shadow, i.uv).r + tex2D(_Depth, i.uv).r, TOY_BLUE, 1)"
    toy = program(color, 'Tags { "LightMode"="Toy" }', "float _ToyRed; sampler2D _Shadow, _Depth;")
    objects, pipeline = [quad(ds.Material(shader(toy, program("0.5"))))], ToyPipeline()
    assert_near(draw(objects), 0.5)
    monkeypatch.setattr(recording, "pipeline_of", lambda *_: pipeline)
    assert_near(draw(objects, size=4), (0.25, 0.5, 0.75, 1))
    assert pipeline.log == [PrepassOrder.DEPTH, PrepassOrder.SHADOWS]
