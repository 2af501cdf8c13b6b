"""Levels stated elsewhere than at the array: at a distance, as sound power, per hertz."""

from dataclasses import replace

import jax
import numpy as np
from jaxtyping import Float

from acjax.errors import InputError
from acjax.io import CsmFile
from acjax.io.octave_lines import line_edges
from acjax.io.variables import is_water
from acjax.measuring.measurement import Measurement
from acjax.measuring.plan import Plan
from acjax.outcome import Analysis, Detection, LevelScale
from acjax.physics.air import STANDARD_PRESSURE
from acjax.physics.propagation import Propagation
from acjax.runtime.padding import in_chunks
from acjax.runtime.tracing import single_precision
from acjax.settings import Settings

_HEAT_CAPACITY_RATIO = 1.4
_WATER_DENSITY = 998.0  # kg/m³, fresh, at 20 °C
_CHUNK = 256

_spreading = jax.jit(lambda array, points: array.rays(points).centroid_spreading[:, 0])


def spreading_distance(
    array: Propagation, points: Float[np.ndarray, "point 3"]
) -> Float[np.ndarray, " point"]:
    """How far from a monopole at each point still air is as loud as the centroid is, in m."""
    distance = np.linalg.norm(points, axis=1)
    if array.medium is not None and len(points):
        flow = single_precision(array._replace(effects=()))
        chunks = in_chunks(points, _CHUNK).astype(np.float32)
        distance = np.concatenate([_spreading(flow, chunk) for chunk in chunks])[: len(points)]
    return np.maximum(distance, array.nearest_reference)


class Rescaler:
    """From the mean square at the centroid in a band, to the quantity that the settings ask for.

    Attributes:
        scale: What that quantity is.
    """

    def __init__(self, measurement: Measurement, plan: Plan, settings: Settings) -> None:
        self._array = array = measurement.array
        at_source = settings.sound_power or settings.reference_distance is not None
        if settings.sound_power and measurement.pascals is None:
            raise InputError("--sound-power needs levels in Pa. Give a --calibration.")
        speed, impedance = float(array.speed_of_sound), None
        if settings.sound_power:
            water = settings.medium == "water" or (not settings.medium and is_water(speed))
            # In an ideal gas ρ c² = γ p.
            stiffness = _HEAT_CAPACITY_RATIO * (settings.pressure or STANDARD_PRESSURE)
            impedance = _WATER_DENSITY * speed if water else stiffness / speed
        self.scale = LevelScale(
            distance=settings.reference_distance,
            impedance=impedance,
            still_air=array.medium is not None and (settings.still_air or at_source),
            bandwidths=_bandwidths(measurement, plan) if settings.per_hertz else None,
        )

    def gain(self, points: Float[np.ndarray, "point 3"]) -> Float[np.ndarray, " point"]:
        """The factor on the power of a monopole at each point, with the centroid as origin."""
        distance, impedance, still_air, _ = self.scale
        if not (distance or impedance or still_air):
            return np.ones(len(points))
        at_one_metre = spreading_distance(self._array, points) ** 2
        if impedance:
            return 4 * np.pi * at_one_metre / impedance
        in_still_air = self._array._replace(medium=None)
        return at_one_metre / (distance or spreading_distance(in_still_air, points)) ** 2

    def restated(self, analysis: Analysis) -> Analysis:
        """An analysis on this scale, from one whose regions alone have had their `gain`."""
        if not any(self.scale[:3]) and self.scale.bandwidths is None:
            return analysis
        centroid, count = self._array.centroid, len(analysis.frequencies)
        per_band = np.ones(count) if self.scale.bandwidths is None else 1 / self.scale.bandwidths

        def scaled(rows: tuple[Detection, ...]) -> list[Detection]:
            gains = self.gain(np.reshape([row.position for row in rows], (-1, 3)) - centroid)
            pairs = zip(rows, gains, strict=True)
            return [
                row._replace(power=float(row.power * g * per_band[row.band])) for row, g in pairs
            ]

        maps = analysis.maps.reshape(count, -1) * per_band.astype(np.float32)[:, None]
        maps *= np.float32(self.gain(analysis.grid.points - centroid))
        checks = analysis.checks
        restated = replace(
            analysis,
            checks=replace(checks, notes=(*checks.notes, *self._assumptions())),
            maps=maps.reshape(analysis.maps.shape),
            sources=tuple(scaled(analysis.sources)),
            bounds=tuple(scaled(analysis.bounds)),
            regions=tuple(
                each._replace(power=each.power * per_band, floor=each.floor * per_band)
                for each in analysis.regions
            ),
            scale=self.scale,
        )
        return _renumbered(restated)

    def _assumptions(self) -> list[str]:
        distance, impedance, still_air, _ = self.scale
        notes = []
        if distance:
            notes.append(
                f"Levels are at {distance:g} m from each source, towards the array, by spherical "
                "spreading in a free field."
            )
        if impedance:
            notes.append(
                "Sound power is that of a source which sends in every direction what it sends to "
                f"the array, in a free field with ρc = {impedance:,.0f} Pa s/m."
            )
        if still_air:
            notes.append(
                "The flow's effect on the way of the sound is taken out: levels are those of the "
                "same monopoles in still air."
            )
        return notes


def _renumbered(analysis: Analysis) -> Analysis:
    """A far source may be the strongest on the new scale, and number 1 is the strongest."""
    number = {found.source: n for n, found in enumerate(analysis.overall, 1)}

    def in_order(rows: tuple[Detection, ...]) -> tuple[Detection, ...]:
        rows = tuple(row._replace(source=number.get(row.source, row.source)) for row in rows)
        return tuple(sorted(rows, key=lambda row: (row.band, -row.power)))

    return replace(analysis, sources=in_order(analysis.sources), bounds=in_order(analysis.bounds))


def _bandwidths(measurement: Measurement, plan: Plan) -> Float[np.ndarray, " band"]:
    data = measurement.data
    assert data is not None
    if isinstance(data, CsmFile) and data.bands_per_octave:
        lower, upper = line_edges(data.spectra.frequencies, data.bands_per_octave)
        return plan.weights @ (upper - lower)[plan.bins]
    if not plan.bin_width:
        raise InputError(
            f"{data.paths[0]} holds separate lines, whose width is not known. --per-hertz needs a "
            "recording, or a CSM at eight or more evenly spaced frequencies."
        )
    return plan.weights.sum(axis=1) * plan.bin_width
