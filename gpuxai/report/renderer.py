"""Matplotlib's raster renderer, made quicker for a page that repeats the same labels hundreds of times."""

from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextToPath
from matplotlib.transforms import Affine2D


class OutlineRenderer(RendererAgg):
    """Fills a text's outline, which is kept, where its parent would load and rasterize every letter anew."""

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if s.strip():
            size = self.points_to_pixels(prop.get_size_in_points()) / TextToPath.FONT_SCALE
            gc.set_linewidth(0)
            gc.set_snap(False)
            place = Affine2D().scale(size).rotate_deg(angle).translate(x, self.height - y)
            self.draw_path(gc, _outline(s, prop.copy(), ismath), place, gc.get_rgb())


@lru_cache(maxsize=1024)
def _outline(text: str, font: FontProperties, ismath: Any) -> Path:
    vertices, codes = TextToPath().get_text_path(font, text, ismath)
    return Path(np.reshape(vertices, (-1, 2)), codes)
