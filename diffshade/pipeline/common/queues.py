"""What a camera draws, and in which order."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from diffshade.compiler.shaderlab import Shader, SubShader
from diffshade.compiler.shaderlab.dialect import Dialect
from diffshade.compiler.shaderlab.library import DIALECTS
from diffshade.compiler.shaderlab.subshaders import LAST_OPAQUE_QUEUE
from diffshade.scene import Material, Object, PerView


class Replacement(NamedTuple):
    """Draws objects with the shader of `material`: all of them, or by the value of a SubShader tag."""

    material: Material
    tag: str = ""


class RenderItem(NamedTuple):
    """One sub-mesh with one material."""

    object: Object
    submesh: int | None  # None is the whole mesh
    materials: tuple[Material, ...]  # the object's own, after that of a replacement shader
    subshader: SubShader
    queue: int
    shown: PerView | None = None  # 1 or 0, unless it is drawn in all views

    @property
    def is_opaque(self) -> bool:
        return self.queue <= LAST_OPAQUE_QUEUE

    @property
    def rank(self) -> tuple[bool, int, int, int]:
        """Unity draws opaque objects first. In either half, sorting layer and order count for more than the queue."""
        return not self.is_opaque, self.object.sorting_layer, self.object.sorting_order, self.queue


def as_drawn(shader: Shader, dialect: Dialect) -> Shader:
    """As a pipeline reads it. One that only the built-in pipeline runs stays that one's, and is lit in its way."""
    is_guest = shader.in_python or (shader.dialect is DIALECTS[0] and not shader.runs_in(dialect))
    return shader if is_guest else shader.read_as(dialect)


def _replaced(material: Material, own: SubShader, replacement: Replacement, dialect: Dialect) -> SubShader | None:
    shader, tag = as_drawn(replacement.material.shader, dialect), replacement.tag.lower()
    if not tag:
        return shader.subshader()
    value = (own.tags | {name.lower(): text for name, text in material.tags.items()}).get(tag)
    return next(
        (other for other in shader.subshaders if value and other.tags.get(tag, "").lower() == value.lower()), None
    )


def items_of(objects: Iterable[Object], dialect: Dialect, replacement: Replacement | None = None) -> list[RenderItem]:
    """In order of `RenderItem.rank`, and within one in the order of the scene."""
    items = []
    for obj in objects:
        last = len(obj.mesh.submeshes) - 1
        for index, material in enumerate(obj.materials if obj.mesh.triangle_count else ()):
            own = as_drawn(material.shader, dialect).subshader()
            queue = own.queue if material.queue is None or material.queue < 0 else material.queue
            submesh = min(index, last) if last and len(obj.materials) > 1 else None
            if replacement is None:
                items.append(RenderItem(obj, submesh, (material,), own, queue))
            elif other := _replaced(material, own, replacement, dialect):
                items.append(RenderItem(obj, submesh, (replacement.material, material), other, queue))
    return sorted(items, key=lambda item: item.rank)
