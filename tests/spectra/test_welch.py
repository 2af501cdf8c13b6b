import tracemalloc

import jax
import numpy as np
import pytest
import scipy.signal

from acjax import InputError
from acjax.spectra.bands import band_weights, fractional_octave_bands
from acjax.spectra.welch import independent_snapshots, welch, welch_stream

RATE = 48000
NOISE = np.random.default_rng(0).normal(size=(128 * 300, 3))
NOISE[3:, 1] += NOISE[:-3, 0]


@pytest.mark.parametrize(("block_size", "overlap"), [(256, 0.5), (255, 0.0), (256, 0.75)])
def test_equals_scipy(block_size, overlap):
    found = welch(NOISE, RATE, block_size=block_size, overlap=overlap)
    repeated = round(block_size * overlap)
    frequencies, density = scipy.signal.csd(
        NOISE.T[None],
        NOISE.T[:, None],
        RATE,
        np.hanning(block_size),
        noverlap=repeated,
        detrend=False,
    )
    expected = density.transpose(2, 0, 1) * RATE / block_size
    np.testing.assert_allclose(found.frequencies, frequencies)
    # Bins 0 and 1 hold the offset, which acjax removes.
    np.testing.assert_allclose(found.csm[2:], expected[2:], atol=1e-5 * abs(expected).max())
    assert found.snapshots == (len(NOISE) - repeated) // (block_size - repeated)


def test_equals_acoular():
    expected = pytest.importorskip("benchmarks.acoular_peer").welch(NOISE, RATE, 256)[2:-1]
    found = welch(NOISE, RATE, block_size=256).csm[2:-1]
    np.testing.assert_allclose(found, expected, atol=1e-5 * abs(expected).max())


def test_a_tone_has_its_mean_square_and_a_later_channel_lags():
    t = np.arange(20000)[:, None] / RATE - [0, 1e-5, 2e-5]
    total = welch(2 * np.cos(2 * np.pi * 5000 * t), RATE, block_size=256).csm.sum(axis=0)
    np.testing.assert_allclose(total[:, 0], 2 * np.exp(-0.1j * np.pi * np.arange(3)), 1e-5)


def test_band_levels_do_not_depend_on_the_block_size():
    bands, levels = fractional_octave_bands(4000, 16000), []
    for size in (256, 2048):
        csm, frequencies, _ = welch(NOISE, RATE, block_size=size)
        levels.append(
            10 * np.log10(band_weights(frequencies, bands, RATE / size) @ csm[:, 0, 0].real)
        )
    np.testing.assert_allclose(*levels, atol=0.3)


def test_chunks_of_any_lengths_give_the_same_bits():
    cuts = np.sort(np.random.default_rng(1).integers(0, len(NOISE), 200))
    streamed = welch_stream(iter(np.split(NOISE, [0, 1, *cuts])), RATE, block_size=256)
    np.testing.assert_array_equal(streamed.csm, welch(NOISE, RATE, block_size=256).csm)


def test_chosen_bins_are_those_of_the_whole_spectrum_also_under_jit():
    whole, bins = welch(NOISE, RATE, block_size=256), np.array([128, 7, 40])
    part = welch(NOISE, RATE, block_size=256, bins=bins)
    traced = jax.jit(lambda x: welch(x, RATE, block_size=256, bins=bins).csm)(NOISE)
    np.testing.assert_array_equal(part.frequencies, whole.frequencies[bins])
    np.testing.assert_allclose([part.csm, traced], [whole.csm[bins]] * 2, atol=1e-7)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e7), (1e-6, 1), (1e6, 0)])
def test_an_offset_changes_no_bin_and_a_scale_all(scale, offset):
    clean = welch(NOISE, RATE, block_size=256).csm
    found = welch(scale * NOISE + offset, RATE, block_size=256).csm
    np.testing.assert_allclose(found / scale**2, clean, atol=1e-5 * abs(clean).max())


def test_unsigned_samples_do_not_wrap():
    counts = np.round(NOISE * 10 + 128).astype(np.uint8)
    found, expected = (welch(x, RATE, block_size=256).csm for x in (counts, counts.astype(float)))
    np.testing.assert_array_equal(found, expected)


def test_a_long_recording_needs_no_more_memory_and_no_compiling(compiled):
    def peak(repeats):
        tracemalloc.start()
        welch_stream((NOISE for _ in range(repeats)), RATE, block_size=256)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    welch(NOISE[:300], RATE, block_size=256)
    compiled.clear()
    assert peak(60) < 3 * NOISE.nbytes
    assert not compiled


def test_any_choice_of_bins_compiles_once(compiled):
    samples = np.random.default_rng(1).normal(size=(3000, 100))
    whole = welch(samples, RATE, block_size=256).csm
    welch(samples, RATE, block_size=256, bins=[5])
    assert compiled
    compiled.clear()
    for bins in (np.arange(3, 29), np.arange(1, 129), [128, 7, 7, 0]):
        part = welch(samples, RATE, block_size=256, bins=bins).csm
        np.testing.assert_allclose(part, whole[bins], atol=1e-7)
    assert not compiled


@pytest.mark.parametrize("overlap", [0, 0.5, 0.75, 0.9])
def test_independent_snapshots_give_the_variance_of_the_average(overlap):
    window, hop = np.hanning(2001)[:-1], round(2000 * (1 - overlap))
    blocks = np.array([np.pad(window, (i * hop, (11 - i) * hop)) for i in range(12)])
    correlation = blocks @ blocks.T / (window @ window)
    assert independent_snapshots(12, overlap) == pytest.approx(1 / np.mean(correlation**2))
    assert independent_snapshots(1, overlap) == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("sample", [0, 20_000, len(NOISE) - 1])
def test_a_non_finite_sample_is_named(bad, sample):
    samples = NOISE.copy()
    samples[sample, 2] = bad
    with pytest.raises(InputError, match=f"Channel 3 .* sample {sample:,}\\."):
        welch(samples, RATE, block_size=256)


@pytest.mark.parametrize(
    ("chunks", "options", "message"),
    [
        ([NOISE[:255]], {}, "255 samples, fewer than one block"),
        ([], {}, "0 samples"),
        ([NOISE.T], {}, r"shape \(sample, mic\)"),
        ([NOISE[:9], NOISE[:9, :2]], {}, "2 channels; the first had 3"),
        ([NOISE], {"overlap": 50}, "share of a block"),
        ([NOISE], {"bins": [129]}, "bins 0 to 128"),
        ([NOISE], {"block_size": 256.5}, "whole number"),
        ([np.zeros((512, 2048))], {"block_size": 512}, "Keep at most 128 bins"),
    ],
)
def test_bad_input_is_refused(chunks, options, message):
    with pytest.raises(InputError, match=message):
        welch_stream(chunks, RATE, **{"block_size": 256} | options)
