"""A triangle mesh, indexed so that nearest points and lines of sight are found quickly.

Samples of the triangles go into KD-trees. These propose a few triangles for a point or a ray, and
the exact answer is then computed on those.
"""

import itertools
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from acjax.errors import InputError
from acjax.spaces import triangles as geometry

COMPASS = np.array([each for each in itertools.product((-1, 0, 1), repeat=3) if any(each)])
# More than this many faces are merged: no beam is narrow enough to tell them apart.
MOST_FACES = 250_000
# How many samples the area gets, and the most that the faces' lengths may add to that.
_SAMPLES, _SAMPLES_OF_SLIVERS = 20_000, 500_000
# How many samples propose their faces, in turn while a nearer face may have been missed.
_PROPOSALS = 6, 24, 96, 384
_PAIRS_AT_ONCE, _RAYS_AT_ONCE = 2**15, 2**11
_PATCH = 4  # samples along a side
# In m. What lies so close to a microphone hides nothing from it, so that a flush one sees.
_CLEARANCE = 1e-3


class Spread(NamedTuple):
    """Points at an even step on a mesh, and their tree."""

    points: Float[np.ndarray, "point 3"]
    tree: KDTree


class Outline(NamedTuple):
    """How far a mesh reaches.

    Attributes:
        centre: Its centroid.
        spans: Its length along each of its two longest principal axes.
        corners: The farthest vertices along the diagonals between those axes.
        extremes: The farthest vertices towards each direction of `COMPASS`.
    """

    centre: Float[np.ndarray, "3"]
    spans: Float[np.ndarray, "2"]
    corners: Float[np.ndarray, "4 3"]
    extremes: Float[np.ndarray, "point 3"]


def clean_triangles(vertices: ArrayLike, faces: ArrayLike) -> Float[np.ndarray, "face 3 3"]:
    """The corners of the faces that have an area, each face once, and at most `MOST_FACES`."""
    points, corners = np.asarray(vertices, float), np.asarray(faces)
    if any(each.ndim != 2 or each.shape[1] != 3 for each in (points, corners)):
        raise InputError(
            "A mesh takes vertices and faces of shape (n, 3); got "
            f"{points.shape} and {corners.shape}."
        )
    if corners.dtype.kind not in "iu" or ((corners < 0) | (corners >= len(points))).any():
        raise InputError(f"The faces of a mesh must be indices from 0 to {len(points) - 1}.")
    if not (abs(points).max(axis=1) < 1e12)[corners].all():
        raise InputError("A face of the mesh has a corner with no finite position.")
    points = np.where(abs(points) < 1e12, points, 0)
    # Corners within a micrometre are one; STL repeats each for every face.
    corners, cell = _merged(points, corners, 1e-6), 0.0
    while len(corners) > MOST_FACES:
        area = np.linalg.norm(geometry.area_vectors(points[corners]), axis=1).sum()
        cell = 1.3 * cell or np.sqrt(3 * area / MOST_FACES) + 1e-6
        corners = _merged(points, corners, cell)
    triangles = points[corners]
    areas = np.linalg.norm(geometry.area_vectors(triangles), axis=1)
    triangles = triangles[areas > 1e-9 * geometry.edge_lengths(triangles).max(axis=1) ** 2]
    if not len(triangles):
        raise InputError("The mesh has no face with an area.")
    return triangles


