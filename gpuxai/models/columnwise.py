"""A Pipeline's transforms, where each column that they make comes from one input column.

Only the classes named here are known to work that way, and on numbers to never decrease. Their
arithmetic is not copied: the transforms themselves are run.
"""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import compose, feature_selection, impute, pipeline, preprocessing

from gpuxai.data.features import Feature, is_text
from gpuxai.data.inputs import CATEGORY, LABELLED, ORDERED, TEXT, Inputs
from gpuxai.errors import InputError
from gpuxai.models.frames import Form

LARGEST = 1e30
"""Leaves a scaler room to multiply without passing float32's range."""

ENCODERS = preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder
IMPUTERS = impute.SimpleImputer, impute.MissingIndicator
RISING = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
    preprocessing.QuantileTransformer,
    preprocessing.Binarizer,
)


@dataclass(frozen=True)
class Strand:
    """One column on its way through the transforms."""

    source: int
    untouched: bool = True
    """Whether its values, apart from missing ones, are still the input's."""


class Columnwise:
    def __init__(self, steps: Sequence[Any], inputs: Inputs, named: bool) -> None:
        self._steps = steps
        self.encoded: dict[int, list[Any]] = {}
        """The labels that encoders know, by input column."""
        self.entangled = False
        """Whether a transform may mix columns, or is not known. Then only `encoded` and `blank` hold."""
        self.blank: Any = np.nan
        strands = [Strand(at) for at in range(len(inputs.names))]
        for step in steps:
            strands = self._follow(step, strands)
        self.sources = np.array([strand.source for strand in strands], int)
        self._inputs, self._as_array = inputs, not named
        self.used = set(self.sources.tolist())
        self._untouched = {strand.source for strand in strands if strand.untouched}

    def _follow(self, step: Any, strands: list[Strand]) -> list[Strand]:
        kind = type(step)
        if (
            not strands
            or step in (None, "passthrough")
            or (kind is preprocessing.FunctionTransformer and not step.func)
        ):
            return strands
        if kind is pipeline.Pipeline:
            for _, inner in step.steps:
                strands = self._follow(inner, strands)
            return strands
        if kind is compose.ColumnTransformer and not step.transformer_weights:
            places = step._transformer_to_input_indices
            parts = [(inner, places[name]) for name, inner, _ in step.transformers_ if inner != "drop"]
            made = [out for inner, own in parts for out in self._follow(inner, [strands[at] for at in own])]
            return [] if self.entangled else made
        if isinstance(step, feature_selection.SelectorMixin):
            return [strands[at] for at in step.get_support(indices=True)]
        if kind in ENCODERS:
            for strand, labels in zip(strands, step.categories_, strict=True):
                known = self.encoded.setdefault(strand.source, [])
                known += [label for label in labels.tolist() if strand.untouched and not pd.isna(label)]
                self.blank = None if any(label is None for label in labels.tolist()) else self.blank
        elif not (
            kind in RISING
            or (kind in IMPUTERS and pd.isna(step.missing_values))
            or (kind is preprocessing.KBinsDiscretizer and step.encode == "ordinal")
        ):
            self.entangled = True
            return []
        return [
            Strand(strands[at].source, strands[at].untouched and kind in IMPUTERS)
            for at in _origins(step, len(strands))
        ]

    def prepare(self, of_model: Mapping[int, Feature]) -> None:
        """Finds the features. Then `transform` can run.

        A column is categorical if it is encoded, is text, or becomes one of the final model's categories, `of_model`.
        """
        inputs, kinds = self._inputs, list(self._inputs.kinds)
        textual = [at for at, kind in enumerate(kinds) if kind in LABELLED and (kind != TEXT or at not in self.used)]
        passed = [at for at in self._untouched if kinds[at] == TEXT]
        for at, labels in zip(passed, inputs.labels(passed, first_only=True), strict=True):
            textual += [at] * all(map(is_text, labels))  # else it has junk among numbers, to be named as such
        known = dict(self.encoded)
        for at, own in of_model.items():
            if at in self._untouched and own.levels is not None:
                known.setdefault(at, list(own.levels))
                # XGBoost and LightGBM take labels in no other type, and a file has none such.
                kinds[at] = CATEGORY if own.arrays_hold_codes and kinds[at] != ORDERED else kinds[at]
        places = sorted({*known, *of_model, *textual})
        found = dict(zip(places, inputs.labels(places), strict=True))
        self.features = []
        for at, name in enumerate(inputs.names):
            feature = Feature(name, largest=LARGEST if at in self.used else np.inf)
            self.features.append(feature.with_labels(known.get(at, ()), found[at]) if at in found else feature)
        self.form = Form(self.features, kinds, self._as_array, self.blank)

    def transform(self, values: np.ndarray) -> Any:
        rows = self.form(values)
        try:
            for step in self._steps:
                rows = rows if step in (None, "passthrough") else step.transform(rows)
        except (ValueError, TypeError) as error:
            raise InputError(f"The Pipeline's own transforms refuse these rows: {error}") from error
        return rows

    def dense(self, values: np.ndarray) -> np.ndarray:
        rows = self.transform(values)
        return np.asarray(rows.toarray() if sparse.issparse(rows) else rows)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_inputs": None}


def _origins(step: Any, count: int) -> list[int]:
    """For each column that a transform makes, the one that it reads. Its names for them say so."""
    nameless = copy.copy(step)
    vars(nameless).pop("feature_names_in_", None)
    if getattr(step, "indicator_", None) is not None:
        nameless.indicator_ = copy.copy(step.indicator_)
        vars(nameless.indicator_).pop("feature_names_in_", None)
    if hasattr(step, "feature_name_combiner"):
        nameless.feature_name_combiner = "concat"
    names = nameless.get_feature_names_out([f"<{at}>" for at in range(count)])
    return [int(re.findall(r"<(\d+)>", name)[0]) for name in names]
