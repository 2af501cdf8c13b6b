"""The whole job by a model that `acjax train` made for one array, frequency and region."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from acjax.errors import InputError
from acjax.io import Recording
from acjax.io.files import listing
from acjax.measuring.band_spectra import BandSpectra
from acjax.measuring.inspection import make_plan
from acjax.measuring.measurement import Input, Measurement, open_input, open_measurement
from acjax.measuring.plan import Plan
from acjax.outcome import Checks
from acjax.papers.fixed_model import load_model
from acjax.physics.propagation import Propagation
from acjax.results import Sources
from acjax.settings import Settings
from acjax.spaces.peaks import cell_powers


class Trained:
    """A model and an input that belong together.

    Attributes:
        settings: Those given, with the model's array, region and frequency where they name none.
        measurement: The open input.
        plan: The one bin at the model's frequency.
        grid: The model's.
    """

    def __init__(self, source: Input, settings: Settings, running: bool) -> None:
        assert settings.model is not None
        self._model, data = load_model(settings.model), open_input(source, settings)
        own = self._model.setup
        self.grid = own.grid
        self.settings = replace(
            settings,
            method="network",
            array=own.mics if settings.array is None and data.mics is None else settings.array,
            distance=own.grid.z if settings.distance is None else settings.distance,
            area=settings.area or (own.grid.x, own.grid.y),
            frequency=settings.frequency or own.frequency,
        )
        self.measurement: Measurement = open_measurement(data, self.settings)
        self.plan: Plan = make_plan(self.measurement, self.settings, running)
        if isinstance(data, Recording) and not settings.block_size:
            assert self.plan.block_size and self.settings.frequency
            # A whole number of periods puts a bin on the frequency.
            period = data.sample_rate / self.settings.frequency
            block = 2 * round((self.plan.block_size - 1) // period * period / 2)
            self.plan = make_plan(self.measurement, replace(self.settings, block_size=block))
        array = self.measurement.array
        mics, grid = array.mics + array.centroid, self.settings.grid(np.inf)
        self._model.check(self.plan.frequencies, mics, grid, array.speed_of_sound)

    def require_all_channels(self, checks: Checks) -> None:
        """Refuse a measurement from which the checks left out a channel."""
        if not checks.used.all():
            faulty = listing(f"{fault.channel} ({fault.kind})" for fault in checks.faults)
            raise InputError(
                f"A trained model needs every channel, and faulty are {faulty}. Leave out "
                "--model, or use them as they are with --keep."
            )

    def run(
        self, band: BandSpectra, array: Propagation
    ) -> tuple[Float[np.ndarray, "nx ny"], Sources]:
        """As `run_method`."""
        csm, frequency = band.weights[0] * band.csm[0], band.frequencies[0]
        mics, speed = array.mics + array.centroid, array.speed_of_sound
        found = self._model.locate(csm, frequency, mics, speed_of_sound=speed)
        centred = found._replace(position=found.position - array.centroid, explained=None)
        return cell_powers(found, self.grid), centred
