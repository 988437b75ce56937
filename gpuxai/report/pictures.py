"""Plots as images inside the page. They are pixels, so their size does not grow with the rows."""

import base64
import io
from collections.abc import Callable
from contextlib import AbstractContextManager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from gpuxai.report.markup import Html, tag
from gpuxai.report.renderer import OutlineRenderer

DPI, PAGE_DPI = 144, 96
PANEL = (2.6, 2.0)
LEFT, BOTTOM, RIGHT, TOP, GAP = 3.4, 2.8, 1.9, 0.9, 0.14
"""Inches around the axes, enough for the longest labels. Cropping what is blank is far cheaper than a layout engine."""
STYLE = {"font.size": 8.5, "axes.titley": 1.0, "axes.linewidth": 0.6, "text.hinting": "no_hinting"}
WHITE = 0xFFFFFFFF


def report_style() -> AbstractContextManager[None]:
    """The same look whatever style the user has set, which is back when the block ends."""
    return matplotlib.style.context(["default", STYLE])


class Easel:
    """Draws pictures. Making axes and their ticks costs as much as drawing on them, so panels share theirs."""

    def __init__(self) -> None:
        self._panel: _Sheet | None = None

    def picture(
        self, plot: Callable[..., object], description: str, size: tuple[float, float] | None = None, columns: int = 1
    ) -> Html:
        """`plot` takes `ax`: axes of this size in inches, or a row of them. Curves and dots need no size."""
        if size is None:
            self._panel = self._panel or _Sheet(PANEL, 1)
            image = self._panel.draw(plot)
            _wipe(self._panel.axes[0])
        else:
            image = _Sheet(size, columns).draw(plot)
        file = io.BytesIO()
        image.save(file, "png")
        source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        width, height = (side * PAGE_DPI // DPI for side in image.size)
        return tag("img", src=source, alt=description, width=width, height=height)


class _Sheet:
    def __init__(self, size: tuple[float, float], columns: int) -> None:
        width, height = LEFT + columns * (size[0] + GAP) + RIGHT, BOTTOM + size[1] + TOP
        self._figure = Figure((width, height), DPI)
        self._renderer = OutlineRenderer(int(width * DPI), int(height * DPI), DPI)
        lefts = LEFT + np.arange(columns) * (size[0] + GAP)
        self._places = [(left / width, BOTTOM / height, size[0] / width, size[1] / height) for left in lefts]
        self.axes = [self._figure.add_axes(place) for place in self._places]

    def draw(self, plot: Callable[..., object]) -> Image.Image:
        plot(ax=self.axes)
        for ax, place in zip(self.axes, self._places, strict=True):
            ax.set_position(place)  # a plot shrinks its axes to make room for a key, and here there is room
        self._figure.draw(self._renderer)
        return _cropped(np.asarray(self._renderer.buffer_rgba()))


def _wipe(ax: Axes) -> None:
    """Undoes all that a plot of curves or dots does. `Axes.clear` would make the ticks anew."""
    for artist in [*ax.lines, *ax.collections, *ax.texts, *filter(None, [ax.get_legend()])]:
        artist.remove()
    for tick in ax.xaxis.majorTicks:
        tick.label1.set(rotation=0, ha="center", va="top", rotation_mode="default")
    ax.set_ymargin(matplotlib.rcParams["axes.ymargin"])
    ax.set_ylim(0, 1, auto=True)
    ax.relim()


def _cropped(pixels: np.ndarray) -> Image.Image:
    """Without the blank margins, and with a palette, which takes a third of the bytes."""
    inked = pixels.view(np.uint32)[..., 0] != WHITE
    rows, columns = np.flatnonzero(inked.any(axis=1)), np.flatnonzero(inked.any(axis=0))
    image = Image.fromarray(pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]).convert("RGB")
    image = image.quantize(method=Image.Quantize.FASTOCTREE)
    # Quantizing averages white with the palest edges, which would show as a grey box on the page.
    palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    palette[palette.min(axis=1) > 250] = 255
    image.putpalette(palette.tobytes())
    return image
