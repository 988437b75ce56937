"""Each peer at its best, as a function of (model, X, y, device), and the checks that its answer is ours."""

import logging
import os
from types import SimpleNamespace

import models
import numpy as np
import PyALE
import shap
import xgboost
from joblib import Parallel, delayed
from sklearn import inspection
from woodelf import WoodelfExplainer
from woodelf.pdp import woodelf_pdp

logging.disable(logging.INFO)


def close(ours, theirs, tolerance=1e-4):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * max(1, np.abs(theirs).max()))


def native(model, X, y, device, kind):
    booster = model.get_booster().copy()
    booster.set_param({"device": device})
    return np.moveaxis(
        booster.predict(xgboost.DMatrix(X), strict_shape=True, validate_features=False, **{kind: True}), 1, -1
    )


def native_values(model, X, y, device):
    return native(model, X, y, device, "pred_contribs")[:, :-1]


def native_interactions(model, X, y, device):
    return np.abs(native(model, X, y, device, "pred_interactions")[:, :-1, :-1]).mean(axis=0)


def shap_forest(model, X, y, device):
    """shap uses one core, so each core gets a share of the rows."""
    explain = delayed(shap.TreeExplainer(model).shap_values)
    shares = np.array_split(np.arange(len(X)), os.cpu_count())
    return np.concatenate(Parallel(len(shares))(explain(X.iloc[share], check_additivity=False) for share in shares))


def background_of(rows):
    return models.rows("wide", rows, seed=2)[0]


def our_background_values(explainer):
    return explainer.shap_values(background_of(explainer.n_rows))


def woodelf_background(model, X, y, device):
    return WoodelfExplainer(model, background_of(len(X)), GPU=device == "cuda").shap_values(X, verbose=False)


def woodelf_values(model, X, y, device):
    return WoodelfExplainer(model, GPU=device == "cuda").shap_values(X, verbose=False)


def sklearn_permutation(model, X, y, device):
    return inspection.permutation_importance(model, X.to_numpy(), y, n_repeats=5, random_state=0)


def same_within_noise(ours, theirs):
    noise = np.sqrt(np.mean(ours.importances_std**2 + theirs.importances_std**2) / 4)
    assert (abs(ours.importances_mean - theirs.importances_mean) < 4 * np.maximum(noise, ours.importances_std)).all()


def sklearn_dependence(model, X, y, device):
    rows = X.to_numpy()  # on which it is faster than on a frame
    return [inspection.partial_dependence(model, rows, [at], method="brute") for at in range(X.shape[1])]


def pyale(model, X, y, device):
    one_class = SimpleNamespace(predict=lambda rows: model.predict_proba(rows)[:, -1])
    options = {"feature_type": "continuous", "grid_size": 40, "include_CI": False, "plot": False}
    return [PyALE.ale(X, one_class, [name], **options) for name in X]


def same_ale(explainer, theirs):
    ours = explainer.ale(edges={name: other.index for name, other in zip(explainer.feature_names, theirs, strict=True)})
    for own, other in zip(ours.values(), theirs, strict=True):
        close(own.effect[-1], other["eff"])


def same_pdp(explainer, theirs):
    grids = {name: other["grid_values"][0] for name, other in zip(explainer.feature_names, theirs, strict=True)}
    for own, other in zip(explainer.partial_dependence(custom_values=grids).values(), theirs, strict=True):
        close(own.average, other["average"])


def same_values(explainer, theirs):
    close(np.atleast_3d(explainer.shap_values().values), theirs)


def off_the_cuts(rows):
    """Woodelf sends a few rows that lie on a cut the wrong way, and their values then miss the prediction."""
    X, clear = models.rows("wide", rows)[0], True
    for name, cuts in models.model("wide").get_booster().trees_to_dataframe().groupby("Feature")["Split"]:
        if name in X:
            cuts = cuts.to_numpy(np.float32)
            clear &= ~X[name].isin([*cuts, *np.nextafter(cuts, -np.inf), *np.nextafter(cuts, np.inf)]).to_numpy()
    return clear


def same_as_woodelf(ours, explainer, theirs):
    values, clear = ours(explainer).values, off_the_cuts(explainer.n_rows)
    assert clear.mean() > 0.99
    close(values[clear], theirs[clear])


def same_interactions(explainer, theirs):
    close(explainer.shap_interaction_summary().mean_abs, theirs)


