"""`acjax simulate` judges sources that are placed by their own places, not by a region."""

from pathlib import Path

import pytest

from acjax.measuring.scene_files import SceneWriter

SIMULATE = "simulate --array uma16 --frequency 3000 -o made"


@pytest.mark.parametrize("layer", ["--shear-layer 0.5", "--jet 0,0,1:0.3"])
def test_a_placed_source_in_a_flow_needs_no_region(layer, acjax, table, monkeypatch):
    # Compiling the rays takes seconds, and tests/physics checks them.
    monkeypatch.setattr(SceneWriter, "_heard", lambda *_: [[[1.0] * 16] * 16])
    acjax(f"{SIMULATE} --source 0.1,0,1,70 --mach 0.1 {layer}")
    (row,) = table("made/truth.csv")
    assert [float(row[name]) for name in ("x_m", "y_m", "z_m", "level_db")] == [0.1, 0, 1, 70]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--source 0,0,1 --source 0,-2,1 --wall y=-1", "No source can be at [0.0, -2.0, 1.0]"),
        ("--source 0,0,0.2 --mach 0.1 --shear-layer 0.5", "must lie between"),
    ],
)
def test_a_source_where_the_model_does_not_hold_is_refused(options, message, acjax):
    assert message in " ".join(acjax(f"{SIMULATE} {options}", status=2).stderr.split())
    assert not Path("made").exists()
