"""Timing, and the tables of docs/benchmarks.md."""

import os
import platform
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import click
import joblib
import psutil

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
Rows = Iterator[Sequence[object]]
_MEGABYTES = (1 if sys.platform == "darwin" else 1024) / 1e6  # in a unit of ru_maxrss


def once(call: Callable[[], Any]) -> tuple[float, Any]:
    """Seconds that `call` takes, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def fastest(call: Callable[[], Any], seconds: float = 0.4) -> tuple[float, Any]:
    """The shortest time of as many calls as start within `seconds`, and the result."""
    times: list[float] = []
    while sum(times) < seconds:
        elapsed, result = once(call)
        times.append(elapsed)
    return min(times), result


class Usage(NamedTuple):
    """Wall time and peak memory of a process."""

    seconds: float
    megabytes: float


# A child starts with its parent's peak memory, so a small process stands between the two.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*arguments: object, **environment: str) -> Usage:
    """Run Python with these arguments, from the checkout, and measure it."""
    command = [sys.executable, "-S", "-c", _METER, sys.executable, *map(str, arguments)]
    printed = subprocess.check_output(command, env=os.environ | environment, cwd=PAGE.parents[1])
    seconds, peak = map(float, printed.split())
    return Usage(seconds, peak * _MEGABYTES)


def own_peak() -> float:
    """The most memory that this process has held, in MB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MEGABYTES


def other_cpu_seconds() -> float:
    """CPU time that all other processes have used, from an arbitrary start."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system - time.process_time()


def machine(*packages: str) -> str:
    """The processor and the versions of `packages`, for a table's caption."""
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return (
        f"{(names or [platform.processor()])[0]}, {joblib.cpu_count()} cores{_card()}; {versions}."
    )


def _card() -> str:
    import jax

    devices = jax.local_devices()
    return f"; acjax on {len(devices)} × {devices[0].device_kind}" * (devices[0].platform != "cpu")


def matmul_rate() -> float:
    """Float32 operations per second in a 2048 × 2048 matrix product."""
    import jax

    matrix, square = (
        jax.numpy.ones((2048, 2048)),
        jax.jit(lambda a: jax.numpy.matmul(a, a, precision="highest")),
    )
    square(matrix).block_until_ready()
    return 2 * 2048**3 / fastest(lambda: square(matrix).block_until_ready())[0]


def ratio(theirs: float, ours: float) -> str:
    """A speed-up, from two times."""
    return f"**{theirs / ours:.1f}×**"


def table_row(cells: Sequence[object]) -> str:
    """One line of a Markdown table."""
    return f"| {' | '.join(map(str, cells))} |"


def publish(name: str, lines: Sequence[str], page: Path = PAGE) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->` on a page of the docs."""
    before, marker, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
    page.write_text(
        "\n".join([before + marker + lines[0], *lines[1:], rest[rest.index("<!-- end -->") :]]),
        "utf-8",
    )


def show(
    name: str, rows: Iterable[dict[str, object]], caption: str, write: bool, page: Path = PAGE
) -> None:
    """Print a table while its rows are measured, and with `write` also `publish` it."""
    lines: list[str] = []

    def add(line: str) -> None:
        click.echo(line)
        lines.append(line)

    for row in rows:
        if not lines:
            add(table_row(list(row)))
            add(table_row(["---" if str(x)[:1].isalpha() else "---:" for x in row.values()]))
        add(table_row(list(row.values())))
    add(f"\n{caption}")
    if write:
        publish(name, lines, page)


write_option = click.option("--write", is_flag=True, help="Replace the tables in the docs.")
