"""report.html: one file that holds its data, style and scripts, and fetches nothing."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import jinja2

import acjax
from acjax.outcome import Analysis
from acjax.report import words
from acjax.report.answer import sentence
from acjax.report.payload import compared, payload
from acjax.report.photo import Photo
from acjax.report.playable import players
from acjax.report.records import Record

TEMPLATES = Path(__file__).with_name("templates")
# The views, which every page has.
SCRIPTS = (
    "base.js",
    "table.js",
    "map.js",
    "curves.js",
    "solid.js",
    "time.js",
    "events.js",
    "results.js",
)


def render(analysis: Analysis, photo: Photo | None = None, sounds: Path | None = None) -> str:
    """The report of one analysis, with a player for each source whose WAV file is in `sounds`."""
    data = payload(analysis, photo)
    data["audio"] = players(sounds) if sounds else []
    answer = data["answer"]
    return page(
        f"Sound sources in {words.input_name(analysis.checks.inputs)}",
        data,
        [TEMPLATES / "report.js"],
        without_script=[answer["sentence"], data["views"][0]["table"], *answer["doubts"]],
    )


def render_comparison(
    analyses: Mapping[str, Analysis],
    photo: Photo | None,
    folders: Mapping[str, str],
    doubts: Sequence[str],
) -> str:
    """The report of several methods on one input, each with a link to its own in its folder."""
    data = compared(analyses, photo) | {"folders": folders, "doubts": doubts}
    name = words.input_name(next(iter(analyses.values())).checks.inputs)
    answers = [f"{label}: {sentence(analysis)}" for label, analysis in analyses.items()]
    own = [TEMPLATES / "comparison.js"]
    return page(f"Methods compared: {name}", data, own, without_script=[*answers, *doubts])


def page(
    title: str,
    data: Record,
    own: Sequence[Path],
    *,
    without_script: Sequence[str | Record] = (),
    served: bool = False,
) -> str:
    """A page with Plotly, the views and its `own` scripts and style sheets.

    Args:
        title: Plain text.
        data: For its script, as JSON in the element "data".
        own: Files that end in .js or .css.
        without_script: Paragraphs and tables for a reader whose browser runs no script.
        served: Whether it may send requests to the server that it came from.
    """
    files = [*(TEMPLATES / name for name in ("views.css", *SCRIPTS)), *own]
    style, script = (
        "\n".join(file.read_text("utf-8") for file in files if file.suffix == suffix)
        for suffix in (".css", ".js")
    )
    return _template().render(
        title=title,
        version=acjax.__version__,
        data=data,
        style=style,
        script=script,
        plotly=_plotly(),
        without_script=without_script,
        served=served,
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string((TEMPLATES / "page.html").read_text("utf-8"))


@cache
def _plotly() -> str:
    """Plotly's script, from its wheel. The Python package is slow to import, and not needed."""
    spec = find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return (Path(spec.origin).with_name("package_data") / "plotly.min.js").read_text("utf-8")
