"""Mean decrease in impurity (MDI): what training recorded of each feature's splits. It reads no rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.methods.result import Result, tidy
from gpuxai.methods.study import Study

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImpurityImportance(Result):
    importances: np.ndarray
    """(F,), adding up to 1, or all 0 for a model without a split."""

    def to_frame(self) -> "pd.DataFrame":
        return tidy({"feature": self.feature_names}, importance=self.importances)

    def plot(self, *, ax: Any = None, max_features: int = 20) -> Any:
        from gpuxai.plots import axes, importance

        return axes.draw(importance.impurity_bars(self, max_features), ax)


def impurity_importance(study: Study) -> ImpurityImportance:
    gains = np.asarray(study.model.impurity(), np.float64)
    about = study.about("share of the total gain", study.model.engine, ["cpu"])
    return ImpurityImportance(importances=gains / (gains.sum() or 1), **about)
