"""From a parameter's name to the places in the scene that it means."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from diffshade.compiler.shadergraph.constants import CONSTANT_PREFIX
from diffshade.errors import DiffshadeError, suggestion
from diffshade.scene import Camera, Material, Scene
from diffshade.scene.instances import Instances, fill_in_pose
from diffshade.scene.mesh import UV_SETS
from diffshade.scene.record import Record
from diffshade.scene.setting import Path, Setting
from diffshade.scene.skeletons import POSE_FIELDS

MESH_TABLES = ("vertices", "normals", "tangents", "colors", *UV_SETS)
_OPTIONS = {"time": "time_offset", "time_offset": "time_offset", "exposure": "exposure"}
_PLURALS = {"light": "lights", "object": "objects", "probe": "probes", "skeleton": "skeletons"}
_LISTS = {*_PLURALS.values(), "materials", "before", "post"}
_COMPONENTS = re.compile(r"[rgba]{1,4}|[xyzw]{1,4}")
_POSE = ("position", "rotation")


@dataclass(frozen=True)
class ValuePath:
    """One value of the scene."""

    label: str
    path: Path
    components: tuple[int, ...] | None = None  # None is all of them
    by_pattern: bool = False


def places(name: str, setting: Setting, subject: Path | None = None) -> list[ValuePath]:
    """All that `name` refers to; at least one. A bare name means the property of the material at `subject`, if any.

    The constants of a graph that it names are freed in the setting's materials, and poses of instances filled in.
    """
    parts = _split(name.strip(), setting.scene)
    components = None
    if len(parts) > 1 and _COMPONENTS.fullmatch(parts[-1]):
        components = tuple(sorted({"rgbaxyzw".index(letter) % 4 for letter in parts.pop()}))
    elif len(parts) > 1 and parts[-2] not in _LISTS and re.fullmatch(r"\[\d+\]", parts[-1]):
        components = (int(parts.pop()[1:-1]),)
    if not parts:
        raise DiffshadeError("a parameter needs a name")
    owners = 1 + (parts[0] == "skeletons")  # `skeleton.Arm.rotation` and `skeletons[1].Arm.rotation` name a bone
    if parts[0] in ("skeleton", "skeletons") and len(parts) > owners + 1:
        if bones := list(_bones(parts[:owners], parts[owners:], components, setting)):
            return bones
        names = [bone for skeleton in setting.scene.skeletons for bone in skeleton.names]
        raise DiffshadeError(f"no bone's pose matches the parameter '{name}'{suggestion(parts[-2], names)}")
    own = _uniforms(setting.get(subject), parts[0]) if subject and len(parts) == 1 else []
    if subject and own and parts[0] not in setting.scene.globals:
        found = [(key, (*subject, key)) for key in own]
    else:
        found = list(_from_top(parts, setting))
    if not found and (bones := list(_bones(["skeleton"], parts, components, setting))):
        return bones
    if not found:
        uniforms = (key for item in setting.scene.materials for key in (*item, *item.other_names))
        known = [*_OPTIONS, *uniforms, *setting.scene.globals]
        posed = [f"{bone}.{parts[-1]}" for skeleton in setting.scene.skeletons for bone in skeleton.names]
        hint = suggestion(parts[-1], known) or suggestion(".".join(parts), posed)
        raise DiffshadeError(f"nothing in the scene matches the parameter '{name}'{hint}")
    if any(parts[-1] in material.shader.display_names for material in setting.scene.materials):  # labelled as asked
        return [ValuePath(label.removesuffix(str(path[-1])) + parts[-1], path, components) for label, path in found]
    return [ValuePath(label, path, components, _is_pattern(parts[-1])) for label, path in found]


def _split(name: str, scene: Scene) -> list[str]:
    """At dots and indices, except those within the display name of a graph's property."""
    if name.isidentifier():
        return [name]
    shown = {own for material in scene.materials for own in material.shader.display_names if own in name}
    whole = [rf"{re.escape(own)}(?=$|\.|\[)" for own in sorted(shown, key=len, reverse=True)]
    return re.findall("|".join([*whole, r"[^.](?:(?!\[[\d*]+\])[^.])*"]), name)


