"""A report as one HTML file that needs no other."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from unhelix.storage.modelfile import stamp
from unhelix.storage.output import PathLike, to_json
from unhelix.validation.canvas import PIXELS_PER_INCH, Canvas, report_style
from unhelix.validation.plots import Axes

_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 1280px; margin: 2em auto; padding: 0 1em }
h2 { border-bottom: 1px solid #d5dae1; margin-top: 1.8em }
nav a { margin-right: 1.2em; color: #1f62a8; display: inline-block }
p { max-width: 60em }
th { text-align: left; font-weight: normal; color: #566070; padding-right: 2em }
td { font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
figure { display: inline-block; vertical-align: top; margin: .8em .4em 0 0; max-width: 100% }
img { width: 100% }
figcaption { font-size: 13px; color: #566070; padding: 0 1em }
"""


@dataclass(frozen=True)
class Plot:
    caption: str
    draw: Callable[[Axes], object]
    size: tuple[float, float] = (4.3, 3.1)  #: inches
    left: float = 0.8  #: inches, for the labels of the y axis


@dataclass(frozen=True)
class Picture:
    """A plot that has been drawn already."""

    caption: str
    png: bytes
    width: float  #: inches


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    plots: Sequence[Plot | Picture] = ()
    table: Mapping[str, object] = field(default_factory=dict)


def _drawn(plot: Plot) -> Picture:
    with report_style():
        canvas = Canvas(plot.size, plot.left)
        plot.draw(canvas.add_axes())
        return Picture(plot.caption, canvas.png(), plot.size[0])


def _figure(plot: Plot | Picture) -> str:
    picture = plot if isinstance(plot, Picture) else _drawn(plot)
    data, caption = base64.b64encode(picture.png).decode(), escape(picture.caption)
    return (
        f'<figure style="width: {picture.width * PIXELS_PER_INCH:.0f}px">'
        f'<img alt="{caption}" src="data:image/png;base64,{data}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _section(number: int, section: Section) -> str:
    rows = "".join(
        f"<tr><th>{escape(label)}</th><td>{escape(str(value))}</td></tr>"
        for label, value in section.table.items()
    )
    return (
        f'<h2 id="s{number}">{escape(section.title)}</h2>'
        + (f"<p>{escape(section.text)}</p>" if section.text else "")
        + (f"<table>{rows}</table>" if rows else "")
        + "\n".join(map(_figure, section.plots))
    )


def write_report(path: PathLike, title: str, sections: Iterable[Section]) -> None:
    """Draw the plots and write the page. All text is shown as it is, never as markup."""
    numbered = list(enumerate(sections))
    links = "".join(f'<a href="#s{i}">{escape(section.title)}</a>' for i, section in numbered)
    body = "\n".join(_section(i, section) for i, section in numbered)
    Path(path).write_text(
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="generator" content="unhelix">'
        f"<meta name=\"unhelix\" content='{to_json(stamp('report', 1))}'>"
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_CSS}</style></head>\n"
        f"<body><h1>{escape(title)}</h1><nav>{links}</nav>\n{body}\n</body></html>\n",
        encoding="utf-8",
    )
