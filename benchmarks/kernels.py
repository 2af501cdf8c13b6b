"""Welch and the classical mapping methods beside Acoular: python -m benchmarks.kernels."""

from benchmarks import acoular_peer  # isort: skip

import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import jax
import numpy as np

import acjax
from benchmarks.scenes import measured_csm, sunflower
from benchmarks.timing import (
    fastest,
    machine,
    matmul_rate,
    once,
    other_cpu_seconds,
    ratio,
    show,
    write_option,
)

PROGRESS = Path(__file__).parents[1] / "build" / "kernels.json"
SIZES = [(mics, (side, side)) for side in (15, 51, 101) for mics in (16, 64, 128)]
UNTUNED = [(7, (31, 17)), (37, (13, 11, 7)), (112, (60, 25)), (256, (21, 21))]
EXTREMES = [(64, (51, 51), 1), (16, (15, 15), 1000)]
# Microphones, shape of the grid, bins.
MAP_CASES: dict[str, list[Any]] = {
    "conventional": [(*size, 64) for size in SIZES + UNTUNED] + [(56, (57, 47), 24), *EXTREMES],
    "clean_sc": [(*size, 16) for size in SIZES + UNTUNED] + EXTREMES,
    # At 101 × 101 points Acoular takes over 20 s for one bin, even with 16 microphones.
    "damas": [(*size, 2) for size in SIZES[:6] + UNTUNED] + [(*SIZES[6], 1), *EXTREMES],
    "nnls": [(*size, 4) for size in SIZES[:4] + UNTUNED[:2]]
    + [(*size, 1) for size in UNTUNED[2:]]
    + EXTREMES,
}
# Microphones, block size, seconds at 48 kHz.
WELCH_CASES = [
    (16, 1024, 10), (64, 1024, 10), (128, 1024, 3), (7, 2048, 10), (37, 4096, 10), (112, 256, 3),
    (256, 512, 1), (64, 128, 3), (64, 1024, 1),
]  # fmt: skip
OPTIONS: dict[str, dict[str, Any]] = {
    "clean_sc": {"iterations": 50},
    "damas": {"iterations": 100, "remove_diagonal": False},
}


class Case(NamedTuple):
    """One row of a table; `flops` counts the operations in acjax's large matrix products.

    Each side is called for `seconds`.
    """

    labels: dict[str, object]
    ours: Callable[[], np.ndarray]
    theirs: Callable[[], np.ndarray]
    flops: int
    seconds: float = 0.4


def map_case(kernel: str, mic_count: int, shape: tuple[int, ...], bins: int) -> Case:
    mics, frequencies = sunflower(mic_count), np.geomspace(4000, 1000, bins)
    grid = acjax.Grid((-0.5, 0.5), (-0.5, 0.5), (0.7, 1.3), shape)
    inputs = measured_csm(mics, frequencies), frequencies, mics, grid.points
    options = OPTIONS.get(kernel, {})
    per_pair = {"conventional": 4 * mic_count, "damas": 8 * grid.size}.get(kernel, 0)
    return Case(
        {"Microphones": mic_count, "Points": " × ".join(map(str, shape)), "Bins": bins},
        lambda: np.asarray(getattr(acjax, kernel)(*inputs, **options)),
        partial(acoular_peer.beamform, kernel, *inputs, **options),
        per_pair * mic_count * grid.size * bins,
    )


def welch_case(mic_count: int, block_size: int, seconds: float) -> Case:
    hop = block_size // 2
    hops = math.ceil(seconds * 48000 / hop)
    samples = np.random.default_rng(0).standard_normal((hops * hop, mic_count), np.float32)
    # Acoular keeps the offset, which reaches bins 0 and 1, and doubles the last bin.
    return Case(
        {"Microphones": mic_count, "Block": block_size, "Seconds": seconds},
        lambda: np.asarray(acjax.welch(samples, 48000, block_size=block_size).csm)[2:-1],
        lambda: acoular_peer.welch(samples, 48000, block_size)[2:-1],
        4 * mic_count**2 * (hop + 1) * (hops - 1),
        1.5,
    )


def measure(case: Case, rate: float) -> dict[str, object]:
    peer_time, expected = fastest(case.theirs, case.seconds)
    jax.clear_caches()
    cold, _ = once(case.ours)
    warm, found = fastest(case.ours, case.seconds)
    error = max(abs(a - b).max() / abs(b).max() for a, b in zip(found, expected, strict=True))
    return case.labels | {
        "Acoular (ms)": f"{1e3 * peer_time:,.1f}",
        "acjax (ms)": f"{1e3 * warm:,.1f}",
        "Speed-up": ratio(peer_time, warm),
        "First call (ms)": f"{1e3 * cold:,.0f}",
        "Difference": f"{error:.0e}",
        **({"Matmul rate": f"{case.flops / warm / rate:.0%}"} if case.flops else {}),
    }


def undisturbed(measurement: Callable[[], Any]) -> Any:
    """Acoular's threads lose far more to a busy core than ours, so such a timing is discarded."""
    before = other_cpu_seconds()
    elapsed, result = once(measurement)
    if other_cpu_seconds() - before > 0.05 + 0.03 * elapsed:
        raise click.ClickException("Another process was using the CPU. Run again with --resume.")
    return result


def rows(kernel: str, done: dict[str, Any]) -> Iterator[dict[str, object]]:
    """The rows of one table, from the measurements in `done` and new ones, which it adds."""
    make: Callable[..., Case] = welch_case if kernel == "welch" else partial(map_case, kernel)
    (make(4, 128, 0.1) if kernel == "welch" else make(8, (5, 5), 1)).theirs()
    for size in WELCH_CASES if kernel == "welch" else MAP_CASES[kernel]:
        if (key := f"{kernel} {size}") not in done:
            done[key] = undisturbed(partial(measure, make(*size), done["rate"]))
            PROGRESS.write_text(json.dumps(done))
        yield done[key]


KERNELS = ("welch", *MAP_CASES)


@click.command(help=__doc__)
@click.option("--only", multiple=True, type=click.Choice(KERNELS), help="Time only this kernel.")
@write_option
@click.option("--resume", is_flag=True, help="Keep the rows that the last run measured.")
def main(only: tuple[str, ...], write: bool, resume: bool) -> None:
    done = json.loads(PROGRESS.read_text()) if resume and PROGRESS.exists() else {}
    PROGRESS.parent.mkdir(exist_ok=True)
    if "rate" not in done:
        done["rate"] = undisturbed(matmul_rate)
    caption = f"{machine('jax', 'acoular')} Matmul rate: {done['rate'] / 1e9:.0f} GFLOP/s."
    for kernel in only or KERNELS:
        click.echo(f"\n{kernel}")
        show(kernel, rows(kernel, done), caption, write)


if __name__ == "__main__":
    main()
