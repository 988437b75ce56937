"""Every method, written from its definition as plainly as can be. Nothing here imports gpuxai.

`predict` takes a frame and gives an array shaped (rows, outputs).
"""

import itertools
import json
import math

import numpy as np
import pandas as pd


def assert_close(ours, theirs, tolerance=1e-4):
    """Within the tolerance × max(1, the largest value). The default allows for libraries that sum in float32."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.nanmax(np.abs(theirs), initial=1))


def replaced(X, name, values):
    dtype = X[name].dtype if isinstance(X[name].dtype, pd.CategoricalDtype) else None
    numeric = dtype is None and pd.api.types.is_numeric_dtype(X[name])
    values = np.broadcast_to(np.asarray(values, float if numeric else object), len(X)).copy()
    X = X.copy()
    X[name] = pd.Series(values, X.index, dtype)
    return X


def individual_curves(predict, X, names, grids):
    """Shaped (outputs, rows, g1, ...)."""
    copies = []
    for point in itertools.product(*grids):
        rows = X
        for name, value in zip(names, point, strict=True):
            rows = replaced(rows, name, value)
        copies.append(rows)
    responses = predict(pd.concat(copies, ignore_index=True)).reshape(*map(len, grids), len(X), -1)
    return np.moveaxis(responses, [-1, -2], [0, 1]).astype(float)


def partial_dependence(predict, X, names, grids, weights=None):
    return np.average(individual_curves(predict, X, names, grids), axis=1, weights=weights)


def pdp_grid(column, resolution, percentiles=(0.05, 0.95)):
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [level for level in column.cat.categories if (column == level).any()]
    values = column.dropna().to_numpy(float)
    distinct = np.unique(values)
    return distinct if len(distinct) < resolution else np.linspace(*np.quantile(values, percentiles), resolution)


def ale_edges(column, bins):
    values = np.sort(column.dropna().to_numpy(float))
    return np.unique([values[0], *(values[-(-k * len(values) // bins) - 1] for k in range(1, bins + 1))])


def ale(predict, X, name, edges, weights=None):
    """The effects (outputs, edges) and the rows in each bin."""
    weights = np.ones(len(X)) if weights is None else np.asarray(weights)
    effects, counts, masses = [np.zeros(predict(X[:1]).shape[1])], [], []
    for at, (low, high) in enumerate(itertools.pairwise(edges)):
        inside = np.asarray((X[name] <= high) & ((X[name] > low) if at else (X[name] >= low)))
        change = 0
        if weights[inside].sum():
            changes = predict(replaced(X[inside], name, high)) - predict(replaced(X[inside], name, low))
            change = np.average(changes, axis=0, weights=weights[inside])
        effects.append(effects[-1] + change)
        counts.append(inside.sum())
        masses.append(weights[inside].sum())
    effects = np.array(effects)
    return (effects - np.average((effects[1:] + effects[:-1]) / 2, axis=0, weights=masses)).T, counts


def permutation_importance(score, X, ranks):
    """`ranks[f, r, i]` is the rank, missing values first, of the value that row i receives."""
    drops = []
    for name, repeats in zip(X.columns, ranks, strict=True):
        ordered = X[name].sort_values(na_position="first").to_numpy()
        drops.append([score(X) - score(replaced(X, name, ordered[order])) for order in repeats])
    return np.array(drops)


def coalitions(players):
    return [frozenset(known) for size in range(players + 1) for known in itertools.combinations(range(players), size)]


def shapley(worth, players):
    """`worth` maps each coalition to an array (rows, outputs). Gives (rows, players, outputs)."""
    return np.stack(
        [
            sum(
                (worth[known | {i}] - worth[known]) / (players * math.comb(players - 1, len(known)))
                for known in worth
                if i not in known
            )
            for i in range(players)
        ],
        axis=1,
    )


def shapley_interactions(worth, players):
    """Gives (rows, players, players, outputs), with the main effects on the diagonal."""
    values = shapley(worth, players)
    matrix = np.zeros((len(values), players, players, values.shape[2]))
    for i, j in itertools.permutations(range(players), 2):
        for known in worth:
            if not known & {i, j}:
                both = worth[known | {i, j}] - worth[known | {i}] - worth[known | {j}] + worth[known]
                matrix[:, i, j] += both / (2 * (players - 1) * math.comb(players - 2, len(known)))
    matrix[:, range(players), range(players)] = values - matrix.sum(axis=2)
    return matrix


def path_dependent_worth(trees, players):
    """A tree is a leaf's array, or (feature, which rows go left, left cover, right cover, left tree, right tree)."""

    def expected(tree, known):
        if not isinstance(tree, tuple):
            return tree
        feature, goes_left, left_cover, right_cover, left, right = tree
        share = goes_left[:, None] if feature in known else left_cover / (left_cover + right_cover)
        return share * expected(left, known) + (1 - share) * expected(right, known)

    return {known: sum(expected(tree, known) for tree in trees) for known in coalitions(players)}


