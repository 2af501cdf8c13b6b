"""How often the error bars of regions hold, and the level of a line like benchmark B1's.

The fields are made here in NumPy, apart from acjax's own models.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy.spatial.distance import cdist

from acjax.io import CsmFile
from acjax.results import Spectra
from acjax.runs.analyse import analyse
from acjax.settings import Settings
from benchmarks.timing import publish, table_row

SPEED = 343.0
METHODS = ("auto", "conventional", "clean-sc")
KINDS = {
    "points": "One to three points",
    "noisy": "Points 10 to 15 dB under the noise",
    "line": "A line, which may cross the border",
    "buried": "A line 10 to 15 dB under the noise",
    "patch": "A patch",
    "room": "Points in a diffuse field up to 8 dB louder",
}
_TEST_SEEDS = 1000
BOX = "box,rectangle,-0.25,-0.25,0.25,0.25"
AREA = (-0.5, 0.5), (-0.5, 0.5)


def spiral(count: int, diameter: float) -> np.ndarray:
    """A sunflower array in z = 0, with its centroid at the origin."""
    turn = np.pi * (1 + 5**0.5) * np.arange(1, count + 1)
    mics = np.sqrt(np.arange(1, count + 1) / count)[:, None] * np.c_[np.cos(turn), np.sin(turn)]
    return np.c_[(mics - mics.mean(axis=0)) * diameter / 2, np.zeros(count)]


def green(mics: np.ndarray, points: np.ndarray, frequency: float, mach: float = 0) -> np.ndarray:
    """(mic, point): the pressure of monopoles with 1 Pa at 1 m, in a flow along x."""
    offset, beta2 = mics[:, None] - points, 1 - mach**2
    spreading = np.sqrt((mach * offset[..., 0]) ** 2 + beta2 * (offset**2).sum(axis=-1))
    path = (spreading - mach * offset[..., 0]) / beta2
    return np.exp(-2j * np.pi * frequency * path / SPEED) / spreading


def measured(
    true_csm: Callable[[float], np.ndarray],
    centres: list[float],
    averages: int,
    rng: np.random.Generator,
) -> CsmFile:
    """Four lines in each of some third octaves, each estimated from so many `averages`."""
    frequencies, matrices = np.outer(centres, 2 ** (np.linspace(-3, 3, 4) / 24)).ravel(), []
    for frequency in frequencies:
        root = np.linalg.cholesky(true_csm(frequency))
        # Bartlett's decomposition of a complex Wishart matrix.
        factor = np.tril(rng.normal(size=(*root.shape, 2)) @ [1, 1j], -1) / 2**0.5
        factor = root @ (factor + np.diag(rng.gamma(averages - np.arange(len(root))) ** 0.5))
        matrices.append(factor @ factor.conj().T / averages / 4)
    spectra = Spectra(np.array(matrices), frequencies, averages)
    return CsmFile((Path("scene.npz"),), spectra, in_pascal=True)


def random_scene(kind: str, seed: int) -> tuple[CsmFile, np.ndarray, float, float]:
    """Sources in and around `BOX`: the CSM, the array, the band, and the box's true power."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    mics, centre = spiral(int(rng.choice([38, 64])), 1.0), float(rng.choice([2000, 3150, 5000]))
    count, middle = rng.integers(1, 4), rng.uniform(-0.15, 0.15, 2)
    places, power = rng.uniform(-0.2, 0.2, (count, 2)), 10 ** rng.uniform(-1, 0, count)
    if kind in ("line", "buried"):
        angle, along = rng.uniform(0, np.pi), np.linspace(-1, 1, 120) * rng.uniform(0.1, 0.35)
        places, power = middle + np.outer(along, [np.cos(angle), np.sin(angle)]), np.ones(120)
    elif kind == "patch":
        places, power = middle + rng.normal(size=(120, 2)) * rng.uniform(0.02, 0.08), np.ones(120)
    places = np.vstack([places, [rng.choice([-0.42, 0.42]), rng.uniform(-0.45, 0.45)]])
    power = np.append(power / power.sum(), 10 ** rng.uniform(-1, 0.3))
    points = np.c_[places, np.ones(len(places))]
    noise = 10 ** rng.uniform(*((1, 1.5) if kind in ("noisy", "buried") else (-2, 0)))
    diffuse = 10 ** rng.uniform(0, 0.8) * (kind == "room")
    # Errors of up to 0.3 dB and 2°.
    gains = np.exp(rng.normal(size=(len(mics), 2)) @ [1, 1j] * 0.035 * rng.uniform())

    def true_csm(frequency: float) -> np.ndarray:
        heard = green(mics, points, frequency)
        csm = (heard * power) @ heard.conj().T + noise * np.eye(len(mics))
        csm += diffuse * np.sinc(2 * frequency * cdist(mics, mics) / SPEED)
        return np.outer(gains, gains.conj()) * csm

    inside = (abs(places) < 0.25).all(axis=1) / (points**2).sum(axis=1)
    averages = int(10 ** rng.uniform(2.3, 3.3))
    return measured(true_csm, [centre], averages, rng), mics, centre, inside @ power