def holder_of(scene: Scene, name: str) -> tuple[Any, str]:
    """The record and the field that a name such as `skeleton.rotation` means, which must be one whole field."""
    setting = Setting(scene, [], [], {})
    place, *others = places(name, setting)
    if others or place.components or not isinstance(holder := setting.get(place.path[:-1]), Record):
        raise DiffshadeError(f"'{name}' must name one whole field, as 'skeleton.rotation' does")
    return holder, str(place.path[-1])


def _bones(
    owners: list[str], parts: list[str], components: tuple[int, ...] | None, setting: Setting
) -> Iterator[ValuePath]:
    """`Arm.rotation` or `Left*.rotation.z`: those bones' numbers in the field that a skeleton has for all."""
    pattern, field = ".".join(parts[:-1]), parts[-1]
    if components and components[-1] >= 3:
        return
    for own in _POSE if field == "pose" else [field] * (field in POSE_FIELDS):
        for label, path in _from_top([*owners, own], setting):
            names = setting.get(path[:-1]).names
            bones = [at for at, bone in enumerate(names) if bone == pattern or fnmatch.fnmatchcase(bone, pattern)]
            if bones:
                yield ValuePath(label, path, tuple(3 * at + axis for at in bones for axis in components or range(3)))


def material_path(scene: Scene, material: Material | str) -> Path:
    """Where a material lies in the scene. It is given as itself or by its name."""
    known: dict[Path, Material] = {("scene", "materials", index): one for index, one in enumerate(scene.materials)}
    if scene.skybox and scene.skybox not in known.values():
        known["scene", "skybox"] = scene.skybox
    if not isinstance(material, Material | str):
        raise DiffshadeError(f"material must be a Material of the scene or its name, not {type(material).__name__}")
    found = [path for path, one in known.items() if one is material or one.name == material]
    if len(found) > 1:
        raise DiffshadeError(f"{len(found)} materials are called '{material}': pass the Material itself")
    if not found and isinstance(material, str):
        names = [one.name for one in known.values() if one.name]
        raise DiffshadeError(f"the scene has no material called '{material}'{suggestion(material, names)}")
    if not found:
        raise DiffshadeError("the material to fit is not in the scene: pass the very Material that an object uses")
    return found[0]


def _is_pattern(name: str) -> bool:
    return bool(set(name) & set("*?["))


def _from_top(parts: list[str], setting: Setting) -> Iterator[tuple[str, Path]]:
    scene, (head, *rest) = setting.scene, parts
    if head in _OPTIONS and not rest:
        yield head, ("options", _OPTIONS[head])
    elif head in ("camera", "cameras") and len(rest) == 1:
        if not all(isinstance(camera, Camera) for camera in setting.cameras):
            raise DiffshadeError(f"'{'.'.join(parts)}' cannot be fitted without a camera")
        for field in _POSE if rest[0] == "pose" else ["position"] if rest[0] == "eye" else rest:
            _require_field(setting.cameras[0], field)
            yield f"{head}.{field}", ("cameras", field)
    elif head in _PLURALS and rest:
        many = len(getattr(scene, _PLURALS[head])) > 1
        for label, path in _from_top([_PLURALS[head], "[*]", *rest], setting):
            yield label if many else head + label.partition("]")[2], path
    elif head in scene.__dataclass_fields__ or head in ("materials", "skeletons"):
        yield from _within(scene, parts, "", ("scene",), setting)
    elif rest:  # a light, object or material by its own name
        for group in ("lights", "objects", "materials"):
            for index, item in enumerate(getattr(scene, group)):
                if item.name == head:
                    yield from _within(item, rest, head, ("scene", group, index), setting)
    else:
        yield from _everywhere(head, setting)


