"""The options that the page may change. None of them names a file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acjax.errors import InputError
from acjax.outcome import Analysis
from acjax.report.command import typed_options
from acjax.report.page import page
from acjax.report.photo import Photo
from acjax.report.records import Record, plain
from acjax.settings import BANDS_PER_OCTAVE, METHOD_OPTIONS, METHODS, TIME_METHODS, Settings, flag
from acjax.spaces.directions import Directions
from acjax.spectra.bands import fractional_octave_bands

_PLACES = ("distance", "area", "plane", "directions")
CHOICES = ("start", "stop", "bands", "band_type", "method", *_PLACES)
_TEMPLATES = Path(__file__).with_name("templates")

Parse = Callable[[str, str], Any]
"""Gives the value of a setting from its text on the command line, or raises an InputError."""


def chosen_settings(given: Settings, asked: Record, parse: Parse) -> Settings:
    """The settings `given` to the command, with the options that the page `asked` for.

    Each is text, as on the command line; an empty one goes back to its default.
    """
    options = asked.get("options", {})
    if not isinstance(options, dict) or not all(
        name in CHOICES and isinstance(text, str) for name, text in options.items()
    ):
        raise InputError(f"The page can change only these, as text: {', '.join(CHOICES)}.")
    changes = {
        name: parse(name, text.strip()) if text.strip() else getattr(Settings, name)
        for name, text in options.items()
    }
    if changes.get("bands"):
        changes["frequency"] = None
    if any(name in changes for name in _PLACES):
        changes |= {"surface": None, "surface_unit": None}
    return replace(with_method(given, changes.pop("method", given.method)), **changes)


def with_method(settings: Settings, method: str) -> Settings:
    """With another method, and without the options that were given for the first."""
    if method == settings.method:
        return settings
    unset: dict[str, Any] = dict.fromkeys(METHOD_OPTIONS)
    return replace(settings, method=method, **unset)


def fitting_photo(photo: Photo | None, analysis: Analysis) -> Photo | None:
    """The photo, unless it is placed in metres and the page has turned to directions."""
    in_metres = photo is not None and not photo.from_array
    return None if in_metres and isinstance(analysis.grid, Directions) else photo


def number(asked: Record, name: str) -> float | None:
    """A finite number that the page sent, if it sent one."""
    value = asked.get(name)
    if value is not None and not (isinstance(value, int | float) and abs(value) < 1e15):
        raise InputError(f"{name} must be a number.")
    return value


def viewer_page(title: str, script: str, settings: Settings, highest: float, data: Record) -> str:
    """A page with the form for these choices, for an input that reaches up to `highest` Hz."""
    typed = dict(typed_options(settings, folders=False))
    centres = {
        name: [
            b.centre for b in fractional_octave_bands(1, highest, per_octave) if b.high <= highest
        ]
        for name, per_octave in BANDS_PER_OCTAVE.items()
        if per_octave
    }
    form = {
        "options": {name: typed.get(flag(name), "") for name in CHOICES}
        | {"band_type": settings.band_type},
        "surface": typed.get("--surface"),
        "methods": ["auto", *TIME_METHODS] if settings.in_time_domain else list(METHODS),
        "bandTypes": list(BANDS_PER_OCTAVE),
        "centres": {name: np.round(values, 3) for name, values in centres.items()},
    }
    own = [_TEMPLATES / name for name in ("viewer.css", "form.js", script)]
    return page(title, plain(data | {"form": form}), own, served=True)
