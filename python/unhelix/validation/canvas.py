"""Matplotlib figures of a fixed layout, as the pictures of a report."""

import gc
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from unhelix.validation.plots import Axes

PIXELS_PER_INCH = 96
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "text.hinting": "none",
    "axes.titley": 1.0,
    "axes.formatter.limits": (-3, 6),  # longer numbers would run into the label
}
#: The margins in inches, and within them where the axes' labels stand.
_BOTTOM, _TOP, _RIGHT, _X_LABEL, _Y_LABEL = 0.48, 0.2, 0.2, 0.22, 0.19


@contextmanager
def report_style() -> Iterator[None]:
    """The context in which a `Canvas` is made and drawn."""
    with ExitStack() as stack:
        if gc.isenabled():  # matplotlib makes so many objects that collecting takes a tenth of it
            gc.disable()
            stack.callback(gc.enable)
        from matplotlib import rc_context

        stack.enter_context(rc_context(_STYLE))
        yield


class Canvas:
    """A figure of `size` inches, with a margin of `left` inches for the labels of the y axis.

    Axes, titles and labels have fixed places. To choose those itself, matplotlib would lay out all
    ticks three times.
    """

    def __init__(self, size: tuple[float, float], left: float = 0.8) -> None:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        self._size, self._left = size, left
        self._agg = FigureCanvasAgg(Figure(figsize=size, dpi=1.25 * PIXELS_PER_INCH))

    def add_axes(self, low: float = 0, high: float = 1) -> Axes:
        """Axes that take the whole width, and the heights from `low` to `high` of 1."""
        (width, height), left = self._size, self._left
        across, up = width - left - _RIGHT, height - _BOTTOM - _TOP
        bottom, tall = _BOTTOM + low * up, (high - low) * up
        ax = self._agg.figure.add_axes(
            (left / width, bottom / height, across / width, tall / height)
        )
        ax.xaxis.set_label_coords(0.5, (_X_LABEL - bottom) / tall)
        ax.yaxis.set_label_coords((_Y_LABEL - left) / across, 0.5)
        ax.locator_params(nbins=6)  # ticks take most of the time
        return ax

    def png(self) -> bytes:
        """The picture, in 256 colours: that halves both its size and the time to compress it."""
        from PIL import Image

        self._agg.draw()
        size, pixels = self._agg.get_width_height(), self._agg.buffer_rgba()
        image, file = Image.frombuffer("RGBA", size, pixels).convert("RGB"), io.BytesIO()
        image = image.quantize(method=Image.Quantize.FASTOCTREE)
        # The background has been averaged with the pixels at the edges of lines.
        image.putpalette([255 if level > 250 else level for level in image.getpalette() or ()])
        image.save(file, "png", compress_level=3)
        return file.getvalue()
