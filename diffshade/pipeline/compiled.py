"""`compile`: a scene as a function of a few named values."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from diffshade import torch_compat
from diffshade.errors import DiffshadeError, suggestion
from diffshade.pipeline.code_watch import CodeWatch
from diffshade.pipeline.executables import Executables, Structure
from diffshade.pipeline.request import Mode, Request, device_for, request_of
from diffshade.runtime import Arguments, Held
from diffshade.scene import Camera, Material, Mesh, PerView, Scene, Texture, Value, inspector, values
from diffshade.scene.paths import ValuePath, is_keyword, places
from diffshade.scene.poses import with_euler_poses
from diffshade.scene.record import Record
from diffshade.scene.setting import Setting, as_array
from diffshade.scene.structure import Flat, mapped

_POSE_NUMBERS = 3  # in a position, and in a rotation


class _Shortcut(NamedTuple):
    """A flattened call, with the places of what its inputs hold."""

    structure: Structure
    sizes: list[int]
    arguments: Arguments
    places: list[tuple[int, int]]  # of a tensor: among those of the inputs, and among the call's
    size_places: list[tuple[int, int]]  # likewise, of the counts of vertices and triangles
    code: CodeWatch


class _Contents(NamedTuple):
    """What a call's inputs hold, if they are all tensors and meshes."""

    kinds: Hashable  # all that they decide of the call's structure
    tensors: list[Held]
    sizes: list[int]

    @staticmethod
    def of(given: Sequence[Any]) -> _Contents | None:
        kinds: list[Hashable] = []
        tensors, sizes = [], []
        for value in given:
            if isinstance(value, Tensor):
                kinds.append((value.shape, value.dtype, value.device, value.requires_grad))
                tensors.append(Held(value))
            elif isinstance(value, Mesh) and (flat := Flat(value)).sizes:
                kinds.append(flat.key)
                tensors += flat.arguments.tensors
                sizes += flat.sizes
            else:
                return None
        return _Contents(tuple(kinds), tensors, sizes)


def _copied(value: Any) -> Any:
    """A private copy. Small values go to the host, where they cost a GPU nothing."""
    if isinstance(value, PerView):
        return PerView(mapped(value.values, _copied, copy_all=True))
    if isinstance(value, Held):
        return Held(value.tensor.detach().clone())
    if isinstance(value, Tensor):
        return value.detach().to("cpu" if value.ndim < 3 else value.device, copy=True)
    return value.copy()


def _is_switch(place: ValuePath, setting: Setting) -> bool:
    holder, name = None if place.path[0] == "cameras" else setting.get(place.path[:-1]), str(place.path[-1])
    return isinstance(holder, Material) and (is_keyword(holder, name) or inspector.is_switch(holder, name))


def _present(place: ValuePath, setting: Setting, all_views: bool = False) -> Any:
    """The value that is there now, in the first view or with an axis of them."""
    name = str(place.path[-1])
    holder = setting.cameras[0] if place.path[0] == "cameras" else setting.get(place.path[:-1])
    if place.path[-2] == "mesh":
        return np.zeros((0, 0))
    value = holder.get(name) if isinstance(holder, dict | Material) else getattr(holder, name)
    return value if not isinstance(value, PerView) else value.values if all_views else value.values[0]


def _axes(place: ValuePath, setting: Setting, present: Any) -> int | None:
    """How many axes one view's value has; None if nothing says so."""
    holder = None if place.path[0] == "cameras" else setting.get(place.path[:-1])
    declared = holder.shader.properties.get(str(place.path[-1])) if isinstance(holder, Material) else None
    if isinstance(present, Texture):
        return len(present.shape)
    if declared and declared.is_texture:
        return 3 if declared.kind == "2d" else 4
    if present is None or isinstance(present, Record | Mesh):
        return 0 if place.path[0] == "options" else None
    return len(shape := values.shape_of(place.label, present)) * (shape != (1,))


def _completed(present: Any, part: Any, place: ValuePath) -> Tensor:
    """`present` with `part` as its `components`. It may hold another input's part, so it keeps its derivatives."""
    components = list(place.components or ())
    given = torch.as_tensor(part.values if isinstance(part, PerView) else part)
    given = given[..., None] if len(components) == 1 and given.shape[-1:] != (1,) else given
    whole = present.data if isinstance(present, Texture) else present
    whole = (whole if isinstance(whole, Tensor) else torch.as_tensor(as_array(whole))).to(given.device, torch.float32)
    if is_pose := place.path[1] == "skeletons":  # a bone's components count through all rows of [bones, 3]
        whole = whole.flatten(-2)
        given = given.flatten(-2) if given.ndim > 1 and given.shape[-1] < len(components) else given
    elif whole.shape[-1:] == (3,) and components[-1] == 3 and not isinstance(present, Texture):
        whole = torch.nn.functional.pad(whole, (0, 1), value=1.0)
    whole = whole.expand(torch.broadcast_shapes(whole.shape, (*given.shape[:-1], 1))).clone()
    whole[..., components] = given.to(whole)
    return whole.unflatten(-1, (-1, 3)) if is_pose else whole


