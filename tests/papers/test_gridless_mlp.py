import csv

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
