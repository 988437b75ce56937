"""Friedman's H²: the share of a joint effect's variance that the separate effects do not explain.

With partial dependences centred and evaluated at the rows' own values,

    pairwise   H²_jk = Σ (PD_jk − PD_j − PD_k)² / Σ PD_jk²
    overall    H²_j  = Σ (f − PD_j − PD_others)² / Σ f²

Every row is given every other row's values, so the cost is the square of the rows.
"""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.execution.reduction import Reduction, joined
from gpuxai.methods import interactions
from gpuxai.methods.arguments import feature_pairs, one_of
from gpuxai.methods.background import BackgroundRows
from gpuxai.methods.picking import strongest
from gpuxai.methods.question import Question
from gpuxai.methods.ratios import ratio
from gpuxai.methods.result import Result, drop_single_output, tidy
from gpuxai.methods.study import Study
from gpuxai.models.model import Response

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_PAIRS = 10
MOST_CELLS = 1 << 16
ROUNDING = 1e-12
"""A smaller H² is the square of float32's rounding, and is given as 0."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HStatistic(Result):
    pairs: list[tuple[Hashable, Hashable]]
    pairwise: np.ndarray
    """(P,) or (P, K)"""
    overall: np.ndarray
    """(F,) or (F, K): each feature with all the others."""

    def to_frame(self) -> "pd.DataFrame":
        """The pairs, and then the overall values, whose `feature_2` is missing."""
        rows = np.array([*self.pairs, *((name, None) for name in self.feature_names)], object)
        values = np.concatenate([self.pairwise, self.overall]).reshape(len(rows), -1)
        frame = tidy({"feature": rows[:, 0], "output": self.output_names}, feature_2=rows[:, 1:], h_squared=values)
        return frame[["feature", "feature_2", "output", "h_squared"]]

    def plot(self, *, ax: Any = None, max_features: int = 15) -> Any:
        """`ax` is two axes, for the pairwise and the overall values."""
        from gpuxai.plots import axes, interactions

        return axes.draw_all(interactions.h_bars(self, max_features), ax)


class Exchanges(Reduction):
    """Gives every row each row's values of some sets of features, and takes the means both ways."""

    def __init__(
        self, study: Study, response: Response, sets: Sequence[tuple[int, ...]], values: np.ndarray, shares: np.ndarray
    ) -> None:
        self._model, self._response, self._shares = study.model, response, shares
        self._points = [study.model.points(at, own) for at, own in enumerate(values)]
        size = max(MOST_CELLS // (len(shares) * study.model.outputs), 1) if len(sets[0]) == 1 else 1
        self._calls = [sets[at : at + size] for at in range(0, len(sets), size)]
        self.row_bytes = (16 + 16 * study.model.outputs) * len(shares) * len(self._calls[0])

    def step(self, batch: Batch) -> dict[str, Any]:
        device, by_donor, by_row = batch.device, [], []
        for sets in self._calls:
            points = device.adopt(np.concatenate([self._points[at] for members in sets for at in members]))
            found = self._model.responses(
                batch, self._response, sets, points[:, None].repeat(batch.values.shape[1], axis=1)
            )
            # As changes from the row's own response, which are exactly 0 for a feature that the model does not use.
            changes = (
                (found[:, :-1] - found[:, -1:]).astype(np.float64).reshape(len(found), len(sets), len(self._shares), -1)
            )
            by_donor.append(device.to_host(changes @ batch.weights[0]))
            by_row.append(batch.to_host(device.adopt(self._shares) @ changes))
        return {
            "by_donor": np.concatenate(by_donor, axis=1),
            "by_row": [np.concatenate(by_row, axis=1)],
            "own": [batch.to_host(found[:, -1:]).astype(np.float64)],
            "weight": float(batch.weights.sum()),
        }


def h_statistic(study: Study, pairs: Any, response: str) -> HStatistic:
    kind, names = one_of("response", response, ["auto", "raw"]), study.feature_names
    chosen = None if pairs is None else feature_pairs(pairs, names)
    if any(first == second for first, second in chosen or []):
        raise InputError("H² needs pairs of different features.")
    values, shares = BackgroundRows(study).gather()

    def centered(effects: np.ndarray) -> np.ndarray:
        return effects - (effects @ shares)[..., None]

    def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        squared = ratio(centered(part) ** 2 @ shares, centered(whole) ** 2 @ shares).T
        return drop_single_output(squared * (squared > ROUNDING))

    (state,), devices = study.run(Exchanges(study, kind, [(at,) for at in range(len(names))], values, shares))
    single = state["by_donor"] / state["weight"]
    overall = share(single + joined(state["by_row"]), joined(state["own"]))
    if chosen is None:
        chosen = _default_pairs(study, overall.reshape(len(names), -1).sum(axis=1))
    joint = np.zeros((len(single), 0, len(shares)))
    if chosen:
        joint = study.run(Exchanges(study, kind, chosen, values, shares)).states[0]["by_donor"] / state["weight"]
    first, second = np.array(chosen, int).reshape(-1, 2).T
    about = study.about(f"H² of the {study.model.task.unit_of(kind)}", study.model.engine, devices)
    pairwise = share(joint - single[:, first] - single[:, second], joint)
    return HStatistic(pairs=[(names[i], names[j]) for i, j in chosen], pairwise=pairwise, overall=overall, **about)


def _default_pairs(study: Study, overall: np.ndarray) -> list[tuple[int, int]]:
    """By SHAP interactions for trees. Otherwise, the pairs among the five features that interact most."""
    if not study.model.bins:
        return list(itertools.combinations(sorted(strongest(overall, 5).tolist()), 2))
    (summary,) = study.explain([interactions.Summary(study, Question.of_pairs(study, None))])
    return feature_pairs(found, study.feature_names) if (found := summary.strongest_pairs(DEFAULT_PAIRS)) else []
