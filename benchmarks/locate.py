"""Time per CSM of `acjax.locate` beside Acoular's CLEAN-SC: `python -m benchmarks.locate`."""

from benchmarks.acoular_peer import beamform  # isort: skip  (before NumPy, for Acoular's threads)

from collections.abc import Callable
from functools import partial

import click
import numpy as np

import acjax
from benchmarks.timing import machine, once, publish, table_row
from experiments.accuracy.scenes import GRID, HARD, SPEED_OF_SOUND, Conditions, array, simulate

SCENES = 20


def milliseconds(method: Callable[[np.ndarray], object], csms: np.ndarray) -> float:
    """The median over scenes, after one call that compiles."""
    method(csms[0])
    return 1e3 * float(np.median([once(partial(method, csm))[0] for csm in csms]))


@click.command(help=__doc__)
@click.option("--write", is_flag=True, help="Replace the table in docs/benchmarks.md.")
def main(write: bool) -> None:
    mics = array("vogel64")
    header = (
        "Scenes",
        "Acoular (ms)",
        "Default (ms)",
        "Speed-up",
        "Network (ms)",
        "Greedy fit (ms)",
    )
    lines = [table_row(header), table_row(["---"] + ["---:"] * 5)]
    cases = {f"Default, He {each}": (each, Conditions()) for each in (2, 4, 8, 16)} | HARD
    for name, (helmholtz, given) in cases.items():
        csms, frequency = (
            simulate(40_000, SCENES, mics, helmholtz, given).csm,
            helmholtz * SPEED_OF_SOUND,
        )
        rival = partial(
            beamform, "clean_sc", frequencies=np.array([frequency]), mics=mics, points=GRID.points
        )
        theirs = milliseconds(rival, csms[:, None])
        ours = partial(acjax.locate, frequency=frequency, mics=mics, grid=GRID)
        auto, *parts = (
            milliseconds(partial(ours, method=m), csms) for m in ("auto", "network", "greedy")
        )
        cells = (
            f"{theirs:.0f}",
            f"{auto:.0f}",
            f"**{theirs / auto:.1f}×**",
            *(f"{t:.0f}" for t in parts),
        )
        lines.append(table_row((name, *cells)))
        click.echo(lines[-1])
    if write:
        publish("locate", [*lines, "", machine("jax", "acoular")])


if __name__ == "__main__":
    main()
