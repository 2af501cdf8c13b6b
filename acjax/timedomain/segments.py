"""A recording in short segments, each shifted to baseband and decimated for one band.

A third octave fills a small part of the spectrum, so its complex envelope needs few samples.
Segments have one length in samples, which keeps both the memory and the compiled code fixed.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Complex, Float, Int
from scipy import fft

from acjax.errors import InputError
from acjax.io import Recording
from acjax.spectra.bands import Band, band_weights
from acjax.timedomain.frame import Frame, scattered

SAMPLES = 1024
MAX_SAMPLES = 2**16
# Read at once, over all channels, where the band allows.
_RAW_VALUES = 2**22
# The filter falls to zero over this share of the band's upper edge.
_SKIRT = 0.03
# Neighbouring segments cross-fade over this share of their length.
_FADE = 0.06


class Channels(NamedTuple):
    """The microphones of a recording.

    Attributes:
        recording: The input.
        columns: For each microphone, its channel, counted from 0.
        pascals: Pa per unit of the recording, for each or for all.
        window: The first sample to use, and the one after the last; by default all.
        response: Each microphone's complex gain at some frequencies, which segments undo.
    """

    recording: Recording
    columns: Int[np.ndarray, " mic"]
    pascals: Float[np.ndarray, " mic"] | float = 1.0
    window: tuple[int, int] | None = None
    response: Callable[[np.ndarray], Complex[np.ndarray, "freq mic"]] | None = None

    @property
    def limits(self) -> tuple[int, int]:
        """The `window`, given or not."""
        return self.window or (0, self.recording.length)

    def read(self, start: int, count: int) -> Float[np.ndarray, "mic sample"]:
        """So many samples in Pa; zero outside the window or where not finite."""
        first, last = max(start, self.limits[0]), min(start + count, self.limits[1])
        samples = np.zeros((len(self.columns), count), np.float32)
        if first < last:
            held = samples[:, first - start : last - start]
            held[:] = self.recording.read(first, last).T[self.columns]
            if not np.isfinite(held.sum()):
                held[~np.isfinite(held)] = 0
            held *= np.reshape(self.pascals, (-1, 1)).astype(np.float32)
        return samples


class Passband(NamedTuple):
    """The frequencies in Hz that count, as the source sends them, and a weight on their power."""

    low: float
    high: float
    weighting: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def centre(self) -> float:
        """The geometric mean of the edges."""
        return math.sqrt(self.low * self.high)

    def weights(self, frequencies: np.ndarray, width: float) -> Float[np.ndarray, " freq"]:
        """The share of the power of each bin of this width that counts."""
        shares = band_weights(frequencies, [Band(self.centre, self.low, self.high)], width)[0]
        if self.weighting is not None:
            shares *= self.weighting(np.clip(frequencies, self.low, self.high))
        return shares


class Segment(NamedTuple):
    """The pressure over a short time, as p(t) = √2 Re(envelope(t) exp(j2π carrier (t − start))).

    Attributes:
        envelope: In Pa. It falls to zero at both ends.
        start: The time of its first sample in s.
        rate: Its samples per second.
        carrier: In Hz.
        band: What counts of it.
        knots: The `Frame.heard` times at which its share of the recording begins to fade in, is
            whole, begins to fade out, and ends.
        map_rate: The fewest samples per second with which a focused signal holds the band.
    """

    envelope: Complex[Any, "mic sample"]
    start: float
    rate: float
    carrier: float
    band: Passband
    knots: Float[np.ndarray, "4"]
    map_rate: float

    @property
    def times(self) -> Float[np.ndarray, " sample"]:
        """Of the samples, in s."""
        return self.start + np.arange(self.envelope.shape[1]) / self.rate

    @property
    def energy(self) -> float:
        """Of all microphones within the window, in Pa² s. Doppler shifts have widened the band."""
        power = (abs(self.envelope) ** 2).sum(axis=0, dtype=float)
        return float(power @ window(self.times, self.knots) ** 2) / self.rate

    @property
    def averages(self) -> float:
        """How many independent samples it holds of a noise that fills the band."""
        return (self.band.high - self.band.low) * (self.knots[2] - self.knots[0])

    def frequencies(self, count: int, rate: float) -> Float[np.ndarray, " freq"]:
        """Of each bin in the FFT of a signal on this carrier: its alias nearest to the band."""
        middle = (self.band.low + self.band.high) / 2
        offsets = self.carrier - middle + fft.fftfreq(count, 1 / rate)
        return middle + (offsets + rate / 2) % rate - rate / 2

    def weights(self, count: int, rate: float) -> Float[np.ndarray, " freq"]:
        """What turns the squared FFT of such a signal into its energy in the band, in Pa² s."""
        shares = self.band.weights(self.frequencies(count, rate), rate / count)
        return (shares / (count * rate)).astype(np.float32)


def window(times: np.ndarray, knots: np.ndarray) -> Float[np.ndarray, " time"]:
    """Rises between the first two knots and falls between the last. Squares of fades sum to one."""
    return np.sin(np.pi / 2 * np.interp(times, knots, [0, 1, 1, 0])).astype(np.float32)


def doppler_range(frame: Frame, span: tuple[float, float]) -> tuple[float, float]:
    """The least and greatest ratio of the frequency heard to that sent, with 1 among them."""
    if frame.motion.at_rest:
        return 1.0, 1.0
    _, stretch = frame.rays(frame.outline, np.append(scattered(*span, 14), span))
    return min(1 / stretch.max(), 1.0), max(1 / stretch.min(), 1.0)


class Cut(NamedTuple):
    """One segment before it is read.

    Attributes:
        knots: As a segment's, but in emission time.
        passed: The knots in Hz of the filter on the microphones.
        settling: The time in s that the filter takes to settle.
        samples: In the envelope.
        carrier: In Hz, before it is rounded to a bin.
        map_rate: As a segment's.
    """

    knots: Float[np.ndarray, "4"]
    passed: Float[np.ndarray, "4"]
    settling: float
    samples: int
    carrier: float
    map_rate: float


@dataclass(frozen=True, eq=False)
class Segments:
    """The segments that hold what a frame sends in a band over a `span` of time in s."""

    channels: Channels
    frame: Frame
    band: Passband
    span: tuple[float, float]

    def __iter__(self) -> Iterator[Segment]:
        return map(self.read, self.plan())

    def plan(self) -> list[Cut]:
        """Where to cut; this reads nothing."""
        (low, high, _), (first, last), frame = self.band, self.span, self.frame
        # A turning source swings in frequency, and has side bands a little beyond that swing.
        turns = abs(frame.motion.turn(np.array(self.span))[1]).max() / (2 * np.pi)
        skirt = max(_SKIRT * high, 2 * turns)

        def spectrum(lowest: float, highest: float) -> tuple[np.ndarray, float, float]:
            """For these Doppler shifts, the filter's knots and the limits of a focused signal."""
            edges = np.repeat([low * lowest, high * highest], 2) + np.array([-skirt, 0, 0, skirt])
            # Focusing undoes the Doppler shift of one point, and spreads all else once more.
            return edges, max(edges[0], 0) / highest, edges[3] / lowest

        lowest, highest = doppler_range(frame, self.span)
        _, bottom, top = spectrum(lowest, highest)
        rate = 1.1 * highest * (top - bottom)
        # The filter rings for about this long.
        settling = min(1 / skirt, last - first)
        spread = max(np.ptp(frame.arrivals(t)) for t in np.append(scattered(first, last, 4), last))
        margins = 2 * (spread + 2 * settling)
        samples = max(SAMPLES, 2 ** math.ceil(math.log2(2 * margins * rate)))
        if samples > MAX_SAMPLES:
            raise InputError(
                f"Sound takes {spread:.3g} s to cross the region and the array, which is too long "
                f"for {high:.0f} Hz. Use a smaller region, or lower bands."
            )
        recording = self.channels.recording
        affordable = _RAW_VALUES / recording.channels / recording.sample_rate
        longest = min(samples / rate, max(affordable, 3 * margins)) - margins
        count = math.ceil((last - first) / (longest * (1 - _FADE)))
        length = (last - first) / (count * (1 - _FADE) + _FADE)
        starts = first + np.arange(count) * length * (1 - _FADE)
        shape = length * np.array([0, _FADE, 1 - _FADE, 1])
        cuts, travels = [], frame.motion.path is not None
        for knots in starts[:, None] + shape:
            # A vehicle has only part of its range of Doppler shifts in each segment.
            own = doppler_range(frame, knots[[0, 3]]) if travels else (lowest, highest)
            passed, bottom, top = spectrum(*own)
            # The outer half of the skirt may fold back into the band, to which it adds under 1%.
            map_rate = max(top - low, high - bottom) - skirt / 2
            cuts.append(Cut(knots, passed, settling, samples, (bottom + top) / 2, map_rate))
        return cuts

    def read(self, cut: Cut) -> Segment:
        """One segment of the `plan`."""
        rate, frame = self.channels.recording.sample_rate, self.frame
        first = math.floor((frame.arrivals(cut.knots[0])[0] - 2 * cut.settling) * rate)
        needed = math.ceil((frame.arrivals(cut.knots[3])[1] + 2 * cut.settling) * rate) - first
        count, edge = fft.next_fast_len(needed, real=True), max(round(cut.settling * rate), 1)
        samples = self.channels.read(first, count)
        # An offset would end in a step where the recording does.
        held = samples[:, max(self.channels.limits[0] - first, 0) : self.channels.limits[1] - first]
        held -= held.mean(axis=1, keepdims=True)
        ramp = np.sin(np.pi / 2 * np.arange(edge, dtype=np.float32) / edge) ** 2
        samples[:, :edge] *= ramp
        samples[:, -edge:] *= ramp[::-1]
        spectrum = fft.rfft(samples, overwrite_x=True)
        centre = round(cut.carrier * count / rate)
        bins = centre + fft.fftfreq(cut.samples, 1 / cut.samples).astype(int)
        gain = window(bins * rate / count, cut.passed) ** 2 * (bins > 0) * (bins < count / 2)
        shifted = spectrum.take(bins, axis=1, mode="clip") * gain * np.float32(2**0.5 / count)
        if self.channels.response is not None:
            shifted /= self.channels.response(bins.clip(1) * rate / count).T
        return Segment(
            envelope=fft.ifft(shifted, norm="forward"),
            start=first / rate,
            rate=cut.samples * rate / count,
            carrier=centre * rate / count,
            band=self.band,
            knots=frame.heard(cut.knots),
            map_rate=cut.map_rate,
        )
