"""Train the shipped general network: `python -m experiments.general_network --output DIR`."""

from pathlib import Path
from typing import Any

import click
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from acjax.cli import study_options
from acjax.models.general import Belief, GeneralNetwork
from acjax.models.weights import save_weights
from acjax.training import Task, default_config, fresh_key, override, train
from acjax.training.processes import for_all
from experiments.general_network.scenes import Example, example


def get_config() -> ConfigDict:
    config = default_config()
    config.update(
        steps=20_000,
        batch_size=2,  # each example is one scene for every entry of mic_counts
        learning_rate=4e-3,
        warmup_steps=100,
        cosine_decay=True,
        clip_norm=1.0,
        log_every=200,
        checkpoint_every=1000,
    )
    config.mic_counts = (14, 32, 48, 80)
    config.network = ConfigDict({"steps": 10, "width": 32, "mixed": 8, "memory": 8})
    return config.lock()


def scene_losses(belief: Belief, scene: Example) -> tuple[Array, Array]:
    """Errors of the power and of the count after each step.

    Both are Bregman divergences, which are least at the expected value, so that maps are
    level-true. The first (β = 1/2) weighs a source by its amplitude; the second is Poisson's.
    """
    amplitude, true_amplitude = (
        jnp.sqrt(x + 1e-9) for x in (jnp.exp(belief.log_gamma), scene.gamma)
    )
    # The constant under the ratio bounds the gradient at a source that is missed altogether.
    power = jnp.sum((amplitude - true_amplitude) ** 2 / (amplitude + 0.01 * true_amplitude), (1, 2))
    surprise = (
        jax.scipy.special.xlogy(scene.sources, scene.sources) - scene.sources * belief.log_count
    )
    count = jnp.sum(jnp.exp(belief.log_count) - scene.sources + surprise, (1, 2))
    return power / (true_amplitude.sum() + 0.3), count / (scene.sources.sum() + 1)


def make_task(config: ConfigDict) -> Task:
    network = GeneralNetwork(**config.network)
    step_weights = jnp.linspace(0.3, 1, network.steps) ** 2
    step_weights = step_weights / step_weights.sum()

    def init(key: PRNGKeyArray) -> tuple[Any, Any]:
        return network.init(key, example(key, config.mic_counts[0]).problem)["params"], {}

    def simulate(key: PRNGKeyArray, step: Array, index: Array) -> list[Example]:
        keys = jax.random.split(fresh_key(key, step, index), len(config.mic_counts))
        return [example(*pair) for pair in zip(keys, config.mic_counts, strict=True)]

    def loss(params: Any, statistics: Any, batch: list[Example]) -> tuple[Array, Any]:
        def errors(scene: Example) -> tuple[Array, Array]:
            belief: Any = network.apply({"params": params}, scene.problem)
            return scene_losses(belief, scene)

        groups = [jax.vmap(errors)(group) for group in batch]
        power, count = (jnp.concatenate(part) for part in zip(*groups, strict=True))
        # The logarithm keeps hopeless scenes from drowning out the ones that can be made exact.
        total = jnp.mean((jnp.log(power + 0.2) + 0.3 * jnp.log(count + 0.3)) @ step_weights)
        return total, (statistics, {"power": power[:, -1].mean(), "count": count[:, -1].mean()})

    return Task(init, simulate, loss)


@click.command(help=__doc__, cls=study_options.Experiment)
@click.option("--output", type=click.Path(path_type=Path), required=True, help="The run's folder.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@study_options.cluster
def main(output: Path, settings: tuple[str, ...]) -> None:
    config = override(get_config(), settings)
    # One device per core: XLA spreads products this small poorly over threads.
    jax.config.update("jax_num_cpu_devices", 2)
    study_options.start_jax()
    state = train(make_task(config), config, output)
    contents = {"params": state.params}, {"config": config.to_dict()}
    for_all(lambda: save_weights(output / "general.npz", *contents))


if __name__ == "__main__":
    main()
