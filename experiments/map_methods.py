"""Every mapping method on the same scenes: python -m experiments.map_methods."""

from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from PIL import Image

import acjax
from acjax import io
from acjax.metrics import score
from acjax.report.comparison import side_by_side
from benchmarks.scenes import monopoles, sunflower
from benchmarks.timing import show, write_option

DOCS = Path(__file__).parents[1] / "docs"
METHODS = (
    "conventional,functional,capon,music,eigenvalue,orthogonal,clean-psf,clean-sc,hr-clean-sc,damas,"
    "nnls,cmf,cmf:solver=greedy,gib,sodix"
)
MICS, FREQUENCY, AVERAGES = sunflower(48), 2500.0, 500
RAYLEIGH = 1.22 * 343 / FREQUENCY  # in m, for an aperture of 1 m at a distance of 1 m
RADIUS = RAYLEIGH / 4  # within which a source counts as found


class Kind(NamedTuple):
    """Sources at the corners of a regular polygon, with sides of so many Rayleigh limits."""

    levels_db: tuple[float, ...]
    side: float = 2.0
    coherent: bool = False
    noise_db: float = -20.0
    phase_error_deg: float = 2.0


KINDS = {
    "Three apart": Kind((0, -3, -6)),
    "Close pair": Kind((0, -2), side=0.6),
    "Weak source": Kind((0, -15)),
    "Coherent pair": Kind((0, -3), coherent=True),
    "Loud noise": Kind((0, -3, -6), noise_db=10),
    "Phase errors": Kind((0, -3, -6), phase_error_deg=20),
}


def measured(
    rng: np.random.Generator, positions: np.ndarray, mixing: np.ndarray, kind: Kind
) -> tuple[acjax.Spectra, acjax.Sources]:
    """A CSM of sources that emit independent signals by `mixing`, and the powers that they had."""

    def gaussian(rows: int) -> np.ndarray:
        return rng.normal(size=(rows, 2 * AVERAGES)).view(complex) / np.sqrt(2)

    emitted = 0.02 * mixing @ gaussian(mixing.shape[1])  # 0 dB is 60 dB SPL
    errors = np.exp(1j * np.radians(kind.phase_error_deg) * rng.normal(size=(len(MICS), 1)))
    p = errors * monopoles(positions, MICS, np.array([FREQUENCY]))[0] @ emitted
    p += 0.02 * 10 ** (kind.noise_db / 20) * gaussian(len(MICS))
    spectra = acjax.Spectra((p @ p.conj().T)[None] / AVERAGES, np.array([FREQUENCY]), AVERAGES)
    return spectra, acjax.Sources(
        positions, np.mean(abs(emitted) ** 2, axis=1), np.ones(len(mixing), bool)
    )


def random_scene(rng: np.random.Generator, kind: Kind) -> tuple[acjax.Spectra, acjax.Sources]:
    count, amplitudes = len(kind.levels_db), 10 ** (np.array(kind.levels_db) / 20)
    turns = np.exp(2j * np.pi * (rng.random() + np.arange(count) / count))
    centre = rng.uniform(-0.1, 0.1, 2) @ [1, 1j]
    places = centre + turns * kind.side * RAYLEIGH / 2 / np.sin(np.pi / count)
    common = (amplitudes * np.exp(2j * np.pi * rng.random(count)))[:, None]
    positions = np.column_stack([places.real, places.imag, np.ones(count)])
    return measured(rng, positions, common if kind.coherent else np.diag(amplitudes), kind)


def analysed(spectra: acjax.Spectra) -> dict[str, acjax.Analysis]:
    """Each method with the command's defaults. No channel is left out for its phase error."""
    settings = acjax.Settings(
        array=MICS,
        distance=1.0,
        area=((-0.4, 0.4), (-0.4, 0.4)),
        frequency=FREQUENCY,
        method=METHODS,
        keep=range(1, len(MICS) + 1),
        no_conjugate=True,
    )
    return acjax.compare(io.from_spectra(spectra), settings)


def listed(analysis: acjax.Analysis) -> acjax.Sources:
    positions = np.reshape([found.position for found in analysis.sources], (-1, 3))
    powers = np.array([found.power for found in analysis.sources])
    return acjax.Sources(positions, powers, np.ones(len(powers), bool))


def draw(path: Path) -> None:
    """A close pair above, a coherent pair below, and a source 15 dB down on the right."""
    x, y = [-0.2, -0.1, -0.22, 0.12, 0.25], [0.2, 0.22, -0.2, -0.24, 0.12]
    mixing = np.array(
        [[1, 0, 0, 0], [0, 0.8, 0, 0], [0, 0, 0.7, 0], [0, 0, 0.6j, 0], [0, 0, 0, 0.18]]
    )
    spectra, _ = measured(
        np.random.default_rng(0), np.column_stack([x, y, np.ones(5)]), mixing, Kind(())
    )
    figure, picture = side_by_side(analysed(spectra)), BytesIO()
    for axes in figure.axes[::2]:  # The others are colour bars.
        axes.plot(x, y, "+", color="white", markersize=5)
    figure.savefig(picture, dpi=72)
    Image.open(picture).convert("RGB").quantize(48, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


@click.command(help=__doc__)
@click.option("--scenes", "count", default=10, show_default=True, help="Scenes of each kind.")
@write_option
def main(count: int, write: bool) -> None:
    rows: dict[str, dict[str, object]] = {name: {"Method": name} for name in METHODS.split(",")}
    for seed, (title, kind) in enumerate(KINDS.items()):
        rng = np.random.default_rng(seed)
        spectra, truths = zip(*(random_scene(rng, kind) for _ in range(count)), strict=True)
        analyses = [*map(analysed, spectra)]
        for name, row in rows.items():
            result = score(truths, [listed(each[name]) for each in analyses], RADIUS)
            level = f"; {result.level_error_db:.1f} dB" if result.found else ""
            row[title] = f"{result.f1:.2f}{level}"
    caption = f"{count} scenes of each kind, acjax {acjax.__version__}."
    show("scores", rows.values(), caption, write, DOCS / "map-methods.md")
    if write:
        draw(DOCS / "images" / "map-methods.png")


if __name__ == "__main__":
    main()
