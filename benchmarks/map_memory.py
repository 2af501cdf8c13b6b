"""Peak memory of large conventional maps: python -m benchmarks.map_memory."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import click
import numpy as np

import acjax
from benchmarks.scenes import monopoles, sunflower
from benchmarks.timing import machine, once, publish, table_row

CASES = [(128, 201, 500), (512, 1000, 1)]


def measure(mic_count: int, side: int, bins: int) -> str:
    mics, frequencies = sunflower(mic_count), np.geomspace(4000, 1000, bins)
    points = acjax.Grid((-0.5, 0.5), (-0.5, 0.5), 1.0, (side, side)).points
    p = monopoles(points[:1], mics, frequencies)
    csm = p * p.conj().mT
    seconds, maps = once(lambda: np.asarray(acjax.conventional(csm, frequencies, mics, points)))
    np.testing.assert_allclose(maps[:, 0], 1, rtol=0.01)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return table_row([mic_count, f"{side} × {side}", bins, f"{seconds:.1f}", f"{peak / 1e9:.2f}"])


@click.command(help=__doc__)
@click.option("--write", is_flag=True, help="Put the table into docs/benchmarks.md.")
def main(write: bool) -> None:
    head = ["Microphones", "Points", "Bins", "First call (s)", "Peak of the process (GB)"]
    lines = [table_row(head), table_row(["---:"] * len(head))]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        lines += [fresh.submit(measure, *case).result() for case in CASES]
    lines.append(f"\n{machine('jax')}")
    click.echo("\n".join(lines))
    if write:
        publish("map_memory", lines)


if __name__ == "__main__":
    main()
