"""Where the objects are: in the scene, as a camera sees them, and in the references."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch.nn import functional

from diffshade import pipeline
from diffshade.fitting.objective.pictures import Pictures
from diffshade.scene import Camera, Scene
from diffshade.scene.poses import camera_to_world
from diffshade.scene.setting import Setting

_PLAIN_BORDER = 0.6  # the share of a picture's border that one colour must fill to count as its background
_LEAST_CONTRAST, _NOISE_MARGIN = 0.012, 5.0  # an object stands out by three 8-bit levels, and this many deviations


def world_normals(
    scene: Scene, cameras: Camera | Sequence[Camera], size: tuple[int, int], device: torch.device
) -> torch.Tensor:
    """[N, H, W, 4] on the CPU: the surfaces' normals, or 0 where there are none, and their coverage."""
    return torch.cat(_buffers(scene, cameras, size, 0.0, device, "normal", "mask"), dim=-1)


def facing(scene: Scene, camera: Camera, size: tuple[int, int], time: float, device: torch.device) -> torch.Tensor:
    """[H, W] on the CPU: the least cosine between normal and view at four places in each pixel.

    It is 0 along the silhouette, on either side, and 1 further out.
    """
    doubled = 2 * size[0], 2 * size[1]
    normals, positions, mask = _buffers(scene, camera, doubled, time, device, "normal", "position", "mask")
    *_, forward, eye = torch.tensor(camera_to_world(camera), dtype=torch.float32).unbind(dim=1)
    rays = forward if camera.lens == "orthographic" else functional.normalize(positions - eye, dim=-1)
    covered = mask[..., 0] > 0
    turned = (1 - (normals * rays).sum(dim=-1).abs()).nan_to_num().where(covered, dilated(covered).float())
    return 1 - functional.max_pool2d(turned, 2)[0]


def fringes(setting: Setting, size: tuple[int, int], device: torch.device) -> torch.Tensor:
    """[N, H, W] on the CPU: the pixels just outside the objects."""
    views = (setting.select([view]) for view in range(len(setting.times)))
    masks = [_buffers(view.scene, view.cameras, size, view.shifted_times()[0], device, "mask")[0] for view in views]
    covered = torch.cat(masks)[..., 0] > 0
    return dilated(covered) & ~covered


def _buffers(
    scene: Scene,
    cameras: Camera | Sequence[Camera],
    size: tuple[int, int],
    time: float,
    device: torch.device,
    *names: str,
) -> list[torch.Tensor]:
    with torch.no_grad():
        buffers = pipeline.render(
            scene.copy(lights=(), before=(), post=()), cameras, size, time, device=device, outputs=names
        )
    return [buffers[name].cpu() for name in names]


def rendered_silhouettes(setting: Setting, size: tuple[int, int], device: torch.device) -> torch.Tensor:
    """[N, H, W]: the pixels that the scene's own shaders draw on, as the difference between two backgrounds."""
    cameras = [camera.copy(clear="color") for camera in setting.cameras]
    scenes = (setting.scene.copy(background=(grey,) * 3, lights=(), before=(), post=()) for grey in (0.0, 1.0))
    with torch.no_grad():  # two small pictures do not repay compiling
        dark, light = (
            pipeline.render(scene, cameras, size, setting.shifted_times(), device=device, backend="torch")[..., :3]
            for scene in scenes
        )
    return ((dark > _LEAST_CONTRAST) | (light < 1 - _LEAST_CONTRAST)).any(dim=-1).cpu()


def reference_silhouettes(pictures: Pictures) -> torch.Tensor | None:
    """[N, H, W] on the CPU: a cut-out's alpha, else what differs from a plain border. None if there is neither."""
    if pictures.silhouettes is not None:
        return pictures.silhouettes[..., 0].cpu() > 0.5
    colors = pictures.colors.cpu()
    border = torch.cat([colors[:, 0], colors[:, -1], colors[:, :, 0], colors[:, :, -1]], dim=1)
    background = border.median(dim=1, keepdim=True).values
    noise = 1.05 * border.diff(dim=1).abs().median()  # the standard deviation, if it is Gaussian
    contrast = max(_LEAST_CONTRAST, _NOISE_MARGIN * float(noise))
    if ((border - background).abs().amax(dim=-1) < contrast).float().mean(dim=1).min() < _PLAIN_BORDER:
        return None
    return (colors - background[:, None]).abs().amax(dim=-1) > contrast


def dilated(masks: torch.Tensor, pixels: int = 1) -> torch.Tensor:
    """Of boolean [N, H, W]."""
    return functional.max_pool2d(masks[:, None].float(), 2 * pixels + 1, 1, pixels)[:, 0] > 0
