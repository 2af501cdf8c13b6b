"""What all that takes samples as they arrive has in common."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.recording import Recording, array_decoder
from acjax.validation import check_count, check_positive

# A sample this large is no sound, and its square would soon overflow an average.
GARBAGE = 1e12
_ENDLESS = 2**53


def stream_header(sample_rate: float, channels: int, name: str = "The stream") -> Recording:
    """A recording without samples or end, from which a job learns the rate and the channels."""
    rate, count = check_positive("sample_rate", sample_rate), check_count("channels", channels)
    return Recording((Path(name),), rate, _ENDLESS, count, array_decoder(np.empty((0, count))))


def checked_block(samples: ArrayLike, channels: int) -> Float[np.ndarray, "sample channel"]:
    """The samples as an array. Integers are refused, since their full scale is not known."""
    block = np.asarray(samples)
    if block.dtype.kind != "f" or block.shape[1:] != (channels,):
        raise InputError(
            f"samples must be floating-point numbers with shape (sample, {channels}), "
            f"not {block.dtype} with shape {block.shape}."
        )
    return block
