"""Settings, written back as the options of the command."""

import dataclasses
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acjax.report.records import plain
from acjax.settings import Settings, flag

# Settings whose numbers are ranges, and those that list points.
_RANGES = ("distance", "area", "bands", "directions")
_POINTS = ("plane", "shear_layer", "jet", "wall", "axis")


def typed_options(settings: Settings, *, folders: bool = True) -> list[tuple[str, str]]:
    """Each option that is not at its default, with its text; a switch has none.

    Without `folders`, files go by their names alone.
    """

    def typed(name: str, value: Any) -> str:
        if isinstance(value, list):
            nested = isinstance(value[0], list)
            is_range = name in _POINTS if nested else name in _RANGES
            return (":" if is_range else ",").join(typed(name, item) for item in value)
        if isinstance(value, str):
            return Path(value).name if not folders and os.path.exists(value) else value  # noqa: PTH110
        return "" if value is True else f"{value:.12g}"

    options = []
    for field in dataclasses.fields(settings):
        name, value = field.name, getattr(settings, field.name)
        if not isinstance(value, str | os.PathLike | int | float | Sequence | None):
            rows = f"{len(value)} rows" if hasattr(value, "__len__") else "given in Python"
            options.append((flag(name), rows))
        elif name == "method" or (value := plain(value)) != plain(field.default):
            each: Any = value if name == "wall" else [value]
            options += [(flag(name), typed(name, item)) for item in each]
    return options


def command_line(inputs: Sequence[object], settings: Settings, *more: str) -> str:
    """The `acjax locate` that analyses these files so, quoted for this system's shell."""
    options = [word for option in typed_options(settings) for word in option if word]
    words = ["acjax", "locate", *map(str, inputs), *options, *more]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
