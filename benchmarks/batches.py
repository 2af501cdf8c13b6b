"""Simulating and beamforming a batch of scenes, beside NumPy: python -m benchmarks.batches."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter

import click
import jax
import numpy as np

import acjax
from acjax import simulate
from acjax.physics.propagation import transfer
from benchmarks.scenes import sunflower
from benchmarks.timing import fastest, machine, once, ratio, show, write_option

# Microphones, shape of the grid, scenes.
CASES = [(64, (15, 15), 1000), (7, (31, 17), 1000), (37, (51, 51), 200), (112, (21, 21), 200)]
SOURCES, NOISE = 5, 0.01
_TIME = itemgetter(0)


def with_acjax(mics: np.ndarray, grid: acjax.Grid, frequencies: np.ndarray) -> Callable:
    """A call that gives, in so many parts, the maps of random scenes and their sources."""

    def one(key: jax.Array, frequency: jax.Array) -> tuple[jax.Array, simulate.Scene]:
        scene = simulate.uniform_scene(key, grid.bounds, SOURCES, range_db=20)
        paths = transfer(scene.position, jax.numpy.asarray(mics), frequency)
        return simulate.exact_csm(scene, paths, noise_power=NOISE), scene

    @jax.jit
    def draw(seed: int, part: jax.Array) -> tuple[jax.Array, simulate.Scene]:
        return jax.vmap(one)(jax.random.split(jax.random.key(seed), len(part)), part)

    def maps(seed: int, part: np.ndarray) -> tuple[jax.Array, ...]:
        csm, scene = draw(seed, part)
        return acjax.conventional(csm, part, mics, grid.points), scene.position, scene.power

    def run(parts: int) -> list[np.ndarray]:
        results = map(maps, range(parts), np.split(frequencies, parts))
        return [np.concatenate(each) for each in zip(*results, strict=True)]

    return run


def with_numpy(
    mics: np.ndarray,
    grid: acjax.Grid,
    frequencies: np.ndarray,
    *scenes: np.ndarray,
    at_once: int = 8,
) -> np.ndarray:
    """The maps of those scenes in single precision; drawing them would take it no time."""
    mics, count = mics.astype(np.float32), len(mics)
    wavenumbers = (-2 * np.pi / 343 * frequencies).astype(np.float32)[:, None, None]

    def rays(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        r = np.sqrt(sum((points[..., i, None] - mics[:, i]) ** 2 for i in range(3)))
        return r, np.linalg.norm(points - mics.mean(axis=0), axis=-1, keepdims=True) / r

    def waves(phase: np.ndarray, size: np.ndarray) -> np.ndarray:
        # NumPy vectorises its float32 cosine and sine, but not its complex exponential.
        result = np.empty(phase.shape, np.complex64)
        result.real, result.imag = size * np.cos(phase), size * np.sin(phase)
        return result

    (r, gain), (far, size) = rays(scenes[0]), rays(grid.points.astype(np.float32))
    heard = waves(wavenumbers * r, gain * np.sqrt(scenes[1])[..., None])
    size *= np.float32(np.sqrt(count / (count - 1))) / (size**2).sum(axis=1, keepdims=True)
    shared = None if np.ptp(frequencies) else waves(wavenumbers[0] * far, size)
    weights = None
    if shared is not None and at_once > 8:  # acjax's way for one frequency, in long parts
        pairs = (shared[:, :, None] * shared[:, None].conj()).reshape(len(shared), -1)
        weights = (pairs.real + pairs.imag).T
    maps, diagonal = np.empty((len(heard), grid.size), np.float32), np.arange(count)
    for start in range(0, len(heard), at_once):
        part = slice(start, start + at_once)
        csm = heard[part].mT @ heard[part].conj()
        csm[:, diagonal, diagonal] = 0
        if weights is not None:
            maps[part] = (csm.real + csm.imag).reshape(len(csm), -1) @ weights
            continue
        steering = waves(wavenumbers[part] * far, size) if shared is None else shared
        maps[part] = np.vecdot(steering.view(np.float32), (steering @ csm.mT).view(np.float32))
    return np.maximum(maps, 0)


def rows() -> Iterator[dict[str, object]]:
    for shared in (False, True):
        for count, shape, scenes in CASES:
            grid = acjax.Grid((-0.5, 0.5), (-0.5, 0.5), 1.0, shape)
            setup = (
                sunflower(count),
                grid,
                np.full(scenes, 4000.0) if shared else np.geomspace(4000, 1000, scenes),
            )
            jax.clear_caches()
            ours = with_acjax(*setup)
            cold, _ = once(partial(ours, 1))
            ours(2)
            warm, (found, *drawn) = min((fastest(partial(ours, n)) for n in (1, 2)), key=_TIME)
            rival = partial(with_numpy, *setup, *drawn)
            tries = (fastest(partial(rival, at_once=n)) for n in (1, 8, 100, scenes))
            theirs, expected = min(tries, key=_TIME)
            yield {
                "Frequency": "One for all" if shared else "Each its own",
                "Microphones": count,
                "Points": " × ".join(map(str, shape)),
                "Scenes": scenes,
                "NumPy (ms)": f"{1e3 * theirs:.1f}",
                "acjax (ms)": f"{1e3 * warm:.1f}",
                "Speed-up": ratio(theirs, warm),
                "First call (ms)": f"{1e3 * cold:,.0f}",
                "Difference": f"{abs(found - expected).max() / expected.max():.0e}",
            }


@click.command(help=__doc__)
@write_option
def main(write: bool) -> None:
    show("batches", rows(), machine("jax", "numpy"), write)


if __name__ == "__main__":
    main()
