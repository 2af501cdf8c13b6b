"""The speed of sound and the flow, from what an input states and what the user gives."""

import math
from collections.abc import Sequence

from acjax import notation
from acjax.errors import InputError
from acjax.io import CsmFile, Recording
from acjax.physics.air import speed_of_sound
from acjax.physics.flow import UniformFlow
from acjax.physics.model import Medium
from acjax.physics.round_jet import RoundJet
from acjax.physics.shear_layer import ShearLayer
from acjax.settings import MEDIA, Settings

# Mach numbers, and speeds of sound relative to each other, agree within this. It moves a source by
# at most 5 mm for each metre of its distance.
MACH_TOLERANCE = 0.005


def medium_of(
    data: Recording | CsmFile | None, settings: Settings, searching: bool
) -> tuple[float, Medium | None, list[str]]:
    """The speed of sound, the flow, and a note for each value of the input's that was set aside."""
    stated, notes = data and data.speed_of_sound, []
    speed = settings.speed_of_sound or stated or MEDIA[settings.medium or "air"]
    if settings.temperature is not None:
        speed = speed_of_sound(settings.temperature)
    if stated and not math.isclose(speed, stated, rel_tol=MACH_TOLERANCE):
        notes.append(f"The input states a speed of sound of {stated:.1f} m/s, which was not used.")
    mach = _mach(data, settings, searching)
    if mach is not None and data and data.mach and math.dist(mach, data.mach) > MACH_TOLERANCE:
        notes.append(f"The input states Mach {_typed(data.mach)}, and {_typed(mach)} was used.")
    return float(speed), _flow(mach, settings), notes


def _flow(mach: Sequence[float] | None, settings: Settings) -> Medium | None:
    if mach is None or not any(mach):
        return None
    if settings.jet is not None:
        return RoundJet(mach, *notation.jet(settings.jet))
    if settings.shear_layer is not None:
        return ShearLayer(mach, *notation.shear_layer(settings.shear_layer))
    return UniformFlow(mach)


def _mach(
    data: Recording | CsmFile | None, settings: Settings, searching: bool
) -> Sequence[float] | None:
    """The Mach number to use. One that is given may turn the input's flow, or switch it off."""
    name, stated = ("The array alone", None) if data is None else (data.paths[0], data.mach)
    if isinstance(settings.mach, str):
        if stated is None or not math.hypot(*stated) < 1:
            raise InputError(f"{name} states no Mach number under 1. Give --mach as a number.")
        return stated
    if stated is None or not any(stated):
        return settings.mach
    if settings.mach is None:
        if not searching:
            return None
        raise InputError(
            f"{name} states a flow, but not whether the array is in it. Give --mach file for each "
            f"input's own (here --mach {_typed(stated)}), with --shear-layer Z if the array is "
            "outside the flow, or --mach 0."
        )
    if (
        any(settings.mach)
        and abs(math.hypot(*settings.mach) - math.hypot(*stated)) > MACH_TOLERANCE
    ):
        raise InputError(
            f"{name} states Mach {_typed(stated)}, but --mach is {_typed(settings.mach)}. Give "
            "--mach file, which takes each input's own flow."
        )
    return settings.mach


def _typed(mach: Sequence[float]) -> str:
    return ",".join(f"{part:.4g}" for part in mach)
