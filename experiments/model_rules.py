"""What each rule of the default method earns: python -m experiments.model_rules.

A rule is switched off on scenes of the kind that it is there for.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np

import acjax
from acjax.io import from_spectra
from acjax.metrics import match
from benchmarks import unknown_scenes
from benchmarks.timing import publish, table_row
from experiments.accuracy import real_scenes, real_sources, rooms

PAGE = Path(__file__).parents[1] / "docs" / "model.md"
FIRST_SEED = 30_000


def _real(kind: str, seed: int) -> bool:
    mics = unknown_scenes.array(("vogel16", "spiral38", "vogel64")[seed % 3])
    given = real_scenes.scene(kind, mics, seed)
    found = acjax.analyse(given.data, acjax.Settings(**given.settings))
    return real_sources.score(given, found).right


def _small_array(seed: int) -> bool:
    """The mean error of azimuth is under 10°."""
    mics = rooms.ARRAYS["Ring of 4, 6.5 cm"]
    samples, azimuths = rooms.room(mics, seed)
    return rooms.error_deg(azimuths, rooms.ours(samples, mics)[0]) < 10


def _coherent(seed: int) -> bool:
    """Ten of the twelve are found within 2 cm."""
    mics, frequency = unknown_scenes.array("vogel64"), 16 * unknown_scenes.SPEED_OF_SOUND
    conditions = unknown_scenes.Conditions(coherence=1.0, sources=12)
    given = unknown_scenes.simulate(seed, 1, mics, 16, conditions)
    settings = acjax.Settings(
        array=mics, distance=0.5, area=((-0.5, 0.5),) * 2, frequency=frequency
    )
    data = from_spectra(acjax.Spectra(given.csm, np.array([frequency]), int(conditions.snapshots)))
    found = np.reshape([each.position for each in acjax.analyse(data, settings).sources], (-1, 3))
    return len(match(given.truths[0].position[:12], found, 0.02)[0]) >= 10


def _unchanged(first: Any, *_: Any) -> Any:
    return first


# Each kind of scene, and whether the one with a given seed comes out right.
SCENES: dict[str, Callable[[int], bool]] = {
    **{kind: partial(_real, kind) for kind in real_scenes.KINDS},
    "A room, 4 microphones": _small_array,
    "12 coherent sources": _coherent,
}
_WALLS, _EDGE = "Closed test section", "Line beside points"
# Each rule: its scenes, the name in `acjax.inference` that carries it, and what switches it off.
RULES: dict[str, tuple[str, str, Any]] = {
    "The network's second start": (
        "12 coherent sources",
        "solve._hides_coherent_sources",
        lambda _: False,
    ),
    "Other distances": ("Other distance", "search._out_of_focus", _unchanged),
    "A wall behind": (_WALLS, "search._with_wall_behind", _unchanged),
    "A row of spots": (_EDGE, "proposals.longest_row", lambda _: ()),
    "Pairs on small arrays": ("A room, 4 microphones", "proposals._FEW_MICS", 0),
    "No line of one wave": (_WALLS, "changes._has_false_line", lambda _: False),
    "Points for a wide source": ("2 to 4 monopoles", "solve.resolved_points", _unchanged),
    "One source of several": (
        _WALLS,
        "findings.groups_of",
        lambda _, energy, *__: np.eye(len(energy), dtype=bool),
    ),
    "Faint echoes": (_WALLS, "findings._without_faint_echoes", _unchanged),
    "Hidden copies": ("Measured background", "findings.only_mends", lambda *_: False),
}


@click.command(help=__doc__)
@click.option("--scenes", "count", default=21, show_default=True, help="Scenes in a row.")
@click.option("--write", is_flag=True, help="Replace the table in docs/model.md.")
def main(count: int, write: bool) -> None:
    def right(kind: str) -> int:
        return sum(map(SCENES[kind], range(FIRST_SEED, FIRST_SEED + count)))

    with_every_rule = cache(right)
    header = ["Rule", "Scenes", f"Right of {count}", "Without the rule"]
    lines = [table_row(header), table_row(["---", "---", "---:", "---:"])]
    for rule, (kind, name, off) in RULES.items():
        with mock.patch(f"acjax.inference.{name}", off):
            without = right(kind)
        lines.append(table_row([rule, kind, with_every_rule(kind), without]))
        click.echo(lines[-1])
    if write:
        publish("rules", lines, PAGE)


if __name__ == "__main__":
    main()
