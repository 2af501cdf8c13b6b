"""What one more point source would gain at each of many places.

With s = aᴴR⁻¹a and x = aᴴR⁻¹CR⁻¹a / s, a source with the wave a is most likely at the power
(x − 1) / s, and gains x − 1 − ln x (Tipping and Faul, AISTATS 2003).
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.spatial import KDTree

from acjax.inference.bins import scaled_bin_count
from acjax.inference.field import waves
from acjax.inference.fit import Fit
from acjax.inference.source import Source
from acjax.physics.propagation import Propagation
from acjax.runtime.folding import fold, response
from acjax.runtime.padding import in_chunks
from acjax.runtime.tracing import single_precision

_POINTS, _BINS = 256, 4  # in one call of the kernel, for 64 microphones
_SHORTLIST = 32


@jax.jit
def _ratios(array: Propagation, points: Array, inverse_wavelength: Array, folded: Array) -> Array:
    paths = array.paths(points).turned()

    def in_bin(given: tuple[Array, Array]) -> Array:
        heard = array.columns(paths, given[0])
        expected, measured = (response(each, heard.real, heard.imag) for each in given[1])
        return measured / jnp.maximum(expected, 1e-30)

    return jax.lax.map(in_bin, (inverse_wavelength, folded))


def ratios(fit: Fit, points: Float[np.ndarray, "point 3"]) -> Float[np.ndarray, "bin point"]:
    """x: the sound from each point, over what the fit expects from there."""
    array = jax.device_put(single_precision(fit.region.array))
    measured = fit.inverse + fit.misfit @ fit.inverse
    size = scaled_bin_count(_BINS, fit.mic_count)
    lines = in_chunks(np.float32(fit.bins.inverse_wavelength), size)
    folded = in_chunks(fold(np.stack([fit.inverse, measured], axis=1)), size)
    groups = jax.device_put(list(zip(lines, folded, strict=True)))
    chunks = jax.device_put(list(in_chunks(np.float32(points), _POINTS)))
    parts = [[_ratios(array, chunk, *group) for chunk in chunks] for group in groups]
    return np.block([list(map(np.asarray, row)) for row in parts])[: len(fit.power), : len(points)]


def gain_of(ratio: np.ndarray) -> np.ndarray:
    """Of a source that has this x, for one average."""
    ratio = np.maximum(ratio, 1)
    return ratio - 1 - np.log(ratio)


def likely_powers(fit: Fit, wave: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For waves (bin, source, mic), each on its own: the power, x, and R⁻¹a."""
    weighted = wave @ fit.inverse.mT
    expected = np.maximum(np.vecdot(wave, weighted).real, 1e-30).astype(float)
    ratio = np.vecdot(weighted, weighted @ fit.bins.csm.mT).real / expected
    # What the source takes is taken from the noise, which matters among few microphones.
    mics = fit.mic_count
    over_rest = ratio * (mics - 1) / np.maximum(mics - ratio, mics / 10)
    return np.maximum(over_rest - 1, 0) / expected, ratio, weighted


def peaks(
    fit: Fit, points: KDTree, gain: Float[np.ndarray, " point"], most: int
) -> tuple[list[Source], Float[np.ndarray, "bin source"]]:
    """The highest peaks of `gain` that are no lobes of each other, as sources with their powers."""
    high = np.flatnonzero(gain >= gain.max() / 30)
    high = high[np.argsort(-gain[high])[:2048]]
    around = points.query(points.data[high], min(7, points.n))[1].reshape(len(high), -1)
    places = points.data[high[gain[high] >= gain[around].max(axis=1)][:_SHORTLIST]]
    wave = waves(fit.region.array, places, fit.bins.inverse_wavelength)[0]
    power, ratio, weighted = likely_powers(fit, wave)
    overlap = abs(wave.conj() @ weighted.mT).astype(float)
    own = np.einsum("bii->bi", overlap) + 1e-30
    likeness = overlap**2 / own[:, :, None] / own[:, None]
    chosen: list[int] = []
    left = first = fit.averages @ gain_of(ratio)
    while len(chosen) < most and (not chosen or left.max() > first.max() / 10):
        chosen.append(best := int(left.argmax()))
        # Twice the lobe, since the peak lies a little off its source.
        ratio = ratio - 2 * likeness[:, best] * np.maximum(ratio[:, best, None] - 1, 0)
        left = fit.averages @ gain_of(ratio)
    return [Source(place[None]) for place in places[chosen]], power[:, chosen]
