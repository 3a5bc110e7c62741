"""Training loops as researchers write them, through `ds.render` and `ds.compile`, beside nvdiffrast with torch.

    python experiments/speed/loops.py [LOOP ...] [--json FILE] [--one-thread]

A step draws new cameras, computes values from the parameters, renders, takes a loss, runs `backward` and steps Adam.
Through `ds.render` it also builds its scene anew. The run fails unless all sides' losses and gradients agree.
Needs CUDA and nvdiffrast.
"""

import argparse
import itertools
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from timing import milliseconds
from torch.nn.functional import adaptive_avg_pool2d, interpolate, normalize
from workload import FAR, FOV, NEAR

import diffshade as ds

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SPHERE = ds.Mesh.sphere(52)  # 32,448 triangles
V, T, N, UV = (table.to(DEVICE) for table in (SPHERE.vertices, SPHERE.triangles, SPHERE.normals, SPHERE.uv))
PEER_UV = torch.stack([UV[:, 0], 1 - UV[:, 1]], 1)
SUN, PAINT = (50.0, -30.0, 0.0), (0.7, 0.5, 0.3)
AGREEMENT = 0.02  # the relative distance of losses, and of gradients


class Loop(NamedTuple):
    """The functions take the eyes [views, 3], and give a list of batches of images."""

    parameters: list[torch.Tensor]
    render: Callable  # also takes render options
    compile: Callable  # from render options to the function
    peer: Callable  # also takes a `standard.Peer`
    has_edges: bool = False


def random_eyes(views, generator=None):
    return 1.6 * normalize(torch.randn(views, 3, generator=generator) * torch.tensor([1, 0.4, 1]), dim=1)


def camera(eyes):
    return ds.Camera.look_at(ds.PerView(eyes), fov=FOV, near=NEAR, far=FAR)


def scene(material, mesh=SPHERE, sun=SUN, **pose):
    lights = [ds.DirectionalLight(rotation=sun)]
    return ds.Scene([ds.Object(mesh, material, **pose)], lights, background=(0, 0, 0, 0), color_space="linear")


def compiled(start, views, side, inputs, options):
    """A function of the eyes, then of the values of `inputs`."""
    names = ["camera.position", *inputs]
    frame = ds.compile(start, camera(random_eyes(views)), side, inputs=names, **options)
    return lambda *values: frame(dict(zip(names, values, strict=True)))


def smooth_noise(count, side, channels):
    coarse = torch.randn(count, channels, 8, 8, device=DEVICE)
    return interpolate(coarse, side, mode="bilinear").permute(0, 2, 3, 1).contiguous()


def constant(*numbers):
    return torch.tensor(numbers, device=DEVICE)


def peer_constants():
    """The direction towards the sun, the linear colour of the paint, and Standard's default smoothness."""
    import standard

    return standard.towards_light(constant(*SUN)), standard.decode(constant(*PAINT)), constant(0.5)


def maps(views, side, *other_sides):
    """Albedo and metallic-smoothness maps of 1024², behind a sigmoid."""
    albedo, gloss = (smooth_noise(1, 1024, channels)[0].requires_grad_() for channels in (3, 4))
    sides = (side, *other_sides)

    def painted():
        return scene(ds.Material("Standard", _MainTex=albedo.sigmoid(), _MetallicGlossMap=(gloss - 1).sigmoid()))

    def render(eyes, **options):
        both = painted(), camera(eyes)
        return [ds.render(*both, size, **options) for size in sides]

    def compile(**options):
        frames = [compiled(painted(), views, size, ["_MainTex", "_MetallicGlossMap"], options) for size in sides]

        def draw(eyes):
            values = eyes, albedo.sigmoid(), (gloss - 1).sigmoid()
            return [frame(*values) for frame in frames]

        return draw

    def peer(eyes, peer, light):
        textures, images = [peer.decoded_texels(logits[None]) for logits in (albedo, gloss - 1)], []
        for size in sides:
            _, pixels, (base, both) = peer.surface(eyes, size, V, N, T, PEER_UV, textures)
            images.append(peer.shade(*pixels, light[0], base, both[..., 0], both[..., 3]))
        return images

    return Loop([albedo, gloss], render, compile, peer)


