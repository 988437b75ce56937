"""A Pipeline, explained by its input columns: on the kernels if it can be folded into its trees."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpuxai.data.inputs import Inputs
from gpuxai.data.sources import Memory
from gpuxai.errors import InputError
from gpuxai.execution.threads import Threads
from gpuxai.kernels.cpu import CPU
from gpuxai.models import predictor
from gpuxai.models.called import CalledModel, Stages
from gpuxai.models.check import Misread, agree, check_model
from gpuxai.models.columnwise import Columnwise
from gpuxai.models.folding import Folding
from gpuxai.models.generic import ON_CPU_ONLY, Setting, call_whole
from gpuxai.models.model import Model, Response
from gpuxai.models.predictor import Predictor
from gpuxai.models.trees import NoTrees, Reading, TreeModel

MOST_DENSE_COLUMNS = 1000

ReadTrees = Callable[[Any, Inputs], Reading]


def pipeline_model(
    whole: Any, steps: list[Any], final: Any, inputs: Inputs, setting: Setting, read: ReadTrees
) -> Model:
    transforms = Columnwise(steps, inputs, named=predictor.signature(steps[0]).names is not None)
    if transforms.entangled:
        return call_whole(whole, inputs, setting, transforms.blank, transforms.encoded)
    transforms.prepare({})
    try:
        return _folded(whole, final, transforms, inputs, read)
    except NoTrees:
        return _staged(whole, final, transforms, inputs, setting)
    except Misread as error:
        message = (
            f"This Pipeline is explained by its predict, because its transforms do not fold into its trees: {error}"
        )
        warnings.warn(message, stacklevel=2)
        return call_whole(whole, inputs, setting, transforms.blank, transforms.encoded)


def _folded(whole: Any, final: Any, transforms: Columnwise, inputs: Inputs, read: ReadTrees) -> TreeModel:
    inner = read(final, _transformed_inputs(transforms, inputs))
    categorical = {int(at): f for at, f in zip(transforms.sources, inner.features, strict=True) if f.categorical}
    if categorical:
        transforms.prepare(categorical)
        inner = read(final, _transformed_inputs(transforms, inputs))
    folding = Folding(transforms, inner, inputs.first_rows(transforms.features)[0])
    forest, features = folding.fold()

    def predict(values: np.ndarray, response: Response) -> np.ndarray:
        if response == "raw":
            return inner.predict(folding.inner_values(values), response)
        return np.asarray(Predictor(whole, inner.task)(transforms.form(values), response))

    impurity = np.bincount(transforms.sources, inner.impurity, len(features))
    model = TreeModel(
        replace(inner, forest=forest, features=features, impurity=impurity, predict=predict, xgboost_shap=None)
    )
    check_model(model, predict, inputs.first_rows(features))
    return model


def _transformed_inputs(transforms: Columnwise, inputs: Inputs) -> Inputs:
    """What the final model is given: for the first rows, and for every level of every category."""
    first = inputs.first_rows(transforms.features)
    counts = [len(feature.levels or ()) for feature in transforms.features]
    levels = np.tile(first[0], (max(counts), 1))
    for at in np.flatnonzero(counts):
        levels[:, at] = np.arange(len(levels)) % counts[at]
    rows = transforms.transform(np.concatenate([first, levels]))
    source = Memory(rows.toarray() if sparse.issparse(rows) else rows)
    return Inputs(source.table(source.names, []), source.names, source.names, source.bare_array, Threads())


def _staged(whole: Any, final: Any, transforms: Columnwise, inputs: Inputs, setting: Setting) -> CalledModel:
    """Transforms each batch once, and calls only the final model again and again, if that gives what the whole does."""
    if setting.device == "cuda":
        raise InputError(ON_CPU_ONLY)
    features, task = transforms.features, predictor.estimator_task(whole)
    first = inputs.first_rows(features)
    entire = CalledModel(features, Stages.whole(features, transforms.form), Predictor(whole, task), first, CPU)
    example = transforms.transform(first)
    if len(transforms.sources) > MOST_DENSE_COLUMNS or transforms.dense(first).dtype.kind not in "biuf":
        return entire
    to_input: Any = np.asarray
    if isinstance(example, pd.DataFrame):
        to_input = partial(pd.DataFrame, columns=example.columns, copy=False)
    # XGBoost, inside whatever wraps it, reads a sparse matrix's zeros as missing.
    elif sparse.issparse(example) and not type(final).__module__.startswith("sklearn.linear_model"):
        to_input = sparse.csr_matrix
    try:
        staged = CalledModel(
            features, Stages(transforms.sources, to_input, transforms.dense), Predictor(final, task), first, CPU
        )
        agree(staged.call(staged.stages.matrix(first.T), "auto").T, entire.call(first.T.copy(), "auto").T)
    except InputError:
        return entire
    return staged
