"""Delay-and-sum and CLEAN-T on samples, beside Acoular: python -m benchmarks.time_domain.

Both sides get the same samples in memory, filter them to a third octave, and return the mean map.
"""

import acoular  # isort: skip (before NumPy, or it keeps to one thread)

import time
from collections.abc import Callable, Iterator
from typing import Any

import click
import numpy as np

from acjax import geometry, io
from acjax.simulate import Motion, Source, radiate
from acjax.spaces.grid import Grid
from acjax.spectra.bands import fractional_octave_bands
from acjax.timedomain.clean_t import clean_t
from acjax.timedomain.delay_and_sum import delay_and_sum
from acjax.timedomain.frame import Frame
from acjax.timedomain.segments import Channels, Passband, Segments
from benchmarks import timing

acoular.config.global_caching = "none"
_PAGE = timing.PAGE.with_name("moving-sources.md")
RATE, CENTRE, SECONDS, DISTANCE, SPEED = 12_800, 4000, 0.6, 6.0, 60 / 3.6
GRID = Grid((-2, 2), (-2, 2), DISTANCE, (21, 21))
PLACES = np.array([[1.0, 1, DISTANCE], [1, -1, DISTANCE], [-1, -1, DISTANCE]])
LEVELS_DB = (0, -5, -10)
MICS, RING = np.asarray(geometry.preset("vogel64"), float), np.asarray(geometry.ring(64), float)
PASS_BY, ROTOR = Motion.straight([SPEED, 0, 0], SECONDS / 2), Motion.rotor(300)
CASES = {
    "Delay-and-sum, fixed focus": ("BeamformerTimeSq", Motion(), MICS),
    "Delay-and-sum, moving focus": ("BeamformerTimeSqTraj", PASS_BY, MICS),
    "Delay-and-sum, rotor and ring": ("BeamformerTimeSqTraj", ROTOR, RING / 2),
    "CLEAN-T, fixed focus": ("BeamformerCleantSq", Motion(), MICS),
    "CLEAN-T, moving focus": ("BeamformerCleantSqTraj", PASS_BY, MICS),
}
# Acoular's default of 100 is seldom reached, and fewer leave the weakest source short.
_ACOULAR_STEPS, _ACOULAR_BLOCK = 12, 256


def recorded(motion: Motion, mics: np.ndarray) -> np.ndarray:
    """Three noises on points of the grid."""
    noises = np.random.default_rng(0).standard_normal((len(PLACES), 2 * RATE))
    signals = noises * 10 ** (np.array(LEVELS_DB)[:, None] / 20)
    sources = [Source(*each, motion) for each in zip(signals, PLACES, strict=True)]
    return radiate(sources, mics, sample_rate=RATE, duration=SECONDS)


def by_acjax(kind: str, motion: Motion, mics: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The map, at 1 m."""
    frame = Frame(motion, GRID.with_step(1).points, mics, 343.0)
    ((_, low, high),) = fractional_octave_bands(CENTRE, CENTRE)
    channels = Channels(io.from_samples(samples, RATE), np.arange(len(mics)))
    segments = Segments(channels, frame, Passband(low, high), (0, len(samples) / RATE - 0.03))
    if "Clean" in kind:
        return clean_t(segments, frame, GRID).power
    return delay_and_sum(segments, frame, GRID.points).power


def by_acoular(kind: str, motion: Motion, mics: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The same, in single precision where Acoular has it."""
    points, options = GRID.points, dict[str, Any](r_diag=True)
    if "Traj" in kind:
        # Acoular turns a grid to face along the path. So a rotor's path is a tiny circle about
        # the hub, which starts along x.
        times, start = np.linspace(0, 2 * SECONDS, 200), [0, -1e-6 * (motion is ROTOR), 0]
        path = motion.pose(times).carry(start)[0][:, 0].T
        trajectory = acoular.Trajectory(points=dict(zip(times, map(tuple, path), strict=True)))
        options |= {"trajectory": trajectory, "precision": 32}
        options |= {"rvec": np.array([0, 0, 1.0])} if motion is ROTOR else {}
    options |= {"n_iter": _ACOULAR_STEPS, "damp": 0.7} if "Clean" in kind else {}
    steer = acoular.SteeringVector(
        grid=acoular.ImportGrid(pos=points.T), mics=acoular.MicGeom(pos_total=mics.T), ref=1.0
    )
    source = acoular.TimeSamples(data=samples, sample_freq=RATE)
    band = acoular.FiltOctave(source=source, band=CENTRE, fraction="Third octave")
    beamformer = getattr(acoular, kind)(source=band, steer=steer, **options)
    sums = [(block.sum(axis=0), len(block)) for block in beamformer.result(_ACOULAR_BLOCK)]
    return np.sum([total for total, _ in sums], axis=0) / sum(count for _, count in sums)


def source_levels(power: np.ndarray, summed: bool) -> np.ndarray:
    """The highest cell within 0.3 m of each source, or the sum of those cells, in dB."""
    near = np.linalg.norm(GRID.points - PLACES[:, None], axis=2) < 0.3
    cells = near * power
    return 10 * np.log10(cells.sum(axis=1) if summed else cells.max(axis=1))


def rows(clock: Callable[[], float]) -> Iterator[dict[str, object]]:
    """One for each case."""
    for name, (kind, motion, mics) in CASES.items():
        samples, seconds, levels = recorded(motion, mics), [], []
        for side, repeats in ((by_acoular, 1 if "Traj" in kind else 2), (by_acjax, 3)):
            side(kind, motion, mics, samples[: RATE // 16])  # compiles
            times = []
            for _ in range(repeats):
                start, power = clock(), side(kind, motion, mics, samples)
                times.append(clock() - start)
            seconds.append(min(times))
            levels.append(source_levels(power, "Clean" in kind))
        yield {
            "Map": name,
            "Acoular [s]": f"{seconds[0]:.2f}",
            "acjax [s]": f"{seconds[1]:.3f}",
            "Speed-up": timing.ratio(*seconds),
            "Acoular's levels less acjax's [dB]": ", ".join(
                f"{gap:z.1f}" for gap in np.subtract(*levels)
            ),
        }


@click.command(help=__doc__)
@click.option("--cpu-time", is_flag=True, help="Count CPU time, for a machine that is not idle.")
@timing.write_option
def main(cpu_time: bool, write: bool) -> None:
    clock = time.process_time if cpu_time else time.perf_counter
    timing.show("time-domain", rows(clock), timing.machine("jax", "acoular"), write, page=_PAGE)


if __name__ == "__main__":
    main()