def interventional_worth(predict, X, background, weights=None, groups=None):
    """A coalition's features come from the row, and the others from each background row in turn."""
    groups = groups or [[name] for name in X]
    rows = X.iloc[np.repeat(np.arange(len(X)), len(background))].reset_index(drop=True)
    others = pd.concat([background] * len(X), ignore_index=True)

    def worth(known):
        mixed = others.copy()
        for name in itertools.chain(*(groups[player] for player in known)):
            mixed[name] = rows[name]
        return np.average(predict(mixed).reshape(len(X), len(background), -1), axis=1, weights=weights)

    return {known: worth(known) for known in coalitions(len(groups))}


def as_numbers(X):
    columns = [X[name].cat.codes.replace(-1, np.nan) if X[name].dtype == "category" else X[name] for name in X]
    return np.column_stack(columns).astype(np.float32)


def xgboost_dump(booster):
    return json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]


def xgboost_trees(booster, X, outputs):
    values, model = as_numbers(X), xgboost_dump(booster)

    def build(tree, output, node):
        left, right = tree["left_children"][node], tree["right_children"][node]
        if left == -1:
            if "leaf_weights" in tree:
                return np.tile(np.reshape(tree["leaf_weights"], (-1, outputs))[right], (len(X), 1))
            return np.tile(np.eye(outputs)[output] * tree["split_conditions"][node], (len(X), 1))
        column = values[:, tree["split_indices"][node]]
        goes_left = column < np.float32(tree["split_conditions"][node])
        if node in tree["categories_nodes"]:
            at = tree["categories_nodes"].index(node)
            listed = tree["categories"][tree["categories_segments"][at] :][: tree["categories_sizes"][at]]
            goes_left = ~np.isin(column, listed)
        goes_left = np.where(np.isnan(column), tree["default_left"][node], goes_left)
        children = (build(tree, output, child) for child in (left, right))
        return tree["split_indices"][node], goes_left, tree["sum_hessian"][left], tree["sum_hessian"][right], *children

    return [build(tree, output, 0) for tree, output in zip(model["trees"], model["tree_info"], strict=True)]


def sklearn_trees(model, X, outputs):
    values, estimators = as_numbers(X), getattr(model, "estimators_", [model])

    def build(tree, nodes, node):
        if tree.children_left[node] == -1:
            return np.tile(tree.value[node].ravel()[-outputs:] / len(estimators), (len(X), 1))
        # scikit-learn itself routes the rows, through a tree that holds this split alone.
        state = tree.__getstate__() | {"node_count": 3, "nodes": nodes[[node, -1, -1]], "values": tree.value[:3]}
        state["nodes"]["left_child"][0], state["nodes"]["right_child"][0] = 1, 2
        stump = type(tree)(*tree.__reduce__()[1])
        stump.__setstate__(state)
        children = tree.children_left[node], tree.children_right[node]
        covers = tree.weighted_n_node_samples[list(children)]
        return tree.feature[node], stump.apply(values) == 1, *covers, *(build(tree, nodes, child) for child in children)

    return [build(tree.tree_, tree.tree_.__getstate__()["nodes"], 0) for tree in estimators]


