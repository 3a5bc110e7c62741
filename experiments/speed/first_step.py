"""Prints the seconds from a shader's file to its first picture and gradient, once torch is up.

    python experiments/speed/first_step.py [SHADER ...]

The first shader of a process also pays for loading libraries, such as CUDA's bindings and torch's own kernels.
"""

import sys
import time

import torch
from workload import SHADER

import diffshade as ds

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.ones(4, device=device, requires_grad=True).index_select(0, torch.tensor([0], device=device)).sum().backward()
mesh, render, lights = ds.Mesh.sphere(), ds.render, [ds.DirectionalLight(), ds.DirectionalLight(intensity=0.5)]
for path in sys.argv[1:] or [SHADER]:
    began = time.perf_counter()
    material = ds.Material(shader := ds.Shader.load(path) if str(path).endswith(".shader") else ds.Shader.find(path))
    for name, declared in shader.properties.items():
        if declared.kind in ("color", "float", "range", "vector") and not declared.attributes:
            material[name] = torch.tensor(material[name], dtype=torch.float32, requires_grad=True)
        elif declared.kind == "2d":
            material[name] = torch.rand(16, 16, 4)
    scene = ds.Scene([ds.Object(mesh, material)], lights=lights)
    images = render(scene, ds.Camera.look_at((0, 0, -2)), 64, device=device)
    (images.sum() + torch.zeros((), requires_grad=True)).backward()
    images.cpu()
    print(time.perf_counter() - began)
