"""One band's map and candidate sources, by any method. Positions have the centroid as origin."""

import pkgutil
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from acjax.analysis.screening import DYNAMIC_RANGE_DB, MOST_PEAKS
from acjax.beamforming.diagonal import with_diagonal
from acjax.beamforming.method import Method
from acjax.beamforming.nnls import optimum
from acjax.beamforming.problem import Problem
from acjax.beamforming.shading import aperture_shading
from acjax.errors import InputError
from acjax.measuring.band_spectra import BandSpectra
from acjax.physics.propagation import Propagation
from acjax.physics.response import MAIN_LOBE, SteeringVectors, cross_spectra, in_parts
from acjax.physics.steering import check_steering
from acjax.physics.symmetry import array_shape
from acjax.results import Sources
from acjax.runtime.padding import in_chunks
from acjax.settings import METHOD_OPTIONS, METHODS, Settings, flag
from acjax.spaces.grid import Grid
from acjax.spaces.peaks import SAME_SOURCE, hosts, joined, sources_from_map
from acjax.spaces.plane import Plane
from acjax.spaces.space import Space

_MAP_VALUES_AT_ONCE = 2**24
# The beam pattern at a distance of `SAME_SOURCE`.
_SAME_LIKENESS = np.exp(-((MAIN_LOBE * SAME_SOURCE) ** 2))


def method_named(name: str) -> Method:
    """The record of one of `METHODS`."""
    return pkgutil.resolve_name(METHODS[name])


def chosen_method(settings: Settings) -> Method:
    """The record of the one method of a job, with the options that are given for it."""
    if settings.compares:
        raise InputError(
            "Give one method, steering and diagonal here. Several are compared by acjax locate on "
            "one recording, or by acjax.compare."
        )
    if settings.in_time_domain:
        raise InputError(
            "A region that moves, delay-and-sum and clean-t need a whole recording, and are not "
            "compared. Use acjax locate with one method."
        )
    method = method_named(settings.method)
    given = {name: getattr(settings, name) for name in (*METHOD_OPTIONS, "count")}
    given = {name: value for name, value in given.items() if value is not None}
    for name in given:
        if name != "count" and not method.takes(name):
            takers = (each for each in METHODS if method_named(each).takes(name))
            raise InputError(
                f"--method {method.name} takes no {flag(name)}. That is for {', '.join(takers)}."
            )
    return replace(method, chosen={name: given[name] for name in given if method.takes(name)})


def faces_array(array: Propagation, space: Space) -> bool:
    """Whether a plane lies before a flat array and parallel to it, in a free field.

    Every point is then heard about evenly, and the usual true-level steering has its peaks in
    place. Elsewhere those drift away from the array, and "best fit" steering is used.
    """
    shape, centre = array_shape(array.mics), space.probes[:1]
    parallel = abs(space.frames(centre)[0, 2] @ shape.axes[2]) > 0.99
    flat = isinstance(space, Grid | Plane) and not space.has_depth and shape.dimensions == 2
    return (
        flat and parallel and not array.effects and abs(space.depths(centre)[0]) > array.radius / 4
    )


def run_method(
    method: Method,
    band: BandSpectra,
    array: Propagation,
    space: Space,
    *,
    beam_width: float,
    count: int | None,
) -> tuple[Float[np.ndarray, "*shape"], Sources]:
    """The band's map, and its candidate sources as NumPy arrays without padding."""
    if method.locate is None:
        power_map, found = _read_off_map(method, band, array, space, beam_width)
    else:
        width = band.bin_width if 0 < band.bin_width * array.crossing_time < 1 else None
        bins = band.csm, band.frequencies, band.weights
        with jax.enable_x64(True):
            power_map, found = method.locate(bins, array, space, band.snapshots, count, width)
    kept = np.flatnonzero(found.valid)
    if method.reading != "fit":
        power = np.asarray(found.power)[kept]
        kept = kept[power > power.max(initial=0) * 10 ** (-DYNAMIC_RANGE_DB / 10)][:MOST_PEAKS]
    return power_map, found.select(kept)


