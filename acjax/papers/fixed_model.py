"""Training, saving and running a network that is tied to one array, frequency and region."""

from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Complex, Float
from ml_collections import ConfigDict

from acjax import validation
from acjax.errors import InputError
from acjax.gridless.subspace import decompose
from acjax.models.weights import load_weights, save_weights
from acjax.papers import castellini_task, xu_task
from acjax.papers.noise_recipe import as_begun
from acjax.papers.task_config import in_steps, setup_of
from acjax.results import Sources
from acjax.simulate import exact_csm
from acjax.spaces.grid import Grid
from acjax.spaces.peaks import cell_powers
from acjax.training import train
from acjax.training.checkpoint import claim_folder, with_later_settings
from acjax.training.processes import agreed, for_all

TASKS: dict[str, ModuleType] = {"densenet": xu_task, "mlp": castellini_task}
MODEL_FILE = "model.npz"
# A wavelength this much off moves a source by the same share of its distance from the axis.
WAVELENGTH_TOLERANCE = 0.01
_LENGTH_TOLERANCE = 1e-3


class FixedModel:
    """A trained DenseNet or MLP ensemble, from `load_model` or `train_model`.

    Attributes:
        config: The settings that it was trained with.
        variables: Its Flax variables.
        setup: The microphones, region, frequency and speed of sound that it is for.
    """

    def __init__(self, config: ConfigDict, variables: Any) -> None:
        self.config, self.variables = config, jax.device_put(variables)
        self.setup = setup_of(config)
        self._find = TASKS[config.model].finder(config, self.variables)

    def check(
        self, frequency: ArrayLike, mics: ArrayLike, grid: Grid | None, speed_of_sound: float
    ) -> None:
        """Refuse, naming the difference, a measurement that the model was not trained for."""
        own, mics, hertz = self.setup, np.asarray(mics), np.ravel(frequency)
        if len(mics) != len(own.mics):
            raise _mismatch(f"{len(own.mics)} microphones, not {len(mics)}")
        gaps = np.linalg.norm(mics - own.mics, axis=1)
        if gaps.max() > min(_LENGTH_TOLERANCE, own.speed_of_sound / own.frequency / 50):
            raise _mismatch(
                f"another geometry: its microphone {gaps.argmax() + 1} (counted from 1) lies "
                f"{1000 * gaps.max():.3g} mm from this one's"
            )
        for given, kept, name in zip(
            (grid or own.grid).bounds, own.grid.bounds, "xyz", strict=True
        ):
            if abs(given - kept).max() > _LENGTH_TOLERANCE:
                what = "the distance z" if name == "z" else f"a region with {name}"
                raise _mismatch(f"{what} = {_span(kept)} m, not {_span(given)} m")
        stretch = abs(hertz / own.frequency * own.speed_of_sound / speed_of_sound - 1)
        if stretch.max(initial=0) > WAVELENGTH_TOLERANCE:
            raise _mismatch(
                f"a frequency of {own.frequency:g} Hz at a speed of sound of {own.speed_of_sound:g}"
                f" m/s, not {hertz[stretch.argmax()]:g} Hz at {speed_of_sound:g} m/s"
            )

    def locate(
        self,
        csm: Complex[ArrayLike, "*batch mic mic"],
        frequency: Float[ArrayLike, "*batch"] | float,
        mics: Float[ArrayLike, "mic 3"],
        grid: Grid | None = None,
        *,
        speed_of_sound: float = 343.0,
    ) -> Sources:
        """The sources that the network reports; the arguments are those of `acjax.locate`.

        The networks give relative strengths. These are scaled so that the sources' cross-spectra
        are as large as the measured ones. Neither network tests for significance: `explained`
        tells sources from noise.
        """
        mics = validation.check_mics(mics)
        csm = np.asarray(validation.check_csm(csm, len(mics)))
        batch, csm = csm.shape[:-2], csm.reshape(-1, len(mics), len(mics))
        speed_of_sound = validation.check_positive("speed_of_sound", speed_of_sound)
        self.check(validation.check_frequencies(frequency, batch), mics, grid, speed_of_sound)
        cross = csm * (1 - np.eye(len(mics)))
        size = np.linalg.norm(cross, axis=(1, 2))
        heard = np.flatnonzero(size)
        scaled = (csm[heard] / size[heard, None, None]).astype(np.complex64)
        found = self._find(scaled) if len(heard) else []
        slots = max((len(strength) for _, strength in found), default=0)
        position, power = np.zeros((len(csm), slots, 3)), np.zeros((len(csm), slots))
        explained = np.zeros(len(csm))
        for index, (place, strength) in zip(heard, found, strict=True):
            if len(strength):
                each, energy = self._levels(place, strength, cross[index] / size[index])
                signal = decompose(csm[index, None].astype(complex), np.ones(1), np.ones(1), None)
                explained[index] = signal.explained(size[index] * energy)
                order = np.argsort(-each, kind="stable")
                position[index, : len(order)] = place[order]
                power[index, : len(order)] = size[index] * each[order]
        position, power = position.reshape(*batch, slots, 3), power.reshape(*batch, slots)
        return Sources(position, power, power > 0, explained=explained.reshape(batch))

    def _levels(
        self, position: np.ndarray, strength: np.ndarray, cross: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Powers whose cross-spectra have norm 1 as `cross` has, and the sound in it they fit."""
        # Padded to few sizes, since each compiles.
        spare = np.arange(-len(strength) % 8) * 0
        padded: Any = np.vstack([position, position[spare]]), np.hstack([strength, spare])
        scene = self.setup.scene(padded[0], padded[1], self.config.coherent)
        model = np.asarray(exact_csm(scene, self.setup.transfer(scene.position)), complex)
        energy = np.trace(model).real
        np.fill_diagonal(model, 0)
        size = np.linalg.norm(model)
        power = np.asarray(scene.power, float)[: len(strength)] / size
        return power, energy * max(np.vdot(model, cross).real, 0) / size**2

    def source_map(self, *arguments: Any, **options: Any) -> Float[np.ndarray, "*batch nx ny"]:
        """The sources of `locate`, whose arguments it takes, in Pa² on `setup.grid`."""
        return cell_powers(self.locate(*arguments, **options), self.setup.grid)


def _span(ends: np.ndarray) -> str:
    return " to ".join(f"{end:g}" for end in np.unique(ends))


def _mismatch(difference: str) -> InputError:
    return InputError(f"The model was trained for {difference}.\nTrain another with acjax train.")


def _shapes(config: ConfigDict) -> tuple[Any, Any]:
    """The shapes of the params and statistics of the network that `config` describes."""
    blank = jax.eval_shape(TASKS[config.model].initialiser(config), jax.random.key(0))
    return jax.tree.map(lambda each: each.shape, blank)


def starting_weights(config: ConfigDict) -> Any:
    """The params of the model that the setting `start_from` names, if it names one."""
    if not config.start_from:
        return None
    params = load_model(config.start_from).variables["params"]
    if jax.tree.map(np.shape, params) != _shapes(config)[0]:
        raise InputError(
            f"The model in {config.start_from} has other layers than this one. Repeat the "
            "settings that give their sizes, or leave out start_from."
        )
    return jax.device_get(params)


def train_model(config: ConfigDict, folder: str | PathLike[str]) -> FixedModel:
    """Train the model that `config` describes in `folder`, or go on with it, or load it if done.

    Raises:
        InputError: A setting is out of range, the folder holds another run, or the run diverged.
    """
    folder, paper = Path(folder), TASKS[config.model]
    config = as_begun(config, folder)
    schedule = in_steps(config, paper.steps_per_epoch(config))
    if agreed((folder / MODEL_FILE).exists()):
        claim_folder(folder, schedule)
    else:
        state = train(paper.make_task(config), schedule, folder, start=starting_weights(config))
        variables = {"params": state.params, "batch_stats": state.statistics}
        metadata = {"fixed_model": config.to_dict()}
        for_all(lambda: save_weights(folder / MODEL_FILE, variables, metadata))
    return load_model(folder)


def load_model(folder: str | PathLike[str]) -> FixedModel:
    """The model that `acjax train` left in `folder`."""
    file = Path(folder, MODEL_FILE)
    if not file.is_file():
        begun = Path(folder, "checkpoints").is_dir()
        remedy = "Repeat the command to finish" if begun else "Name the folder that -o gave to"
        raise InputError(f"{folder} holds no {MODEL_FILE}. {remedy} acjax train.")
    variables, metadata = load_weights(file)
    try:
        settings = metadata["fixed_model"]
        known = TASKS[settings["model"]].preset("smoke")
        config = ConfigDict(with_later_settings(settings, known)).lock()
        setup_of(config)
        stored = variables["params"], variables.get("batch_stats", {})
        sound = jax.tree.map(
            lambda a, shape: a.shape == shape and np.isfinite(a).all(), stored, _shapes(config)
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        sound = False
    if not jax.tree.all(sound):
        raise InputError(f"{file} is damaged, or was not written by acjax train.")
    return FixedModel(config, variables)
