"""Turns `params` into unknowns, with the bounds and natural sizes that their kind implies."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from diffshade.compiler.shaderlab import Shader
from diffshade.compiler.shaderlab.properties import Property
from diffshade.errors import DiffshadeError
from diffshade.fitting.options import Parameter
from diffshade.fitting.parameters import priors
from diffshade.fitting.parameters.maps import blank_map, emits_light, prior_of
from diffshade.fitting.parameters.space import Array, Mask
from diffshade.fitting.parameters.unknowns import Choice, Dense, Scalars, Unknowns
from diffshade.python_shaders import WEIGHTS, PythonShader
from diffshade.scene import Material, PerView, Texture
from diffshade.scene.instances import POSE_SHAPES
from diffshade.scene.paths import ValuePath, is_keyword, places
from diffshade.scene.poses import with_euler_poses
from diffshade.scene.setting import Path, Setting, as_array

MOST_OPTIONS = 33  # of one integer
NEW_TEXTURE_SIZE = 256
_COLORS = ("color", "background", "sky", "equator", "ground")
_PLACES = ("position", "target", "offset")
_POSITIVE = (1e-4, math.inf)
_BOUNDS = {
    **dict.fromkeys(_COLORS, (0.0, 1.0)),
    **dict.fromkeys(("intensity", "reflection_intensity", "density", "exposure"), (0.0, math.inf)),
    **dict.fromkeys(("range", "size", "cookie_size", "near", "far"), _POSITIVE),
    **dict.fromkeys(("fov", "spot_angle"), (1.0, 179.0)),
    **dict.fromkeys(("shadow_strength", "blend_weights"), (0.0, 1.0)),
}
_MOST_SCALARS = 256  # of one table. Each is a direction in Levenberg-Marquardt's kernels, so more go to Adam
_INSTANCE_SHARE = 0.3  # of an instance's size, as for a mesh's vertices
_ONE_COLOR = 1e-5  # the rounding that resizing a plain texture leaves
_WEIGHT_UNIT = 0.2  # makes the first learning rate 0.01
_ABSENT = {"time_offset": 0.0, "exposure": 1.0}


def select(params: Any, setting: Setting, subject: Path | None = None) -> Unknowns:
    """None stands for every property that is not hidden, a texture or render state. Cameras may change their form.

    `subject` is the path of the material to which bare names, and the default, are confined.
    """
    found: dict[Path, Scalars | Dense | Choice] = {}
    for parameter in _parameters(params):
        matches = places(parameter.name, setting, subject)
        described = [(place, _describe(place, parameter, setting)) for place in matches]
        unknowns = [
            unknown for place, unknown in described if unknown and not (place.by_pattern and isinstance(unknown, Dense))
        ]
        for unknown in unknowns or [unknown for _, unknown in described if unknown]:
            if isinstance(earlier := found.get(unknown.path), Scalars) and isinstance(unknown, Scalars):
                unknown = _merged(earlier, unknown, parameter)
            if params is not None or (_is_tunable(unknown, setting) and subject in (None, unknown.path[:-1])):
                found[unknown.path] = unknown
    if not found:
        raise DiffshadeError("there is nothing to fit: name the free values in `params`")
    kinds: Any = [
        [unknown for unknown in found.values() if isinstance(unknown, kind)] for kind in (Scalars, Dense, Choice)
    ]
    return Unknowns(*kinds)


def _parameters(params: Any) -> list[Parameter]:
    if isinstance(params, Mapping):
        return [_with_bounds(name, bounds) for name, bounds in params.items()]
    items = ["*"] if params is None else params
    if isinstance(items, set | frozenset):
        items = sorted(items, key=str)
    elif isinstance(items, str) or not isinstance(items, Iterable):
        items = [items]
    return [item if isinstance(item, Parameter) else Parameter(item) for item in items]


def _with_bounds(name: str, bounds: Any) -> Parameter:
    if bounds is not None and not (hasattr(bounds, "__len__") and len(bounds) == 2):
        raise DiffshadeError(f"the bounds of '{name}' must be (low, high), not {bounds!r}")
    return Parameter(name, *(() if bounds is None else bounds))


def _declared(path: Path, setting: Setting) -> Property | None:
    holder = setting.get(path[:-1])
    return holder.shader.properties.get(str(path[-1])) if isinstance(holder, Material) else None


def _is_tunable(unknown: Scalars | Dense | Choice, setting: Setting) -> bool:
    declared = _declared(unknown.path, setting)
    if declared is None:
        return isinstance(unknown, Scalars) and not str(unknown.path[-1]).endswith("_ST")
    material = setting.get(unknown.path[:-1])
    if isinstance(material.shader, Shader) and declared.name in material.shader.tessellation_controls(
        material.keywords
    ):
        return False
    return not isinstance(unknown, Dense) and not {"hideininspector", "enum"} & set(declared.attributes)


def _merged(earlier: Scalars, later: Scalars, parameter: Parameter) -> Scalars:
    """Both sets of components. The later entry's bounds count where it has any."""
    kept = earlier.free & ~(later.free & (parameter.low is not None or parameter.high is not None))
    for name in ("low", "high", "unit", "start"):
        setattr(later, name, np.where(kept, getattr(earlier, name), getattr(later, name)))
    later.free, later.per_view = later.free | earlier.free, later.per_view or earlier.per_view
    return later


