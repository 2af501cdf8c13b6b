"""A triangle mesh from an STL, OBJ or PLY file."""

from typing import TYPE_CHECKING

import numpy as np

from acjax.errors import InputError
from acjax.io.files import PathLike, existing_file, reading
from acjax.io.positions import LENGTH_UNITS, MAX_UNNAMED_APERTURE, check_length_unit

if TYPE_CHECKING:
    from acjax.spaces.surface import Surface

MESH_FORMATS = ("stl", "obj", "ply")
# About five million triangles of binary STL. Reading takes some ten times a file's size in memory.
MAX_MESH_BYTES = 2**28


def read_surface(path: PathLike, *, unit: str | None = None) -> "Surface":
    """All the bodies in a mesh file, as one `Surface` in m.

    Args:
        path: An STL, OBJ or PLY file, in the frame of the microphone coordinates.
        unit: "m", "cm", "mm" or "in". These formats name none. Without it the file is read in
            metres, and refused if the mesh would then be implausibly large.
    """
    import trimesh

    from acjax.spaces.surface import Surface

    check_length_unit("--surface-unit", unit)
    file = existing_file(path)
    if (kind := file.suffix.lower()[1:]) not in MESH_FORMATS:
        raise InputError(f"{file} is no .stl, .obj or .ply file. Export the mesh as one of these.")
    if file.stat().st_size > MAX_MESH_BYTES:
        raise InputError(
            f"{file} is larger than {MAX_MESH_BYTES >> 20} MiB. Export a coarser mesh, or only the "
            "part that faces the array."
        )
    with reading(file, "a mesh"), file.open("rb") as stream, np.errstate(all="ignore"):
        scene = trimesh.load_scene(stream, kind, process=False, skip_materials=True)
        bodies = [body for body in scene.dump() if isinstance(body, trimesh.Trimesh)]
        triangles = [body.triangles for body in bodies if len(body.faces)]
        # trimesh reads a PLY file in text as far as it goes.
        for body in scene.geometry.values():
            declared = body.metadata.get("_ply_raw", {}).get("face", {}).get("length", 0)
            if declared > len(getattr(body, "faces", ())):
                raise EOFError(f"it ends before the last of its {declared:,} faces")
    if not triangles:
        raise InputError(
            f"{file} holds no faces: it is a point cloud, or incomplete. Export a triangle mesh."
        )
    corners = np.concatenate(triangles).reshape(-1, 3) * LENGTH_UNITS[unit or "m"]
    if unit is None and np.isfinite(corners).all():
        length = np.ptp(corners, axis=0).max()
        if length > MAX_UNNAMED_APERTURE:
            raise InputError(
                f"{file} names no unit, and in metres the mesh would span {length:.4g} m. Name its "
                "unit with --surface-unit (m, cm, mm or in)."
            )
    try:
        return Surface(corners, np.arange(len(corners)).reshape(-1, 3))
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
