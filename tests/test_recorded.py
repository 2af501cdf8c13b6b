"""Results that a change of structure must not move. They show sameness, not correctness.

After a change that is meant to move them: python -m tests.test_recorded
"""

import json
from pathlib import Path

import numpy as np
import pytest

import acjax
from tests.analysis import scene
from tests.gridless.test_locate import GRID, MICS, POWERS, SMALL, THREE, measure

FILE = Path(__file__).with_name("recorded.json")
BOX = acjax.Grid(GRID.x, GRID.y, (0.3, 0.9), (9, 9))
WIND = acjax.Flow((0.1, 0.05, 0), 1.2)


def sources(found):
    kept = found.valid
    spread = [] if found.position_std is None else found.position_std[kept].ravel()
    return {"m": found.position[kept], "power": found.power[kept], "std": spread}


def located(mics, frequency, grid=GRID, signals=None, **options):
    csm = measure(THREE, POWERS, frequency, mics=mics, signals=signals)
    return sources(acjax.locate(csm, frequency, mics, grid, **options))


def mapped(function, **options):
    csm = measure(THREE, POWERS, 5000, mics=SMALL)[None]
    power = np.asarray(function(csm, [5000], SMALL + 1, GRID.points + 1, **options))
    return {"power": np.sort(power[0])[-3:]}


def job(method):
    frequencies = [3700.0, 4000.0, 4300.0]
    csm = [measure(THREE, POWERS, f, mics=SMALL) for f in frequencies]
    analysis = scene.run(scene.stored(csm, frequencies, 500), method=method, spacing=0.025)
    return {
        "m": [found.position for found in analysis.sources],
        "power": [*(found.power for found in analysis.sources), analysis.maps.sum()],
        "beam": analysis.checks.resolution.beam_width,
    }


CASES = {
    "incoherent": lambda: located(MICS, 2000),
    "coherent": lambda: located(MICS, 1000, signals=[0, 0, 0]),
    "network": lambda: located(MICS, 2000, method="network"),
    "count": lambda: located(SMALL, 5000, count=3),
    "box": lambda: located(MICS, 2000, BOX),
    "conventional": lambda: mapped(acjax.conventional, steering="xu"),
    "shear layer": lambda: mapped(acjax.conventional, flow=WIND),
    "clean-sc": lambda: mapped(acjax.clean_sc, flow=acjax.Flow((0.1, 0, 0))),
    "damas": lambda: mapped(acjax.damas),
    "nnls": lambda: mapped(acjax.nnls),
} | {f"job by {method}": lambda method=method: job(method) for method in scene.METHODS}
# A fit stops within a small part of its own standard deviation, and maps are in float32.
TOLERANCE = {"m": {"atol": 2e-4}, "power": {"rtol": 3e-3}, "std": {"rtol": 0.02, "atol": 1e-8}}


@pytest.mark.parametrize("name", CASES)
def test_results_are_those_recorded(name):
    recorded = json.loads(FILE.read_text())[name]
    for key, values in CASES[name]().items():
        np.testing.assert_allclose(values, recorded[key], **TOLERANCE.get(key, {"rtol": 0.02}))


if __name__ == "__main__":
    results = {
        name: {key: np.asarray(values, float).tolist() for key, values in case().items()}
        for name, case in CASES.items()
    }
    rounded = json.loads(json.dumps(results), parse_float=lambda x: float(f"{float(x):.6g}"))
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in rounded.items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
