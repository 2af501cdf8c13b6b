"""Every benchmark, each in a process of its own: python -m benchmarks."""

import os
import subprocess
import sys
from pathlib import Path

import click

from benchmarks.timing import write_option

ROOT = Path(__file__).parents[1]
TABLES = {
    "kernels": "benchmarks.kernels",
    "memory": "benchmarks.map_memory",
    "calls": "benchmarks.call_memory",
    "locate": "benchmarks.locate",
    "jobs": "benchmarks.jobs --only jobs",
    "long": "benchmarks.jobs --only long",
    "stream": "benchmarks.jobs --only stream",
    "subspace": "benchmarks.methods --only subspace",
    "inverse": "benchmarks.methods --only inverse",
    "time-domain": "benchmarks.time_domain",
    "listening": "benchmarks.listening",
    "live": "benchmarks.viewer --only live",
    "choosing": "benchmarks.viewer --only choosing",
    "batches": "benchmarks.batches",
    "inference": "benchmarks.inference",
    "training": "benchmarks.densenet",
}
_PYTEST = "pytest -q --tb=short"
TESTS = {
    "test-kernels": f"{_PYTEST} tests/physics tests/spectra tests/simulate tests/beamforming",
    "test-locate": f"{_PYTEST} tests/models tests/gridless tests/inference",
    "test-jobs": f"{_PYTEST} tests/analysis",
    "test-networks": f"{_PYTEST} tests/papers/test_densenet.py tests/papers/test_mlp.py",
}
_BESIDE_TORCH = ("inference", "training")
_GPU_SECONDS = 590


def run(line: str, file: Path, environment: dict[str, str], limit: float | None) -> bool:
    """Run `python -m LINE` with its output in `file`, and say whether it succeeded."""
    command = [sys.executable, "-m", *line.split()]
    with file.open("w", encoding="utf-8") as out:
        try:
            done = subprocess.run(
                command, stdout=out, cwd=ROOT, env=os.environ | environment, timeout=limit
            )
        except subprocess.TimeoutExpired:
            out.write(f"\nStopped after {limit} s.\n")
            return False
    return not done.returncode


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice([*TABLES, *TESTS]))
@click.option(
    "--gpu",
    is_flag=True,
    help="Insist on a GPU, add the numerical tests, leave out PyTorch, and stop a part before ten "
    "minutes.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default=ROOT / "build" / "benchmarks",
    help="Folder for PART.md, the output of each part; build/benchmarks by default.",
)
@write_option
def main(parts: tuple[str, ...], gpu: bool, output: Path, write: bool) -> None:
    if gpu and write:
        raise click.UsageError("The tables of the docs are a CPU's. Leave out --write.")
    # Some parts start processes that use the same card, so none may take all of its memory.
    environment = {"JAX_PLATFORMS": "cuda,cpu", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    environment = environment if gpu else {}
    probe = [sys.executable, "-c", "import jax; print(jax.devices('gpu')[0].device_kind)"]
    card = gpu and subprocess.run(probe, env=os.environ | environment, capture_output=True).stdout
    if gpu and not card:
        raise click.UsageError('JAX finds no GPU. Install acjax with the extra "cuda".')
    output.mkdir(parents=True, exist_ok=True)
    if card:
        (output / "card.txt").write_bytes(card)
    failed = []
    # The memory of calls is the host's.
    for part in parts or ([*TESTS, *(x for x in TABLES if x != "calls")] if gpu else TABLES):
        line = TESTS.get(part) or TABLES[part] + " --write" * write
        line += " --no-peer" * (gpu and part in _BESIDE_TORCH)
        click.echo(f"\n## {part}\n")
        if not run(line, file := output / f"{part}.md", environment, _GPU_SECONDS if gpu else None):
            failed.append(part)
        click.echo(file.read_text("utf-8"))
    if failed:
        raise click.ClickException(f"These parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
