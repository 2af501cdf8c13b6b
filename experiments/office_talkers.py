"""Two talkers in an office, beside pyroomacoustics: python -m experiments.office_talkers."""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import soundfile
from scipy import fft, linalg, signal

import acjax
from benchmarks.timing import publish, table_row, write_option

RATE, SPEED = 16_000, 340.0
MICS = np.c_[0.03 * np.arange(32), np.zeros((32, 2))]
PLACES = {1: (0.086, 0.331, 0.0), 5: (0.442, 0.623, 0.0), 9: (0.784, 0.892, 0.0)}
PAIRS = ((1, 5), (5, 9), (9, 1))
PLANE = ((-0.2, 0.15, 0.0), (1.2, 0.15, 0.0), (-0.2, 1.3, 0.0))
_TAPS, _EARLY = 512, 64


def mixture(folder: Path, pair: tuple[int, int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The channels, with a woman and a man equally loud at these places; and their dry speech."""
    voices = [soundfile.read(folder / f"speech_{name}.wav")[0] for name in ("female", "male")]
    samples = 0.003 * np.random.default_rng(0).standard_normal((len(voices[0]), 32), np.float32)
    for voice, place in zip(voices, pair, strict=True):
        room = signal.resample_poly(soundfile.read(folder / f"rir_source_{place}.wav")[0], 1, 3)
        heard = signal.fftconvolve(voice[:, None].astype("f"), room.astype("f"), axes=0)
        samples += heard[: len(voice)] / heard.std()
    return samples, voices


def sdr_db(audio: np.ndarray, voice: np.ndarray) -> float:
    """As in BSS Eval: the signal is what a filter of 512 taps makes of the dry voice."""
    length, audio = fft.next_fast_len(len(audio) + 2 * _TAPS), audio.astype(float)
    dry, wet = fft.rfft(voice, length), fft.rfft(audio, length)
    cross = np.roll(fft.irfft(wet * dry.conj(), length), _EARLY)[:_TAPS]
    own = cross @ linalg.solve_toeplitz(fft.irfft(abs(dry) ** 2, length)[:_TAPS], cross)
    return float(10 * np.log10(own / (audio @ audio - own)))


def rivals(
    samples: np.ndarray, place: int, other: int, *, in_time: bool = True
) -> Iterator[tuple[str, np.ndarray]]:
    """The output of each beamformer of pyroomacoustics, for each of several amounts of noise."""
    import pyroomacoustics as pra

    # Its speed of sound is a global constant. Lengths scaled by this give the office's delays.
    scale = pra.constants.get("c") / SPEED
    mics = scale * MICS.T[:2]
    wanted, unwanted = (pra.SoundSource(scale * np.array(PLACES[n][:2])) for n in (place, other))
    spectra = fft.rfft(samples, length := fft.next_fast_len(len(samples) + 1024), axis=0)
    way = round(RATE * np.linalg.norm(PLACES[place] - MICS.mean(axis=0)) / SPEED)

    def output(former: pra.Beamformer, delay: int) -> np.ndarray:
        if former.weights is not None:
            former.filters_from_weights()
        filters = fft.rfft(former.filters.astype("f"), length).T
        return np.roll(fft.irfft((spectra * filters).sum(axis=1), length), way - delay)

    former = pra.Beamformer(mics, RATE, N=512)
    former.rake_delay_and_sum_weights(wanted)
    yield "delay-and-sum", output(former, 256)
    for noise in (1e-4, 1e-3, 1e-2, 1e-1, 1.0):
        former.rake_max_sinr_weights(wanted, unwanted, R_n=noise * np.eye(32))
        yield "max-SINR", output(former, 256)
    for noise in (1e-3, 1e-2, 1e-1) * in_time:
        former = pra.Beamformer(mics, RATE, N=512, Lg=64)
        former.rake_mvdr_filters(wanted, unwanted, noise * np.eye(32 * 64), delay=0.004)
        yield "MVDR", output(former, 64)
        former.rake_perceptual_filters(
            wanted, unwanted, noise * np.eye(32 * 64), delay=0.004, d_relax=0.003
        )
        yield "perceptual", output(former, 64)


def rows(folder: Path) -> Iterator[list[str]]:
    for pair in PAIRS:
        samples, voices = mixture(folder, pair)
        recording, places = acjax.io.from_samples(samples, RATE), [PLACES[each] for each in pair]
        told = acjax.listen(recording, acjax.Settings(array=MICS, speed_of_sound=SPEED), at=places)
        found = acjax.listen(
            recording, acjax.Settings(array=MICS, speed_of_sound=SPEED, plane=PLANE)
        )
        at_places, of_sources = told.read().T, found.read().T
        for index, (place, voice) in enumerate(zip(pair, voices, strict=True)):
            other = pair[1 - index]
            scores = [(sdr_db(audio, voice), name) for name, audio in rivals(samples, place, other)]
            # The loudest source that lies about as near as the stated place is known.
            nearest = (np.linalg.norm(found.points - PLACES[place], axis=1) < 0.15).argmax()
            yield [
                f"{place} beside {other}",
                f"{scores[0][0]:.1f}",
                "{:.1f} ({})".format(*max(scores)),
                f"**{sdr_db(at_places[index], voice):.1f}**",
                f"**{sdr_db(of_sources[nearest], voice):.1f}**",
            ]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@write_option
def main(folder: Path, write: bool) -> None:
    titles = ["Talker's place", "Delay-and-sum", "Best of pyroomacoustics", "`--at`", "`--plane`"]
    lines = [table_row(titles), table_row(["---", *4 * ["---:"]])]
    click.echo("\n".join(lines))
    for row in rows(folder):
        lines.append(table_row(row))
        click.echo(lines[-1])
    if write:
        publish("office", lines, Path(__file__).parents[1] / "docs" / "listening.md")


if __name__ == "__main__":
    main()