def _groups(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row of each set of equal ones, and each row's set; far quicker than `np.unique`."""
    order = np.lexsort(rows.T)
    new, group = np.ones(len(rows), bool), np.empty(len(rows), int)
    new[1:] = np.diff(rows[order], axis=0).any(axis=1)
    group[order] = new.cumsum() - 1
    return order[new], group


def _quick_tree(points: np.ndarray) -> KDTree:
    """Without these options, a query from far off a surface visits much of the tree."""
    return KDTree(points, balanced_tree=False, compact_nodes=False)


def _merged(points: np.ndarray, corners: np.ndarray, cell: float) -> Int[np.ndarray, "face 3"]:
    """The distinct faces that are left when one vertex stands for all in its cube of this size."""
    first, group = _groups(np.round(points / cell))
    corners = np.sort(first[group][corners], axis=1)
    corners = corners[np.diff(corners, axis=1).all(axis=1)]
    return corners[_groups(corners)[0]]


class Mesh:
    """Clean triangles with their index.

    Attributes:
        triangles: The corners of each face.
        normals: A unit normal of each, to either side.
        areas: Of each, in m².
        lengths: Of the edges of each.
        spacing: The largest distance in m between neighbouring `samples`.
        samples: Points on the faces, at least one on each.
        faces: The face of each sample.
        exposed: Which samples a microphone can see.
    """

    def __init__(
        self,
        triangles: Float[np.ndarray, "face 3 3"],
        spacing: float | None = None,
        exposed: Bool[np.ndarray, " sample"] | None = None,
    ) -> None:
        vectors, self.lengths = geometry.area_vectors(triangles), geometry.edge_lengths(triangles)
        self.triangles, self.areas = triangles, np.linalg.norm(vectors, axis=1)
        self.normals = vectors / self.areas[:, None]
        self.spacing = spacing or max(
            float(np.sqrt(self.areas.sum() / _SAMPLES)),
            self.lengths.max(axis=1).sum() / _SAMPLES_OF_SLIVERS,
        )
        self.samples, self.faces = geometry.samples(triangles, self.spacing)
        self.exposed = np.ones(len(self.faces), bool) if exposed is None else exposed
        self._last: tuple[bytes | None, Any] = None, None
        # The caches belong to this mesh, and go with it.
        self.spread = lru_cache(8)(self._spread)
        self.sight = lru_cache(2)(lambda *eye: Sight(self, np.array(eye)))
        self.seen_by = lru_cache(1)(self._seen_by)

    @cached_property
    def vertices(self) -> Float[np.ndarray, "vertex 3"]:
        """Each corner once."""
        corners = self.triangles.reshape(-1, 3)
        return corners[_groups(corners)[0]]

    @cached_property
    def outline(self) -> Outline:
        """How far it reaches."""
        weights = (self.areas / np.bincount(self.faces))[self.faces]
        centre = weights @ self.samples / weights.sum()
        offsets = self.samples - centre
        axes = np.linalg.eigh(offsets.T * weights @ offsets)[1].T[:0:-1]
        diagonals = [[1, 1], [1, -1], [-1, 1], [-1, -1]] @ axes
        corners, extremes = (
            self.vertices[[(self.vertices @ each).argmax() for each in directions]]
            for directions in (diagonals, COMPASS)
        )
        return Outline(centre, np.ptp(self.vertices @ axes.T, axis=0), corners, extremes)

    @cached_property
    def _tree(self) -> KDTree:
        return _quick_tree(self.samples)

    @cached_property
    def cover(self) -> Float[np.ndarray, " sample"]:
        """How far a point of each sample's face may lie from the nearest sample of that face."""
        longest = self.lengths.max(axis=1)
        across = np.minimum(2 * self.areas / longest, 1.1 * self.spacing)
        return np.hypot(np.minimum(longest, self.spacing) / 2, across)[self.faces]

    def nearest(self, points: np.ndarray) -> tuple[Float[np.ndarray, "point 3"], np.ndarray]:
        """The nearest point of the mesh to each point, and its face."""
        # A fit asks several things in turn about the same points.
        asked, answer = self._last
        if (key := points.tobytes()) == asked:
            return answer
        feet, faces = np.empty(points.shape), np.empty(len(points), int)
        doubtful = np.arange(len(points))
        for count in np.minimum(_PROPOSALS, len(self.samples)):
            parts = np.array_split(doubtful, len(doubtful) * count // _PAIRS_AT_ONCE + 1)
            sure = []
            for part in parts:
                feet[part], faces[part], certain = self._nearest_among(points[part], count)
                sure.append(certain)
            if not len(doubtful := doubtful[~np.concatenate(sure)]):
                break
        self._last = key, (feet, faces)
        return feet, faces

    def _nearest_among(self, points: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        apart, near = self._tree.query(points, range(1, count + 1))
        faces, rows = self.faces[near], np.arange(len(points))
        feet = geometry.closest(self.triangles[faces], self.normals[faces], points[:, None])
        gaps = np.linalg.norm(feet - points[:, None], axis=2)
        best, gap = gaps.argmin(axis=1), gaps.min(axis=1)
        beyond = apart[:, -1] >= np.hypot(gap, self._widest_cover)
        return feet[rows, best], faces[rows, best], beyond | (gap < 1e-9)

    @cached_property
    def _widest_cover(self) -> float:
        return float(self.cover.max())

    @cached_property
    def rim(self) -> KDTree:
        """Points along the edges at which the surface ends."""
        starts = self.triangles.reshape(-1, 3)
        vertex = _groups(starts)[1].reshape(-1, 3)
        pairs = np.stack([vertex, np.roll(vertex, -1, axis=1)], axis=2).reshape(-1, 2)
        edge = _groups(np.sort(pairs, axis=1))[1]
        lone = np.flatnonzero(np.bincount(edge)[edge] == 1)
        owner, along = geometry.divided(self.lengths.ravel()[lone], self.spacing / 2)
        lone = lone[owner]
        runs = np.roll(self.triangles, -1, axis=1).reshape(-1, 3)[lone] - starts[lone]
        points, outwards = (
            starts[lone] + along[:, None] * runs,
            np.cross(runs, self.normals[lone // 3]),
        )
        # Patches of a CAD model often meet without sharing corners. Beyond such an edge it goes on.
        past = points + outwards * (self.spacing / 2 / self.lengths.ravel()[lone])[:, None]
        return KDTree(
            points[np.linalg.norm(self.nearest(past)[0] - past, axis=1) > self.spacing / 4]
        )

    def _spread(self, step: float) -> Spread:
        """One point for each cube of this size that the exposed surface runs through."""
        fine, faces = geometry.samples(self.triangles, step / 3)
        weights = (self.areas / np.bincount(faces))[faces]
        if not self.exposed.all() and (seen := self.exposed[self._tree.query(fine)[1]]).any():
            fine, weights = fine[seen], weights[seen]
        cube = _groups(np.floor((fine - fine.min(axis=0)) / step + 1e-6))[1]
        areas = np.bincount(cube, weights)
        middles = np.transpose([np.bincount(cube, weights * each) / areas for each in fine.T])
        # A cube that the surface only grazes would crowd its neighbour.
        pairs = KDTree(middles).query_pairs(step / 2, output_type="ndarray")
        smaller = pairs[np.arange(len(pairs)), areas[pairs].argmin(axis=1)]
        points = self.nearest(np.delete(middles, smaller, axis=0))[0]
        return Spread(points, KDTree(points))

    def _seen_by(self, *eyes: tuple[float, ...]) -> "Mesh":
        """Without the faces that it hides from all of these points."""
        # A sliver has more samples than its area needs. Each one tested stands for the next few.
        counts = np.bincount(self.faces)
        strides = np.maximum(counts // (3 + 2 * self.areas / self.spacing**2), 1)[self.faces]
        within = np.arange(len(self.faces)) - (counts.cumsum() - counts)[self.faces]
        tested = np.arange(len(self.faces)) - (within % strides).astype(int)
        hidden = np.unique(tested)
        first, *others = np.array(eyes)
        hidden = hidden[~Sight(self, first).sees(hidden)]
        # Further eyes only move the edges of the shadows. So they try one sample of each patch,
        # and the rest only where some of the patch is seen.
        patch = _groups(np.floor(self.samples / (_PATCH * self.spacing)))[1]
        for eye in others if len(hidden) else []:
            sight, seen = Sight(self, eye), np.bincount(patch, ~np.isin(tested, hidden)) > 0
            trials = hidden[np.unique(patch[hidden], return_index=True)[1]]
            seen[patch[trials[sight.sees(trials)]]] = True
            doubtful = hidden[seen[patch[hidden]]]
            hidden = np.setdiff1d(hidden, doubtful[sight.sees(doubtful)])
        if (exposed := ~np.isin(tested, hidden)).all():
            return self
        kept = np.bincount(self.faces, exposed) > 0
        return Mesh(self.triangles[kept], self.spacing, exposed[kept[self.faces]])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each vector along the last axis at a length of one; zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


class Sight:
    """A mesh as it is seen from one point."""

    def __init__(self, mesh: Mesh, eye: Float[np.ndarray, "3"]) -> None:
        self._cones, self._offsets = geometry.cones(mesh.triangles - eye), mesh.samples - eye
        angles = mesh.cover / np.maximum(np.linalg.norm(self._offsets, axis=1) - mesh.cover, 1e-12)
        angles, directions = np.minimum(angles, 2.1), unit(self._offsets)
        # One tree for each size, or the radius of the largest faces would take in all small ones.
        octaves = np.ceil(np.log2(angles))
        sizes = (octaves == octave for octave in np.unique(octaves))
        self._trees = [(_quick_tree(directions[s]), angles[s].max(), mesh.faces[s]) for s in sizes]

    def ranges(self, towards: np.ndarray, wanted: np.ndarray) -> Float[np.ndarray, " ray"]:
        """The range nearest to `wanted` at which each ray meets the mesh; else infinity."""
        found, directions = np.full(len(towards), np.inf), unit(towards)
        for start in range(0, len(towards), _RAYS_AT_ONCE):
            rays, hits = KDTree(directions[start : start + _RAYS_AT_ONCE]), []
            for tree, angle, faces in self._trees:
                pairs = rays.sparse_distance_matrix(tree, angle, output_type="ndarray")
                ray = pairs["i"] + start
                met = geometry.ranges(self._cones[faces[pairs["j"]]], directions[ray])
                hits.append((ray[met > _CLEARANCE], met[met > _CLEARANCE]))
            ray, met = map(np.concatenate, zip(*hits, strict=True))
            order = np.argsort(abs(met - wanted[ray]))
            hit, best = np.unique(ray[order], return_index=True)
            found[hit] = met[order[best]]
        return found

    def sees(self, samples: Int[np.ndarray, " n"]) -> Bool[np.ndarray, " n"]:
        """Whether nothing lies in front of each of these samples of the mesh."""
        offsets = self._offsets[samples]
        return self.ranges(offsets, np.zeros(len(samples))) > np.linalg.norm(offsets, axis=1) - 1e-6

    def ranges_beside(self, towards: np.ndarray) -> Float[np.ndarray, " ray"]:
        """The range of the part of the mesh that lies about nearest in direction to each ray."""
        tree, ranges = self._outline
        return ranges[tree.query(unit(towards))[1]]

    @cached_property
    def _outline(self) -> tuple[KDTree, np.ndarray]:
        few = self._offsets[:: len(self._offsets) // 4000 + 1]
        return _quick_tree(unit(few)), np.linalg.norm(few, axis=1)
