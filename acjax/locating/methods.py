"""The records of the two methods that find their own sources."""

from typing import Any

import numpy as np

from acjax.beamforming.method import Method
from acjax.locating.arguments import Search, check_source_count
from acjax.physics.propagation import Propagation
from acjax.results import Sources
from acjax.spaces.space import Space


def _by_network(
    bins: tuple, array: Propagation, space: Space, *options: Any
) -> tuple[np.ndarray, Sources]:
    from acjax.locating.band import Bins, band_sources  # loads Flax, which takes 0.2 s

    search = Search(array, space, "network", *options)
    check_source_count(search.count, len(array.mics))
    found, network = band_sources(search, Bins(*bins), mapped=True)
    assert network is not None
    return network.on(space), found


# A job gives all its bands at once to `analysis.modelled`.
AUTO = Method(name="auto", reading="fit")
NETWORK = Method(name="network", locate=_by_network, reading="sum")
