"""map.png and the animation's pictures. They are drawn with Pillow, because loading matplotlib
takes longer than a small job does."""

import math
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont

from acjax.outcome import Analysis, Detection
from acjax.report import views, words
from acjax.report.labels import label_places
from acjax.report.photo import Photo
from acjax.report.projection import Projection

# In pixels: the margins, and the longest and shortest side of the map.
_LEFT, _TOP, _RIGHT, _BOTTOM, _SIDE, _THINNEST = 96, 66, 130, 70, 640, 200
_MARKER_RADIUS = 10
_OVER_PHOTO = 180  # the map's opacity, of 255


class Sheet:
    """The axes, colour bar, titles and photo around a map, on which many maps can be drawn."""

    def __init__(
        self, analysis: Analysis, projection: Projection, photo: Photo | None, top: float
    ) -> None:
        self._analysis, self._projection, self._top = analysis, projection, top
        self._opacity = _OVER_PHOTO if photo else 255
        limits = np.reshape(projection.limits, (2, 2))
        spans = np.diff(limits)[:, 0]
        natural = abs(spans) * _SIDE / abs(spans).max()
        self._size = np.maximum(natural, _THINNEST).round().astype(int)
        # A thin area gets a margin and keeps its scale; an axis with one value is stretched.
        stretched = [only is not None for only in projection.only_values]
        self._scale = np.where(stretched, self._size, natural) / spans * [1, -1]
        self._middle = limits.mean(axis=1)
        width, height = self._size.tolist()
        self._ground = Image.new("RGB", (width, height), "#e9edf1")
        if photo:
            self._lay(self._ground, Image.fromarray(photo.pixels), projection.photo_extent)
        self._page = Image.new("RGB", (_LEFT + _SIDE + _RIGHT, _TOP + height + _BOTTOM), "white")
        self._left = _LEFT + (_SIDE - width) // 2
        self._draw_axes(width, height)

    def _pixel(self, at: np.ndarray | Sequence[float]) -> np.ndarray:
        return (at - self._middle) * self._scale + self._size / 2

    def _lay(self, area: Image.Image, picture: Image.Image, edges: Sequence[float]) -> None:
        """Lays a picture whose left, right, bottom and top edge are at these places of the map."""
        (x0, y0), (x1, y1) = self._pixel(np.array(edges)[[[0, 3], [1, 2]]])
        across, down = picture.width / (x1 - x0), picture.height / (y1 - y0)
        steps = across, 0, -x0 * across, 0, down, -y0 * down
        laid = picture.convert("RGBA").transform(area.size, Image.Transform.AFFINE, steps)
        area.paste(laid, mask=laid)

    def _draw_axes(self, width: int, height: int) -> None:
        analysis, projection, left = self._analysis, self._projection, self._left
        draw, bottom, bar = ImageDraw.Draw(self._page), _TOP + height, left + width + 18

        def write(text: str, x: float, y: float, anchor: str = "mm") -> None:
            draw.text((x, y), text, "black", _font(), anchor)

        def write_upwards(text: str, x: int) -> None:
            strip = Image.new("L", (height + 2 * _TOP, 24))
            ImageDraw.Draw(strip).text((strip.width / 2, 12), text, 255, _font(), "mm")
            self._page.paste("black", (x - 12, 0), strip.rotate(90, expand=True))

        heading = f"{words.band_name(analysis, None)}, {analysis.checks.settings.method}"
        write(f"{heading}, {projection.subject}", _LEFT + _SIDE / 2, 22)
        write(projection.viewpoint, _LEFT + _SIDE / 2, 45)
        write(projection.titles[0], left + width / 2, bottom + 46)
        write_upwards(projection.titles[1], left - 76)
        write_upwards(f"Level [{analysis.level_unit}]", bar + 88)
        ends = self._middle[:, None] + np.outer(self._size / 2 / abs(self._scale), [-1, 1])
        across, up = (
            given or _round_numbers(low, high, size / 70)
            for given, (low, high), size in zip(projection.ticks, ends, self._size, strict=True)
        )
        for at, text in across.items():
            x = left + self._pixel((at, 0))[0]
            draw.line((x, bottom, x, bottom + 6), "black")
            write(text, x, bottom + 19)
        for at, text in up.items():
            y = _TOP + self._pixel((0, at))[1]
            draw.line((left - 6, y, left, y), "black")
            write(text, left - 10, y, "rm")
        draw.rectangle((left - 1, _TOP - 1, left + width, bottom), outline="black")
        scale = _coloured(np.linspace(1, 0, height)[:, None].repeat(22, axis=1))
        self._page.paste(Image.fromarray(scale), (bar, _TOP))
        for level, text in _round_numbers(self._top - views.DYNAMIC_RANGE_DB, self._top, 5).items():
            y = _TOP + height * (self._top - level) / views.DYNAMIC_RANGE_DB
            draw.line((bar + 22, y, bar + 27, y), "black")
            write(text, bar + 31, y, "lm")

    def with_map(
        self, levels: Float[np.ndarray, "ny nx"], sources: Sequence[Detection], footer: str = ""
    ) -> Image.Image:
        """A copy with `views.map_levels`, the regions and the sources."""
        share = np.nan_to_num(1 - (self._top - levels[::-1]) / views.DYNAMIC_RANGE_DB, nan=-1)
        hidden = np.isnan(levels[::-1]) if self._opacity == 255 else share < 0
        cells = np.dstack([_coloured(share), np.where(hidden, 0, self._opacity).astype("u1")])
        area, page = self._ground.copy(), self._page.copy()
        self._lay(area, Image.fromarray(cells), self._projection.extent)
        self._mark(ImageDraw.Draw(area, "RGBA"), sources)
        page.paste(area, (self._left, _TOP))
        ImageDraw.Draw(page).text((10, page.height - 8), footer, "black", _font(), "ld")
        return page

    def _mark(self, draw: ImageDraw.ImageDraw, sources: Sequence[Detection]) -> None:
        named, r = [], _MARKER_RADIUS
        for region in views.outlines(self._analysis, self._projection):
            corners = self._pixel(region.outline)
            draw.line([*corners.ravel(), *corners[0]], "white", 2)
            named.append((region.name[:40], (corners[:, 0].mean(), corners[:, 1].max())))
        for found in sources:
            x, y = at = self._pixel(self._projection.place(found))
            if not ((at > -r) & (at < self._size + r)).all():
                continue
            diamond = [(x - r, y, x, y - r, x + r, y, x, y + r, x - r, y)]
            cross = [(x - 6, y - 6, x + 6, y + 6), (x - 6, y + 6, x + 6, y - 6)]
            for line in diamond if found.confident else cross:
                draw.line(line, views.MARKER, 2)
            if (ends := self._projection.ends(found)) is not None:
                draw.line(self._pixel(ends).ravel().tolist(), views.MARKER, 3)
            if (radii := self._projection.radii(found)) is not None:
                reach = np.minimum(radii * abs(self._scale), 2 * _SIDE)
                draw.ellipse([*(at - reach), *(at + reach)], outline=views.MARKER)
            named.append((str(found.source), (x, y)))
        anchors = np.reshape([anchor for _, anchor in named], (-1, 2))
        texts = [text for text, _ in named][: len(self._analysis.regions) + views.MOST_LABELS]
        sizes = [(draw.textlength(" ".join(text.split()), _font()) + 8, 21) for text in texts]
        places = label_places(anchors, sizes, tuple(self._size), r)
        for text, anchor, size, centre in zip(texts, anchors, sizes, places, strict=False):
            if centre is not None:
                box = centre + np.outer([-0.5, 0.5], size)
                draw.line([*anchor, *anchor.clip(*box)], (255, 255, 255, 160))
                draw.rectangle(box.ravel().tolist(), (0, 0, 0, 150))
                draw.text(tuple(centre), " ".join(text.split()), "white", _font(), "mm")


