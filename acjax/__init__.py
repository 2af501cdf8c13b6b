"""Where the sound sources in front of a microphone array are, and how loud.

Names load on first use, so importing acjax imports neither JAX nor any file-format library.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.1"

_EXPORTS = {
    "Flow": "physics.propagation",
    "Grid": "grids",
    "InputError": "errors",
    "Settings": "analysis.settings",
    "Sources": "results",
    "Spectra": "results",
    "Stream": "analysis.stream",
    "analyse": "analysis.whole",
    "check": "analysis.checks",
    "clean_sc": "beamforming.clean_sc",
    "conventional": "beamforming.conventional",
    "damas": "beamforming.damas",
    "level_db": "results",
    "locate": "analysis.locate",
    "locate_band": "analysis.locate",
    "nnls": "beamforming.nnls",
    "point_spread": "beamforming.point_spread",
    "source_map": "analysis.source_map",
    "welch": "spectra.welch",
}
_SUBMODULES = (
    "geometry",
    "io",
    "metrics",
    "models",
    "physics",
    "plot",
    "report",
    "simulate",
    "spectra",
    "training",
)

__all__ = sorted([*_EXPORTS, *_SUBMODULES])

if TYPE_CHECKING:
    from acjax.errors import InputError as InputError
    from acjax.grids import Grid as Grid


def __getattr__(name: str) -> Any:
    if name in _EXPORTS:
        return getattr(importlib.import_module(f"acjax.{_EXPORTS[name]}"), name)
    if name in _SUBMODULES:
        return importlib.import_module(f"acjax.{name}")
    raise AttributeError(f"module 'acjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
