"""Studies on scenes with an unknown number of sources. Each yields a table's rows, header first."""

from functools import partial

import numpy as np

import acjax
from acjax.metrics import cramer_rao, match, score
from acjax.results import Sources
from benchmarks.acoular_peer import beamform
from benchmarks.timing import Rows
from benchmarks.unknown_scenes import (
    ARRAYS,
    GRID,
    HARD,
    RADIUS,
    SPEED_OF_SOUND,
    Conditions,
    Scenes,
    array,
    coverage,
    simulate,
)
from experiments.accuracy.rivals import tuned

HELMHOLTZ = (2, 4, 8, 16)
# Seeds start here, apart from those of tuning; each row has its own.
_SEED = 20_000


def _locate(
    scenes: Scenes, mics: np.ndarray, helmholtz: float, method: str = "auto"
) -> list[Sources]:
    frequency = helmholtz * SPEED_OF_SOUND
    return [acjax.locate(csm, frequency, mics, GRID, method=method) for csm in scenes.csm]


def _coverage(truths: list[Sources], results: list[Sources]) -> list[str]:
    return [f"{share:.1%}" for share in coverage(truths, results)]


def network(size: int) -> Rows:
    """The network alone beside CLEAN-SC and DAMAS: sources found / false sources."""
    yield "Array", "He", "True sources", "Network", "CLEAN-SC", "DAMAS"
    for seed, (name, helmholtz) in enumerate(
        (n, h) for n in ("spiral38", "vogel64") for h in (2, 4, 8)
    ):
        mics = array(name)
        scenes = simulate(_SEED + 50 + seed, size // 5, mics, helmholtz, Conditions())
        results = [_locate(scenes, mics, helmholtz, "network")]
        results += [tuned(kernel, mics, helmholtz)(scenes.csm) for kernel in ("clean_sc", "damas")]
        scores = [score(scenes.truths, each, RADIUS) for each in results]
        total = scores[0].found + scores[0].missed
        yield name, helmholtz, total, *(f"{each.found} / {each.false}" for each in scores)


def unknown(size: int) -> Rows:
    """The default method beside Acoular's CLEAN-SC, which runs on the first fifth of the scenes."""
    yield (
        *(
            "Array",
            "He",
            "F1",
            "Position (mm)",
            "Level (dB)",
            "Covered: position",
            "Covered: level",
        ),
        *("CLEAN-SC F1", "Position (mm)", "Level (dB)", "Position ratio"),
    )
    for seed, (name, helmholtz) in enumerate((n, h) for n in ARRAYS for h in HELMHOLTZ):
        mics = array(name)
        scenes = simulate(_SEED + 100 + seed, size, mics, helmholtz, Conditions())
        results = _locate(scenes, mics, helmholtz)
        rival = tuned("clean_sc", mics, helmholtz, partial(beamform, "clean_sc"))
        ours = score(scenes.truths, results, RADIUS)
        theirs = score(scenes.truths[: size // 5], rival(scenes.csm[: size // 5]), RADIUS)
        figures = [
            (f"{s.f1:.3f}", f"{1e3 * s.position_error:.2f}", f"{s.level_error_db:.2f}")
            for s in (ours, theirs)
        ]
        ratio = f"{theirs.position_error / ours.position_error:.1f}"
        yield name, helmholtz, *figures[0], *_coverage(scenes.truths, results), *figures[1], ratio


def bound(size: int) -> Rows:
    """Without geometry error: sources a Rayleigh limit from all others, against their bound."""
    yield (
        "He",
        "Resolvable sources",
        "RMS error (mm)",
        "RMS bound (mm)",
        "Ratio",
        "Covered: position",
        "Covered: level",
    )
    mics, given = array("vogel64"), Conditions(jitter=0.0)
    for helmholtz in HELMHOLTZ:
        scenes = simulate(_SEED + 200 + helmholtz, size, mics, helmholtz, given)
        results = _locate(scenes, mics, helmholtz)
        errors: list[float] = []
        bounds: list[float] = []
        for truth, found, noise in zip(scenes.truths, results, scenes.noise_power, strict=True):
            position, power = truth.position[truth.valid], truth.power[truth.valid]
            apart = np.linalg.norm(position[:, None] - position, axis=-1) + np.diag(
                np.full(len(power), np.inf)
            )
            resolvable = apart.min(axis=1) > 1.22 * position[0, 2] / helmholtz
            true, _, distance = match(position, found.position[found.valid], RADIUS)
            if resolvable[true].any():
                frequency = helmholtz * SPEED_OF_SOUND
                std, _ = cramer_rao(
                    position, power, frequency, mics, noise_power=noise, snapshots=given.snapshots
                )
                errors.extend(distance[resolvable[true]])
                bounds.extend(np.linalg.norm(std, axis=1)[true][resolvable[true]])
        error, least = (1e3 * np.sqrt(np.mean(np.square(x))) for x in (errors, bounds))
        figures = f"{error:.3f}", f"{least:.3f}", f"{error / least:.2f}"
        yield helmholtz, len(errors), *figures, *_coverage(scenes.truths, results)


def weak(size: int) -> Rows:
    """A source 25 dB under another, at 40 dB SNR."""
    yield "He", "Scenes", "Both found", "False sources"
    mics, given = array("vogel64"), Conditions(noise=(1e-4, 1e-4), under_db=25.0)
    for helmholtz in HELMHOLTZ:
        scenes = simulate(_SEED + 300 + helmholtz, size // 4, mics, helmholtz, given)
        results = _locate(scenes, mics, helmholtz)
        scores = [score([t], [r], RADIUS) for t, r in zip(scenes.truths, results, strict=True)]
        both = np.mean([not each.missed for each in scores])
        yield helmholtz, len(scores), f"{both:.1%}", sum(each.false for each in scores)


def parts(size: int) -> Rows:
    """The network alone, the fit alone and both: F1 / median position error in mm."""
    yield "Scenes", "Network", "Greedy fit", "Both (default)"
    mics = array("vogel64")
    for seed, (name, (helmholtz, given)) in enumerate(HARD.items()):
        scenes = simulate(_SEED + 400 + seed, size, mics, helmholtz, given)
        methods = ("network", "greedy", "auto")
        scores = [
            score(scenes.truths, _locate(scenes, mics, helmholtz, m), RADIUS) for m in methods
        ]
        yield name, *(f"{each.f1:.3f} / {1e3 * each.position_error:.1f}" for each in scores)
