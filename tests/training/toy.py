"""A small regression with BatchNorm. As a program: train in a folder, and be killed at a step.

Arguments: FOLDER DEVICES STEP, and for one of two processes also ADDRESS RANK.
"""

import os
import signal
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp

from acjax.training import Task, default_config, fresh_key, train
from acjax.training.step import AXIS


class Net(nn.Module):
    @nn.compact
    def __call__(self, x, training):
        x = nn.Dense(8, use_bias=False)(x)
        x = nn.BatchNorm(use_running_average=not training, axis_name=AXIS)(x)
        return nn.Dense(1)(nn.tanh(x))[:, 0]


def init(key):
    variables = Net().init(key, jnp.zeros((1, 3)), False)
    return variables["params"], variables["batch_stats"]


def simulate(key, step, index):
    x = jax.random.normal(fresh_key(key, step, index), (3,))
    return x, x[0] - x[1] / 2


def loss(params, statistics, batch):
    variables = {"params": params, "batch_stats": statistics}
    guess, new = Net().apply(variables, batch[0], True, mutable="batch_stats")
    return jnp.mean((guess - batch[1]) ** 2), (new["batch_stats"], {})


TASK = Task(init, simulate, loss)


def config(**changes):
    settings = default_config()
    settings.update(steps=60, batch_size=16, learning_rate=0.03, log_every=10, checkpoint_every=20)
    settings.update(cosine_decay=True, **changes)
    return settings


if __name__ == "__main__":
    folder, devices, last = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", devices)
    if sys.argv[4:]:
        address, rank = sys.argv[4], int(sys.argv[5])
        jax.distributed.initialize(
            address, 2, rank, None, "deactivate", coordinator_bind_address=address
        )

    def kill(state):
        if state.step == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return {"devices": jax.device_count()}

    train(TASK._replace(evaluate=kill), config(), folder)
