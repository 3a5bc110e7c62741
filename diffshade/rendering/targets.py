"""Render targets. Drawing gives a new target and leaves the old one as it was."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from diffshade.compiler import ir
from diffshade.errors import DiffshadeError
from diffshade.rendering.draw_state import TargetFormat
from diffshade.rendering.uniform_blocks import UniformBlock, reader
from diffshade.runtime import Slot
from diffshade.runtime.geometry import step_of

# Each attachment's type and cleared value. Those from "visibility" on are for `edges`.
ATTACHMENTS: dict[str, tuple[float, ...]] = {
    "color": (0.0, 0.0, 0.0, 0.0),
    "depth": (1.0,),
    "stencil": (0,),
    "order": (-1,),  # the draw that wrote the depth, while draws are out of order
    "visibility": (-1, -1, 0, 0),  # see `VisibleSurface`
    "motion": (0.0, 0.0),  # zero, but with the derivative of the surface point's place on the screen
    "spread": (0.0, 0.0),  # of a shadow map: how each side of a thin caster moves outwards, along either axis
    "edges": (0.0, 0.0, 0.0, 0.0),  # zero, but with the part of the colour's derivative that draws' edges have added
    "depth_plane": (1.0, 0.0, 0.0),  # depth, with its ddx and ddy
    "mask": (0.0, 0.0, 0.0),  # the summed motion, and the count, of fragments that wrote only stencil or depth
    "cover": (1.0, 0.0, 0.0),  # the depth_plane of the last fragment that wrote only depth
}
MASKS = ("mask", "cover")
Pixel = dict[str, list[ir.Node]]
_Number = TypeVar("_Number", int, ir.Node)
_MOST_SHAPES = 1024  # as many as a SubShader has passes
_MOST_DRAWS = 2**31 // _MOST_SHAPES  # a occluder's number is an int32


class VisibleSurface(NamedTuple):
    """The opaque surface at a pixel: an entry of a visibility buffer (Burns and Hunt 2013)."""

    draw: ir.Node  # its object's place in the frame's order
    occluder: ir.Node  # from `occluder_id`
    label: ir.Node  # its chart
    triangle: ir.Node

    @staticmethod
    def at(row: ir.Node) -> VisibleSurface:
        return VisibleSurface(*ir.load_row(attachment_buffer("visibility"), row))


def occluder_id(draw: _Number, shape: int) -> _Number:
    """Names one set of triangles. `shape` counts those that the passes of a draw, or of a batch, make of its meshes."""
    if shape >= _MOST_SHAPES or (isinstance(draw, int) and draw >= _MOST_DRAWS):
        raise DiffshadeError(
            f"edges have derivatives in at most {_MOST_DRAWS:,} draws of a call, whose passes each place the vertices "
            f"in at most {_MOST_SHAPES:,} ways; draw fewer, or pass jumps=False"
        )
    return draw * _MOST_SHAPES + shape


class Occluder(NamedTuple):
    """Opaque triangles that move, as `contours` reads them."""

    slots: dict[str, Slot]
    parameters: dict[str, int]
    welded_adjacency: Slot  # in which triangles are neighbours across seams and creases too


@dataclass(frozen=True, eq=False)
class Target:
    """Attachments [views, H, W, C] with row 0 on top; an absent one is still clear. Colours are never encoded."""

    size: tuple[int, int]
    clear: UniformBlock
    hdr: bool
    srgb: bool  # whether its image is encoded
    encoded_samples: int = 0  # if its colours end up as sRGB: how many along each side are averaged first
    attachments: Mapping[str, Slot] = field(default_factory=dict)
    occluders: tuple[Occluder, ...] = ()
    has_curve: bool = False  # if so, it keeps "edges" for `tone_curves`, and leaves the encoding to those too
    is_shadow_map: bool = False

    @property
    def views(self) -> int:
        return max([self.clear.slot.views, *(slot.views for slot in self.attachments.values())])

    @property
    def has_moving_surfaces(self) -> bool:
        """Whether the edges between its opaque surfaces have derivatives."""
        return any(
            self.attachments[name].active for name in ("motion", "depth_plane", *MASKS) if name in self.attachments
        )

    def format(self, views: int) -> TargetFormat:
        drawn = tuple(
            [(name, self.attachments[name].views < views) for name in ATTACHMENTS if name in self.attachments]
        )
        return TargetFormat(self.hdr, self.clear.layout, drawn, min(self.encoded_samples, 2), self.has_curve)

    def without_depth(self, stencil_of: Target) -> Target:
        """Its own colours and a clear depth buffer, with all other attachments from `stencil_of`."""
        shared = {name: slot for name, slot in stencil_of.attachments.items() if name not in ("color", "depth")}
        return replace(
            self, attachments={name: slot for name, slot in self.attachments.items() if name == "color"} | shared
        )

    def slots(self) -> dict[str, Slot]:
        """What `read_pixel` reads."""
        return {"clear": self.clear.slot} | {f"old_{name}": slot for name, slot in self.attachments.items()}

    def parameters(self) -> dict[str, int]:
        return {"height": self.size[0], "width": self.size[1], step_of("clear"): int(self.clear.slot.views > 1)}


def attachment_buffer(attachment: str, prefix: str = "") -> ir.Buffer:
    return ir.Buffer(prefix + attachment, len(ATTACHMENTS[attachment]), ir.const(ATTACHMENTS[attachment][0]).type)


def read_pixel(format: TargetFormat) -> Pixel:
    """Every attachment of a target at the thread's pixel."""
    pixel = {name: [ir.const(value) for value in cleared] for name, cleared in ATTACHMENTS.items()}
    color = reader({"clear": ("clear", format.clear)})("clear", "color") or ()
    pixel["color"] = [channel if format.hdr else ir.saturate(channel) for channel in color]
    for name, shared in format.attachments:
        pixel[name] = ir.load_row(attachment_buffer(name, "old_"), ir.LANE if shared else ir.THREAD)
    return pixel