def map_picture(analysis: Analysis, photo: Photo | None) -> Image.Image:
    """The map of all bands, with its sources and regions."""
    projection = Projection(analysis, photo)
    levels = views.map_levels(analysis, None, _SIDE, projection)
    sheet = Sheet(analysis, projection, photo, views.top_level(levels))
    return sheet.with_map(levels, views.markers(analysis, None))


@cache
def _font() -> ImageFont.FreeTypeFont:
    """DejaVu Sans, from matplotlib's files: it has the signs and letters that Pillow's lacks."""
    spec = find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    file = Path(spec.origin).with_name("mpl-data") / "fonts" / "ttf" / "DejaVuSans.ttf"
    # A Linux distribution's matplotlib has no fonts of its own; Pillow then looks in the system's.
    return ImageFont.truetype(file, 16, layout_engine=ImageFont.Layout.BASIC)


def _coloured(share: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, 1, len(views.COLOURS))
    channels = [np.interp(share, stops, channel) for channel in np.transpose(views.COLOURS)]
    return np.stack(channels, axis=-1).round().astype("u1")


def _round_numbers(low: float, high: float, most: float) -> dict[float, str]:
    """At most so many steps of 1, 2 or 5 times a power of ten, with their labels."""
    decade = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(n * decade for n in (1, 2, 5, 10) if (high - low) / (n * decade) <= most + 1e-9)
    steps = range(math.ceil(low / step), math.floor(high / step) + 1)
    return {n * step: f"{n * step:g}".replace("-", "−") for n in steps}
