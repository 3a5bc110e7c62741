"""The peer of the training loops: Unity's Standard shader under one light, in torch, on nvdiffrast.

It is written for speed. A colour is a list of planes, which torch.compile fuses best; the camera and the UVs are
flipped, so that no picture has to be; and derivatives of the barycentrics are asked for only to choose mip levels.
"""

import math
from collections import defaultdict

import nvdiffrast.torch as dr
import torch
from peers import view_projections
from torch.nn.functional import normalize, pad

AMBIENT = (0.212, 0.227, 0.259)  # Unity's default, in sRGB
DIELECTRIC = 0.04


def decode(x):
    return torch.where(x <= 0.04045, x / 12.92, ((x.clamp(min=0.04045) + 0.055) / 1.055) ** 2.4)


def encode(x):
    return torch.where(x <= 0.0031308, x * 12.92, 1.055 * x.clamp(min=0.0031308) ** (1 / 2.4) - 0.055)


LINEAR_AMBIENT = decode(torch.tensor(AMBIENT)).tolist()


def towards_light(angles):
    """For Euler angles [3] in degrees."""
    pitch, yaw, _ = angles * (math.pi / 180)
    return torch.stack([-yaw.sin() * pitch.cos(), pitch.sin(), -yaw.cos() * pitch.cos()])


def shade(raster, attributes, eyes, light, albedo, metallic, smoothness):
    """sRGB images [N, H, W, 4] from world positions and normals [N, H, W, 6]. `albedo` [..., 3] is linear."""

    def dot(a, b):
        return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]

    def unit(a):
        scale = (dot(a, a) + 1e-20).rsqrt()
        return [plane * scale for plane in a]

    planes, three = attributes.unbind(-1), range(3)
    n, v = unit(planes[3:]), unit([eyes[:, i, None, None] - planes[i] for i in three])
    h = unit([light[i] + v[i] for i in three])
    nv, (nl, nh, lh) = dot(n, v).abs(), (x.clamp(0, 1) for x in (dot(n, light), dot(n, h), dot(light, h)))
    perceptual = 1 - smoothness
    a = (perceptual * perceptual).clamp(min=0.002)
    spread = 1 + nh * (nh * a * a - nh)
    lobe = 0.5 * a * a / ((2 * nl * nv * (1 - a) + (nl + nv) * a + 1e-5) * (spread * spread + 1e-7))
    retro = 2 * perceptual * lh * lh - 0.5
    burley, grazing = (1 + retro * (1 - nl) ** 5) * (1 + retro * (1 - nv) ** 5), (1 - lh) ** 5
    covered, colors = raster[..., 3] > 0, []
    for base, ambient in zip(albedo.unbind(-1), LINEAR_AMBIENT, strict=True):
        diffuse, f0 = base * (1 - metallic) * (1 - DIELECTRIC), DIELECTRIC + (base - DIELECTRIC) * metallic
        color = nl * (diffuse * burley + lobe * (f0 + (1 - f0) * grazing)) + ambient * diffuse
        colors.append(torch.where(covered, encode(color.clamp(0, 1)), 0))
    return torch.stack([*colors, covered.float()], -1)


def shade_with(function, raster, attributes, eyes, *values):
    """As `shade`, for the function of a Python shader: from the normal, the view direction and `values` to a colour."""
    position, normal = attributes.split(3, -1)
    color = function(normalize(normal, dim=-1), normalize(eyes[:, None, None] - position, dim=-1), *values)
    return pad(encode(color.clamp(0, 1)), (0, 1), value=1) * (raster[..., 3:] > 0)


def decoded_texels(logits):
    """Unity filters linear colour. Alpha is not encoded."""
    texels = logits.sigmoid()
    return torch.cat([decode(texels[..., :3]), texels[..., 3:]], -1)


def vertex_normals(vertices, triangles):
    a, b, c = vertices[triangles].unbind(1)
    faces = torch.linalg.cross(b - a, c - a).repeat_interleave(3, 0)
    return normalize(torch.zeros_like(vertices).index_add(0, triangles.flatten(), faces), dim=1)


def to_clip(vertices, matrices):
    return (pad(vertices, (0, 1), value=1) @ matrices.mT).contiguous()


class Peer:
    """With `compiled`, all of its torch code goes through torch.compile."""

    def __init__(self, compiled):
        self.contexts = defaultdict(dr.RasterizeCudaContext)  # by size, since one would reallocate its buffers
        fixed, varying = ((lambda f, d=d: torch.compile(f, dynamic=d) if compiled else f) for d in (False, True))
        self.shade, self.shade_with = fixed(shade), fixed(shade_with)
        self.decode, self.decoded_texels, self.towards_light = map(fixed, (decode, decoded_texels, towards_light))
        self.vertex_normals = varying(vertex_normals)

    def surface(self, eyes, side, vertices, normals, triangles, uv=None, textures=()):
        """Clip positions; the first three arguments of `shade`; and the texels at each pixel."""
        matrices = view_projections(eyes) * torch.tensor([1.0, -1, 1, 1])[:, None]
        both = torch.cat([matrices.flatten(1), eyes], 1).to(vertices.device, non_blocking=True)
        clip = to_clip(vertices, both[:, :16].view(-1, 4, 4))
        raster, slopes = dr.rasterize(self.contexts[side], clip, triangles, (side, side), grad_db=False)
        attributes = dr.interpolate(torch.cat([vertices, normals], 1), raster, triangles)[0]
        coordinates = dr.interpolate(uv, raster, triangles, slopes, "all") if textures else ()
        texels = [dr.texture(texture, *coordinates, filter_mode="linear-mipmap-nearest") for texture in textures]
        return clip, (raster, attributes, both[:, 16:]), texels

    def with_edges(self, clip, triangles, topology, pixels, *values):
        return dr.antialias(self.shade(*pixels, *values), pixels[0], clip, triangles, topology)
