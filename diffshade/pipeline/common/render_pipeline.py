"""The seam between a render pipeline and the rest: what each gives, and the set-up of a camera that it is given.

A pipeline lives in a folder of its own beside `builtin/`. It may use all of `common/`, which imports none of them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from diffshade.pipeline.common.bindings import Bindings, Blocks, Invocation
from diffshade.pipeline.common.queues import RenderItem, Replacement
from diffshade.pipeline.common.recorder import Recorder
from diffshade.pipeline.common.uniforms import ShaderInterface
from diffshade.rendering import Target
from diffshade.scene import Camera, Material, Object, Value


@dataclass(eq=False)
class CameraSetup:
    """What to draw, from where, and into what kind of target."""

    cameras: Sequence[Camera]  # one, or one for each view
    size: tuple[int, int]
    time: Blocks
    objects: Sequence[Object]
    background: Value
    sky: Material | None
    hdr: bool = False
    is_encoded: bool = False  # whether an HDR picture ends up as sRGB all the same
    supersampling: int = 1
    aspect: float | None = None  # by default that of `size`
    mirror: Value | None = None
    replacement: Replacement | None = None
    cascades: bool = True  # whether directional shadows may follow this camera
    effects: bool = False  # whether the scene's volume and full-screen passes apply, as they do for the main camera
    may_split: bool = False  # whether the caller draws halves of the views apart, on `ViewsDisagree`


Repainting: TypeAlias = Callable[[RenderItem, Invocation], Invocation]


class CameraRenderer(Protocol):
    """The passes of one camera."""

    def picture(self, output: int = 0, hdr: bool | None = None) -> Target:
        """The render target that `SV_Target` number `output` goes to. The first is drawn first: GrabPasses copy it."""

    def surfaces(self, target: Target, supersampling: int, change: Repainting) -> Target:
        """Draws the passes of `picture` over objects again, each with a `change`, less those that only add a light."""

    def bindings(self) -> Bindings:
        """What an image effect of this camera can read."""


class RenderPipeline(ShaderInterface, Protocol):
    """One of Unity's render pipelines. It is part of the key of cached kernels, so it holds no state."""

    def camera(self, recorder: Recorder, setup: CameraSetup) -> CameraRenderer: ...
