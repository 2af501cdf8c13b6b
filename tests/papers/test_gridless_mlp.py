import csv

from experiments import mlp_readings
from experiments.gridless_mlp import main


def test_the_smoke_run_learns_the_strongest_source_and_gives_the_figures(run, tmp_path):
    run(main, "--preset smoke --output", tmp_path)
    lines = (tmp_path / "table1.csv").read_text().splitlines()
    rows = {row.pop("statistic"): row for row in csv.DictReader(lines)}
    assert float(rows["paper: std"]["level3"]) == 2.29
    # A guess has a standard deviation of 0.289 m.
    assert max(float(rows["std"][name]) for name in ("x1", "y1")) < 0.2
    assert rows["std"] != rows["std on the test split"] != rows["std on training scenes"]
    assert len((tmp_path / "losses.csv").read_text().splitlines()) == 1 + 3
    assert len(list(tmp_path.glob("fig[34]_*.png"))) == 2


def test_a_reading_gets_a_row_with_the_figures_of_the_networks_that_it_trains(run, tmp_path):
    small = "--set scenes=640 --set batch_size=64 --set epochs=1 --set components=8"
    run(mlp_readings.main, f"3m {small} --output", tmp_path)
    (row,) = csv.DictReader((tmp_path / "readings.csv").read_text().splitlines())
    assert (row["reading"], row["z"], row["x2"], row["level3"]) == ("3m", "3.0", "", "")
    # Eight steps teach little, so each error lies a little under a guess's 0.289 m and 3.9 dB.
    assert 0.1 < float(row["x1"]) < 0.35
    assert 2 < float(row["level2"]) < 5
