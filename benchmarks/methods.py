"""The other mapping methods beside Acoular: python -m benchmarks.methods."""

from benchmarks import acoular_peer  # isort: skip

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import click
import numpy as np

import acjax
from benchmarks.scenes import measured_csm, sunflower
from benchmarks.timing import PAGE, fastest, machine, ratio, show, write_option


class Pair(NamedTuple):
    """A function of acjax, its options, and those that make Acoular do the same work."""

    function: str
    ours: dict[str, Any]
    theirs: dict[str, Any]


_KEPT = {"remove_diagonal": False}
PAIRS = {
    "functional": Pair("functional", {"order": 8}, _KEPT | {"gamma": 8}),
    "capon": Pair("capon", {"loading": 0}, _KEPT),
    "music": Pair("music", {"count": 5}, _KEPT | {"n": 5}),
    "eigenvalue": Pair("eigenvalue", {}, {}),
    "orthogonal": Pair("orthogonal", {"count": 5}, {"n": 5}),
    "clean_psf": Pair("clean_psf", _KEPT, _KEPT),
    "cmf, lasso": Pair("cmf", {}, {"method": "LassoLarsBIC"}),
    "cmf, greedy": Pair("cmf", {"solver": "greedy"}, {"method": "OMPCV"}),
    "gib": Pair("gib", {"count": 1}, {"n": 1}),
    "sodix": Pair("sodix", {"iterations": 30}, {"iterations": 30}),
}
# Microphones, shape of the grid, bins. The fits take Acoular seconds a bin, so they get few.
_MAPS = [
    (64, (51, 51), 24), (16, (15, 15), 64), (7, (31, 17), 64), (56, (57, 47), 24),
    (128, (101, 101), 4), (256, (21, 21), 8),
]  # fmt: skip
_FITS = [(64, (51, 51), 1), (16, (15, 15), 8), (37, (31, 17), 2), (112, (13, 13), 2)]
GROUPS = {"subspace": (list(PAIRS)[:6], _MAPS), "inverse": (list(PAIRS)[6:], _FITS)}


def calls(name: str, mic_count: int, shape: tuple[int, int], bins: int) -> list[Callable[[], Any]]:
    """acjax's and Acoular's, on the same input."""
    function, ours, theirs = PAIRS[name]
    mics, frequencies = sunflower(mic_count), np.geomspace(4000, 1000, bins)
    points = acjax.Grid((-0.5, 0.5), (-0.5, 0.5), 1.0, shape).points
    inputs = measured_csm(mics, frequencies), frequencies, mics, points
    if name == "cmf, lasso" and len(points) + 1 >= mic_count * (mic_count - 1):
        # Acoular's criterion needs more equations than points, so both get the same penalty.
        ours, theirs = {"sparsity": 0}, {"method": "LassoLars"}
    return [
        lambda: np.asarray(getattr(acjax, function)(*inputs, **ours)),
        partial(acoular_peer.beamform, function, *inputs, **theirs),
    ]


def rows(names: list[str], sizes: list[Any]) -> Iterator[dict[str, object]]:
    for name in names:
        calls(name, 8, (5, 5), 1)[1]()  # Numba loads its code.
        for mic_count, shape, bins in sizes:
            ours, theirs = calls(name, mic_count, shape, bins)
            peer_time = fastest(theirs, 0.2)[0]
            ours()
            warm = fastest(ours, 0.2)[0]
            yield {
                "Method": name,
                "Microphones": mic_count,
                "Points": " × ".join(map(str, shape)),
                "Bins": bins,
                "Acoular (ms)": f"{1e3 * peer_time:,.1f}",
                "acjax (ms)": f"{1e3 * warm:,.1f}",
                "Speed-up": ratio(peer_time, warm),
            }


@click.command(help=__doc__)
@click.option(
    "--only", multiple=True, type=click.Choice(list(GROUPS)), help="Time only this table."
)
@write_option
def main(only: tuple[str, ...], write: bool) -> None:
    warnings.filterwarnings(
        "ignore", module="sklearn"
    )  # of ill-conditioned steps, in Acoular's CMF
    for group in only or GROUPS:
        page = PAGE.with_name("map-methods.md")
        show(group, rows(*GROUPS[group]), machine("jax", "acoular"), write, page)


if __name__ == "__main__":
    main()
