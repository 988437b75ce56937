"""What a report is asked to hold. It is checked before the long work, so that a mistake is never just left out."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from gpuxai.data.segmentation import Segmentation
from gpuxai.errors import InputError
from gpuxai.methods.scoring.catalog import check_scorer, names_for
from gpuxai.methods.study import Study
from gpuxai.models.model import Task
from gpuxai.report.origin import Origin

FAIR_SCORERS = "r2", "neg_brier_score", "accuracy"
"""Findings go by the first that the model has. Accuracy comes last, since it is blind to a rare class."""


@dataclass(frozen=True, kw_only=True)
class Request:
    origin: Origin
    scorers: dict[str, Any]
    """By name, from `named_scorers`."""
    n_repeats: int
    groups: Any
    directions: Mapping[Any, Any] | None
    by: Hashable
    """The name of the segments' column, or None if they were given as values."""
    segmentation: Segmentation | None

    def settings(self, study: Study, groups: Mapping[Hashable, list[Hashable]]) -> dict[str, Any]:
        """As the manifest holds them, with features by name."""
        features = study.layout.features

        def name_of(feature: Hashable) -> str:
            return str(features[study.feature_index(feature)].name)

        named = {str(name): list(map(name_of, own)) for name, own in groups.items()}
        return {
            "scorers": {name: None if callable(own) else own for name, own in self.scorers.items()},
            "n_repeats": self.n_repeats,
            "weighted": bool(study.layout.weights),
            "special_values": {
                str(features[at].name): features[at].labels(own).tolist() for at, own in study.special_values.items()
            },
            "groups": "auto" if isinstance(self.groups, str) else named,
            "directions": {
                name_of(feature): {str(key): way for key, way in own.items()} if isinstance(own, Mapping) else own
                for feature, own in (self.directions or {}).items()
            },
        }


def fair_scorer(task: Task) -> str:
    return next(name for name in FAIR_SCORERS if name in names_for(task))


def named_scorers(scoring: Any, task: Task) -> dict[str, Any]:
    """Those that were asked for, as `permutation_importance` takes them, and then the one that findings go by."""
    if isinstance(scoring, set):
        scoring = sorted(scoring, key=str)
    given = list(scoring.values()) if isinstance(scoring, dict) else scoring
    given = given if isinstance(given, list | tuple) and given else [scoring]
    names = [check_scorer(own, task) for own in given]
    labels = map(str, scoring) if isinstance(scoring, dict) else names
    scorers = {label: own or name for label, own, name in zip(labels, given, names, strict=True)}
    if len(scorers) < len(set(given)):
        raise InputError("Two scorers have the same name. Give scoring as a dict from names to scorers.")
    fair = fair_scorer(task)
    if scorers.setdefault(fair, fair) != fair:
        raise InputError(f"The name {fair!r} is kept for that scorer, which the findings go by. Choose another.")
    return scorers