def _everywhere(name: str, setting: Setting) -> Iterator[tuple[str, Path]]:
    """A uniform in each material that has it. Where several do, each is labelled by its first user."""
    scene = setting.scene
    if name in scene.globals:
        yield name, ("scene", "globals", name)
        return
    materials = scene.materials
    matches = [(index, key) for index, item in enumerate(materials) for key in _uniforms(item, name)]
    # Includes declare names such as _Color in shaders that never use them.
    matches = [(index, key) for index, key in matches if key in materials[index] or key.isupper()] or matches
    for index, key in matches:
        material, owner = materials[index], ""
        if sum(key == other for _, other in matches) > 1:
            users = [f"objects[{i}]." for i, item in enumerate(scene.objects) if item.materials == [material]]
            owner = users[0] if users else f"materials[{index}]."
        yield owner + key, ("scene", "materials", index, key)
    if not matches and scene.skybox:
        yield from ((key, ("scene", "skybox", key)) for key in _uniforms(scene.skybox, name))


def _uniforms(material: Material, name: str) -> list[str]:
    if name in material.shader.display_names:
        return [material.shader.display_names[name]]
    if name.startswith(CONSTANT_PREFIX):  # so that `*` alone leaves them fixed
        material.free(own for own in material.shader.constants if fnmatch.fnmatchcase(own, name))
    if _is_pattern(name):
        tilings = [f"{key}_ST" for key in material.values if f"{key}_ST" in material]
        if name.endswith("_ST"):
            tilings = [f"{key}_ST" for key in material.shader.properties if f"{key}_ST" in material]
        keywords = [word for group in material.shader.keyword_groups for word in group if word and name.isupper()]
        return [key for key in dict.fromkeys([*material, *tilings, *keywords]) if fnmatch.fnmatchcase(key, name)]
    known = name in material or is_keyword(material, name) or name in material.shader.declared_uniforms()
    return [name] if known else []


def is_keyword(material: Material, name: str) -> bool:
    return name not in material and any(name in group for group in material.shader.keyword_groups)


def _within(holder: Any, parts: list[str], label: str, path: Path, setting: Setting) -> Iterator[tuple[str, Path]]:
    if not parts:
        if path[-2:-1] == ("skeleton",):  # objects share it, so it has one path
            path = ("scene", "skeletons", setting.scene.skeletons.index(setting.get(path[:-1])), path[-1])
        if hasattr(holder, "sky"):  # `ambient` alone is its colour
            path = (*path, "sky")
        yield label.lstrip("."), path
        return
    head, *rest = parts
    if isinstance(holder, list):
        if not re.fullmatch(r"\[(\d+|\*)\]", head):
            head, rest = "[*]", parts
        for index in range(len(holder)):
            if head in ("[*]", f"[{index}]"):
                yield from _within(holder[index], rest, f"{label}[{index}]", (*path, index), setting)
    elif isinstance(holder, Material):
        materials = setting.scene.materials
        path = ("scene", "materials", materials.index(holder)) if holder in materials else path
        yield from ((f"{label.lstrip('.')}.{key}", (*path, key)) for key in _uniforms(holder, head) if not rest)
    elif isinstance(holder, dict):
        yield from ((f"{label.lstrip('.')}.{key}", (*path, key)) for key in fnmatch.filter(holder, head))
    elif isinstance(holder, Record):
        table = parts[1:] if head == "mesh" else parts
        if hasattr(holder, "mesh") and len(table) == 1 and table[0] in MESH_TABLES:
            yield ".".join([label.lstrip("."), *parts]), (*path, "mesh", table[0])
        elif head == "pose":
            for field in _POSE:
                yield from _within(holder, [field], label, path, setting)
        elif isinstance(holder, Instances) and fnmatch.filter(holder.values, head):  # `instances._Color`
            yield from _within(holder.values, parts, label, (*path, "values"), setting)
        elif not hasattr(holder, head) and (own := getattr(holder, "material", None)) and _uniforms(own, head):
            yield from _within(own, parts, label, path, setting)
        else:
            _require_field(holder, head)
            if isinstance(holder, Instances):
                fill_in_pose(holder, head)
            yield from _within(getattr(holder, head), rest, f"{label}.{head}", (*path, head), setting)


def _require_field(holder: Any, name: str) -> None:
    if not hasattr(holder, name):
        uniforms = holder.values if isinstance(holder, Instances) else getattr(holder, "material", None)
        known = [*holder.__dataclass_fields__, *(uniforms or ())]
        raise DiffshadeError(f"{type(holder).__name__} has no '{name}' to fit{suggestion(name, known)}")
