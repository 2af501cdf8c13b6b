"""Listening to two of three sources on 64 channels at 48 kHz: python -m benchmarks.listening."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import soundfile

import acjax
from benchmarks.scenes import RATE, recording, sunflower
from benchmarks.timing import PAGE, machine, once, process, ratio, show, write_option

MICS, POINTS = sunflower(64), [(-0.3, 0.1, 1.0), (0.2, 0.2, 1.0)]
SETTINGS = acjax.Settings(array=MICS)
# So many different seconds are repeated; the filters learn from fewer.
_DISTINCT = 12


def row(way: str, seconds: int, taken: float, megabytes: float | None = None) -> dict[str, object]:
    return {
        "By": way,
        "Seconds of sound": seconds,
        "Taken (s)": f"{taken:.1f}",
        "Over real time": ratio(seconds, taken),
        "Peak (MB)": "" if megabytes is None else f"{megabytes:.0f}",
    }


def rows(folder: Path) -> Iterator[dict[str, object]]:
    sound, file = np.concatenate(list(recording(MICS, _DISTINCT))), folder / "take.wav"
    acjax.io.write_geometry(folder / "mics.csv", MICS)
    line = ["-m", "acjax", "listen", file, "--array", folder / "mics.csv", "-o", folder / "out"]
    line += [f"--at={x},{y},{z}" for x, y, z in POINTS]

    def library() -> None:
        for _ in acjax.listen(file, SETTINGS, at=POINTS).chunks():
            pass

    def stream(repeats: int) -> None:
        listener = acjax.Listener(SETTINGS, RATE, 64, at=POINTS)
        for block in np.split(sound, _DISTINCT * 50) * repeats:
            listener.push(block)

    for repeats in (2, 20):
        with soundfile.SoundFile(file, "w", RATE, 64, "PCM_16") as stored:
            for _ in range(repeats):
                stored.write(np.int16(sound * 2**15))
        if repeats == 2:  # These compile.
            process(*line, JAX_COMPILATION_CACHE_DIR=str(folder / "cache"))
            library()
        seconds, used = (
            _DISTINCT * repeats,
            process(*line, JAX_COMPILATION_CACHE_DIR=str(folder / "cache")),
        )
        yield row("The command, with `--at`", seconds, *used)
        yield row("`acjax.listen`", seconds, once(library)[0])
    yield row("`Listener`, in blocks of 20 ms", _DISTINCT * 20, once(lambda: stream(20))[0])


@click.command(help=__doc__)
@write_option
def main(write: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = PAGE.with_name("listening.md")
        show("listening", rows(Path(folder)), machine("jax", "scipy"), write, page)


if __name__ == "__main__":
    main()
