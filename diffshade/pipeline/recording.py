"""Records the frame of a request, from its structure alone."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from diffshade.compiler.backends import get_backend
from diffshade.errors import DiffshadeError
from diffshade.pipeline.choice import pipeline_of
from diffshade.pipeline.common.buffers import record_buffers
from diffshade.pipeline.common.environment import skybox_of
from diffshade.pipeline.common.full_screen import exposed, resolved
from diffshade.pipeline.common.queues import Replacement
from diffshade.pipeline.common.recorder import CLEAR, Recorder
from diffshade.pipeline.common.render_pipeline import CameraSetup, RenderPipeline
from diffshade.pipeline.common.steps import StepRunner
from diffshade.pipeline.common.unset import SceneFrame
from diffshade.pipeline.request import Mode, Request
from diffshade.rendering import Slot
from diffshade.rendering.draws import MOST_THREADS
from diffshade.runtime import Arguments, Plan
from diffshade.scene import PerView, Value
from diffshade.scene.deformation import as_deformed
from diffshade.scene.instances import as_instanced
from diffshade.scene.structure import Rebuilder


class Recorded(NamedTuple):
    """A frame with the slots of its outputs, then those of the render textures that persist."""

    frame: SceneFrame
    outputs: list[Slot]
    persistent: list[int]  # their places among the call's render textures


def view_count(request: Request, per_view: Sequence[int]) -> int:
    """That of the cameras or the times; else that of the first `PerView`, whose lengths are given."""
    cameras, time = len(request.cameras), request.clock["time"]
    times = len(time.values) if isinstance(time, PerView) else 1
    if cameras != times and 1 not in (cameras, times):
        raise DiffshadeError(f"{cameras} cameras and {times} times: give one of either, or as many")
    return next((count for count in (cameras, times, *per_view) if count > 1), 1)


def record_frame(
    key: Sequence[Hashable], sizes: Sequence[int], arguments: Arguments, mode: Mode, may_split: bool, is_restless: bool
) -> Recorded:
    """For meshes of `sizes`. `arguments` are seen only through guards. With `may_split`, it raises `ViewsDisagree`.

    A call that `is_restless` has needed several plans already. It gets one with fewer guards, for the same picture.
    """
    options = Rebuilder(key, (), lambda *_: None).part()
    plan = Plan(get_backend(options.backend, mode.device, options.dtype), options.dtype, arguments)
    plan.guards.often_fail = is_restless
    rebuilder = Rebuilder.with_handles(key, sizes, plan.guards)
    request = Request(*[rebuilder.part() for _ in Request._fields])
    cameras, views = request.cameras, view_count(request, rebuilder.view_counts)
    if any((camera.clear, camera.culling_mask) != (cameras[0].clear, cameras[0].culling_mask) for camera in cameras):
        raise DiffshadeError("the cameras of one call must have the same `clear` and `culling_mask`")
    if views * options.size[0] * options.size[1] > MOST_THREADS:
        raise DiffshadeError(f"one call draws at most {MOST_THREADS:,} pixels over all views; draw fewer at a time")
    may_split &= len(rebuilder.view_counts) == isinstance(request.clock["time"], PerView)

    frame = SceneFrame(plan, views, options.rasterizer, options.jumps and rebuilder.has_derivatives)
    pipeline = pipeline_of(request.scene, request.replacement)
    with Recorder(pipeline, frame, request.scene, options.size, {}) as recorder:
        outputs = _outputs(pipeline, recorder, request, may_split)
        kept = {texture: frame.image(target) for texture, target in recorder.contents.items() if texture.persistent}
    plan.guards.finish()
    return Recorded(frame, [*outputs, *kept.values()], [*map(rebuilder.render_textures.index, kept)])


def _outputs(pipeline: RenderPipeline, recorder: Recorder, request: Request, may_split: bool) -> list[Slot]:
    """The order of a frame: the steps before, the camera and its buffers, the steps after, and the exposure."""
    options, scene, cameras, replacement, adjustments, _ = request
    clock: dict[str, Value] = {"seconds": request.clock["time"]}
    if "time_offset" in adjustments:
        clock["offset"] = adjustments["time_offset"]
    for obj in dict.fromkeys(scene.objects):
        obj.mesh = as_deformed(obj.mesh, obj.skeleton, obj.blend_weights, obj.name, list(clock.values()))
        if obj.instances:
            obj.mesh, obj.materials = as_instanced(obj.mesh, obj.materials, obj.instances)
    setup = CameraSetup(
        cameras,
        options.size,
        recorder.group("time", clock),
        scene.objects,
        scene.background,
        skybox_of(scene) if cameras[0].clear == "skybox" else None,
        hdr=options.hdr or "exposure" in adjustments,
        is_encoded=recorder.linear and not options.hdr,
        supersampling=options.supersampling,
        replacement=Replacement(replacement, options.replacement_tag) if replacement else None,
        effects=True,
        may_split=may_split,
    )
    camera = pipeline.camera(recorder, setup)
    steps = StepRunner(pipeline, recorder, setup, camera, list(clock.values()))
    steps.run(scene.before, setup.time)
    steps.picture = camera.picture()
    names = options.outputs or ("color",)
    outputs = record_buffers(recorder, camera, setup, [name for name in names if name != "color"])
    steps.run(scene.post, setup.time)
    picture = steps.picture
    if "exposure" in adjustments:
        picture = exposed(recorder, picture, adjustments["exposure"], options.hdr)
    outputs["color"] = recorder.frame.image(picture)
    if options.render_scale > 1:
        # The finished image is scaled, as a screenshot would be. An HDR target neither clamps nor encodes it again.
        large = replace(recorder.target(options.size, CLEAR, hdr=True), attachments={"color": outputs["color"]})
        outputs["color"] = recorder.frame.image(resolved(recorder, large, options.render_scale))
    return [outputs[name] for name in names]
