"""From the units that an input states, and its calibration, to pascals."""

import numpy as np
from jaxtyping import Bool, Float, Int

from acjax.errors import InputError
from acjax.io import CsmFile, Recording
from acjax.io.calibration import calibration_with_unit
from acjax.io.files import shorten
from acjax.io.units import PASCAL, Unit
from acjax.settings import Settings


def pascals_per_unit(
    data: Recording | CsmFile,
    wired: Int[np.ndarray, " position"],
    kept: Bool[np.ndarray, " position"],
    settings: Settings,
) -> Float[np.ndarray, " mic"] | None:
    """Pa per unit of `data` for each microphone that is kept; None if that is not known.

    Args:
        data: The input.
        wired: Its channel, counted from 0, for each position of the geometry.
        kept: Whether that channel is used. The units of the others do not count.
        settings: They give the calibration.
    """
    name = data.paths[0]
    stated = data.units if isinstance(data, Recording) else ()
    stated = stated or (PASCAL if data.in_pascal else Unit(),) * data.channels
    units = {int(column) + 1: stated[column] for column in wired[kept]}
    if settings.calibration is None:
        _require_one_unit(name, units)
        return np.ones(len(units)) if {unit.name for unit in units.values()} == {"Pa"} else None
    calibration = calibration_with_unit(settings.calibration, settings.calibration_unit)
    if len(calibration.pascals) == 1:
        _require_one_unit(name, units)
    factors = _for_positions(calibration.pascals, data.channels, wired, settings)[kept]
    if settings.full_scale and not calibration.per_volt:
        raise InputError("--full-scale is for a --calibration in volts, such as '50 mV/Pa'.")
    for (channel, unit), factor in zip(units.items(), factors, strict=True):
        where = f"Channel {channel} of {name} is in"
        if unit.name == "Pa" and not np.isclose(abs(factor), 1):
            raise InputError(
                f"{where} Pa already, and --calibration would scale it by {factor:.4g}. Leave the "
                "option out, or give such channels the factor 1."
            )
        if unit.name == "V" and unit.factor != 1 and not calibration.per_volt:
            raise InputError(
                f"{where} units of {unit.factor:g} V, so it has no full scale for --calibration "
                "to refer to. Give the calibration with a unit, as in '50 mV/Pa' or '20 Pa/V'."
            )
        if unit.name not in ("", "V", "Pa") and calibration.per_volt:
            raise InputError(
                f"{where} {shorten(unit.name)}, but a calibration in {calibration.unit} is for "
                "volts. Leave the channel out with --exclude, or give the calibration in Pa/FS."
            )
        if unit.name and settings.full_scale:
            raise InputError(f"{where} {shorten(unit.name)} already. Leave out --full-scale.")
    return factors * (settings.full_scale or 1)


def _require_one_unit(name: object, units: dict[int, Unit]) -> None:
    """A sample with no unit counts as a volt, as it does for a sensitivity."""
    kinds = [unit.name or "V" for unit in units.values()]
    usual = max(kinds, key=kinds.count)
    for (channel, unit), kind in zip(units.items(), kinds, strict=True):
        if kind != usual:
            other, its = list(units.items())[kinds.index(usual)]
            raise InputError(
                f"Channel {channel} of {name} is in {shorten(unit.name) or 'no stated unit'}, but "
                f"channel {other} is in {shorten(its.name) or 'no stated unit'}. If it is no "
                f"microphone, give --exclude {channel}; otherwise calibrate each channel."
            )


def _for_positions(
    factors: np.ndarray, channels: int, wired: np.ndarray, settings: Settings
) -> Float[np.ndarray, " position"]:
    if len(factors) in (1, channels):
        return np.broadcast_to(factors, channels)[wired]
    # One value per microphone is safe only where microphones and channels are in the same order.
    if len(factors) == len(wired) and (np.diff(wired) > 0).all():
        return factors
    raise InputError(
        f"{settings.calibration} has {len(factors)} values, but the input has {channels} channels. "
        "Give one value for all, or one for each channel, the excluded ones too."
    )
