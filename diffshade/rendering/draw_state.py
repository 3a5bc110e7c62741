"""What a draw is made of: its values, and its pipeline state, which alone decides the kernels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from diffshade.compiler import ir
from diffshade.compiler.render_state import RenderState
from diffshade.rendering.texture.textures import BoundTexture, Sampler
from diffshade.rendering.uniform_blocks import Layout, Reader, UniformBlock
from diffshade.runtime import Plan, Slot

# Hashable. Gives a uniform's components, or None if it reads 0. `_Mirrored`, if not 0, swaps front and back.
Uniforms: TypeAlias = Callable[[str, Reader], Sequence[ir.Node] | None]


class ExternalRequest(NamedTuple):
    """One call of external code, with the names of the packed buffers that it reads."""

    external: ir.External
    inputs: tuple[tuple[str, str], ...]
    slopes: tuple[tuple[str, str], ...]  # of the inputs that have any, if needed: ddx, then ddy
    textures: tuple[tuple[str, str, Sampler], ...]
    sloped: tuple[str, ...]  # the outputs whose ddx and ddy are further results
    left_flat: tuple[str, ...] = ()  # those of them for which zeros will do

    @property
    def needs_slopes(self) -> bool:
        mipmaps = any(sampler.mipmaps for *_, sampler in self.textures)
        return self.external.slopes or mipmaps or len(self.sloped) > len(self.left_flat)

    @property
    def widths(self) -> list[int]:
        """Those of its results."""
        outputs = dict(self.external.outputs)
        return [*outputs.values(), *(2 * outputs[name] for name in self.sloped)]


class ExternalCode(Protocol):
    """What stands behind a program's `externals`."""

    def record(
        self, plan: Plan, requests: Sequence[ExternalRequest], slots: Mapping[str, Slot], parameters: dict[str, int]
    ) -> list[Slot]:
        """The results of all requests, which are for the same rows. Each has one spare row at its end."""


class PassDraw(NamedTuple):
    """One pass of one object, with everything that it reads."""

    program: ir.ShaderProgram
    state: RenderState
    uniforms: Uniforms
    blocks: Mapping[str, UniformBlock]
    textures: Mapping[str, BoundTexture]
    code: ExternalCode | None = None


class PassState(NamedTuple):
    """A `PassDraw` with buffer names in place of values. Passes that share a value share its buffer."""

    program: ir.ShaderProgram
    state: RenderState
    uniforms: Uniforms
    blocks: tuple[tuple[str, str, Layout], ...]  # name, buffer, layout
    textures: tuple[tuple[str, str, Sampler], ...]  # name, buffer, sampler


class TargetFormat(NamedTuple):
    hdr: bool
    clear: Layout
    attachments: tuple[tuple[str, bool], ...]  # those drawn to so far, and whether all views read the same one
    encoded_samples: int  # as `Target` has it, but 2 stands for any greater number
    has_curve: bool  # as `Target` has it

    @property
    def is_encoded(self) -> bool:
        """Whether each of its colours ends up as sRGB."""
        return self.encoded_samples == 1


class PipelineState(NamedTuple):
    """All that decides the kernels of a draw, and none of its values: the key under which they are cached."""

    passes: tuple[PassState, ...]
    attributes: tuple[tuple[str, str, int], ...]  # semantic, buffer, components
    target: TargetFormat
    disjoint: bool  # no two triangles cover the same pixel
    edges: bool  # keeps what derivatives at edges need
    stacked: frozenset[str] | None = None  # if it is a batch, the buffers of blocks that have a row for each object
    reordered: bool = False  # draws that follow it in the scene may be on the target already
    resumes: bool = False  # its first pass has been drawn, and only says which surface the others go on with
    is_instanced: bool = False  # its mesh is drawn many times over
    is_sorted: bool = False  # see `Coverage`