def box_errors(kind: str, method: str, seeds: range, folder: Path) -> np.ndarray:
    """For each scene, the error of the box's level and its stated deviation, in dB."""
    (regions := folder / "box.csv").write_text(BOX)
    rows = []
    for seed in seeds:
        file, mics, centre, truth = random_scene(kind, seed)
        band: dict[str, Any] = {"bands": (centre, centre), "method": method, "regions": regions}
        (box,) = analyse(file, Settings(array=mics, distance=1, area=AREA, **band)).regions
        rows.append((10 * np.log10(box.power[0] / truth), box.level_std_db[0]))
    return np.array(rows)


def b1_errors(centres: list[float], seed: int, folder: Path) -> np.ndarray:
    """As `box_errors` in each band, for the level per metre at 1 m of a line like that of B1.

    The line is 2 m long and 1 m from 93 microphones, in a flow of Mach 0.22. Each microphone's
    noise is 20 dB over the line. Each band has the averages of one minute.
    """
    (regions := folder / "edge.csv").write_text("edge,line,0,-1,0,1")
    mics, count = spiral(93, 1.8), 1000
    points = np.c_[np.zeros(count), (np.arange(count) + 0.5) / count * 2 - 1, np.ones(count)]

    def true_csm(frequency: float) -> np.ndarray:
        heard = green(mics, points, frequency, 0.22)
        csm = heard @ heard.conj().T * 2 / count
        return csm + 100 * csm.diagonal().real.mean() * np.eye(len(mics))

    rng, rows = np.random.default_rng(seed), []
    settings = Settings(
        array=mics,
        distance=1,
        area=((-0.15, 0.15), (-1.1, 1.1)),
        mach=(0.22, 0, 0),
        method="conventional",
        regions=regions,
        reference_distance=1,
    )
    for centre in centres:
        # A third octave is 23% of its centre wide, and has one average a second for each hertz.
        file = measured(true_csm, [centre], round(60 * 0.23 * centre / 4), rng)
        (edge,) = analyse(file, replace(settings, bands=(centre, centre))).regions
        rows.append((10 * np.log10(edge.power[0]), edge.level_std_db[0]))
    return np.array(rows)


def coverage_table(seeds: range, folder: Path) -> Iterator[Sequence[object]]:
    """The share of the 95% intervals that hold the truth, and the RMS error, by each method."""
    yield "Scene", *(f"`{method}`" for method in METHODS)
    yield ["---"] * (1 + len(METHODS))
    shares = []
    for kind, words in KINDS.items():
        error, std = np.transpose([box_errors(kind, method, seeds, folder) for method in METHODS])
        shares.append(np.mean(abs(error) < 1.96 * std, axis=0))
        rms = np.mean(error**2, axis=0) ** 0.5
        yield words, *(f"{x:.0%}, {y:.2f} dB" for x, y in zip(shares[-1], rms, strict=True))
    yield f"All {len(seeds) * len(KINDS)}", *(f"{x:.0%}" for x in np.mean(shares, axis=0))


@click.command(help=__doc__)
@click.option("--scenes", default=25, show_default=True, help="Of each kind.")
@click.option("--write", is_flag=True, help="Replace the first table in docs/levels.md.")
def main(scenes: int, write: bool) -> None:
    seeds, lines = range(_TEST_SEEDS, _TEST_SEEDS + scenes), []
    with tempfile.TemporaryDirectory() as folder:
        for row in coverage_table(seeds, Path(folder)):
            lines.append(table_row(row))
            click.echo(lines[-1])
        click.echo("\n| Band | Error | `level_std_db` |")
        centres = [1000.0, 1250, 1600, 2000, 2500, 3150, 4000, 5000, 6300, 8000]
        for centre, each in zip(centres, b1_errors(centres, seeds[0], Path(folder)), strict=True):
            click.echo("| {:.0f} Hz | {:+.2f} dB | {:.2f} dB |".format(centre, *each))
    if write:
        publish("regions", lines, Path(__file__).parents[1] / "docs" / "levels.md")


if __name__ == "__main__":
    main()
