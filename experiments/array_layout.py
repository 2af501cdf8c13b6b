"""Xu et al., Fig. 2: the array, and where it stands before the grid."""

from pathlib import Path

import click
from matplotlib.figure import Figure

from acjax.cli import options
from acjax.papers.xu_scenes import paper_setup


@click.command(help=__doc__)
@options.output(required=True, type=click.Path(path_type=Path))
def main(output: Path) -> None:
    mics, grid, *_ = paper_setup(800)
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    front, space = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2, projection="3d")
    front.plot(*mics[:, :2].T, "o", markersize=4)
    front.set(aspect="equal", xlabel="x [m]", ylabel="y [m]", title=f"{len(mics)} microphones")
    for points, label in ((mics, "array"), (grid.points, "grid")):
        space.plot(*points[:, [2, 0, 1]].T, ".", label=label)
    space.set(xlabel="z [m]", ylabel="x [m]", zlabel="y [m]")
    space.set_box_aspect((1.2, 1, 1), zoom=0.88)
    space.legend()
    output.mkdir(parents=True, exist_ok=True)
    figure.savefig(output / "fig2_array.png", dpi=100)


if __name__ == "__main__":
    main()