def same_importance(explainer, theirs):
    same_within_noise(explainer.permutation_importance(), theirs)


def shapiq_forest(model, X, y, device):
    """It takes one class at a time, and one core."""

    def explain(rows):
        import shapiq

        found = [shapiq.TreeExplainer(model, class_index=k).explain_X(rows) for k in range(model.n_classes_)]
        return np.array([[own.get_n_order_values(1) for own in by_row] for by_row in found]).transpose(1, 2, 0)

    shares = np.array_split(X.to_numpy(float), os.cpu_count())
    return np.concatenate(Parallel(len(shares))(map(delayed(explain), shares)))


def woodelf_dependence(model, X, y, device):
    return woodelf_pdp(model, X, GPU=device == "cuda", verbose=False)


def same_as_woodelf_dependence(dependence, explainer, theirs):
    """Its curves are centred on the mean prediction."""
    curves, points = theirs
    ours = dependence(explainer, custom_values={name: points[name] for name in points})
    for name, curve in curves.items():
        close(np.diff(ours[name].average[0]), np.diff(curve))


def effector_ale(model, X, y, device):
    import effector

    ale = effector.ALE(X.to_numpy(), lambda rows: model.predict_proba(rows)[:, -1], nof_instances="all")
    ale.fit("all", binning_method=effector.axis_partitioning.Fixed(nof_bins=40), centering=False)
    edges = [np.linspace(column.min(), column.max(), 41) for column in X.to_numpy(float).T]
    return [(own, ale.eval(at, own, centering=False)) for at, own in enumerate(edges)]


def same_changes(explainer, theirs):
    """For (edges, the last class's effect) of each feature. Peers fill bins without rows in their own ways."""
    ours = explainer.ale(edges={name: edges for name, (edges, _) in zip(explainer.feature_names, theirs, strict=True)})
    for own, (_, effect) in zip(ours.values(), theirs, strict=True):
        close(np.diff(own.effect[-1])[own.counts > 100], np.diff(effect)[own.counts > 100], 1e-3)


class Loop:
    """What one would write by hand over XGBoost's own predict, in the array library that the rows are in."""

    def __init__(self, model, X, device):
        self.xp, self._booster = models.array_library(device), model.get_booster().copy()
        self._booster.set_param({"device": device})
        self.rows = self.xp.array(X if hasattr(X, "strides") else X.to_numpy())

    def predict(self, at=0, values=None):
        own = self.rows[:, at].copy()
        self.rows[:, at] = own if values is None else values
        chances = self.xp.asarray(self._booster.inplace_predict(self.rows, validate_features=False))
        self.rows[:, at] = own
        return chances

    def host(self, array):
        return array if isinstance(array, np.ndarray) else array.get()


def looped_permutation(model, X, y, device):
    loop = Loop(model, X, device)
    y = loop.xp.asarray(y)

    def accuracy(*replacement):
        return float((loop.predict(*replacement).argmax(axis=1) == y).mean())

    scores = [
        [accuracy(at, own[loop.xp.random.rand(len(y)).argsort()]) for _ in range(5)]
        for at, own in enumerate(loop.rows.T)
    ]
    drops = accuracy() - np.array(scores)
    return SimpleNamespace(importances_mean=drops.mean(axis=1), importances_std=drops.std(axis=1))


def looped_dependence(model, X, y, device):
    loop, found = Loop(model, X, device), []
    for at, column in enumerate(loop.rows.T):
        grid = np.linspace(*loop.host(loop.xp.percentile(column, [5, 95])), 100)
        average = loop.xp.stack([loop.predict(at, value).mean(axis=0, dtype=np.float64) for value in grid.tolist()])
        found.append({"grid_values": [grid], "average": loop.host(average).T})
    return found


def looped_ale(model, X, y, device):
    loop, found = Loop(model, X, device), []
    for at, column in enumerate(loop.rows.T):
        edges = loop.xp.unique(loop.xp.sort(column)[loop.xp.linspace(0, len(column) - 1, 41).astype(int)])
        bins = (loop.xp.searchsorted(edges, loop.xp.ascontiguousarray(column)) - 1).clip(0)
        changes = loop.predict(at, edges[bins + 1])[:, -1] - loop.predict(at, edges[bins])[:, -1]
        effect = (loop.xp.bincount(bins, changes) / loop.xp.bincount(bins)).cumsum()
        found.append((loop.host(edges), np.append(0, loop.host(effect))))
    return found
