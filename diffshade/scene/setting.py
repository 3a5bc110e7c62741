"""Everything that `render` is given, as one thing that can be copied, cut down to some views, and edited by path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch

from diffshade.errors import DiffshadeError
from diffshade.runtime import Held
from diffshade.scene import Camera, Material, Mesh, PerView, Scene, inspector
from diffshade.scene.record import Record
from diffshade.scene.structure import mapped
from diffshade.scene.tables import views_of
from diffshade.scene.values import NUMBERS, numbers_of_any_shape

Path: TypeAlias = tuple[str | int, ...]  # attributes, keys and indices, from a `Setting` to one value


@dataclass
class Setting:
    """`cameras` and `times` have one entry for each view. `options` are keywords of `render`."""

    scene: Scene
    cameras: list[Any]
    times: list[float]
    options: dict[str, Any]

    @classmethod
    def of(cls, scene: Scene, camera: Any, time: Any, count: int, options: dict[str, Any]) -> Setting:
        """One camera or time serves all `count` views."""
        if not isinstance(scene, Scene):
            raise DiffshadeError(f"fit needs a Scene, not {type(scene).__name__}")
        camera = scene.camera if camera is None else camera
        cameras = list(camera) if isinstance(camera, Sequence) else [camera]
        times = (
            as_array(numbers_of_any_shape("time", time.values if isinstance(time, PerView) else time))
            .reshape(-1)
            .tolist()
        )
        for what, items in (("cameras", cameras), ("times", times)):
            if len(items) not in (1, count):
                raise DiffshadeError(f"there are {len(items)} {what} for {count} reference pictures")
        cameras = [camera_of_view(given, view, count) for view, given in enumerate(cameras * (count // len(cameras)))]
        whole = cls(scene, cameras, times * (count // len(times)), options)
        return whole.select(range(count))

    def copy(self) -> Setting:
        """One that can be edited. It shares meshes, textures and tensors."""
        cameras = {camera: camera.copy() for camera in self.cameras if isinstance(camera, Camera)}
        return Setting(
            self.scene.copy(), [cameras.get(camera, camera) for camera in self.cameras], self.times, dict(self.options)
        )

    def select(self, views: Sequence[int]) -> Setting:
        """A copy with these views, which may repeat."""
        scene, options = self.scene, self.options
        if list(views) != list(range(len(self.times))):
            scene, options = mapped([scene, options], partial(_narrowed, views, len(self.times)))
        cameras, times = ([items[view] for view in views] for items in (self.cameras, self.times))
        return Setting(scene, cameras, times, options).copy()

    def shifted_times(self) -> list[float]:
        """`times` with the time offset."""
        offset = self.options.get("time_offset") or 0.0
        return list(
            (self.times + as_array(offset.values if isinstance(offset, PerView) else offset).reshape(-1)).tolist()
        )

    def get(self, path: Path) -> Any:
        value: Any = self
        for key in path:
            value = getattr(value, str(key)) if isinstance(value, Setting | Record | Mesh) else value[key]
        return value

    def set(self, path: Path, value: Any) -> None:
        """Sets one value. Under `("cameras", name)` it is that field of every camera."""
        if path[0] == "cameras":
            if isinstance(value, PerView):
                pairs = zip(self.cameras, value.values, strict=True)
                self.cameras = [camera.copy(**{str(path[1]): row}) for camera, row in pairs]
            else:
                for camera in self.cameras:
                    setattr(camera, str(path[1]), value)
            return
        if path[-2] == "mesh":  # objects share meshes, so an edit goes to a copy
            follow = {"normals": None, "tangents": None} if path[-1] == "vertices" else {}
            path, value = path[:-1], self.get(path[:-1]).copy(**{str(path[-1]): value}, **follow)
        holder: Any = self.get(path[:-1])
        if isinstance(holder, dict | Material):
            holder[str(path[-1])] = value
        else:
            setattr(holder, str(path[-1]), value)

    def replace_numbers(self, path: Path, value: Any) -> None:
        """`set`, for finite numbers in the shape of those that are there, which a material need not check again."""
        if path[0] != "cameras" and isinstance(holder := self.get(path[:-1]), Material):
            holder.values[str(path[-1])] = value
            inspector.update(holder, str(path[-1]))
        else:
            self.set(path, value)


def as_array(value: Any) -> np.ndarray:
    """A scene value's numbers."""
    if isinstance(value, torch.Tensor):
        return value.detach().cpu().double().numpy().copy()
    if isinstance(value, Sequence) and not isinstance(value, str) and not NUMBERS.issuperset(map(type, value)):
        return np.array([as_array(item) for item in value])
    return np.array(value, dtype=np.float64)


def _narrowed(views: Sequence[int], count: int, value: Any) -> Any:
    """A `PerView` as one of the chosen views."""
    if not isinstance(value, PerView):
        return value
    if (length := views_of(value)) != count:
        raise DiffshadeError(f"a PerView has {length} values for {count} reference pictures")
    rows: Any = value.values
    if isinstance(rows, Held):
        return PerView(Held(rows.tensor[list(views)]))  # type: ignore[arg-type]
    return PerView([rows[view] for view in views])


def camera_of_view(camera: Camera, view: int, count: int) -> Camera:
    """One of the `count` cameras that a camera with `PerView` fields stands for; any other camera as it is."""
    if isinstance(camera, Camera) and PerView not in map(type, vars(camera).values()):
        return camera
    return mapped(
        camera, lambda value: _narrowed([view], count, value).values[0] if isinstance(value, PerView) else value
    )
