"""The blocks that hang over the ends of a signal, and give its outermost samples their weight.

Zeros past the end would cut off a loud steady sound, which then splatters into every bin. So what
is steady is continued by linear prediction, and the energy that this adds is taken off again.
"""

import math

import numpy as np
import scipy.fft
from jaxtyping import Complex, Float, Int

from acjax.spectra.periodograms import hann, sides

CONTEXT_BLOCKS = 4
"""How many blocks' worth of samples `last_blocks` makes use of."""

_FILTERED_BLOCKS = 2
_FLOORS = 10.0 ** -np.arange(0, 14, 1.5)  # Of the strongest bin, down to float32's rounding.
_TRIAL_CHANNELS = 4
_VALUES_AT_ONCE = 2**18


def last_blocks(
    samples: Float[np.ndarray, "sample mic"],
    block_size: int,
    inside: Int[np.ndarray, " block"],
    bins: Int[np.ndarray, " freq"],
) -> Complex[np.ndarray, "freq block mic"]:
    """Spectra of the blocks that hold only so many samples `inside` the end of the signal.

    The sum of their p pᴴ is one-sided, and on the scale of one block of `welch`.
    """
    size, end = block_size, _FILTERED_BLOCKS * block_size
    known = np.ascontiguousarray(samples[-CONTEXT_BLOCKS * size :].T, np.float32)
    known = known - known.mean(axis=1, keepdims=True)
    whitener = _whitener(known, size)
    window, starts = hann(size), end - inside
    within = np.arange(size) < inside[:, None]
    spectra, power = [], np.zeros((3, len(bins)))
    for part in np.array_split(known, min(math.ceil(known.size / _VALUES_AT_ONCE), len(known))):
        # The best guess of what follows is the signal that holds no further surprise.
        surprise = scipy.fft.irfft(_spectrum(part, size) * whitener)[:, :end]
        continued = scipy.fft.irfft(scipy.fft.rfft(surprise, 2 * end) / whitener)
        blocks = np.stack([continued[:, start : start + size] for start in starts], axis=1) * window
        whole, real = (scipy.fft.rfft(each)[..., bins] for each in (blocks, blocks * within))
        power += [np.square(abs(p), dtype=float).sum((0, 1)) for p in (whole, real, whole - real)]
        spectra.append(whole)
    both, own, added = power
    # Where the two parts cancel, each is splatter, and the continuation has added nothing.
    added *= np.minimum(1.5 * both / np.maximum(own + added, 1e-300), 1) ** 2
    share = own / np.maximum(own + added, 1e-300)
    return (np.concatenate(spectra) * np.sqrt(share * sides(bins, size)).astype(np.float32)).T


def first_blocks(
    samples: Float[np.ndarray, "sample mic"],
    block_size: int,
    inside: Int[np.ndarray, " block"],
    bins: Int[np.ndarray, " freq"],
) -> Complex[np.ndarray, "freq block mic"]:
    """As `last_blocks`, for the start. Reversing time conjugates a spectrum."""
    return last_blocks(samples[::-1], block_size, inside, bins).conj()


def products(spectra: Complex[np.ndarray, "freq block mic"]) -> Complex[np.ndarray, "freq mic mic"]:
    """The sum of p pᴴ over the blocks."""
    spectra = np.ascontiguousarray(spectra)
    return spectra.mT @ spectra.conj()


def _spectrum(known: Float[np.ndarray, "mic sample"], size: int) -> Complex[np.ndarray, "mic bin"]:
    """Of the samples, faded in before their last block and followed by as many zeros."""
    end = _FILTERED_BLOCKS * size
    length = min(known.shape[1], end)
    padded = np.zeros((len(known), 2 * end), np.float32)
    padded[:, end - length : end] = known[:, -length:]
    padded[:, end - length : end - size] *= np.hanning(2 * (length - size))[: length - size]
    return scipy.fft.rfft(padded)


def _whitener(known: Float[np.ndarray, "mic sample"], size: int) -> Complex[np.ndarray, " bin"]:
    """The filter that leaves the least of the last block: what the past does not predict.

    It is the minimum-phase inverse of the spectrum (Kolmogorov's method), over a flat floor. Near a
    click the best floor is high, so that only what is louder than the click is continued.
    """
    end, window = _FILTERED_BLOCKS * size, hann(size)
    starts = np.linspace(0, known.shape[1] - size, CONTEXT_BLOCKS).astype(int)
    blocks = np.stack([known[:, start : start + size] for start in starts])
    powers = np.square(abs(scipy.fft.rfft(blocks * window)), dtype=float)
    power = powers.mean(axis=0)
    # Each channel counts by how far its peaks rise over its own noise, whatever its gain.
    noise = np.maximum(np.median(power, axis=1), _FLOORS[-1] * power.max(axis=1))
    if not (alive := np.flatnonzero(noise > 1e-60)).size:
        return np.ones(end + 1, np.complex64)
    shapes = (powers[:, alive] / noise[alive, None]).mean(axis=1)
    # What is 20 dB fainter in some block is no steady sound, but a click or its ringing.
    shape = np.minimum(shapes.mean(axis=0), 100 * shapes.min(axis=0))
    shape += 1e-30
    tried = alive[:: math.ceil(len(alive) / _TRIAL_CHANNELS)]
    trial = _spectrum(known[tried] / np.sqrt(noise[tried, None]).astype(np.float32), size)
    coarse, fine = np.fft.rfftfreq(size), np.fft.rfftfreq(2 * end)
    shape = np.exp(np.interp(fine, coarse, np.log(shape / shape.max() + _FLOORS[-1])))
    floors = _FLOORS[shape.min() / 30 < _FLOORS, None]
    cepstra = scipy.fft.irfft(np.log(shape + floors).astype(np.float32))[:, :end]
    cepstra[:, 0] = 0
    filters = np.exp(-scipy.fft.rfft(cepstra, 2 * end))
    left = []
    for each in filters:
        squares = np.square(scipy.fft.irfft(trial * each)[:, end - size : end], dtype=float)
        # Of a click in the last samples, most of the filter's response lies past the end.
        left.append(squares.sum() + squares[:, -4:].sum() * np.mean(abs(each) ** 2))
    return filters[np.argmin(left)]
