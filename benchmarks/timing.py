"""Timing, and the tables of docs/benchmarks.md."""

import os
import platform
import re
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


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


def other_cpu_seconds() -> float:
    """CPU time that all other processes have used, from an arbitrary start."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system - time.process_time()


def machine(*packages: str) -> str:
    """The processor and the versions of `packages`, for a table's caption."""
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return f"{(names or [platform.processor()])[0]}, {os.cpu_count()} cores; {versions}."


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