def exact_permutation_importance(score, X):
    """Every row is given every row's value."""
    return [score(X) - np.mean([score(replaced(X, name, value)) for value in X[name]]) for name in X]


def _steps(column, grid):
    """For each step of an ALE grid, the rows that measure it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [np.asarray(column.isin(pair)) for pair in itertools.pairwise(grid)]
    pairs = enumerate(itertools.pairwise(grid))
    return [np.asarray((column <= high) & ((column > low) if at else (column >= low))) for at, (low, high) in pairs]


def categorical_ale(predict, X, name, levels, weights):
    effects = [np.zeros(predict(X[:1]).shape[1])]
    for (low, high), own in zip(itertools.pairwise(levels), _steps(X[name], levels), strict=True):
        changes = predict(replaced(X[own], name, high)) - predict(replaced(X[own], name, low))
        effects.append(effects[-1] + (np.average(changes, axis=0, weights=weights[own]) if weights[own].any() else 0))
    return (effects - np.average(effects, axis=0, weights=[weights[X[name] == level].sum() for level in levels])).T


def pair_ale(predict, X, names, grids, weights):
    """The effect (outputs, g1, g2), and the weight in each cell."""
    steps = [_steps(X[name], grid) for name, grid in zip(names, grids, strict=True)]
    mass = np.array([[weights[first & second].sum() for second in steps[1]] for first in steps[0]])
    local = {}
    for i, j in zip(*np.nonzero(mass), strict=True):
        own = steps[0][i] & steps[1][j]
        corners = individual_curves(predict, X[own], names, [grids[0][i : i + 2], grids[1][j : j + 2]])
        local[i, j] = np.average(np.diff(np.diff(corners, axis=2), axis=3)[..., 0, 0], axis=1, weights=weights[own])
    ticks = [
        np.arange(len(g)) if X[name].dtype == "category" else np.asarray(g)
        for name, g in zip(names, grids, strict=True)
    ]
    centers = [(own[1:] + own[:-1]) / 2 / np.ptp(own) for own in ticks]
    surface = np.zeros((*map(len, grids), predict(X[:1]).shape[1]))
    for i, j in np.ndindex(mass.shape):
        distances = {(a, b): math.hypot(centers[0][i] - centers[0][a], centers[1][j] - centers[1][b]) for a, b in local}
        nearest = [local[cell] for cell in local if distances[cell] <= min(distances.values()) + 1e-12]
        surface[i + 1 :, j + 1 :] += np.mean(nearest, axis=0)
    effect = surface.copy()
    for own, target, masses in ((surface, effect, mass), (surface.swapaxes(0, 1), effect.swapaxes(0, 1), mass.T)):
        for i in np.flatnonzero(masses.any(axis=1)):
            change = own[i + 1] - own[i]
            target[i + 1 :] -= np.average((change[1:] + change[:-1]) / 2, axis=0, weights=masses[i])
    effect -= (
        sum(mass[i, j] * effect[i : i + 2, j : j + 2].mean(axis=(0, 1)) for i, j in np.ndindex(mass.shape)) / mass.sum()
    )
    return np.moveaxis(effect, 2, 0), mass


def h_squared(predict, X, pairs, weights):
    """Pairwise (pairs, outputs) and overall (features, outputs)."""

    def dependence(names):
        mixed = pd.concat([X] * len(X), ignore_index=True)
        for name in names:
            mixed[name] = X[name].repeat(len(X)).reset_index(drop=True)
        means = np.average(predict(mixed).reshape(len(X), len(X), -1), axis=1, weights=weights)
        return means - np.average(means, axis=0, weights=weights)

    def share(first, second):
        whole = dependence([*first, *second])
        return weights @ (whole - dependence(first) - dependence(second)) ** 2 / (weights @ whole**2)

    return [share([a], [b]) for a, b in pairs], [share([name], X.columns.drop(name)) for name in X]
