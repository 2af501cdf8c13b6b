"""Time per CSM of `acjax.locate` beside Acoular's CLEAN-SC: `python -m benchmarks.locate`."""

from benchmarks.acoular_peer import beamform  # isort: skip  (before NumPy, for Acoular's threads)

from collections.abc import Callable, Iterator
from functools import partial

import click
import numpy as np

import acjax
from benchmarks.timing import machine, once, ratio, show, write_option
from benchmarks.unknown_scenes import GRID, HARD, SPEED_OF_SOUND, Conditions, array, simulate

SCENES = 20


def milliseconds(method: Callable[[np.ndarray], object], csms: np.ndarray) -> float:
    """The median over scenes, after one call that compiles."""
    method(csms[0])
    return 1e3 * float(np.median([once(partial(method, csm))[0] for csm in csms]))


def rows() -> Iterator[dict[str, object]]:
    mics = array("vogel64")
    cases = {f"Default, He {each}": (each, Conditions()) for each in (2, 4, 8, 16)} | HARD
    for name, (helmholtz, given) in cases.items():
        csms = simulate(40_000, SCENES, mics, helmholtz, given).csm
        frequency = helmholtz * SPEED_OF_SOUND
        rival = partial(
            beamform, "clean_sc", frequencies=np.array([frequency]), mics=mics, points=GRID.points
        )
        theirs = milliseconds(rival, csms[:, None])
        ours = partial(acjax.locate, frequency=frequency, mics=mics, grid=GRID)
        auto, network, greedy = (
            milliseconds(partial(ours, method=m), csms) for m in ("auto", "network", "greedy")
        )
        yield {
            "Scenes": name,
            "Acoular (ms)": f"{theirs:.0f}",
            "Default (ms)": f"{auto:.0f}",
            "Speed-up": ratio(theirs, auto),
            "Network (ms)": f"{network:.0f}",
            "Greedy fit (ms)": f"{greedy:.0f}",
        }


@click.command(help=__doc__)
@write_option
def main(write: bool) -> None:
    show("locate", rows(), machine("jax", "acoular"), write)


if __name__ == "__main__":
    main()
