"""An array and all that lies between it and the sources, as one pytree."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, ScalarLike
from scipy.spatial.distance import pdist

from acjax.errors import InputError
from acjax.physics.absorption import Absorption
from acjax.physics.directional import Directional
from acjax.physics.flow import UniformFlow
from acjax.physics.measured import Measured
from acjax.physics.model import Effect, Medium, Model
from acjax.physics.rays import Paths, Rays, phasor, straight_rays
from acjax.physics.rigid_sphere import RigidSphere
from acjax.physics.round_jet import RoundJet
from acjax.physics.shear_layer import ShearLayer
from acjax.physics.walls import Walls
from acjax.runtime.tracing import as_array, is_traced

# Every model, in the order in which sound meets them: each acts on the result of those before it.
MODELS: tuple[type[Model], ...] = (
    UniformFlow,
    ShearLayer,
    RoundJet,
    Absorption,
    RigidSphere,
    Walls,
    Directional,
    Measured,
)
# A monopole on the centroid would be infinitely loud there. Within this share of the array's RMS
# radius, its level is taken at that distance instead.
_NEAREST_REFERENCE = 0.02

Models = Model | Sequence[Model] | None


class Flow(NamedTuple):
    """The two commonest wind-tunnel flows, in short.

    Attributes:
        mach: Flow velocity over the speed of sound, as (x, y, z).
        shear_layer_z: z in m of a thin plane shear layer, with the flow on the sources' side and
            still air on the array's. None if the flow is uniform everywhere.
    """

    mach: Float[ArrayLike, "3"] | tuple[float, float, float]
    shear_layer_z: ScalarLike | None = None

    @property
    def medium(self) -> Medium:
        """The model that it stands for."""
        if self.shear_layer_z is None:
            return UniformFlow(self.mach)
        return ShearLayer(self.mach, (0.0, 0.0, self.shear_layer_z), (0.0, 0.0, 1.0))


class Propagation(NamedTuple):
    """What every method steers with. Positions have the centroid of the array as origin.

    Attributes:
        mics: Microphone positions in m.
        centroid: In the user's frame. It stays where it is when faulty microphones are left out.
        speed_of_sound: In m/s.
        nearest_reference: The least distance in m at which a level is stated.
        medium: The flow; None for still air.
        effects: Walls, absorption and the like, in the order of `MODELS`.
    """

    mics: Float[Any, "mic 3"]
    centroid: Float[Any, "3"]
    speed_of_sound: Any
    nearest_reference: Any
    medium: Medium | None = None
    effects: tuple[Effect, ...] = ()

    @property
    def models(self) -> tuple[Model, ...]:
        """The medium and the effects."""
        return self.effects if self.medium is None else (self.medium, *self.effects)

    def rays(self, points: Float[ArrayLike, "point 3"]) -> Rays:
        """The direct rays from these points."""
        trace = straight_rays if self.medium is None else self.medium.rays
        return trace(jnp.asarray(points), jnp.asarray(self.mics))

    def paths(self, points: Float[ArrayLike, "point 3"]) -> Paths:
        """What of the transfer holds at every frequency: r − r₀ and r₀ / r in still air."""
        rays = self.rays(points)
        reference = jnp.maximum(rays.centroid_spreading, self.nearest_reference)
        return Paths(jnp.asarray(points), rays.extra_path, reference / rays.spreading)

    def transfer(self, paths: Paths, inverse_wavelength: ScalarLike) -> Complex[Array, "point mic"]:
        """Each microphone's output for a monopole that gives 1 Pa at the centroid in free field."""
        if not self.effects:
            return jax.lax.complex(*phasor(paths.gain, paths.extra_path, inverse_wavelength))
        *inner, last = self.effects
        return last.transfer(self._replace(effects=tuple(inner)), paths, inverse_wavelength)

    def columns(self, turned: Paths, inverse_wavelength: ScalarLike) -> Complex[Array, "mic point"]:
        """`transfer` with a column for each point, from `Paths.turned`, as products want it."""
        if not self.effects:  # Free-field entries do not depend on each other, nor on their order.
            return self.transfer(turned, inverse_wavelength)
        return self.transfer(turned.turned(), inverse_wavelength).T

    def emitted(self, points: Array, inverse_wavelength: ScalarLike) -> Complex[Array, "point mic"]:
        """`transfer` from monopoles that are in phase where they lie, not at the centroid."""
        delay = phasor(1.0, self.rays(points).centroid_path, inverse_wavelength)
        return self.transfer(self.paths(points), inverse_wavelength) * jax.lax.complex(*delay)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """At which of these points in the user's frame a source can be: not behind a wall, say."""
        each = [model.holds(points - self.centroid) for model in self.models]
        return np.all([np.ones(len(points), bool), *each], axis=0)

    def for_mics(self, which: np.ndarray) -> "Propagation":
        """The same with only some microphones, given by a mask or by their indices."""
        which = np.arange(len(self.mics))[which]
        effects = tuple(effect.for_mics(which) for effect in self.effects)
        return self._replace(mics=self.mics[which], effects=effects)

    def check_use(self, points: Any, frequencies: Any = ()) -> None:
        """Refuse points in the user's frame, or frequencies in Hz, that a model does not cover."""
        if not is_traced(self, points, frequencies):
            stated = self._replace(mics=self.mics + self.centroid)
            for model in self.models:
                model = model.moved(self.centroid)
                model.check_use(stated, np.asarray(points), np.ravel(frequencies))

    @property
    def aperture(self) -> float:
        """Largest distance between two microphones, in m."""
        return float(pdist(self.mics).max())

    @property
    def radius(self) -> float:
        """Largest distance of a microphone from the centroid, in m."""
        return float(np.vecdot(self.mics, self.mics).max() ** 0.5)

    @property
    def crossing_time(self) -> float:
        """Time in s that sound takes to cross the array."""
        return self.aperture / self.speed_of_sound


