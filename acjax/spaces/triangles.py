"""Geometry of triangles, each given by its three corners: samples, nearest points and rays."""

import numpy as np
from jaxtyping import Float, Int


def area_vectors(triangles: Float[np.ndarray, "*n 3 3"]) -> Float[np.ndarray, "*n 3"]:
    """The normal of each triangle, as long as its area."""
    a, b, c = np.moveaxis(triangles, -2, 0)
    return np.cross(b - a, c - a) / 2


def edge_lengths(triangles: Float[np.ndarray, "n 3 3"]) -> Float[np.ndarray, "n 3"]:
    """From each corner to the next."""
    return np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)


def divided(lengths: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Cuts each length into equal parts of at most `spacing`: each part's owner, and its middle."""
    counts = np.maximum(np.ceil(lengths / spacing), 1).astype(int)
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, (np.arange(len(owner)) - (counts.cumsum() - counts)[owner] + 0.5) / counts[owner]


def samples(
    triangles: Float[np.ndarray, "n 3 3"], spacing: float
) -> tuple[Float[np.ndarray, "sample 3"], Int[np.ndarray, " sample"]]:
    """Points at most `spacing` apart on every triangle, and the triangle of each.

    They lie in rows across the longest edge, so a long sliver, as CAD programs make, gets few.
    """
    lengths = edge_lengths(triangles)
    order = (lengths.argmax(axis=1)[:, None] + np.arange(3)) % 3
    start, end, apex = np.take_along_axis(triangles, order[..., None], axis=1).swapaxes(0, 1)
    base = end - start
    peak = (np.vecdot(apex - start, base) / np.vecdot(base, base)).clip(1e-9, 1 - 1e-9)
    height = apex - start - peak[:, None] * base
    face, along = divided(lengths.max(axis=1), spacing)
    share = np.minimum(along / peak[face], (1 - along) / (1 - peak[face]))
    foot, rise = start[face] + along[:, None] * base[face], share[:, None] * height[face]
    row, up = divided(np.linalg.norm(rise, axis=1), spacing)
    return foot[row] + up[:, None] * rise[row], face[row]


def closest(
    triangles: Float[np.ndarray, "*n 3 3"], normals: Float[np.ndarray, "*n 3"], points: np.ndarray
) -> Float[np.ndarray, "*n 3"]:
    """The point of each triangle, which has this unit normal, that is nearest to each point."""
    edges, offsets = np.roll(triangles, -1, axis=-2) - triangles, points[..., None, :] - triangles
    along = (np.vecdot(offsets, edges) / np.vecdot(edges, edges)).clip(0, 1)
    gaps = offsets - along[..., None] * edges
    best = np.vecdot(gaps, gaps).argmin(axis=-1)[..., None, None]
    to_edge = np.take_along_axis(gaps, best, axis=-2)[..., 0, :]
    above = (np.vecdot(np.cross(edges, offsets), normals[..., None, :]) >= 0).all(axis=-1)
    to_plane = np.vecdot(offsets[..., 0, :], normals)[..., None] * normals
    return points - np.where(above[..., None], to_plane, to_edge)


def cones(triangles: Float[np.ndarray, "n 3 3"]) -> Float[np.ndarray, "n 3 3"]:
    """Matrices that write a vector as a weighted sum of the corners; zero for a face edge on."""
    sides = np.cross(triangles, np.roll(triangles, -1, axis=1))
    volumes = np.vecdot(sides[:, 0], triangles[:, 2])
    return sides / np.where(abs(volumes) > 1e-18, volumes, np.inf)[:, None, None]


def ranges(
    matrices: Float[np.ndarray, "n 3 3"], directions: Float[np.ndarray, "n 3"]
) -> Float[np.ndarray, " n"]:
    """How far each unit direction from the origin runs to the face of its `cones`; 0 for a miss."""
    a, b, c = np.einsum("nij,nj->in", matrices, directions)
    total = a + b + c
    # The margin keeps a ray from slipping between two triangles by rounding.
    meets = (np.minimum(np.minimum(a, b), c) >= -1e-9 * total) & (total > 0)
    return meets / np.where(meets, total, 1)