def _assign(setting: Setting, place: ValuePath, value: Any, is_part: bool) -> None:
    """A value with one more axis than usual has a row for each view. `is_part` says that it has only `components`."""
    path, present = place.path, _present(place, setting)
    if is_part and place.components:
        value = _completed(_present(place, setting, all_views=True), value, place)
    axes, shape = _axes(place, setting, present), getattr(value, "shape", None)
    if shape is None and isinstance(value, list | tuple) and axes is not None and not isinstance(present, Texture):
        shape = values.shape_of(place.label, value)
    if axes is not None and shape is not None and len(shape) == axes + 1 and shape != (1,):
        value = PerView(value)
    if isinstance(present, Texture) and not isinstance(value, Texture | str) and value is not None:
        value = present.copy(data=value)
    if path[0] == "cameras":
        for camera in setting.cameras:
            setattr(camera, str(path[1]), value)
    elif isinstance(material := setting.get(path[:-1]), Material) and is_keyword(material, keyword := str(path[-1])):
        inspector.set_keyword(material, keyword, bool(value))
    else:
        setting.set(path, value)


class CompiledFrame:
    """What `compile` returns. Calling it with a dict of its inputs gives what `render` would."""

    def __init__(self, setting: Setting, size: tuple[int, int] | int, time: Value, inputs: Iterable[str]) -> None:
        self._setting, self._size, self._time = setting, size, time
        self._places: dict[str, list[ValuePath]] = {}
        for name in inputs:
            self._places[name] = found = self._find(values.instance_of(str)("each of the inputs", name))
            self._places |= {place.label: [place] for place in found if place.label != name}
        flat = Flat(*(request := self._request(setting)))
        self._constants, self._result = set(flat.arguments.tensors), request.options.result
        self._device = device_for(request.options.device, flat)
        self._executables = Executables()
        self._shortcuts: dict[Hashable, _Shortcut] = {}

    @property
    def inputs(self) -> list[str]:
        """The names that a call accepts: those given to `compile`, and that of each value which they stand for."""
        return list(self._places)

    def _find(self, name: str) -> list[ValuePath]:
        found = places(name, self._setting)
        cameras = {place.path[1] for place in found if place.path[0] == "cameras"}
        self._setting.cameras = with_euler_poses(self._setting.cameras, cameras)
        return found

    def _request(self, setting: Setting) -> Request:
        return request_of(setting.scene, setting.cameras, self._size, self._time, **setting.options)

    def _set(self, setting: Setting, name: str, found: Sequence[ValuePath], value: Any) -> None:
        """A pose is a pair (position, rotation), or those six numbers."""
        if name.endswith(".pose"):
            is_pair = isinstance(value, tuple | list) and len(value) == 2
            pose = torch.as_tensor(value.values if isinstance(value, PerView) else 0 if is_pair else value)
            if not is_pair and pose.shape[-1:] != (2 * _POSE_NUMBERS,):
                raise DiffshadeError(f"'{name}' takes a position and Euler angles: a pair, or 6 numbers in a row")
            parts = dict(
                zip(("position", "rotation"), value if is_pair else pose.split(_POSE_NUMBERS, -1), strict=True)
            )
        for place in found:
            given = parts[str(place.path[-1])] if name.endswith(".pose") else value
            _assign(setting, place, given, is_part=name != place.label)

    def update(self, constants: Mapping[str, Any]) -> None:
        """Copies in new values, named as for `fit`. The next call redoes only what depends on them."""
        found = {name: self._places.get(name) or self._find(name) for name in constants}
        setting = self._setting.copy()
        for name, value in constants.items():
            self._set(setting, name, found[name], mapped(value, _copied, copy_all=True))
        self._constants = set(Flat(*self._request(setting)).arguments.tensors)
        self._setting, self._shortcuts = setting, {}

    def __call__(self, inputs: Mapping[str, Any] | None = None) -> Any:
        """An input that is left out keeps the value from `compile` or `update`."""
        if torch.compiler.is_compiling():
            return torch.compiler.disable(self.__call__)(inputs)
        names, given = self._as_tensors(inputs or {})
        mode, contents = Mode.on(self._device), None if torch_compat.is_transformed() else _Contents.of(given)
        kinds = contents and (mode, contents.kinds, *names)
        if not contents or (shortcut := self._shortcuts.get(kinds)) is None or not shortcut.code.is_current():
            return self._result(self._call_in_full(names, given, mode, kinds))
        tensors, sizes = shortcut.arguments.tensors.copy(), shortcut.sizes.copy()
        for index, place in shortcut.places:
            tensors[place] = contents.tensors[index]
        for index, place in shortcut.size_places:
            sizes[place] = contents.sizes[index]
        arguments = Arguments(shortcut.arguments.numbers, tensors)
        return self._result(self._executables.run(shortcut.structure, sizes, arguments)[0])

    def _as_tensors(self, inputs: Mapping[str, Any]) -> tuple[list[str], list[Any]]:
        """Plain numbers become tensors, so that they count as changing from the first call on."""
        names, given = [], []
        for name, value in inputs.items():
            if name not in self._places:
                hint = suggestion(str(name), self._places) or "; `update` changes a constant"
                raise DiffshadeError(f"'{name}' is not among this frame's inputs{hint}")
            if type(value) is PerView and isinstance(value.values, Tensor) and value.values.shape != (1,):
                value = value.values
            elif type(value) in values.NUMBERS or (
                type(value) is tuple and values.NUMBERS.issuperset(map(type, value))
            ):
                value = torch.tensor(value, dtype=torch.float64, device="cpu")
            names.append(name)
            given.append(value)
        return names, given

    def _call_in_full(self, names: list[str], given: list[Any], mode: Mode, kinds: Hashable) -> Sequence[Tensor]:
        """Puts the values into a copy of the scene. Where they arrive as they are, later calls can skip all that."""
        setting = self._setting.copy()
        given = [value.view_as(value) if isinstance(value, Tensor) else value for value in given]  # each distinct
        for name, value in zip(names, given, strict=True):
            self._set(setting, name, self._places[name], value)
        tensors: list[Tensor] = []
        mapped(given, lambda value: tensors.append(value) or value)  # type: ignore[func-returns-value]
        flat = Flat(*self._request(setting), inputs=tensors)
        held = flat.arguments.tensors
        of_code = set(CodeWatch(flat).tensors)
        is_given = [
            entry not in self._constants and (entry not in of_code or any(entry.tensor is t for t in tensors))
            for entry in held
        ]
        declared = frozenset(place for place, flag in enumerate(is_given) if flag)

        if kinds and (shortcut := self._shortcut(names, given, flat, Structure(flat.key, mode, declared))):
            self._shortcuts[kinds] = shortcut
        return self._executables.outputs(flat, mode, declared)

    def _shortcut(self, names: list[str], given: list[Any], flat: Flat, structure: Structure) -> _Shortcut | None:
        """None unless each tensor of the inputs arrives as it is, and nothing else in the call follows from them."""
        contents, held = _Contents.of(given), flat.arguments.tensors
        assert contents
        indices = {id(entry.tensor): index for index, entry in enumerate(contents.tensors)}
        places = [(indices[id(entry.tensor)], place) for place, entry in enumerate(held) if id(entry.tensor) in indices]
        has_arrived = len({index for index, _ in places}) == len(contents.tensors)
        has_state = any(texture.persistent for texture in flat.render_textures)
        switches = any(_is_switch(place, self._setting) for name in names for place in self._places[name])
        if has_state or switches or not has_arrived or {place for _, place in places} != structure.declared:
            return None
        meshes = {id(mesh): index for index, mesh in enumerate(value for value in given if isinstance(value, Mesh))}
        if not meshes.keys() <= {*map(id, flat.sized_meshes)}:
            return None
        size_places = [
            (2 * meshes[id(mesh)] + which, 2 * place + which)
            for place, mesh in enumerate(flat.sized_meshes)
            for which in (0, 1)
            if id(mesh) in meshes
        ]
        template: list[Any] = [None if place in (structure.declared or ()) else own for place, own in enumerate(held)]
        return _Shortcut(
            structure, flat.sizes, Arguments(flat.arguments.numbers, template), places, size_places, CodeWatch(flat)
        )


def compile(
    scene: Scene,
    camera: Camera | Sequence[Camera] | None = None,
    size: tuple[int, int] | int = (512, 512),
    time: Value = 0.0,
    *,
    inputs: str | Iterable[str] = (),
    **options: Any,
) -> CompiledFrame:
    """`render` as a function of the values named in `inputs`, which are named as for `fit`.

    Everything else is copied in now, and what depends on that alone is computed once, down to single pixels:

        frame = ds.compile(scene, camera, 512, inputs=["_Color", "camera.position"])
        images = frame({"_Color": color, "camera.position": eyes})  # an axis more than usual is one of views
        frame.update({"_MainTex": texels})
    """
    request = request_of(scene, camera, size, time, **options)
    scene, cameras, time, options = mapped([scene, request.cameras, time, options], _copied, copy_all=True)
    return CompiledFrame(
        Setting(scene, cameras, [], options), size, time, [inputs] if isinstance(inputs, str) else inputs
    )
