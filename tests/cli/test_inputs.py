"""The options that say how to read a file."""

import numpy as np
import pytest
import scipy.io

from tests.analysis import scene

SEARCH = "--distance 0.5 --area -0.5:0.5,-0.5:0.5 --bands 4000:4000 --method clean-sc"


def test_a_matlab_file_that_needs_every_option(acjax, table):
    volts = 0.05 * scene.pressure()
    volts[: scene.RATE // 4] *= 10
    scipy.io.savemat("take.mat", {"p": volts[:, ::-1], "q": volts, "mics": 1000 * scene.MICS})
    np.savetxt("mics.csv", 1000 * scene.MICS, delimiter=",")
    line = f"locate take.mat {SEARCH} -o out --calibration 50 --calibration-unit mV/Pa"
    # The file's own positions, which are not in metres, are ignored once --array is given.
    for option in ("--variable p", "--sample-rate 48000", "--array mics.csv --array-unit mm"):
        assert option.split()[0] in acjax(line, 2).stderr
        line += f" {option}"
    acjax(f"{line} --channel-map 16-1 --start 0.25 --stop 1.9")
    (row,) = table("out/sources.csv")
    assert (float(row["x_m"]), float(row["y_m"])) == pytest.approx(scene.SOURCE[:2], abs=1e-3)
    assert float(row["level_db"]) == pytest.approx(scene.LEVEL, abs=0.3)


def test_a_summary_has_the_notes_and_survives_a_lack_of_memory(acjax, wav, table, monkeypatch):
    from acjax.runs import analyse as whole

    def analyse(files, *arguments, original=whole.analyse, **options):
        if files[0].name == "huge.wav":
            raise MemoryError
        return original(files, *arguments, **options)

    monkeypatch.setattr(whole, "analyse", analyse)
    wav("huge.wav")
    wav("shuffled.wav", scene.pressure()[:, np.random.default_rng(0).permutation(16)])
    np.savetxt("mics.csv", scene.MICS, delimiter=",")
    acjax(f"locate huge.wav shuffled.wav --array mics.csv {SEARCH} -o out", 1)
    huge, shuffled = table("out/summary.csv")
    assert "more memory" in huge["error"] and "explain little" in shuffled["notes"]
