"""Groups of features that are shuffled together, or that play as one in SHAP."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.errors import InputError
from gpuxai.methods.census import Census
from gpuxai.methods.study import Study

LEAST_ASSOCIATION = 0.7


@dataclass(frozen=True)
class Players:
    """The groups, and then each feature that is in none."""

    names: list[Hashable]
    members: list[tuple[int, ...]]
    groups: dict[Hashable, list[Hashable]]

    @property
    def of_feature(self) -> np.ndarray:
        players = np.repeat(np.arange(len(self.members)), [len(members) for members in self.members])
        return players[np.argsort(np.concatenate(self.members))]


def players_alone(study: Study) -> Players:
    return Players(study.feature_names, [(at,) for at in range(len(study.feature_names))], {})


def players_of(study: Study, census: Census, groups: Any) -> Players:
    names = study.feature_names
    if isinstance(groups, str) and groups == "auto":
        found = associated(census.sample, [feature.categorical for feature in study.layout.features])
        groups = {" + ".join(str(names[at]) for at in members): [names[at] for at in members] for members in found}
    if not isinstance(groups, Mapping | None):
        raise InputError(f'groups must be "auto", or a dict from names to lists of features, not {groups!r:.80}.')
    members = {}
    group_of: dict[int, Hashable] = {}
    for name, features in (groups or {}).items():
        if isinstance(features, str) or not hasattr(features, "__len__") or not len(features):
            raise InputError(f"The group {name!r} must be a list of one or more features.")
        members[name] = tuple(map(study.feature_index, features))
        for at in members[name]:
            if at in group_of:
                raise InputError(
                    f"{names[at]!r} is in the group {group_of[at]!r}, and again in {name!r}. Keep it in one."
                )
            group_of[at] = name
    alone = {name: (at,) for at, name in enumerate(names) if at not in group_of}
    if clashes := members.keys() & alone.keys():
        raise InputError(f"The group {clashes.pop()!r} has the name of a feature that is not in it. Rename it.")
    chosen = {name: [names[at] for at in own] for name, own in members.items()}
    return Players([*members, *alone], [*members.values(), *alone.values()], chosen)


def associated(values: np.ndarray, categorical: list[bool]) -> list[list[int]]:
    """Clusters of two or more features, joined while their mean association is at least LEAST_ASSOCIATION."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(values) < 2:
        return []
    distances = 1 - associations(values, categorical)[np.triu_indices(len(values), 1)]
    clusters = fcluster(linkage(distances.clip(0), "average"), 1 - LEAST_ASSOCIATION, "distance")
    return sorted(own for label in np.unique(clusters) if len(own := np.flatnonzero(clusters == label).tolist()) > 1)


def associations(values: np.ndarray, categorical: list[bool]) -> np.ndarray:
    """From 0 to 1: |Spearman's ρ| for numbers, the correlation ratio of ranks for a number and a category, and
    Cramér's V for categories. The last two are less what their levels would show by chance.
    """
    import pandas as pd

    frame = pd.DataFrame(values.T)
    ranks = frame.rank()
    strengths = np.abs(ranks.corr(min_periods=10).to_numpy())
    for at in np.flatnonzero(categorical):
        levels = frame[at].fillna(-1)
        groups = ranks.groupby(levels)
        within = (ranks - groups.transform("mean")).pow(2).sum() / (ranks.count() - groups.count().gt(0).sum())
        strengths[at] = strengths[:, at] = np.sqrt((1 - within / ranks.var()).clip(0))
        for other in np.flatnonzero(categorical[:at]):
            strengths[at, other] = strengths[other, at] = _cramers_v(
                pd.crosstab(levels, frame[other].fillna(-1)).to_numpy()
            )
    return np.nan_to_num(strengths)


def _cramers_v(table: np.ndarray) -> float:
    """With Bergsma's correction."""
    rows, freedoms = table.sum(), np.array(table.shape) - 1
    squared = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1 - freedoms.prod() / max(rows - 1, 1)
    scale = (freedoms - freedoms**2 / max(rows - 1, 1)).min()
    return float(np.sqrt(max(squared, 0) / scale)) if scale > 0 else 0.0
