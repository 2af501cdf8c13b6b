"""Properties of air."""

import math

from acjax.errors import InputError

ZERO_CELSIUS = 273.15
STANDARD_PRESSURE = 101_325.0
_GAMMA_R = 1.4 * 287.05


def speed_of_sound(temperature_c: float) -> float:
    """Speed of sound in dry air in m/s, √(γRT) for an ideal gas: 343.2 m/s at 20 °C.

    Args:
        temperature_c: Static temperature in °C, from −100 to 200. The upper limit also catches a
            room temperature given in kelvin.
    """
    if not -100 <= temperature_c <= 200:
        raise InputError(
            f"A temperature of {temperature_c:g} °C is outside −100 to 200 °C. Give it in degrees "
            "Celsius, or give the speed of sound itself."
        )
    return math.sqrt(_GAMMA_R * (temperature_c + ZERO_CELSIUS))


def temperature_c(speed: float) -> float:
    """The temperature in °C at which dry air has this speed of sound in m/s."""
    return speed**2 / _GAMMA_R - ZERO_CELSIUS
