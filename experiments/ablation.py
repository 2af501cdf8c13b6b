"""What each stage of the default method earns: python -m experiments.ablation."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np

import acjax
from acjax.metrics import score
from benchmarks import unknown_scenes as scenes
from benchmarks.timing import publish, table_row

PAGE = Path(__file__).parents[1] / "docs" / "methods.md"
SEED = 21
# Each stage, the name that carries it, and what takes its place to switch it off.
SWITCHES: dict[str, tuple[str, Any] | None] = {
    "Nothing": None,
    "The network's proposals": ("locating.band._proposals", lambda *_: np.empty((0, 3))),
    "Weights for noisy microphones": (
        "gridless.subspace._mic_weights",
        lambda values, _: np.ones(values.shape[-1]),
    ),
    "Dropping a bin's smear": ("gridless.solve.unsmeared", lambda found, data, width: data),
    "The misfit at a free frequency": (
        "gridless.count.detuned_misfit",
        lambda found, _: found.misfit,
    ),
    "A loose depth while counting": ("gridless.fitter._LOOSE_DEPTH", 1e-6),
    "The allowance for bent wavefronts": ("gridless.count._SMOOTH_ERROR", 0.0),
    "Dropping undetermined sources": ("gridless.count.undetermined", lambda *_: None),
    "Looking ahead among coherent sources": ("gridless.count._LOOK_AHEAD", 0),
    "Trying grating lobes": ("gridless.aliases._rivals", lambda *_: ()),
    "Leaving out outlying microphones": ("locating.band.outliers", lambda *_: np.zeros(1)),
    "The incoherent refit": ("gridless.sources.refit_incoherent", lambda _, *given: given),
    "Joining monopoles that cancel": ("gridless.levels.CANCELLING", -np.inf),
}
CASES = {
    "16 microphones, He 8": ("vogel16", 8, scenes.Conditions()),
    "64, He 2": ("vogel64", 2, scenes.Conditions()),
    "64, coherent, He 4": ("vogel64", 4, scenes.Conditions(coherence=1.0)),
    "64, floor, He 4": ("vogel64", 4, scenes.Conditions(floor=0.9)),
}


@click.command(help=__doc__)
@click.option("--scenes", "count", default=200, show_default=True, help="Scenes in a cell.")
@click.option("--write", is_flag=True, help="Replace the table in docs/methods.md.")
def main(count: int, write: bool) -> None:
    sets = [
        (mics := scenes.array(name), he, scenes.simulate(SEED, count, mics, he, conditions))
        for name, he, conditions in CASES.values()
    ]
    lines = [table_row(["Switched off", *CASES]), table_row(["---"] + ["---:"] * len(CASES))]
    for stage, switch in SWITCHES.items():
        cells = []
        with mock.patch(f"acjax.{switch[0]}", switch[1]) if switch else nullcontext():
            for mics, he, given in sets:
                found = [acjax.locate(csm, 343.0 * he, mics, scenes.GRID) for csm in given.csm]
                result = score(given.truths, found, scenes.RADIUS)
                cells.append(f"{result.f1:.3f}; {1e3 * result.position_error:.2f} mm")
        lines.append(table_row([stage, *cells]))
        click.echo(lines[-1])
    if write:
        publish("ablation", lines, PAGE)


if __name__ == "__main__":
    main()
