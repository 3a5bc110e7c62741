"""Meshes to GLB, OBJ and PLY, in the right-handed world that the readers convert from."""

from __future__ import annotations

import io
import json
import logging
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from diffshade.errors import DiffshadeError
from diffshade.io.files import write_atomically
from diffshade.io.models.model import MIRROR_X
from diffshade.io.models.polygons import transformed
from diffshade.scene import Mesh
from diffshade.scene.mesh import DEFORMERS, UV_SETS
from diffshade.scene.topologies import TOPOLOGIES
from diffshade.scene.values import in_first_view

# From the glTF 2.0 specification: component types and buffer targets.
_FLOAT, _UNSIGNED_INT, _ARRAY_BUFFER, _ELEMENT_ARRAY_BUFFER = 5126, 5125, 34962, 34963
_GLTF_NAMES = {"vertices": "POSITION", "normals": "NORMAL", "tangents": "TANGENT", "colors": "COLOR_0"}
_GLTF_NAMES |= {name: f"TEXCOORD_{index}" for index, name in enumerate(UV_SETS)}
_GLTF_MODES = {1: 0, 2: 1, 3: 4}  # by the corners of a primitive: points, lines and triangles
_PLY_NAMES = {"vertices": "x y z", "normals": "nx ny nz", "uv": "s t", "colors": "red green blue alpha"}
_EXACT = "%.9g"  # enough digits to read a float32 back


class _FileMesh(NamedTuple):
    """A mesh as model files have it: right-handed, with counter-clockwise triangles."""

    tables: dict[str, np.ndarray]  # float32 [V, K] by field of `Mesh`
    parts: list[np.ndarray]  # for each sub-mesh: [T, 3], or [T, 2] of lines, or [T, 1] of points
    name: str


def save_mesh(mesh: Mesh, path: Path) -> None:
    """Writes the format that the suffix names. What that format has no place for is named in a warning."""
    if (suffix := path.suffix.lower()) not in _FORMATS:
        raise DiffshadeError(f"{path}: a mesh's name must end in one of {', '.join(_FORMATS)}")
    if mesh.views > 1:
        raise DiffshadeError(f"{path}: the mesh differs from view to view, and a file holds only one")
    mesh.check_shapes()
    encode, widths = _FORMATS[suffix]
    fields = ["normals", *(name for name in _GLTF_NAMES if mesh.given(name))]  # importers compute other normals
    tables = {name: _array(getattr(mesh, name)).astype(np.float64) for name in fields}
    if broken := [name for name, table in tables.items() if not np.isfinite(table).all()]:
        raise DiffshadeError(f"{path}: the mesh's {' and '.join(broken)} hold NaN or infinity")
    triangles = _array(mesh.triangles)[:, [0, 2, 1]]
    ranges = (rows for index in range(len(mesh.submeshes)) for rows in mesh.ranges(index))
    parts = [triangles[start:stop, : TOPOLOGIES[topology][1]] for start, stop, topology in ranges]
    if suffix != ".glb" and len({part.shape[1] for part in parts}) > 1:
        raise DiffshadeError(f"{path}: only .glb holds a mesh that mixes triangles, lines and points")
    if not parts or triangles.min() < 0 or triangles.max() >= mesh.vertex_count:
        raise DiffshadeError(f"{path}: the mesh has {'indices out of range' if parts else 'no triangles'}")
    lost = [name for name, table in tables.items() if _is_lost(name, table[:, widths.get(name, 0) :])]
    lost += [name for name in DEFORMERS if getattr(mesh, name)]
    lost += ["sub-meshes"] * (suffix == ".ply" and len(parts) > 1)
    if lost:
        logging.getLogger("diffshade").warning("%s: this format cannot hold all of: %s", path, ", ".join(lost))
    tables = transformed({name: table[:, : widths[name]] for name, table in tables.items() if name in widths}, MIRROR_X)
    tables["normals"][~tables["normals"].any(1), 1] = 1  # at a vertex of no triangle; glTF insists on unit length
    kept = {name: tables[name].astype("<f4") for name in _GLTF_NAMES if name in tables}
    write_atomically(path, encode(_FileMesh(kept, parts, mesh.name or path.stem)))


def _array(table: Any) -> np.ndarray:
    table = in_first_view(table).detach().cpu()
    return (table.double() if table.is_floating_point() else table).numpy()


def _is_lost(name: str, columns: np.ndarray) -> bool:
    """Whether columns that are left out matter. Importers compute tangents; a missing colour is 1, a UV 0."""
    return name != "tangents" and bool((columns != (name == "colors")).any())


