"""The maps and sources of a recording over time, as a GIF."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, ImageColor

from acjax.outcome import Analysis, Timeline, best_placed
from acjax.report import figures, views
from acjax.report.photo import Photo
from acjax.report.projection import Projection

_DPI = 80


def write_animation(
    path: Path, analysis: Analysis, timeline: Timeline, photo: Photo | None
) -> None:
    """Write one picture for each moment that has a frame, all on the same colour scale."""
    pictures = _pictures(analysis, timeline, photo)
    # The first picture's colour bar holds every colour of the maps, but it may show no source.
    sample = next(pictures)
    palette, marker = sample.quantize(254), np.array(ImageColor.getrgb(figures.MARKER))
    palette.putpalette([*marker, *(marker * 3 // 4), *(palette.getpalette() or [])[: 3 * 254]])
    first, *rest = (
        each.quantize(palette=palette, dither=Image.Dither.NONE)
        for each in chain([sample], pictures)
    )
    milliseconds = np.clip(1000 * (analysis.checks.settings.every or 0), 40, 500)
    first.save(path, save_all=True, append_images=rest, duration=int(milliseconds), loop=0)


def _pictures(analysis: Analysis, timeline: Timeline, photo: Photo | None) -> Iterator[Image.Image]:
    shown = [(*moment[:2], moment.frame) for moment in timeline.moments if moment.frame is not None]
    loudest = max(np.nanmax(frame) for *_, frame in shown)
    scaled = replace(analysis, maps=np.full((1, *analysis.grid.shape), loudest), sources=())
    (figure, image), projection = figures.map_page(scaled, photo), Projection(analysis, photo)
    figure.set_dpi(_DPI)
    canvas, axes = FigureCanvasAgg(figure), figure.axes[0]
    clock = figure.text(0.01, 0.02, "")
    outlines = [*axes.patches, *axes.texts]
    # Axes, labels and photo take far longer to draw than a map, so they are drawn once.
    for artist in (image, *outlines):
        artist.set_animated(True)
    with figures.any_glyphs():
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
        for time, sources, frame in shown:
            canvas.restore_region(background)
            image.set_data(np.maximum(views.image_levels(analysis, frame), image.get_clim()[0] - 1))
            clock.set_text(f"{time:.3f} s")
            marks = figures.mark(axes, best_placed(sources), projection)
            for artist in (image, *outlines, *marks, clock):
                axes.draw_artist(artist)
            for artist in marks:
                artist.remove()
            yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