def propagation(
    mics: Float[ArrayLike, "mic 3"],
    speed_of_sound: ScalarLike = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> Propagation:
    """The `Propagation` for a user's arguments. Models are checked unless something is traced."""
    if not isinstance(flow, Flow | None):
        raise InputError(f"flow must be None or Flow(mach=(x, y, z)), not {flow}.")
    given = [
        flow,
        *(model if isinstance(model, Sequence) and not isinstance(model, Flow) else [model]),
    ]
    given = [each.medium if isinstance(each, Flow) else each for each in given]
    models: list[Any] = sorted((each for each in given if each is not None), key=_rank)
    mics = as_array(mics)
    centroid = mics.mean(axis=0)
    nearest = _NEAREST_REFERENCE * ((mics - centroid) ** 2).sum(axis=1).mean() ** 0.5
    array = Propagation(mics, 0 * centroid, as_array(speed_of_sound)[()], nearest)
    for each in models:
        if isinstance(each, Effect) and type(each) in map(type, array.effects):
            raise InputError(f"model holds {type(each).__name__} twice. State it all in one.")
        each = (each if is_traced(each) else each.checked()).fitted(array)
        if not is_traced(each, array):
            each.check_array(array)
        if isinstance(each, Effect):
            array = array._replace(effects=(*array.effects, each))
        elif isinstance(each, Medium) and array.medium is None:
            array = array._replace(medium=each)
        else:
            raise InputError("There can be only one flow. Give flow, or a shear layer in model.")
    # Centred on the host in float64, before float32 can round away the array's detail.
    return array._replace(
        mics=mics - centroid,
        centroid=centroid,
        medium=array.medium and array.medium.moved(-centroid),
        effects=tuple(effect.moved(-centroid) for effect in array.effects),
    )


def _rank(model: Any) -> int:
    if not isinstance(model, Model):
        names = ", ".join(f"acjax.{kind.__name__}" for kind in MODELS)
        raise InputError(f"model must be one of {names}, or a list of them; not {model!r:.60}.")
    return next((i for i, kind in enumerate(MODELS) if isinstance(model, kind)), len(MODELS))


def transfer(
    points: Float[ArrayLike, "point 3"],
    mics: Float[ArrayLike, "mic 3"],
    frequency: ScalarLike,
    *,
    speed_of_sound: ScalarLike = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> Complex[Array, "point mic"]:
    """Pressure at each microphone from a monopole that gives 1 Pa at the centroid of the array."""
    array = propagation(mics, speed_of_sound, flow, model)
    array.check_use(points, frequency)
    return array.transfer(
        array.paths(as_array(points) - array.centroid), frequency / speed_of_sound
    )
