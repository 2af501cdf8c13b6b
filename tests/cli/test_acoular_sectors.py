"""Acoular's example of sectors on the airfoil, by the command of docs/wind-tunnels.md."""

import re
from pathlib import Path

import numpy as np
import pytest

PAGE = (Path(__file__).parents[2] / "docs/wind-tunnels.md").read_text("utf-8").replace("\\\n", "")
FREQUENCIES = np.arange(3200, 6001, 400)  # of the page's bins, to save time
BLOCK_LOSS_DB = 0.7  # of blocks so short, which only acjax makes up


@pytest.fixture(scope="module")
def theirs(acoular_airfoil):
    """Gives Acoular's sum of a map over a sector in each bin, in Pa²."""
    peer, csm, _, mics = acoular_airfoil
    ac = peer.acoular
    grid = ac.RectGrid(x_min=-0.6, x_max=0, y_min=-0.3, y_max=0.3, z=-0.68, increment=0.02)
    inputs = csm[FREQUENCIES // 400], FREQUENCIES * 1.0, mics, grid.pos.T
    maps = peer.beamform("clean_sc", *inputs, environment=ac.Environment(c=346.04))
    sectors = {
        "trailing edge": ac.RectSector(x_min=-0.3, x_max=-0.2, y_min=-0.15, y_max=0.15),
        "leading edge": ac.RectSector(x_min=-0.5, x_max=-0.4, y_min=-0.15, y_max=0.15),
        "circle": ac.CircSector(x=-0.3, y=-0.1, r=0.05),
        "polygon": ac.PolySector(
            edges=[-0.25, -0.1, -0.1, -0.1, -0.1, -0.2, -0.2, -0.25, -0.3, -0.2]
        ),
    }
    sectors["joined"] = ac.MultiSector(sectors=[sectors["trailing edge"], sectors["leading edge"]])
    return {name: ac.integrate(maps, grid, sector) for name, sector in sectors.items()}


def test_the_spectra_of_sectors(acjax, table, data, theirs):
    for file in (data / "acoular-airfoil").iterdir():
        Path(file.name).symlink_to(file)
    Path("sectors.csv").write_text(re.search(r"```csv\n(.*?)```", PAGE, re.DOTALL)[1])
    acjax(re.search(r"acjax (locate .* -o sectors)", PAGE)[1] + " --bands 3200:6000")
    rows = table("sectors/regions.csv")
    assert all(row["level_db"] and row["level_std_db"] and row["floor_db"] for row in rows)
    for name, power in theirs.items():
        own = [row for row in rows if row["region"] == name]
        level, std = np.array([(row["level_db"], row["level_std_db"]) for row in own], float).T
        excess = level - 10 * np.log10(np.maximum(power, 1e-30) / 4e-10) - BLOCK_LOSS_DB
        # Where CLEAN-SC leaves a hole, Acoular's sum is low or zero, and ours is flagged.
        hole = np.array([bool({"floor", "filled"} & set(row["flags"].split())) for row in own])
        assert (abs(excess) < 1.96 * std)[~hole].all(), name
        if name in ("trailing edge", "joined"):
            assert abs(excess).max() < 0.7 and not hole.any(), name
    span, box = (
        [float(r["level_db"]) for r in rows if r["region"] == n] for n in ("span", "trailing edge")
    )
    np.testing.assert_allclose(np.add(span, 10 * np.log10(0.3)), box, atol=1.5)