def band_problem(
    method: Method,
    band: BandSpectra,
    array: Propagation,
    points: np.ndarray,
    part: slice = slice(None),
) -> tuple[Problem, dict[str, Any]]:
    """Some of a band's bins with the chosen diagonal and shading, and the options for `maps`."""
    options, frequencies = dict(method.chosen), band.frequencies[part]
    diagonal, above = options.pop("diagonal", None), options.pop("shading", None)
    options.pop("steering", None)
    shading = above and aperture_shading(array.mics, frequencies, above)
    problem = Problem(band.csm[part], frequencies / array.speed_of_sound, array, points, shading)
    if diagonal:
        options["remove_diagonal"] = diagonal == "remove"
    return with_diagonal(problem, diagonal == "reconstruct"), options


def _band_map(
    method: Method, band: BandSpectra, array: Propagation, space: Space, steering: str
) -> Float[np.ndarray, " point"]:
    assert method.maps is not None
    size, points = max(_MAP_VALUES_AT_ONCE // space.size, 1), space.points
    power_map, weights = np.zeros(space.size), band.weights
    if not method.has_level:  # A quiet bin must not count as much as a loud one.
        weights = weights * abs(cross_spectra(band.csm)).mean(axis=(1, 2))
    for part in (slice(first, first + size) for first in range(0, len(band.csm), size)):
        problem, options = band_problem(method, band, array, points, part)
        power_map += weights[part] @ np.asarray(method.maps(problem, steering, **options))
    return power_map


def _with_fitted_levels(
    found: Sources, method: Method, band: BandSpectra, array: Propagation
) -> Sources:
    """The peaks of a sharp map, with the powers of monopoles there that fit the band best."""
    if not len(found.power):
        return found
    points = in_chunks(found.position[:MOST_PEAKS], MOST_PEAKS)[0]
    problem, _ = band_problem(method, band, array, points)
    fitted = band.weights @ np.asarray(optimum(problem, None))
    # The points that fill up the list repeat its first ones.
    power = np.bincount(np.arange(MOST_PEAKS) % len(found.power), fitted)
    order = np.argsort(-power, kind="stable")
    return found.select(order)._replace(power=power[order])


def _read_off_map(
    method: Method, band: BandSpectra, array: Propagation, space: Space, beam_width: float
) -> tuple[np.ndarray, Sources]:
    facing, summed = faces_array(array, space), method.reading == "sum"
    steering = method.chosen.get("steering", "true level" if facing else "best fit")
    steering, points = check_steering(steering), space.points
    power_map = _band_map(method, band, array, space, steering)
    probes = band.frequencies[band.probes()]

    def fit_per_power(heard: SteeringVectors) -> np.ndarray:
        return heard.energy(probes) * np.sqrt(heard.cross_share(probes))

    # A level-true map is highest where the array hears least, so its peaks are sought without that.
    levelled = steering == "best fit" and method.has_level and not summed
    heights = power_map * in_parts(fit_per_power, array, points) if levelled else power_map
    found = sources_from_map(heights, space, merge=summed)
    found = found.select(np.arange(min(len(found.power), 4 * MOST_PEAKS)))
    # These methods scatter one source over cells that they cannot tell apart.
    linked = cdist(found.position, found.position) < SAME_SOURCE * beam_width
    if summed:
        found = joined(found, linked)
        found = found._replace(position=space.nearest(found.position))
        linked = np.eye(len(found.power), dtype=bool)
    if not facing or levelled:
        # So they do along a line of sight, towards the horizon, and between mirror images.
        heard = SteeringVectors(array, found.position)
        alike = np.min([heard.likeness(heard, f) for f in probes], axis=0) > _SAME_LIKENESS
        linked |= alike & ~heard.apart(heard, probes.mean())
        found = found._replace(power=found.power / fit_per_power(heard)) if levelled else found
    members = hosts(linked)
    first = members.argmax(axis=1) if members.size else np.empty(0, int)
    power = members @ found.power if summed else found.power[first]
    found = found.select(first)._replace(power=power)
    found = found.select(np.argsort(-power, kind="stable"))
    if method.sharp:
        found = _with_fitted_levels(found, method, band, array)
    if not method.has_level and power_map.any():
        power_map *= found.power.max(initial=0) / power_map.max()
    return power_map.reshape(space.shape), found
