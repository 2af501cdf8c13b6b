"""Absorption of sound by air, after ISO 9613-1."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, ScalarLike

from acjax.errors import InputError
from acjax.physics.air import STANDARD_PRESSURE, ZERO_CELSIUS, speed_of_sound
from acjax.physics.model import Effect, namespace, number
from acjax.physics.rays import Paths

if TYPE_CHECKING:
    from acjax.physics.propagation import Propagation

_REFERENCE_KELVIN, _TRIPLE_POINT_KELVIN = 293.15, 273.16


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Absorption(Effect):
    """What the air takes from each ray beyond what it takes on the way to the centroid.

    Attributes:
        humidity_percent: Relative humidity.
        temperature_c: In °C. The speed of sound does not follow from it.
        pressure: Static pressure in Pa.
    """

    humidity_percent: Any
    temperature_c: Any = 20.0
    pressure: Any = STANDARD_PRESSURE

    @property
    def description(self) -> str:
        return (
            f"air absorption at {self.humidity_percent:.3g}% humidity, "
            f"{self.temperature_c:.1f} °C and {self.pressure / 1000:.4g} kPa"
        )

    def checked(self) -> Absorption:
        return Absorption(
            number("humidity_percent", self.humidity_percent, 0, 100),
            number("temperature_c", self.temperature_c, -73, 200, " °C"),
            # The standard ends at 200 kPa. The lower limit catches hPa and kPa.
            number("pressure", self.pressure, 5000, 200_000, " Pa"),
        )

    def check_array(self, array: Propagation) -> None:
        if not speed_of_sound(-100) <= array.speed_of_sound <= speed_of_sound(200):
            raise InputError(
                f"Absorption is modelled for air, but sound travels at {array.speed_of_sound:g} "
                "m/s here. Leave out the humidity."
            )

    def db_per_metre(self, frequency: Any) -> Any:
        """The attenuation coefficient at a frequency in Hz: the standard's equations 3 to 5."""
        xp, kelvin = namespace(self), self.temperature_c + ZERO_CELSIUS
        warmth, pressure = kelvin / _REFERENCE_KELVIN, self.pressure / STANDARD_PRESSURE
        saturation = 10 ** (4.6151 - 6.8346 * (_TRIPLE_POINT_KELVIN / kelvin) ** 1.261)
        vapour = self.humidity_percent * saturation / pressure  # in percent of the molecules
        # The relaxation frequencies in Hz.
        oxygen = pressure * (24 + 4.04e4 * vapour * (0.02 + vapour) / (0.391 + vapour))
        nitrogen = 9 + 280 * vapour * xp.exp(-4.17 * (warmth ** (-1 / 3) - 1))
        nitrogen *= pressure / warmth**0.5
        squared = frequency**2
        relaxation = 0.01275 * xp.exp(-2239.1 / kelvin) / (oxygen + squared / oxygen)
        relaxation += 0.1068 * xp.exp(-3352 / kelvin) / (nitrogen + squared / nitrogen)
        return 8.686 * squared * (1.84e-11 * warmth**0.5 / pressure + relaxation / warmth**2.5)

    def transfer(
        self, inner: Propagation, paths: Paths, inverse_wavelength: ScalarLike
    ) -> Complex[Array, "point mic"]:
        loss_db = self.db_per_metre(inverse_wavelength * inner.speed_of_sound) * paths.extra_path
        # The limit keeps squares of squares within float32, for ultrasound and a large array.
        gain = paths.gain * jnp.exp(jnp.minimum(-loss_db, 120) * (float(np.log(10)) / 20))
        return inner.transfer(paths._replace(gain=gain), inverse_wavelength)
