"""Whole jobs, by the command and by the library, beside Acoular: python -m benchmarks.jobs."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import h5py
import jax
import numpy as np
import soundfile

import acjax
from acjax.spectra.bands import fractional_octave_bands
from benchmarks.scenes import RATE, recording, sunflower
from benchmarks.timing import fastest, machine, once, process, ratio, show, write_option


class Case(NamedTuple):
    """`bands` with equal ends stands for the one bin at that frequency."""

    method: str
    mics: int
    seconds: int
    bands: tuple[int, int]
    side: int


CASES = [
    Case("clean-sc", 64, 10, (1000, 8000), 51),
    Case("conventional", 64, 10, (1000, 8000), 51),
    Case("auto", 64, 10, (1000, 8000), 51),
    Case("damas", 64, 10, (2000, 2000), 41),
    Case("clean-sc", 7, 1, (2000, 2000), 21),
    Case("clean-sc", 37, 5, (1000, 4000), 41),
    Case("conventional", 112, 5, (500, 16000), 101),
    Case("clean-sc", 256, 2, (1600, 2500), 31),
]
REGION: dict[str, Any] = {"distance": 1.0, "area": ((-0.5, 0.5), (-0.5, 0.5))}


def command(folder: Path, source: str, mics: int, *options: object) -> partial:
    """A call that runs `acjax locate` with the compiled code in `folder`."""
    np.savetxt(folder / "mics.csv", sunflower(mics), delimiter=",")
    return partial(
        process,
        *("-m", "acjax", "locate", folder / source, "--array", folder / "mics.csv"),
        *("--distance", 1, "--area", "-0.5:0.5,-0.5:0.5", "-o", folder / "out", *options),
        JAX_COMPILATION_CACHE_DIR=str(folder / "cache"),
    )


def compare(case: Case, folder: Path) -> dict[str, object]:
    (low, high), mics, file = case.bands, sunflower(case.mics), folder / "take.h5"
    with h5py.File(file, "w") as stored:
        stored["time_data"] = np.concatenate(list(recording(mics, case.seconds)))
        stored["time_data"].attrs["sample_freq"] = float(RATE)
    shutil.rmtree(folder / "cache", ignore_errors=True)
    same: dict[str, Any] = {"method": case.method, "spacing": 1 / (case.side - 1)}
    same |= {"block_size": 1024} | ({"frequency": low} if low == high else {"bands": case.bands})
    options = [
        f"--{k.replace('_', '-')}={':'.join(map(str, np.ravel(v)))}" for k, v in same.items()
    ]
    ours = command(folder, file.name, case.mics, *options)
    first, second = ours(), ours()
    library = partial(acjax.analyse, file, acjax.Settings(array=mics, **REGION, **same))
    jax.clear_caches()
    row: dict[str, object] = {
        "Method": case.method,
        "Microphones": case.mics,
        "Seconds": case.seconds,
        "kHz": f"{low / 1000:g}" + f" to {high / 1000:g}" * (low < high),
        "Points": f"{case.side}²",
        "Library, first and warm (s)": f"{once(library)[0]:.2f}, {fastest(library)[0]:.2f}",
        "Command, first and warm (s)": f"{first.seconds:.1f}, {second.seconds:.1f}",
        "Peak (MB)": f"{second.megabytes:.0f}",
    }
    centres = [low] if low == high else [b.centre for b in fractional_octave_bands(low, high, 3)]
    script = partial(process, "-m", "benchmarks.acoular_script", file, folder / "mics.csv")
    method, fraction = case.method.replace("auto", "clean-sc"), 3 * (low < high)
    script(method, 3, 3, 0, low)  # Numba compiles, and keeps its code on disk.
    theirs = script(method, case.side, case.side, fraction, *centres)
    return row | {
        "Acoular (s)": f"{theirs.seconds:.1f}",
        "Its peak (MB)": f"{theirs.megabytes:.0f}",
        "Speed-up, first": ratio(theirs.seconds, first.seconds),
        "Speed-up, warm": ratio(theirs.seconds, second.seconds),
    }


def long_recordings(folder: Path) -> Iterator[dict[str, object]]:
    whole, every = ["--bands", "1000:8000"], ["--bands", "4000:4000", "--every", "0.1"]
    for seconds, jobs in ((30, [whole, every]), (300, [whole])):
        with soundfile.SoundFile(folder / "take.wav", "w", RATE, 64, "PCM_24") as file:
            for samples in recording(sunflower(64), seconds):
                file.write(samples)
        for options in jobs:
            shutil.rmtree(folder / "cache", ignore_errors=True)
            run = command(folder, "take.wav", 64, *options)
            first, second = run(), run()
            yield {
                "Seconds": seconds,
                "Options": f"`{' '.join(options)}`",
                "First (s)": f"{first.seconds:.1f}",
                "Warm (s)": f"{second.seconds:.1f}",
                "Over real time": ratio(seconds, second.seconds),
                "Peak (MB)": f"{second.megabytes:.0f}",
            }


def streams() -> Iterator[dict[str, object]]:
    for count, centre in ((64, 1000), (64, 4000), (64, 8000), (7, 4000), (37, 4000), (112, 4000)):
        mics = sunflower(count)
        settings = acjax.Settings(array=mics, bands=(centre, centre), every=0.1, **REGION)
        stream = acjax.Stream(settings, RATE, count)

        def update(block: np.ndarray, stream: Any = stream) -> None:
            stream.push(block)
            stream.current()

        blocks = np.split(np.concatenate(list(recording(mics, 4))), 40)
        jax.clear_caches()
        first, *times = (once(partial(update, block))[0] for block in blocks)
        yield {
            "Microphones": count,
            "Band (Hz)": centre,
            "First update (s)": f"{first:.1f}",
            "Mean (ms)": f"{1e3 * np.mean(times):.0f}",
            "Longest (ms)": f"{1e3 * max(times):.0f}",
            "Over real time": ratio(0.1, float(np.mean(times))),
        }


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["jobs", "long", "stream"]), help="Make only this table.")
@write_option
def main(only: str | None, write: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        jobs = (compare(case, Path(scratch)) for case in CASES)
        tables = {"jobs": jobs, "long": long_recordings(Path(scratch)), "stream": streams()}
        for name in [only] if only else tables:
            packages = ["jax"] + ["acoular"] * (name == "jobs")
            show(name, tables[name], machine(*packages), write)


if __name__ == "__main__":
    main()
