"""The matrix product for physical quantities."""

from functools import partial

import jax.numpy as jnp

# A GPU rounds the factors to ten bits by default, which can cost a level several dB.
matmul = partial(jnp.matmul, precision="highest")
