"""The units that files state for their channels, and the full scale of integer samples."""

import re
from typing import NamedTuple

import numpy as np

_BASES = {
    r"pa|pascals?|n/m\^?2": ("Pa", 1.0),
    r"bar": ("Pa", 1e5),
    r"psi": ("Pa", 6894.757),
    r"n/mm\^?2": ("Pa", 1e6),
    r"v|volts?": ("V", 1.0),
}
# A µ that was saved in a Windows code page arrives as the replacement character.
_PREFIXES = {"": 1.0, "k|kilo": 1e3, "h|hecto": 1e2, "m|milli": 1e-3, "[uµμ\ufffd]|micro": 1e-6}
_NO_UNIT = r"|-+|1|none|n/a|unknown|e\.?u\.?|a\.?u\.?|fs|counts?|lsb|raw"


class Unit(NamedTuple):
    """What a channel's samples measure.

    Attributes:
        name: "Pa", "V", the file's own word for any other unit, or empty if it states none.
        factor: What the stored values are multiplied by to be in that unit: 0.001 for mV.
    """

    name: str = ""
    factor: float = 1.0


PASCAL = Unit("Pa")


def parse_unit(label: str) -> Unit:
    """The unit that a label such as "mV", "[Volts]" or "kPa" names."""
    text = re.sub(r"[\s\0\[\]()]|\*\*", "", label).replace("²", "2")
    if re.fullmatch(_NO_UNIT, text, re.IGNORECASE):
        return Unit()
    if text == "MPa":  # the one label whose case matters; old programs write mV as MV
        return Unit("Pa", 1e6)
    for base, (name, size) in _BASES.items():
        for prefix, factor in _PREFIXES.items():
            if re.fullmatch(f"({prefix})({base})", text, re.IGNORECASE):
                return Unit(name, size * factor)
    return Unit(text)


def stored_unit(label: str, dtype: np.dtype) -> Unit:
    """The unit of samples of `dtype`. Integers of 16 and 32 bits have a full scale of 1, as in WAV.

    Whole volts could hold no microphone's signal, so such integers are a converter's counts too.
    """
    unit = parse_unit(label)
    if dtype.kind == "i" and dtype.itemsize in (2, 4) and unit in (Unit(), Unit("V")):
        return Unit("", 2.0 ** (1 - 8 * dtype.itemsize))
    return unit
