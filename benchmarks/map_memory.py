"""Peak memory of large conventional maps: python -m benchmarks.map_memory."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import click
import numpy as np

import acjax
from benchmarks.scenes import monopoles, sunflower
from benchmarks.timing import machine, once, own_peak, show, write_option

CASES = [(128, 201, 500), (512, 1000, 1)]


def measure(mic_count: int, side: int, bins: int) -> dict[str, object]:
    mics, frequencies = sunflower(mic_count), np.geomspace(4000, 1000, bins)
    points = acjax.Grid((-0.5, 0.5), (-0.5, 0.5), 1.0, (side, side)).points
    p = monopoles(points[:1], mics, frequencies)
    csm = p * p.conj().mT
    seconds, maps = once(lambda: np.asarray(acjax.conventional(csm, frequencies, mics, points)))
    np.testing.assert_allclose(maps[:, 0], 1, rtol=0.01)
    return {
        "Microphones": mic_count,
        "Points": f"{side} × {side}",
        "Bins": bins,
        "First call (s)": f"{seconds:.1f}",
        "Peak of the process (MB)": f"{own_peak():.0f}",
    }


@click.command(help=__doc__)
@write_option
def main(write: bool) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        rows = [fresh.submit(measure, *case).result() for case in CASES]
    show("map_memory", rows, machine("jax"), write)


if __name__ == "__main__":
    main()