def _glb(mesh: _FileMesh) -> bytes:
    """One primitive for each sub-mesh, over shared vertices."""
    binary, views, accessors = bytearray(), [], []

    def add(table: np.ndarray, component: int, target: int, **more: Any) -> int:
        views.append({"buffer": 0, "byteOffset": len(binary), "byteLength": table.nbytes, "target": target})
        kind = f"VEC{table.shape[1]}" if table.ndim == 2 else "SCALAR"
        accessors.append({"bufferView": len(views) - 1, "componentType": component, "count": len(table), "type": kind})
        accessors[-1] |= more
        binary.extend(table.tobytes())
        return len(accessors) - 1

    tables = dict(mesh.tables)
    for name in UV_SETS[: max((index + 1 for index, name in enumerate(UV_SETS) if name in tables), default=0)]:
        uv = tables.get(name, np.zeros((len(tables["vertices"]), 2)))  # glTF allows no gap between the sets
        tables[name] = np.stack([uv[:, 0], 1 - uv[:, 1]], 1).astype("<f4")  # its origin is at the top
    attributes = {}
    for name, table in tables.items():
        bounds = {"min": table.min(0).tolist(), "max": table.max(0).tolist()} if name == "vertices" else {}
        attributes[_GLTF_NAMES[name]] = add(table, _FLOAT, _ARRAY_BUFFER, **bounds)
    indices = [add(part.astype("<u4").ravel(), _UNSIGNED_INT, _ELEMENT_ARRAY_BUFFER) for part in mesh.parts]
    primitives = [
        {"attributes": attributes, "indices": at, "material": slot, "mode": _GLTF_MODES[part.shape[1]]}
        for slot, (at, part) in enumerate(zip(indices, mesh.parts, strict=True))
    ]
    tree = {
        "asset": {"version": "2.0", "generator": "diffshade"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": mesh.name, "mesh": 0}],
        "meshes": [{"name": mesh.name, "primitives": primitives}],
        "materials": [
            {"name": f"part{slot}", "pbrMetallicRoughness": {"metallicFactor": 0}} for slot in range(len(indices))
        ],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(binary)}],
    }
    text = json.dumps(tree, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def _obj(mesh: _FileMesh) -> bytes:
    """A `usemtl` for each sub-mesh. Colours follow the positions, as MeshLab and Blender write them."""
    tables, text = mesh.tables, io.BytesIO()
    points = np.concatenate([tables[name] for name in ("vertices", "colors") if name in tables], 1)
    for keyword, table in (("v", points), ("vt", tables.get("uv")), ("vn", tables["normals"])):
        if table is not None:
            np.savetxt(text, table, " ".join([keyword, *[_EXACT] * table.shape[1]]))
    corner = " %d/%d/%d" if "uv" in tables else " %d//%d"
    for slot, part in enumerate(mesh.parts):
        text.write(f"usemtl part{slot}\n".encode() if len(mesh.parts) > 1 else b"")
        form = {1: "p %d", 2: "l %d %d", 3: "f" + corner * 3}[part.shape[1]]
        np.savetxt(text, np.repeat(part + 1, form.count("%") // part.shape[1], axis=1), form)
    return text.getvalue()


def _ply(mesh: _FileMesh) -> bytes:
    """Binary, with the vertices in their order. Colours are bytes, which most tools expect, where that is exact."""
    columns: dict[str, np.ndarray] = {}
    for name, table in mesh.tables.items():
        if name == "colors" and np.allclose(levels := (table * 255).round().clip(0, 255), table * 255, 0, 1e-4):
            table = levels.astype(np.uint8)
        columns |= zip(_PLY_NAMES[name].split(), table.T, strict=False)
    rows = np.concatenate(mesh.parts).astype("<i4")
    if rows.shape[1] == 1:  # a point cloud is its vertices
        columns, element, body = {name: column[rows[:, 0]] for name, column in columns.items()}, [], b""
    elif rows.shape[1] == 2:
        element, body = [f"element edge {len(rows)}", "property int vertex1", "property int vertex2"], rows.tobytes()
    else:
        faces = np.empty(len(rows), [("count", "u1"), ("corners", "<i4", 3)])
        faces["count"], faces["corners"] = 3, rows
        element, body = [f"element face {len(rows)}", "property list uchar int vertex_indices"], faces.tobytes()
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(columns['x'])}",
        *(f"property {'uchar' if column.dtype == np.uint8 else 'float'} {name}" for name, column in columns.items()),
        *element,
        "end_header\n",
    ]
    return "\n".join(header).encode() + np.rec.fromarrays(list(columns.values())).tobytes() + body


# Each format's encoder, and the columns that it holds of each table.
_FORMATS = {
    ".glb": (_glb, {"vertices": 3, "normals": 3, "tangents": 4, "colors": 4, **dict.fromkeys(UV_SETS, 2)}),
    ".obj": (_obj, {"vertices": 3, "normals": 3, "colors": 3, "uv": 2}),
    ".ply": (_ply, {"vertices": 3, "normals": 3, "colors": 4, "uv": 2}),
}
