"""The whole of `acjax listen` for one input."""

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io import Recording
from acjax.listening.focus import given_points
from acjax.listening.listen import Listening, fixed_listening
from acjax.measuring.measurement import Input, open_input
from acjax.measuring.reading import Progress, no_progress
from acjax.outcome import Analysis
from acjax.runs.analyse import analyse
from acjax.settings import Settings


def listen(
    source: Input,
    settings: Settings,
    *,
    at: ArrayLike | None = None,
    towards: ArrayLike | None = None,
    analysis: Analysis | None = None,
    progress: Progress = no_progress,
) -> Listening:
    """The sound of each source, as the centroid of the array would hear it alone.

    Args:
        source: A recording, as for `analyse`.
        settings: As for `analyse`; `start` and `stop` give the time window.
        at: Points in m to listen to in place of the sources. The sources are then sought only if
            the settings name a region, and serve to be suppressed.
        towards: The same for directions, as azimuth and elevation in degrees.
        analysis: The sources, if they have been found already.
        progress: Called while they are sought.

    Returns:
        A signal for each source in the order of their numbers, or for each point and then each
        direction.
    """
    settings.require_job()
    given = given_points(at, towards, np.zeros(3))
    if not isinstance(recording := open_input(source, settings), Recording):
        raise InputError(f"{recording.paths[0]} holds a CSM, which has no sound to listen to.")
    if analysis is None and (settings.names_region or not len(given)):
        analysis = analyse(recording, settings, progress=progress)
    return fixed_listening(recording, settings, at, towards, analysis)