def _describe(place: ValuePath, parameter: Parameter, setting: Setting) -> Scalars | Dense | Choice | None:
    """None for what a pattern matched and cannot be fitted."""
    path, name = place.path, str(place.path[-1])
    if path[0] == "cameras":
        setting.cameras = with_euler_poses(setting.cameras, [name])
        fields = [getattr(camera, name) for camera in setting.cameras]
        fields = [field.values[view] if isinstance(field, PerView) else field for view, field in enumerate(fields)]
        same = any(field is None for field in fields) or np.ptp(as_array(fields), axis=0).max() == 0
        return _scalars(place, parameter, fields[0] if same else PerView(fields), None, setting)

    holder, declared = setting.get(path[:-1]), _declared(path, setting)
    if isinstance(holder, Material) and is_keyword(holder, name):
        on = float(name in holder.keywords)
        return Choice(place.label, path, [on, 1 - on], is_keyword=True)
    if name == WEIGHTS and isinstance(holder, Material) and isinstance(holder.shader, PythonShader):
        weights = holder.values[name].reshape(-1, 1) if name in holder.values else holder.shader.weights()
        return _dense(place, parameter, weights, -math.inf, math.inf, _WEIGHT_UNIT)
    value = holder.get(name, _ABSENT.get(name)) if isinstance(holder, dict | Material) else getattr(holder, name)
    if path[-2] == "mesh":
        return _table(place, parameter, value, holder.vertices)
    if path[3:4] == ("instances",) and len(path) > 4:
        return _instance_rows(place, parameter, value, setting)
    if isinstance(value, Texture) or (declared and declared.is_texture):
        return _texture(place, parameter, value, declared, setting)
    if declared and (options := _options(declared, parameter, value)):
        return Choice(place.label, path, options)
    if value is None and isinstance(holder, Material):
        raise DiffshadeError(f"'{name}' is not among the shader's properties: give the material a value to start from")
    return _dense_if_large(_scalars(place, parameter, _ABSENT.get(name) if value is None else value, declared, setting))


def _options(declared: Property, parameter: Parameter, value: Any) -> list[float]:
    """The values of a discrete property, the present one first; empty for a continuous one."""
    listed = declared.attributes.get("enum", ())[1::2]
    whole = declared.kind in ("int", "integer") or bool({"intrange", "enum"} & set(declared.attributes))
    if isinstance(value, PerView) or not (whole or declared.keywords or "toggleui" in declared.attributes):
        return []
    start = as_array(value).item()
    if declared.keywords or not whole:
        options = np.arange(len(declared.keywords) or 2)
    elif listed and all(word.lstrip("-").isdigit() for word in listed):
        options = np.array(listed, dtype=float)
    else:
        low, high = declared.range or (max(start - 8, min(start, 0)), start + 8)
        low, high = (
            (low if parameter.low is None else parameter.low),
            (high if parameter.high is None else parameter.high),
        )
        options = np.unique(np.linspace(math.ceil(low), math.floor(high), MOST_OPTIONS).round())
    return [start, *(float(option) for option in sorted(options, key=lambda o: abs(o - start)) if option != start)]


def _free(place: ValuePath, count: int) -> Mask:
    if place.components and place.components[-1] >= count:
        raise DiffshadeError(f"'{place.label}' has only {count} component{'s' * (count > 1)}")
    return np.array([not place.components or index in place.components for index in range(count)], dtype=bool)


