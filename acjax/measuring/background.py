"""A measurement of the same set-up without the sources, read as its input is."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex

from acjax.errors import InputError
from acjax.io import CsmFile, Recording
from acjax.io.files import listing
from acjax.measuring.inspection import equalised
from acjax.measuring.measurement import Measurement, open_input
from acjax.measuring.medium import MACH_TOLERANCE
from acjax.measuring.pascals import pascals_per_unit
from acjax.measuring.plan import Plan, bin_spacing
from acjax.measuring.reading import Reading, read
from acjax.outcome import Checks
from acjax.settings import Settings


class BackgroundSpectra(NamedTuple):
    """A background in the bins and channels of its input, and its independent averages if known."""

    csm: Complex[np.ndarray, "freq mic mic"]
    snapshots: float | None

    def notes(self, csm: Complex[np.ndarray, "freq mic mic"], plan: Plan) -> list[str]:
        """A warning if it is louder than the input `csm`, which should hold it and more."""
        ours, theirs = (plan.weights @ np.einsum("fii->f", each).real for each in (self.csm, csm))
        # 1 dB for drift between the two measurements, and four standard deviations of scatter.
        margin = 1.26 + 4 * math.sqrt(2 / (self.snapshots or math.inf))
        if not (louder := plan.centres[ours > margin * theirs]).size:
            return []
        return [
            f"At {listing(f'{centre:g}' for centre in louder)} Hz the background is louder than "
            "the input, so it is not the noise that the input holds, and levels there may be low."
        ]


class Background:
    """The `background` of some settings. Making one refuses all that its header shows."""

    def __init__(self, measurement: Measurement, plan: Plan, settings: Settings) -> None:
        assert measurement.data is not None
        data = open_input(settings.background, settings)
        self._name = f"The background, {data.paths[0]},"
        if difference := _difference(data, measurement.data):
            raise InputError(f"{self._name} {difference}. Give one of the same set-up.")
        pascals = pascals_per_unit(data, measurement.wired, measurement.kept, settings)
        if (pascals is None) != (measurement.pascals is None):
            raise InputError(f"{self._name} or else the input, is in Pa, and the other is not.")
        if isinstance(data, CsmFile):
            plan = plan._replace(bins=self._matching_bins(data, plan))
        elif plan.block_size and data.length < plan.block_size:
            raise InputError(
                f"{self._name} has {data.length:,} samples, fewer than one block of "
                f"{plan.block_size:,}. Record it for longer, or give a smaller --block-size."
            )
        self._measurement, self._plan = replace(measurement, data=data, pascals=pascals), plan
        # The time window is the input's own; all of the background counts.
        self._settings = replace(settings, start=None, stop=None)

    def _matching_bins(self, file: CsmFile, plan: Plan) -> np.ndarray:
        held = file.spectra.frequencies
        bins = np.searchsorted(held, plan.frequencies * (1 - 1e-5)).clip(max=len(held) - 1)
        missing = ~np.isclose(held[bins], plan.frequencies, rtol=1e-5)
        if missing.any():
            raise InputError(
                f"{self._name} has no bin at {plan.frequencies[missing][0]:g} Hz. It needs the "
                "frequencies of the input."
            )
        width = bin_spacing(file)
        if width and plan.bin_width and not math.isclose(width, plan.bin_width, rel_tol=1e-3):
            raise InputError(
                f"{self._name} has bins {width:g} Hz wide, and the input {plan.bin_width:g} Hz. "
                "Form both with one block size."
            )
        return bins

    @cached_property
    def _reading(self) -> Reading:
        return read(self._measurement, self._plan, self._settings)

    def spectra(self, checks: Checks) -> BackgroundSpectra:
        """In the channels that the input's `checks` left in, and with its sign of FFT."""
        reading, used = self._reading, np.flatnonzero(checks.used)
        faulty = [
            f"{checks.channels[index]} ({kind})"
            for index, (kind, _) in sorted(reading.faults.items())
            if index in used
            and (kind == "non-finite" or checks.channels[index] not in checks.settings.keep)
        ]
        if faulty:
            raise InputError(
                f"{self._name} has the faulty channel(s) {listing(faulty)}. Record it again, or "
                "leave them out of both with --exclude."
            )
        flipped = checks.conjugated and isinstance(self._measurement.data, CsmFile)
        csm = reading.csm.conj() if flipped else reading.csm
        csm = equalised(csm, self._plan.frequencies, self._measurement)
        csm = csm[:, used[:, None], used].astype(np.complex64)
        return BackgroundSpectra(csm, reading.independent_snapshots)


def _difference(background: Recording | CsmFile, data: Recording | CsmFile) -> str | None:
    """How the two cannot be of one set-up, in words."""
    files = [
        [path.resolve() for path in each.paths if path.is_file()] for each in (background, data)
    ]
    if background is data or (files[0] and files[0] == files[1]):
        return "is the input itself"
    if background.channels != data.channels:
        return f"has {background.channels} channels, and the input {data.channels}"
    if isinstance(background, Recording):
        if not isinstance(data, Recording):
            return "holds samples, and the input a CSM"
        if not math.isclose(background.sample_rate, data.sample_rate, rel_tol=1e-5):
            return (
                f"is sampled at {background.sample_rate:g} Hz, and the input at "
                f"{data.sample_rate:g} Hz"
            )
    elif background.bands_per_octave != getattr(data, "bands_per_octave", None):
        return "and the input are not stored in the same bands"
    ours, theirs = background.mics, data.mics
    if ours is not None and theirs is not None and not np.allclose(ours, theirs, atol=1e-3):
        return "states other microphone positions than the input"
    if background.mach and data.mach and math.dist(background.mach, data.mach) > MACH_TOLERANCE:
        speeds = (math.hypot(*mach) for mach in (background.mach, data.mach))
        return "states Mach {:.3g}, and the input Mach {:.3g}".format(*speeds)
    return None
