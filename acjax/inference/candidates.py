"""The places at which a search looks for further sources."""

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from acjax.gridless.region import SearchRegion
from acjax.inference.fit import Fit
from acjax.inference.scan import gain_of, ratios
from acjax.inference.source import axes_at, within_reach
from acjax.physics.response import phase_slopes
from acjax.physics.symmetry import array_shape

_MOST_DEEP = 60_000  # points in the scan of other distances


class Candidates:
    """Points in the space and in all other directions, a fraction of a beam apart.

    Attributes:
        region: The array and the space.
        tree: Of the points.
        places: How many of them the array tells apart.
        has_lobes: Whether a source may have a grating lobe.
    """

    def __init__(self, region: SearchRegion, inverse_wavelength: float) -> None:
        inside = region.inside_points(inverse_wavelength)
        # Sources outside the space need only be noticed, so a third as many points do there.
        outside = region.outside_points(0.6 * inverse_wavelength)
        shape = array_shape(region.mics)
        if shape.dimensions == 2:
            # In a flat array's plane the slope out of it is zero, and a fit would never leave.
            up = shape.axes[2] * np.sign(inside.mean(axis=0) @ shape.axes[2])
            lift = np.maximum(region.reach(inside) / 10 - abs(inside @ up), 0)
            inside = region.space.nearest(inside + np.outer(lift, up))
        points = within_reach(region, np.vstack([inside, outside]))
        self.tree = KDTree(points[region.array.holds(points + region.array.centroid)])
        self.region, self.has_lobes = region, region.highest_lobe(inverse_wavelength) > 0.5
        self.places = self.tree.n / 4  # two points to a beam width

    def gains(self, fit: Fit) -> Float[np.ndarray, " point"]:
        """What one more source at each point would gain, in nats."""
        return fit.averages @ gain_of(ratios(fit, self.tree.data))

    def at_other_distances(self, inverse_wavelength: float) -> Float[np.ndarray, "point 3"]:
        """Points on the lines of sight to those of the space, from about half as far outwards."""
        region, radius = self.region, self.region.array.radius
        points = self.tree.data[region.contains(self.tree.data)]
        if not len(points := points[axes_at(region, points).sighted]):
            return points
        middle = points[len(points) // 2, None]
        slope = phase_slopes(region.mics, middle, axes_at(region, middle).steps, inverse_wavelength)
        here = np.arctan(np.linalg.norm(middle) / radius)
        depths = np.linspace(here / 2, np.pi / 2, int(np.clip(1.2 * slope[0, 2], 3, 16)))
        deep = (points[:, None] * (np.tan(depths) / np.tan(here))[:, None]).reshape(-1, 3)
        return within_reach(region, deep[:: len(deep) // _MOST_DEEP + 1])
