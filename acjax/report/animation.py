"""The maps and sources of a recording over time, as a GIF."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from acjax.analysis.frames import FRAME_SIDE
from acjax.outcome import Analysis, Timeline, best_placed
from acjax.report import views
from acjax.report.photo import Photo
from acjax.report.projection import Projection
from acjax.report.raster import Sheet


def write_animation(
    path: Path, analysis: Analysis, timeline: Timeline, photo: Photo | None
) -> None:
    """Write one picture for each moment that has a frame, all on the same colour scale."""
    pictures = _pictures(analysis, timeline, photo)
    # The first picture's colour bar holds every colour of the maps, but it may show no source.
    sample = next(pictures)
    palette, marker = sample.quantize(254), np.array(ImageColor.getrgb(views.MARKER))
    palette.putpalette([*marker, *(marker * 3 // 4), *(palette.getpalette() or [])[: 3 * 254]])
    first, *rest = (
        each.quantize(palette=palette, dither=Image.Dither.NONE)
        for each in chain([sample], pictures)
    )
    milliseconds = np.clip(1000 * (analysis.checks.settings.every or 0), 40, 500)
    first.save(path, save_all=True, append_images=rest, duration=int(milliseconds), loop=0)


def _pictures(analysis: Analysis, timeline: Timeline, photo: Photo | None) -> Iterator[Image.Image]:
    projection = Projection(analysis, photo)
    shown = [moment for moment in timeline.moments if moment.frame is not None]
    frames = [views.frame_levels(analysis, each, FRAME_SIDE, projection) for each in shown]
    sheet = Sheet(analysis, projection, photo, views.top_level(np.array(frames)))
    for moment, levels in zip(shown, frames, strict=True):
        yield sheet.with_map(levels, best_placed(moment.sources), f"{moment.time:.3f} s")
