"""`--method A,B,C`, and each method's own options."""

from pathlib import Path

import numpy as np
import pytest

from acjax import compare
from acjax.measuring import inspection
from tests.analysis import scene

REGION = "--distance 0.5 --area -0.5:0.5,-0.5:0.5"
SEARCH = f"take.wav --array square16 --calibration 20 {REGION} --bands 4000:4000"


def test_methods_are_compared_from_one_pass(acjax, wav, table, monkeypatch):
    wav()
    passes, read = [], inspection.read
    monkeypatch.setattr(inspection, "read", lambda *given: passes.append(1) or read(*given))
    shown = acjax(
        f"locate {SEARCH} --method clean-sc,music:count=1,sodix --iterations 30 -o out"
    ).stdout

    rows = table("out/sources.csv")
    assert len(passes) == 1 and "music has no level" in shown
    assert [row["method"] for row in rows] == ["clean-sc", "music:count=1", "sodix"]
    for row in rows:
        assert float(row["level_db"]) == pytest.approx(scene.LEVEL, abs=0.2)
        assert [float(row["x_m"]), float(row["y_m"])] == pytest.approx(scene.SOURCE[:2], abs=0.01)
    assert "music_count-1" in Path("out/report.html").read_text("utf-8")
    towards = [float(row["relative_db"]) for row in table("out/sodix/directivities.csv")]
    assert towards == pytest.approx([0] * 16, abs=0.2)

    alone = table("out/clean-sc/sources.csv")
    acjax(f"locate {SEARCH} --method clean-sc:iterations=30 -o out")
    assert table("out/sources.csv") == alone
    assert not Path("out/sodix").exists() and not Path("out/comparison.png").exists()


def test_the_diagonal_decides_whether_noise_counts():
    stored = scene.stored(scene.exact_csm() + 16e-3 * np.eye(16), [4000])
    given = {"method": "conventional", "diagonal": "remove,keep,reconstruct", "calibration": None}
    maps = [
        each.maps.max()
        for each in compare(stored, scene.settings(frequency=4000, **given)).values()
    ]
    # The kept diagonal adds the noise over the number of microphones.
    assert maps == pytest.approx([1e-3, 2e-3, 1e-3], rel=0.03)


def test_shading_widens_the_beam_and_keeps_the_level():
    plain, shaded = (
        scene.run(scene.pressure(), method="conventional", shading=f) for f in (None, 2000)
    )
    assert scene.only_source(shaded)[1] == pytest.approx(scene.LEVEL, abs=0.2)
    assert shaded.maps.sum() > 1.1 * plain.maps.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method clean-sc --order 4", "takes no --order. That is for functional"),
        ("--steering classic", "--method auto takes no --steering"),
        ("--method nnls,cmf --gain 0.5", "None of the methods takes --gain"),
        ("--method music:6", "not of the form music:count=6"),
        ("--method nnls,functional:order=0", "--order must lie from 1"),
        ("--method music:count=16,nnls", "at most 15"),
        ("--method conventional --diagonal keep,drop", "remove, keep, reconstruct"),
        ("--method nnls,cmf --every 1", "with one method"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message, acjax, wav):
    wav()
    assert message in acjax(f"locate {SEARCH} {options} -o out", 2).stderr
    assert not Path("out").exists()