def _scalars(
    place: ValuePath, parameter: Parameter, value: Any, declared: Property | None, setting: Setting
) -> Scalars:
    if (
        value is None
        or isinstance(value, str | bool)
        or hasattr(value, "__dataclass_fields__") != isinstance(value, PerView)
    ):
        raise DiffshadeError(f"'{place.label}' holds no numbers to fit")
    name = str(place.path[-1])
    per_view = parameter.per_view or isinstance(value, PerView)
    start = as_array(value.values if isinstance(value, PerView) else [value] * (len(setting.times) if per_view else 1))
    is_color = declared.kind == "color" if declared else name in _COLORS
    if is_color and start.shape[1] == 3 and (declared or place.components):
        start = np.concatenate([start, np.ones((len(start), 1))], axis=1)
    shape = start.shape[1:]
    free = _free(place, start[0].size).reshape(shape)
    if is_color and not declared and not place.components:
        free[3:] = False

    low, high = _own_bounds(name, declared, start)
    if parameter.low is not None or parameter.high is not None:
        low = low if parameter.low is None else np.full(shape, parameter.low)
        high = high if parameter.high is None else np.full(shape, parameter.high)
        if (low >= high)[free].any():
            raise DiffshadeError(f"the bounds given for '{place.label}' lie outside its range")
        start = np.where(free, np.clip(start, low, high), start)

    is_additive = is_color or name in (*_PLACES, "rotation", "time_offset")
    additive, unit = np.full(shape, is_additive), np.asarray(high - low)
    if name.endswith("_ST"):  # its offset
        additive[2:] = True
    if not all(map(math.isfinite, unit.ravel().tolist())):
        if is_additive:
            natural = np.full(shape, 180.0 if name == "rotation" else _extent(setting) if name in _PLACES else 1.0)
        else:
            size = np.abs(start).max(axis=0)
            natural = np.where(additive, 0.5, np.where(size > 0, size, size.max() or 1.0))
        unit = np.where(np.isfinite(unit), unit, natural)
    return Scalars(
        place.label, place.path, start, per_view, free, low, high, unit, additive, "rgba" if is_color else "xyzw"
    )


def _own_bounds(name: str, declared: Property | None, start: Array) -> tuple[Array, Array]:
    """Those of the value's kind, widened to take in a start that lies outside them."""
    limits = (-math.inf, math.inf) if declared else _BOUNDS.get(name, (-math.inf, math.inf))
    if declared and declared.range and declared.range[0] != declared.range[1]:
        limits = min(declared.range), max(declared.range)
    elif declared and declared.kind == "color":
        limits = (0.0, 1.0)
    low = np.asarray(np.minimum.reduce(start, initial=limits[0]))
    high = np.asarray(np.maximum.reduce(start, initial=limits[1]))
    is_color = high.ndim and limits == (0.0, 1.0) and name != "blend_weights"
    if is_color and ((declared and "hdr" in declared.attributes) or high.max() > 1):
        high[:3] = math.inf
    return low, high


def _extent(setting: Setting) -> float:
    """The size of the smallest object, as a sizeable change of a position."""
    sizes = [
        float(np.abs(np.ptp(mesh.bounds, axis=0) * as_array(getattr(item.scale, "values", item.scale))).max())
        for item in setting.scene.objects
        if isinstance(item.scale, PerView | tuple | list)
        for mesh in (item.mesh.values if isinstance(item.mesh, PerView) else [item.mesh])
    ]
    return min(filter(None, sizes), default=1.0)


def _dense(place: ValuePath, parameter: Parameter, start: torch.Tensor, low: float, high: float, unit: float) -> Dense:
    if parameter.per_view:
        raise DiffshadeError(f"'{place.label}' cannot differ from view to view: only scalars can")
    low, high = (low if parameter.low is None else parameter.low), (high if parameter.high is None else parameter.high)
    start = start.detach().float().clamp(low, high)
    return Dense(place.label, place.path, start, _free(place, start.shape[-1]), low, high, unit, priors.TABLE)


def _table(place: ValuePath, parameter: Parameter, value: torch.Tensor | None, vertices: torch.Tensor) -> Dense:
    name = place.path[-1]
    if isinstance(value, PerView) or isinstance(vertices, PerView):
        raise DiffshadeError(f"'{place.label}' cannot be fitted: the mesh differs from view to view")
    if name == "colors":
        return _dense(place, parameter, torch.ones_like(vertices) if value is None else value, 0.0, 1.0, 1.0)
    if value is None:
        raise DiffshadeError(f"'{place.label}' cannot be fitted: the mesh has none to start from")
    spread = float((value.amax(dim=0) - value.amin(dim=0)).max().detach()) if len(value) else 0.0
    return _dense(place, parameter, value, -math.inf, math.inf, 0.3 * (spread or 1.0))