def two_renders(views, side):
    """The same maps at two sizes, before one `backward`."""
    return maps(views, side, side // 2)


def _deformed(views, side, meshes):
    """Offsets of the vertices of each mesh in turn, with normals computed and silhouettes differentiated."""
    offsets = torch.zeros(max(len(vertices) for vertices, _ in meshes), 3, device=DEVICE, requires_grad=True)
    paint, turns, is_one = ds.Material("Standard", _Color=PAINT), itertools.cycle(meshes), len(meshes) == 1

    def next_mesh(eyes):
        vertices, triangles = meshes[0] if eyes is FIXED_EYES.get(views) else next(turns)
        return vertices + 0.01 * (offsets if is_one else offsets[: len(vertices)]), triangles

    def render(eyes, **options):
        return [ds.render(scene(paint, ds.Mesh(*next_mesh(eyes))), camera(eyes), side, **options)]

    def compile(**options):
        start = scene(paint, ds.Mesh(*meshes[0]))
        frame = compiled(start, views, side, ["object.vertices" if is_one else "object.mesh"], options)
        return lambda eyes: [frame(eyes, next_mesh(eyes)[0] if is_one else ds.Mesh(*next_mesh(eyes)))]

    topologies = {}

    def peer(eyes, peer, constants):
        import nvdiffrast.torch as dr

        vertices, triangles = next_mesh(eyes)
        if is_one and not topologies:
            topologies[0] = dr.antialias_construct_topology_hash(triangles)
        clip, pixels, _ = peer.surface(eyes, side, vertices, peer.vertex_normals(vertices, triangles), triangles)
        return [peer.with_edges(clip, triangles, topologies.get(0), pixels, *constants[:2], 0.0, constants[2])]

    return Loop([offsets], render, compile, peer, has_edges=True)


def shape(views, side):
    """Vertex offsets."""
    return _deformed(views, side, [(V, T)])


def remeshing(views, side):
    """As `shape`, with another number of vertices and triangles in every step, as marching tetrahedra give."""
    spheres = [ds.Mesh.sphere(resolution) for resolution in (52, 46, 54, 48, 50)]
    return _deformed(views, side, [(mesh.vertices.to(DEVICE), mesh.triangles.to(DEVICE)) for mesh in spheres])


def pose_and_light(views, side):
    """A position, the sun's direction, a colour and a smoothness, all computed. The metallic value is a new float."""
    place, turn, color, gloss = (torch.full((n,), 0.1, device=DEVICE, requires_grad=True) for n in (3, 3, 3, 1))
    sun, metals = constant(*SUN), itertools.cycle(index / 100 for index in range(50))

    def values(eyes):
        metal = 0.2 if eyes is FIXED_EYES.get(views) else next(metals)
        return 0.1 * place, sun + turn, color.sigmoid(), gloss.sigmoid(), metal

    def posed(position, rotation, tint, smoothness, metal):
        material = ds.Material("Standard", _Color=tint, _Glossiness=smoothness, _Metallic=metal)
        return scene(material, sun=rotation, position=position)

    def render(eyes, **options):
        return [ds.render(posed(*values(eyes)), camera(eyes), side, **options)]

    def compile(**options):
        names = ["object.position", "light.rotation", "_Color", "_Glossiness", "_Metallic"]
        frame = compiled(posed(*values(None)), views, side, names, options)
        return lambda eyes: [frame(eyes, *values(eyes))]

    topologies = []

    def peer(eyes, peer, _):
        import nvdiffrast.torch as dr
        import standard

        position, rotation, tint, smoothness, metal = values(eyes)
        topologies[:] = topologies or [dr.antialias_construct_topology_hash(T)]
        clip, pixels, _ = peer.surface(eyes, side, V + position, N, T)
        metal = standard.decode(torch.tensor(metal))  # a [Gamma] property; as a tensor, it makes nothing recompile
        lighting = peer.towards_light(rotation), peer.decode(tint), metal, smoothness
        return [peer.with_edges(clip, T, topologies[0], pixels, *lighting)]

    return Loop([place, turn, color, gloss], render, compile, peer, has_edges=True)


def per_sample(views, side):
    """A network's batch: each sample has its own 128² texture and smoothness."""
    albedo, gloss = smooth_noise(views, 128, 3).requires_grad_(), torch.zeros(views, device=DEVICE, requires_grad=True)

    def painted():
        values = {"_MainTex": ds.PerView(albedo.sigmoid()), "_Glossiness": ds.PerView(gloss.sigmoid())}
        return scene(ds.Material("Standard", **values))

    def compile(**options):
        frame = compiled(painted(), views, side, ["_MainTex", "_Glossiness"], options)
        return lambda eyes: [frame(eyes, albedo.sigmoid(), gloss.sigmoid())]

    def peer(eyes, peer, constants):
        _, pixels, (base,) = peer.surface(eyes, side, V, N, T, PEER_UV, [peer.decoded_texels(albedo)])
        return [peer.shade(*pixels, constants[0], base, 0.0, gloss.sigmoid()[:, None, None])]

    return Loop([albedo, gloss], lambda eyes, **more: [ds.render(painted(), camera(eyes), side, **more)], compile, peer)


def dot(a, b):
    return (a * b).sum(-1, keepdim=True)


def ggx(normal, view, light, base, metallic, roughness):
    half, alpha = normalize(view + light, dim=-1), roughness * roughness
    nl, nv, nh = dot(normal, light).clamp(min=0), dot(normal, view).abs(), dot(normal, half).clamp(min=0)
    spread, f0 = nh * nh * (alpha * alpha - 1) + 1, 0.04 + (base - 0.04) * metallic
    shadowing = nl * (nv * (1 - alpha) + alpha) + nv * (nl * (1 - alpha) + alpha) + 1e-5
    lobe = 0.5 * alpha * alpha / (spread * spread * shadowing + 1e-7)
    return (base * (1 - metallic) + (f0 + (1 - f0) * (1 - dot(half, light)) ** 5) * lobe) * nl


def python_ggx(views, side):
    """The same torch BRDF on both sides, with an albedo map of 1024² and a roughness."""
    albedo, rough = smooth_noise(1, 1024, 3)[0].requires_grad_(), torch.zeros(1, device=DEVICE, requires_grad=True)
    light = normalize(constant(0.3, 0.7, -0.6), dim=0)

    def fragment(uv, normal, view_direction, _MainTex, _Rough):
        return ggx(normal, view_direction, light, _MainTex(uv)[:, :3], 0.3, _Rough)

    shader = ds.PythonShader(fragment, properties={"_MainTex": "2D", "_Rough": 0.5})

    def painted():
        return scene(ds.Material(shader, _MainTex=albedo.sigmoid(), _Rough=rough.sigmoid()))

    def compile(**options):
        frame = compiled(painted(), views, side, ["_MainTex", "_Rough"], options)
        return lambda eyes: [frame(eyes, albedo.sigmoid(), rough.sigmoid())]

    def peer(eyes, peer, _):
        _, pixels, (base,) = peer.surface(eyes, side, V, N, T, PEER_UV, [peer.decoded_texels(albedo[None])])
        return [peer.shade_with(ggx, *pixels, light, base, 0.3, rough.sigmoid())]

    return Loop([albedo, rough], lambda eyes, **more: [ds.render(painted(), camera(eyes), side, **more)], compile, peer)


def neural(views, side):
    """A neural texture of 512² and 8 channels, and a network of 14, 32, 32 and 3 units."""
    features, linear, relu = smooth_noise(1, 512, 8)[0].requires_grad_(), torch.nn.Linear, torch.nn.ReLU
    network = torch.nn.Sequential(linear(14, 32), relu(), linear(32, 32), relu(), linear(32, 3)).to(DEVICE)

    def decode(normal, view, texel):
        return network(torch.cat([texel, normal, view], -1)).sigmoid()

    def fragment(uv, normal, view_direction, _Features):
        return decode(normal, view_direction, _Features(uv))

    material = ds.Material(ds.PythonShader(fragment, properties={"_Features": "2D"}), _Features=features)

    def render(eyes, **options):
        return [ds.render(scene(material), camera(eyes), side, **options)]

    def compile(**options):
        frame = compiled(scene(material), views, side, ["_Features"], options)
        return lambda eyes: [frame(eyes, features)]

    def peer(eyes, peer, _):
        _, pixels, (texels,) = peer.surface(eyes, side, V, N, T, PEER_UV, [features[None]])
        return [peer.shade_with(decode, *pixels, texels)]

    return Loop([features, *network.parameters()], render, compile, peer)


BOTH_SIZES = [(1, 512), (8, 1024)]
LOOPS = dict.fromkeys((maps, shape, pose_and_light, two_renders, remeshing, python_ggx, neural), BOTH_SIZES)
LOOPS |= {per_sample: [(64, 128)]}
FIXED_EYES = {views: random_eyes(views, torch.Generator().manual_seed(0)) for views in (1, 8, 64)}


def loss_of(batches):
    losses = [(images[..., :3] - 0.5).square().mean() for images in batches]
    return sum(losses[1:], losses[0])


def middle(images):
    """The part that holds no silhouette. nvdiffrast's `antialias` sees one only where the triangle at its rim covers
    a pixel, which few of a fine mesh do, so its gradient there is no reference. tests/rendering checks ours."""
    quarter = images.shape[1] // 4
    return images[:, quarter:-quarter, quarter:-quarter]


def coarse(gradient):
    """Single texels and vertices show each rasterizer's own rounding, so gradients are compared in the large."""
    if gradient.ndim > 2:
        return adaptive_avg_pool2d(gradient.movedim(-1, -3), 8).flatten()
    is_of_vertices = gradient.ndim == 2 and len(gradient) >= len(V)
    return (gradient[: len(V)].T @ torch.cat([V, V * V], 1) if is_of_vertices else gradient).flatten()


def measure(loop, views, draw):
    """Milliseconds a step; and before any step, the loss and the gradients."""
    batches = draw(FIXED_EYES[views])
    loss = loss_of([*map(middle, batches)] if loop.has_edges else batches)
    results = [loss.detach()[None], torch.cat([*map(coarse, torch.autograd.grad(loss, loop.parameters))])]
    starts = [tensor.detach().clone() for tensor in loop.parameters]
    optimizer = torch.optim.Adam(loop.parameters, 1e-3, fused=True)

    def step():
        optimizer.zero_grad()
        loss_of(draw(random_eyes(views))).backward()
        optimizer.step()

    taken = milliseconds(step)
    for tensor, start in zip(loop.parameters, starts, strict=True):
        tensor.detach().copy_(start)
    return taken, results


class Free(torch.autograd.Function):
    """A render that costs nothing, to show what the rest of a step takes."""

    @staticmethod
    def forward(ctx, images, gradients, *values):
        ctx.gradients = gradients
        return images.view_as(images)

    @staticmethod
    def backward(ctx, _):
        return None, None, *ctx.gradients


def floor(loop, views):
    images = [batch.detach() for batch in loop.render(FIXED_EYES[views])]
    ones = [torch.ones_like(tensor) for tensor in loop.parameters]

    def draw(_):
        values = [tensor.sigmoid() for tensor in loop.parameters]
        return [Free.apply(batch, ones, *values) for batch in images]

    return measure(loop, views, draw)[0]


def contenders(loop):
    import standard

    torch.compiler.reset()
    constants = peer_constants()
    for name, is_compiled in (("eager", False), ("torch.compile", True)):
        yield name, partial(lambda peer, eyes: loop.peer(eyes, peer, constants), standard.Peer(is_compiled))
    for rasterizer in ("nvdiffrast", "builtin"):
        yield f"ds.render, {rasterizer}", partial(loop.render, rasterizer=rasterizer)
        yield f"ds.compile, {rasterizer}", loop.compile(rasterizer=rasterizer)


def compare(make, views, side):
    torch.manual_seed(0)
    loop, row, expected = make(views, side), {}, None
    for name, draw in contenders(loop):
        taken, results = measure(loop, views, draw)
        expected = expected or results
        distance = max(float((a - b).norm() / b.norm()) for a, b in zip(results, expected, strict=True))
        row[name] = {"ms": taken, "distance": distance}
        row[name]["agrees"] = distance < AGREEMENT
    row["no rendering"] = {"ms": floor(loop, views), "distance": 0, "agrees": True}
    best = min(row["eager"]["ms"], row["torch.compile"]["ms"])
    cells = (
        f"{name} {cell['ms']:.2f} ({best / cell['ms']:.1f}x, {cell['distance']:.0e})" for name, cell in row.items()
    )
    print(f"{make.__name__} {views} x {side}²: {'; '.join(cells)}", flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("loops", nargs="*", default=[make.__name__ for make in LOOPS])
    parser.add_argument("--json", type=Path)
    parser.add_argument("--one-thread", action="store_true", help="all sides run `backward` on the calling thread")
    arguments = parser.parse_args()
    torch.autograd.set_multithreading_enabled(not arguments.one_thread)
    print(f"{torch.cuda.get_device_name()}: ms a step (speed against the better peer, distance from the eager one)")
    rows = {
        f"{make.__name__}, {views} x {side}": compare(make, views, side)
        for make, sizes in LOOPS.items()
        if make.__name__ in arguments.loops
        for views, side in sizes
    }
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=1))
    if apart := [(loop, name) for loop, row in rows.items() for name, cell in row.items() if not cell["agrees"]]:
        sys.exit(f"results disagree: {apart}")
