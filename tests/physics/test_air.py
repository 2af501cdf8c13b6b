import pytest

from acjax import InputError
from acjax.physics.air import speed_of_sound


@pytest.mark.parametrize(("celsius", "expected"), [(-56.5, 295.07), (0, 331.3), (15, 340.29)])
def test_speed_of_sound_is_that_of_the_standard_atmosphere(celsius, expected):
    assert speed_of_sound(celsius) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("celsius", [-101, 293.15, float("nan")])
def test_a_temperature_that_cannot_be_celsius_is_refused(celsius):
    with pytest.raises(InputError, match="degrees Celsius"):
        speed_of_sound(celsius)