def _instance_rows(place: ValuePath, parameter: Parameter, value: Any, setting: Setting) -> Scalars | Dense:
    """A table [N, ...] of an object's instances. Components, and the bounds of a property, hold for every row."""
    path, materials = place.path, setting.get(place.path[:3]).materials
    if path[4] not in (*POSE_SHAPES, "values") or isinstance(value, dict):
        raise DiffshadeError(f"'{place.label}' cannot be fitted: name a pose of the instances, or one of their values")
    declared = next(filter(None, (own.shader.properties.get(str(path[-1])) for own in materials)), None)
    rows = as_array(value.values if isinstance(value, PerView) else [value])  # [views, N, ...]
    if not rows.size:
        raise DiffshadeError(f"'{place.label}' cannot be fitted: there are no instances")
    channels = _free(place, rows.shape[-1] if rows.ndim > 2 else 1)
    # All rows as the views of one value, which finds the bounds and the natural size that they share.
    one = _scalars(
        replace(place, components=None), parameter, PerView(np.concatenate(rows).tolist()), declared, setting
    )
    kept = np.s_[..., : len(channels)] if rows.ndim > 2 else np.s_[...]  # a colour may have gained an alpha
    start = np.where(channels, one.start[kept].reshape(rows.shape), rows)
    free, low, high, unit, additive = (
        np.broadcast_to(own, rows.shape[1:]).copy()
        for own in (channels, *(np.asarray(own)[kept] for own in (one.low, one.high, one.unit, one.additive)))
    )
    if path[4] == "position" and np.isinf(high - low).all():  # a sizeable move is a share of one instance
        sizes = setting.get(path[:4]).scale
        sizes = as_array(1.0 if sizes is None else sizes.values if isinstance(sizes, PerView) else sizes)
        unit *= _INSTANCE_SHARE * (float(np.median(np.abs(sizes))) or 1.0)
    per_view = parameter.per_view or isinstance(value, PerView)
    start = np.broadcast_to(start, (len(setting.times) if per_view else 1, *free.shape)).copy()
    return _dense_if_large(Scalars(place.label, path, start, per_view, free, low, high, unit, additive, one.letters))


def _dense_if_large(table: Scalars) -> Scalars | Dense:
    """A table can be dense if the same components are free in all its rows."""
    if table.per_view or np.count_nonzero(table.free) <= _MOST_SCALARS:
        return table
    if (table.free != (channels := table.free[(0,) * (table.free.ndim - 1)])).any():
        return table
    limits = float(table.low.min()), float(table.high.max()), float(table.unit.max())
    return Dense(table.label, table.path, torch.tensor(table.start[0]).float(), channels, *limits, priors.TABLE)


def _texture(
    place: ValuePath, parameter: Parameter, value: Any, declared: Property | None, setting: Setting
) -> Dense | None:
    size = parameter.size
    if value is None and declared and declared.kind in ("2d", "cube"):
        value, size = blank_map(setting.get(place.path[:-1]), str(place.path[-1])), size or NEW_TEXTURE_SIZE
    if isinstance(value, Texture) and isinstance(value.pixels, PerView):
        value = None
    if not isinstance(value, Texture):
        if place.by_pattern:
            return None
        raise DiffshadeError(f"'{place.label}' cannot be fitted: give the material one texture to start from")
    data = value.data.detach()
    if size:
        from diffshade.io.unity.textures import scaled_to  # it brings the image and YAML libraries along

        sides = data.shape[-3:-1]
        data = scaled_to(data.float(), [max(1, round(side * size / max(sides))) for side in sides]).contiguous()
    is_light = emits_light(place.path, value, setting)
    unbounded = is_light or float(data.max()) > 1.001 or bool(declared and "hdr" in declared.attributes)
    dense = _dense(place, parameter, data, min(0.0, float(data.min())), math.inf if unbounded else 1.0, 1.0)
    dense.texture, dense.prior = value, priors.RADIANCE if is_light else prior_of(str(place.path[-1]), value)
    dense.is_blank = bool((data - data.flatten(0, -2)[0]).abs().max() < _ONE_COLOR)
    if value.normal_map:  # only x and y are read
        dense.free[2:] = False
    return dense
