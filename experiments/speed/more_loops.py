"""Training steps that have no peer, through `ds.render` with default options: 4 new views of 512², a loss and Adam.

python experiments/speed/more_loops.py [LOOP ...]
"""

import sys

import torch
from loops import DEVICE, SPHERE, T, V, camera, random_eyes
from timing import milliseconds

import diffshade as ds

VIEWS, SIDE = 4, 512
SUN, STANDARD, PEBBLE, FLOOR = ds.DirectionalLight(), ds.Material("Standard"), ds.Mesh.sphere(6), ds.Mesh.plane()
PLACES = 0.25 * torch.randn(100, 3, generator=torch.Generator().manual_seed(0))


def draw(objects, light=SUN, **options):
    return ds.render(ds.Scene(objects, [light]), camera(random_eyes(VIEWS)), SIDE, **options)


def deformed(offsets):
    return ds.Object(ds.Mesh(V + 0.01 * offsets, T), STANDARD)


def panorama(logits, shadows=False):
    return draw([ds.Object(SPHERE, STANDARD)], ds.EnvironmentLight(logits.exp(), shadows=shadows))


def buffers(offsets):
    return torch.cat([*draw([deformed(offsets)], outputs=["color", "mask", "depth", "normal"]).values()], -1)


def shadow(offsets):
    return draw([deformed(offsets), ds.Object(FLOOR, STANDARD, (0, -0.6, 0))], ds.DirectionalLight(shadows="soft"))


def glass(logits):
    material = ds.Material("Standard", _Mode=3, _Color=logits.sigmoid())
    return draw([ds.Object(PEBBLE, material, place, scale=0.3) for place in PLACES[:12].tolist()])


def objects(offsets):
    return draw([ds.Object(PEBBLE, STANDARD, place, scale=0.1) for place in PLACES.to(DEVICE) + offsets])


LOOPS = {  # the shape of the parameter, and the images that it gives
    "panorama": ((64, 128, 3), panorama),
    "panorama_shadows": ((64, 128, 3), lambda logits: panorama(logits, shadows=True)),
    "buffers": (V.shape, buffers),
    "shadow": (V.shape, shadow),
    "glass": ((4,), glass),
    "objects": (PLACES.shape, objects),
}


def measure(shape, images_of):
    parameter = torch.zeros(shape, device=DEVICE, requires_grad=True)
    optimizer = torch.optim.Adam([parameter], 1e-3, fused=True)

    def step():
        optimizer.zero_grad()
        (images_of(parameter) - 0.5).square().mean().backward()
        optimizer.step()

    taken = milliseconds(step)
    assert parameter.grad.isfinite().all() and parameter.grad.any()
    return taken


if __name__ == "__main__":
    for name in sys.argv[1:] or LOOPS:
        print(f"{name:20}{measure(*LOOPS[name]):8.2f} ms", flush=True)
