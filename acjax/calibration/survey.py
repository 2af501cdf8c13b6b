"""The positions of microphones and loudspeaker, and the speed of sound, that explain the paths.

    path = slowness · (|speaker − position| − |speaker|) + the channel's lag + the place's start

The slowness is the nominal speed of sound over the true one, and a lag is a channel's own delay, as
a length. Positions have a normal prior about the nominal ones, and lags about zero. That settles
what no measurement can tell: where the array stands, how it is turned, and its size unless the
speed of sound is known. The widths of both priors and of the noise are those that make the paths
most probable (MacKay 1992, Bayesian interpolation, Neural Computation 4), so channels that have no
lags are given none. Positions have the nominal centroid as origin.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.optimize import least_squares
from scipy.spatial.distance import cdist

from acjax.physics.symmetry import array_shape
from acjax.spaces.directions import Directions

# In m: what the widths of the noise, the positions and the lags start from, and never fall below.
_FIRST_WIDTHS = np.array([2e-3, 5e-3, 1e-3])
_LEAST_WIDTHS = np.array([5e-6, 5e-5, 1e-6])
_SPEED_SHARE = 0.05  # From −10 °C to 50 °C in air.
_STEPS = 60


class Survey(NamedTuple):
    """The fit. Lengths are in m.

    Attributes:
        mics: Their positions.
        speakers: The loudspeaker's places.
        lags: Each channel's delay times the nominal speed of sound.
        slowness: The nominal speed of sound over the true one.
        mic_std: Standard deviation of each coordinate, apart from what no measurement can tell.
        slowness_std: Its standard deviation.
        misfit: RMS of what the fit leaves of each place's paths.
    """

    mics: Float[np.ndarray, "mic 3"]
    speakers: Float[np.ndarray, "place 3"]
    lags: Float[np.ndarray, " mic"]
    slowness: float
    mic_std: Float[np.ndarray, "mic 3"]
    slowness_std: float
    misfit: Float[np.ndarray, " place"]


def rough_place(
    paths: Float[np.ndarray, " mic"], mics: Float[np.ndarray, "mic 3"], front: np.ndarray
) -> Float[np.ndarray, "3"]:
    """Where the nominal array puts the loudspeaker; towards `front` if it cannot tell."""
    shape, size = array_shape(mics), np.linalg.norm(mics, axis=1).max()
    directions = Directions(shape=(24, 12)).points
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    starts = np.concatenate([size * distance * directions for distance in (1.1, 2, 4, 12)])

    def misfit(points: np.ndarray) -> np.ndarray:
        left = paths - cdist(points, mics)
        return left - np.median(left, axis=1, keepdims=True)

    start = starts[abs(misfit(starts)).mean(axis=1).argmin()]
    place = least_squares(
        lambda point: misfit(point[None])[0],
        start,
        loss="soft_l1",
        f_scale=size / 50,
        bounds=(-100 * size, 100 * size),
    ).x
    if shape.dimensions == 3:
        return place
    seen = shape.axes[: shape.dimensions]
    along, side = seen.T @ seen @ place, front - seen.T @ seen @ front
    return along + np.linalg.norm(place - along) * side / np.linalg.norm(side)


def misplaced(
    paths: Float[np.ndarray, "place mic"],
    mics: Float[np.ndarray, "mic 3"],
    speakers: Float[np.ndarray, "place 3"],
) -> np.ndarray:
    """The microphones that are centimetres off, and far more so than the others."""
    left = paths - cdist(speakers, mics)
    off = np.median(abs(left - np.median(left, axis=1, keepdims=True)), axis=0)
    return off > max(8 * np.median(off), 0.02)


def survey(
    paths: Float[np.ndarray, "place mic"],
    nominal: Float[np.ndarray, "mic 3"],
    speakers: Float[np.ndarray, "place 3"],
    *,
    speed_is_known: bool,
) -> Survey:
    """The most probable geometry, by Gauss-Newton steps from the nominal one and rough places."""
    places, count = paths.shape
    sizes = [3 * count, count, 3 * places, places, 1]
    ends = np.cumsum(sizes)[:-1]
    # Paths vary as one over the range, so steps converge from too near and overshoot from too far.
    size, ranges = np.linalg.norm(nominal, axis=1).max(), np.linalg.norm(speakers, axis=1)[:, None]
    speakers = speakers * np.minimum(3 * size / ranges, 1)
    starts = np.median(paths - cdist(speakers, nominal) + np.minimum(ranges, 3 * size), axis=1)
    prior = np.concatenate([nominal.ravel(), np.zeros(count), speakers.ravel(), starts, [1.0]])
    loose = np.r_[np.full(4 * places, 20 * size), 1e-9 if speed_is_known else _SPEED_SHARE]
    values, widths = prior.copy(), _FIRST_WIDTHS
    for step in range(_STEPS):
        model, slopes = _model(*np.split(values, ends))
        left = paths.ravel() - model
        # A path that took an echo for the direct sound must not pull: these are Cauchy weights.
        trust = 1 / (1 + (left / (4 * max(widths[0], 1.5 * np.median(abs(left))))) ** 2)
        spread = np.r_[np.repeat(widths[1:], sizes[:2]), loose]
        # In units of the prior's widths, the prior's own precision is the identity.
        scaled = sparse.diags_array(np.sqrt(trust) / widths[0]) @ slopes
        scaled = scaled @ sparse.diags_array(spread)
        covariance = np.linalg.inv((scaled.T @ scaled).toarray() + np.eye(len(values)))
        pull = scaled.T @ (np.sqrt(trust) * left / widths[0]) - (values - prior) / spread
        change = spread * (covariance @ pull)
        values = values + change
        if step < 8:  # The widths mean nothing until the steps have settled.
            continue
        measured = [part.sum() for part in np.split(1 - np.diag(covariance), ends)]
        moves = np.split(values - prior, ends)
        squares = [trust @ (left - slopes @ change) ** 2, moves[0] @ moves[0], moves[1] @ moves[1]]
        freedom = np.maximum([trust.sum() - sum(measured), *measured[:2]], 1e-9)
        # Each step may narrow a width only so far that the next one stays in the valley.
        widths = np.maximum(np.sqrt(squares / freedom), np.maximum(0.6 * widths, _LEAST_WIDTHS))
    mics, lags, speakers, _, slowness = np.split(values, ends)
    covariance *= np.outer(spread, spread)
    return Survey(
        mics=mics.reshape(-1, 3),
        speakers=speakers.reshape(-1, 3),
        lags=lags,
        slowness=slowness.item(),
        mic_std=_shape_std(covariance[: ends[0], : ends[0]], nominal),
        slowness_std=float(np.sqrt(covariance[-1, -1])),
        misfit=np.sqrt(np.mean(left.reshape(places, -1) ** 2, axis=1)),
    )


def _model(
    mics: np.ndarray,
    lags: np.ndarray,
    speakers: np.ndarray,
    starts: np.ndarray,
    slowness: np.ndarray,
) -> tuple[np.ndarray, sparse.csr_array]:
    """The paths in one row, and their derivatives with respect to the arguments in turn."""
    rays = (speakers.reshape(-1, 1, 3) - mics.reshape(-1, 3)).reshape(-1, 3)
    distances = np.linalg.norm(rays, axis=1)
    place, mic = np.divmod(np.arange(len(rays)), len(lags))
    towards, ones = slowness * rays / distances[:, None], np.ones((len(rays), 1))
    outwards = speakers.reshape(-1, 3)[place]
    ranges = np.linalg.norm(outwards, axis=1)
    distances, outwards = distances - ranges, slowness * outwards / ranges[:, None]

    def block(slopes: np.ndarray, owners: np.ndarray) -> sparse.coo_array:
        rows, columns = np.indices(slopes.shape)
        columns = columns + slopes.shape[1] * owners[:, None]
        return sparse.coo_array((slopes.ravel(), (rows.ravel(), columns.ravel())))

    blocks = (-towards, mic), (ones, mic), (towards - outwards, place), (ones, place)
    slopes = sparse.hstack([*(block(*b) for b in blocks), block(distances[:, None], 0 * mic)])
    return slowness * distances + lags[mic] + starts[place], slopes.tocsr()


def _shape_std(covariance: np.ndarray, mics: np.ndarray) -> Float[np.ndarray, "mic 3"]:
    """Standard deviations once the array's shift, turn and size are taken out."""
    shifts = [np.broadcast_to(axis, mics.shape) for axis in np.eye(3)]
    unseen = np.reshape([*shifts, *(np.cross(axis, mics) for axis in np.eye(3)), mics], (7, -1))
    rest = np.eye(mics.size) - np.linalg.pinv(unseen) @ unseen
    return np.sqrt(np.maximum(np.sum(rest @ covariance * rest, axis=1), 0)).reshape(-1, 3)
