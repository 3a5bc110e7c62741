"""Keys that are equal for passes which make the same primitives of a mesh, or put them in the same place."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

from diffshade.compiler import ir
from diffshade.compiler.cache import memoized
from diffshade.rendering.draw_state import PassDraw, Uniforms
from diffshade.rendering.uniform_blocks import Layout, is_array_block, reader


class _Sources(NamedTuple):
    """What has a say in some nodes."""

    uniforms: tuple[str, ...]
    textures: tuple[str, ...]
    has_arrays: bool

    @staticmethod
    def of(roots: Sequence[ir.Node], *more_uniforms: str) -> _Sources:
        order = ir.ordered(roots)
        keys = (node.attr for node in order if node.op == ir.Op.INPUT and isinstance(node.attr, ir.Input))
        uniforms = {key.name for key in keys if key.kind == "uniform"}
        textures = {node.attr[0].texture for node in order if node.op == ir.Op.SAMPLE}
        textures |= {name.removesuffix("_TexelSize") for name in uniforms if name.endswith("_TexelSize")}
        has_arrays = any(node.op == ir.Op.ELEMENT for node in order)
        return _Sources((*sorted(uniforms), *more_uniforms), tuple(sorted(textures)), has_arrays)

    def values_in(self, pass_: PassDraw) -> Hashable:
        layouts = tuple([(name, layout) for name, (layout, _) in pass_.blocks.items()])
        formulas, read = _formulas(pass_.uniforms, self.uniforms, layouts)
        arrays = [name for name in pass_.blocks if is_array_block(name)] if self.has_arrays else []
        return formulas, *[pass_.blocks[name] for name in (*read, *arrays)], *map(pass_.textures.get, self.textures)


@memoized
def _formulas(
    uniforms: Uniforms, names: tuple[str, ...], layouts: tuple[tuple[str, Layout], ...]
) -> tuple[tuple[tuple[ir.Node, ...], ...], list[str]]:
    """How each uniform follows from the blocks, and the blocks that they read."""
    read = reader({name: (name, layout) for name, layout in layouts})
    formulas = tuple(tuple(map(ir.as_float, uniforms(name, read) or ())) for name in names)
    order = ir.ordered(node for formula in formulas for node in formula)
    return formulas, sorted({node.attr[0].name for node in order if node.op == ir.Op.LOAD})


@memoized
def _topology(program: ir.ShaderProgram) -> tuple[Hashable, _Sources]:
    """What decides a program's primitives."""
    read: list[ir.Node] = []

    def by_content(inputs: ir.Vector, before: ir.Rewriter, node: ir.Node, args: object) -> ir.Node | None:
        """A corner's input is known by what it holds, since each program numbers them in its own way."""
        if node.op != ir.Op.INPUT or node.attr.kind != "corner":
            return None
        read.append(content := before(inputs[node.attr.component]))
        return ir.placeholder((node.attr.name, content))

    shapes, rewrite = [], ir.Rewriter()
    for stage in program.stages:
        rewrite = ir.Rewriter(partial(by_content, stage.inputs, rewrite))
        read.extend(nodes := tuple(rewrite.all(stage.topology_nodes)))
        shapes.append(stage._replace(inputs=(), topology_nodes=nodes)[:-1])  # all but its location
    return tuple(shapes), _Sources.of(read)


def topology_of(pass_: PassDraw) -> Hashable:
    """Equal for passes that make the same primitives of a mesh, and so can be one draw."""
    if not pass_.program.stages:
        return None
    shapes, sources = _topology(pass_.program)
    return shapes, sources.values_in(pass_)


@memoized
def _placement(program: ir.ShaderProgram) -> tuple[Hashable, _Sources]:
    roots = (*program.position, *(node for stage in program.stages for node in stage.inputs))
    return roots, _Sources.of(roots, "_Mirrored")


def placement_of(pass_: PassDraw) -> tuple[object, ...]:
    """Equal for passes that put the same primitives in the same places, and so can share a rasterization."""
    roots, sources = _placement(pass_.program)
    return roots, sources.values_in(pass_), pass_.code
