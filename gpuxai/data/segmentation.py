"""Which rows are in which segment."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np


class Segmentation(NamedTuple):
    name: Hashable
    positions: dict[Hashable, np.ndarray]
