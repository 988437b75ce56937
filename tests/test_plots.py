"""What the plots draw is read back from the axes, and compared with the results' numbers."""

import dataclasses

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xgboost
from matplotlib.collections import FillBetweenPolyCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.tree import DecisionTreeRegressor

import gpuxai
from gpuxai.datasets import CLASSES, TARGET, make_credit

RATE, DEBT, HISTORY, PAYS = "Interest_Rate", "Outstanding_Debt", "Credit_History_Age", "Payment_of_Min_Amount"
FEATURES = [RATE, DEBT, HISTORY, PAYS, "Housing", "Age"]
GOOD = CLASSES.index("Good")


def explain(X, y, **options):
    model = xgboost.XGBClassifier(n_estimators=8, max_depth=3, enable_categorical=True, n_jobs=1).fit(X, y)
    return gpuxai.Explainer(model, X, y, **options)


@pytest.fixture(scope="module")
def credit():
    records = make_credit(8000)
    records.loc[::50, "Age"] = -500
    return explain(records[FEATURES], records[TARGET].cat.codes, class_names=CLASSES, special_values={"Age": [-500]})


@pytest.fixture
def ax():
    return Figure().add_subplot()


def row_of_axes(count):
    return Figure().subplots(1, count)


def texts(ax):
    return "\n".join(text.get_text() for text in ax.figure.findobj(Text))


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def dots(ax):
    return np.concatenate([np.asarray(own.get_offsets()) for own in ax.collections if isinstance(own, PathCollection)])


def marked(ax, marker):
    return [line for line in ax.lines if line.get_marker() == marker]


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


def spans(lines, axis):
    return np.array(lines.get_segments())[..., axis]


def bands(ax):
    """Of each band, its least and greatest height at each place."""
    own = [band for band in ax.collections if isinstance(band, FillBetweenPolyCollection)]
    corners = [pd.DataFrame(np.concatenate([path.vertices for path in band.get_paths()])) for band in own]
    return [frame.groupby(0)[1].agg(["min", "max"]).to_numpy() for frame in corners]


def test_impurity_bars_are_the_greatest_importances_from_the_top(credit, ax):
    result = credit.impurity_importance()
    assert result.plot(ax=ax, max_features=3) is ax
    order = np.argsort(-result.importances)[:3]
    assert ticks(ax.yaxis) == [FEATURES[at] for at in order] and ax.yaxis_inverted()
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], result.importances[order])
    assert "3 of 6 features" in texts(ax)


def test_permutation_bars_show_the_mean_the_interval_and_each_repeat(credit, ax):
    result = credit.permutation_importance(n_repeats=3)
    result.plot(ax=ax)
    order, (intervals, repeats) = [FEATURES.index(name) for name in ticks(ax.yaxis)], ax.collections
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], result.importances_mean[order])
    np.testing.assert_allclose(np.array(intervals.get_segments())[..., 0], result.interval[order])
    np.testing.assert_allclose(repeats.get_offsets()[:, 0], result.importances[order].ravel())


def test_shap_bars_stack_the_classes(credit, ax):
    result = credit.shap_summary()
    result.plot_importance(ax=ax)
    order = [FEATURES.index(name) for name in ticks(ax.yaxis)]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], result.mean_abs[order].T.ravel())
    assert key(ax) == list(CLASSES)
    starts = np.reshape([bar.get_x() for bar in ax.patches], (3, -1)).T
    np.testing.assert_allclose(
        spans(ax.collections[0], 0) - starts.reshape(-1, 1), result.interval[order].reshape(-1, 2)
    )


@pytest.mark.parametrize("method", ["shap_values", "shap_summary"])
def test_beeswarm_thins_the_rows_and_keeps_the_extremes_of_all(credit, ax, method):
    every = credit.shap_values().values[..., GOOD]
    getattr(credit, method)().plot(ax=ax, output="Good")
    x, y = dots(ax).T
    for row, name in enumerate(ticks(ax.yaxis)):
        drawn, values = x[np.rint(y) == row], every[:, FEATURES.index(name)]
        assert len(drawn) < len(values) / 3 and np.isin(drawn, values).all()
        assert (drawn.min(), drawn.max()) == (values.min(), values.max())
    assert "of 8,000 rows" in texts(ax) and ax.get_xlabel() == "SHAP value (log-odds of Good)"


def test_the_tails_of_a_long_result_are_found_in_every_block(credit, ax, monkeypatch):
    monkeypatch.setattr("gpuxai.plots.dots.TASK_ROWS", 3000)
    result, planted = credit.shap_interaction_values(), {2999: 0.5, 3000: -0.5, 7999: 0.75}
    values = np.zeros_like(result.values)
    for row, value in planted.items():
        values[row, 0, 1] = values[row, 1, 0] = value
    result = dataclasses.replace(result, values=values)
    for own in (result.plot_pair(RATE, DEBT, ax=ax), *result.plot_grid(ax=row_of_axes(2), max_features=2)):
        assert set(planted.values()) < set(dots(own)[:, int(own is ax)])


def test_the_beeswarm_names_the_categories_that_push_furthest_in_their_colours(credit, ax):
    result, at = credit.shap_values(), FEATURES.index(PAYS)
    result.plot(ax=ax, output="Good")
    swarm = ax.collections[ticks(ax.yaxis).index(PAYS)]
    for label in (own for own in ax.texts if own.get_text() in result.levels[at]):
        own = (swarm.get_facecolors() == matplotlib.colors.to_rgba(label.get_color())).all(axis=1)
        values = result.values[result.data[:, at] == result.levels[at].index(label.get_text()), at, GOOD]
        assert own.sum() > 100 and np.isin(swarm.get_offsets()[own, 0], values).all()
    assert set(result.levels[at]) < set(texts(ax).splitlines())


def test_a_far_shap_value_is_marked_and_does_not_flatten_the_beeswarm(credit, ax):
    result = credit.shap_values()
    values = result.values.copy()
    values[7777, 0, -1] = 900
    dataclasses.replace(result, values=values).plot(ax=ax)
    assert ax.get_xlim()[1] < 10 and "clipped: values reach 900" in texts(ax)


def test_shap_dependence_draws_true_points_and_the_tails_that_the_sample_missed(credit, ax):
    summary, every, at = credit.shap_summary(), credit.shap_values(), FEATURES.index(RATE)
    tails = summary.tails.values.copy()
    tails[1, at, GOOD] += 0.125
    summary = dataclasses.replace(summary, tails=summary.tails._replace(values=tails))
    summary.plot_dependence(RATE, ax=ax, output="Good")
    true = set(zip(every.data[:, at].tolist(), every.values[:, at, GOOD].tolist(), strict=True))
    assert set(map(tuple, dots(ax))) - true == {(summary.tails.data[1, at, GOOD], float(tails[1, at, GOOD]))}
    assert ax.get_legend().get_title().get_text().replace("\n", "") == FEATURES[summary.partners[at, GOOD]]


def test_a_few_whole_numbers_are_jittered_but_stay_at_their_ticks(ax):
    x = np.arange(300) % 3
    result = explain(pd.DataFrame({"x": x}), x == 1).shap_values()
    result.plot_dependence("x", ax=ax)
    across, up = dots(ax).T
    assert len(set(across)) == 300 and ax.get_xlim()[0] < across.min() and across.max() < ax.get_xlim()[1]
    assert set(zip(np.rint(across), up, strict=True)) == set(zip(x, result.values[:, 0].tolist(), strict=True))


def test_shap_dependence_names_categories_and_keeps_sentinels_off_the_scale(credit, ax):
    credit.shap_summary().plot_dependence("Age", ax=ax, color="Housing")
    assert ticks(ax.xaxis)[-1] == "-500" and ax.get_xlim()[0] > 0
    assert {"Owned", "Mortgage", "Rented"} < {text.get_text() for text in ax.get_legend().get_texts()}


def test_interaction_matrix_keeps_the_main_effects_off_its_colour_scale(credit, ax):
    result = credit.shap_interaction_summary()
    result.plot(ax=ax)
    order = [FEATURES.index(name) for name in ticks(ax.yaxis)]
    expected = result.mean_abs.sum(axis=2)[np.ix_(order, order)] * (1 - np.eye(len(order)))
    np.testing.assert_allclose(ax.collections[0].get_array().filled(0), expected)
    assert ax.collections[0].get_clim() == (0, expected.max())


def test_interaction_grid_has_each_cell_in_its_place(credit):
    result = credit.shap_interaction_summary()
    axes = result.plot_grid(ax=row_of_axes(3), output="Good", max_features=3)
    names = ticks(axes[0].yaxis)
    for column, own in enumerate(axes):
        x, y = dots(own).T
        for row, name in enumerate(names):
            expected = result.pair_values(name, names[column])[:, GOOD]
            np.testing.assert_array_equal(np.sort(x[np.rint(y) == row]), np.sort(expected))


def test_pair_plot_colours_each_dot_by_the_second_feature(credit, ax):
    result = credit.shap_interaction_summary(pairs=[(RATE, PAYS)])
    result.plot_pair(RATE, PAYS, ax=ax, output="Good")
    key, (drawn,) = ax.get_legend(), ax.collections
    assert [text.get_text() for text in key.get_texts()] == ["No", "Yes"]
    yes = (drawn.get_facecolors()[:, :3] == matplotlib.colors.to_rgb(key.legend_handles[1].get_color())).all(axis=1)
    expected = result.pair_values(RATE, PAYS)[result.data[:, FEATURES.index(PAYS)] == 1, GOOD]
    np.testing.assert_array_equal(np.sort(drawn.get_offsets()[yes, 1]), np.sort(expected))


def test_partial_dependence_has_a_line_for_each_class_and_missing_beside_it(credit, ax):
    result = credit.partial_dependence(HISTORY)[HISTORY]
    result.plot(ax=ax)
    np.testing.assert_array_equal([line.get_ydata() for line in marked(ax, "")], result.average)
    np.testing.assert_array_equal([line.get_ydata()[0] for line in marked(ax, "D")], result.missing)
    assert marked(ax, "D")[0].get_xdata()[0] > result.grid_values[0][-1] and ticks(ax.xaxis)[-1] == "missing"
    np.testing.assert_array_equal(bands(ax), result.interval)
    assert ax.get_xlabel() == HISTORY and "probability" in ax.get_ylabel()


def test_partial_dependence_of_a_category_is_by_label(credit, ax):
    result = credit.partial_dependence("Housing", response="raw")["Housing"]
    result.plot(ax=ax, output="Good")
    assert ticks(ax.xaxis) == list(result.grid_values[0]) and "log-odds of Good" in ax.get_ylabel()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), result.average[GOOD])
    np.testing.assert_array_equal(spans(ax.collections[0], 1), result.interval[GOOD])


@pytest.mark.parametrize(
    ("pair", "across"), [((RATE, DEBT), RATE), ((DEBT, PAYS), DEBT), ((PAYS, DEBT), DEBT), ((PAYS, "Housing"), PAYS)]
)
def test_two_features_make_a_map(credit, ax, pair, across):
    result = credit.partial_dependence([pair], grid_resolution=7)[pair]
    result.plot(ax=ax, output="Good")
    expected = result.average[GOOD].T if pair[0] == across else result.average[GOOD]
    np.testing.assert_array_equal(ax.collections[0].get_array(), expected)
    assert ax.get_xlabel() == across and "probability of Good" in texts(ax)


def test_ice_draws_some_of_the_curves_and_says_so(credit, ax):
    result = credit.ice(DEBT, n_curves=50)[DEBT]
    result.plot(ax=ax, output="Good", max_curves=10)
    curves = np.array(ax.collections[0].get_segments())[..., 1]
    assert len(curves) == 10 and all((result.individual[GOOD] == curve).all(axis=1).any() for curve in curves)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), result.average[GOOD])
    assert "10 of 8,000 rows" in texts(ax)


def test_ale_stops_before_an_outlier_and_has_a_rug(ax):
    x = np.append(np.linspace(0, 30, 999), 5789)
    result = explain(pd.DataFrame({"rate": x}), x > 12).ale()["rate"]
    result.plot(ax=ax)
    np.testing.assert_array_equal(marked(ax, "")[0].get_ydata(), result.effect[0, :-1])
    rug = spans(ax.collections[-1], 0)[:, 0]
    np.testing.assert_array_equal(rug, result.rug[0][result.rug[0] <= result.grid_values[0][-2]])
    assert ax.get_xlim()[1] < 35 and len(marked(ax, ">")) == 1 and "clipped: values reach 5789" in texts(ax)


def test_centred_ice_has_no_band(credit):
    for centered, ax in zip((False, True), row_of_axes(2), strict=True):
        credit.ice(DEBT, n_curves=5, centered=centered)[DEBT].plot(ax=ax)
        assert len(bands(ax)) == (not centered)


def test_ale_of_a_category_keeps_the_order_of_similarity_and_shows_the_counts(ax):
    size = np.repeat([0, 1, 2], [40, 80, 20])
    X = pd.DataFrame({"kind": pd.Categorical(np.array(["b", "c", "a"])[size]), "size": size + np.arange(140) % 7 / 4})
    result = explain(X, np.arange(140) % 3 < size).ale("kind")["kind"]
    result.plot(ax=ax)
    intervals, counts = ax.collections
    assert ticks(ax.xaxis) == ["a", "c", "b"]
    np.testing.assert_array_equal(marked(ax, "o")[0].get_ydata(), result.effect[0])
    np.testing.assert_array_equal(spans(intervals, 1), result.interval[0])
    np.testing.assert_allclose(spans(counts, 1)[:, 1] / spans(counts, 1).max(), [0.25, 1, 0.5])


@pytest.mark.parametrize("pair", [("x", "kind"), ("kind", "x")])
def test_the_map_of_ale_hatches_the_cells_without_rows(ax, pair):
    x = np.arange(90.0)
    X = pd.DataFrame({"x": x, "kind": pd.Categorical.from_codes((x // 30).astype(int), list("abc"), ordered=True)})
    explain(X, x % 20 < 10).ale([pair], edges={"x": [0, 29, 59, 89]})[pair].plot(ax=ax)
    boxes = {tuple(path.get_extents().extents) for path in ax.collections[-1].get_paths()}
    assert boxes == {(0, 1, 29, 2), (59, 0, 89, 1)} and "hatched: no rows" in texts(ax)


def test_a_group_is_not_drawn_as_missing_and_is_no_axis_or_colour(credit, ax):
    result = credit.shap_summary(groups={"rest": [DEBT, HISTORY, "Age", PAYS, "Housing"], "rate": [RATE]})
    result.plot(ax=ax)
    assert set(ticks(ax.yaxis)) == {"rest", "rate"} and key(ax) == ["high", "middle", "low", "group"]
    (group,) = [own for own in ax.collections if round(own.get_offsets()[0, 1]) == ticks(ax.yaxis).index("rest")]
    assert (group.get_facecolors() == matplotlib.colors.to_rgba(ax.get_legend().legend_handles[3].get_color())).all()
    assert result.partners[1, -1] == 0 and result.plot_dependence("rate", ax=row_of_axes(1)).get_legend() is None
    for feature, color in (("rest", None), ("rate", "rest")):
        with pytest.raises(gpuxai.InputError, match="'rest' is a group"):
            result.plot_dependence(feature, color=color, ax=ax)


def test_h_bars_stand_side_by_side_for_pairs_and_for_features(credit):
    result = credit.h_statistic([(RATE, "Housing"), (DEBT, PAYS)], response="raw", max_rows=60)
    pairs, overall = result.plot(ax=row_of_axes(2), max_features=4)
    assert ticks(pairs.yaxis) == [f"{DEBT} × {PAYS}", f"{RATE} × Housing"] and key(overall) == list(CLASSES)
    np.testing.assert_allclose(widths(pairs), result.pairwise[::-1].T.ravel())
    order = [FEATURES.index(name) for name in ticks(overall.yaxis)]
    np.testing.assert_allclose(widths(overall), result.overall[order].T.ravel())
    assert "4 of 6 features" in texts(overall)


def test_monotonicity_shows_where_rows_break_the_direction(ax):
    X = np.indices((4, 4)).reshape(2, -1).T.astype(float)
    dipping = X[:, 0] - 1.5 * (X[:, 0] >= 2) * (X[:, 1] == 0)
    gpuxai.Explainer(DecisionTreeRegressor().fit(X, dipping), X).monotonicity([0], {0: "increasing"}).plot(ax=ax)
    outline = ax.collections[0].get_paths()[0].vertices
    assert {tuple(corner) for corner in outline} == {(0, 0), (1, 0), (1, 25), (2, 25), (2, 0), (3, 0)}
    assert "increasing as stated:\n25% of rows break it, by up to 0.5" in texts(ax)


def test_monotonicity_has_stairs_for_each_class_and_names_ordered_levels(ax):
    grade = np.arange(90) % 3
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(grade, ["low", "mid", "high"], ordered=True)})
    result = explain(X, grade).monotonicity()["grade"]
    result.plot(ax=ax)
    np.testing.assert_allclose([stairs.get_ydata()[::2] for stairs in ax.lines], 100 * result.step_share)
    assert ticks(ax.xaxis) == ["low", "mid", "high"] and key(ax) == result.output_names and result.share[1] == 1


def test_segments_importances_have_a_bar_and_an_interval_each(credit):
    permutation, shap = credit.permutation_importance(n_repeats=1, by="Housing"), credit.shap_summary(by="Housing")
    cases = [
        (permutation, None, lambda item: (item.importances_mean, item.interval)),
        (shap, "Good", lambda item: (item.mean_abs[:, GOOD], item.interval[:, GOOD])),
        (shap, None, lambda item: (item.mean_abs.sum(axis=1), None)),
    ]
    for result, output, numbers in cases:
        ax = result.plot(ax=row_of_axes(1), output=output, max_features=4)
        order = [FEATURES.index(name) for name in ticks(ax.yaxis)]
        means, intervals = zip(*map(numbers, result.values()), strict=True)
        assert key(ax) == list(result) and len(order) == 4 and len(ax.collections) == (intervals[0] is not None)
        np.testing.assert_allclose(widths(ax), np.array(means)[:, order].ravel())
        for drawn in ax.collections:
            np.testing.assert_allclose(spans(drawn, 0), np.stack(intervals, axis=1)[order].reshape(-1, 2))


def test_segments_curves_have_a_line_each_in_the_colours_of_the_key(credit):
    result = credit.partial_dependence(["Housing", DEBT, PAYS], by=np.arange(8000) % 15)
    debt, pays = result.plot(ax=row_of_axes(2), output="Good", max_features=2)
    for ax, name, marker in ((debt, DEBT, ""), (pays, PAYS, "o")):
        lines = marked(ax, marker)
        np.testing.assert_array_equal(
            [line.get_ydata() for line in lines], [item[name].average[GOOD] for item in result.values()]
        )
        assert len({line.get_color() for line in lines}) == 15 and "2 of 3 features" in texts(ax)
        for label, handle in zip(key(ax), ax.get_legend().legend_handles, strict=True):
            assert handle.get_color() == lines[int(label)].get_color()


def test_a_segments_ale_stops_where_its_rows_do(ax):
    x = np.arange(100.0)
    explain(pd.DataFrame({"x": x}), x % 40 < 20).ale(edges={"x": [0, 25, 49, 75, 99]}, by=x >= 50).plot(ax=ax)
    drawn = [line.get_xdata()[~np.isnan(line.get_ydata())].tolist() for line in marked(ax, "o")]
    assert drawn == [[0, 25, 49], [49, 75, 99]]


def test_bad_arguments_are_named(credit, ax):
    with pytest.raises(gpuxai.InputError, match="one feature or two"):
        credit.partial_dependence([(RATE, DEBT, PAYS)], grid_resolution=3).plot(ax=ax)
    with pytest.raises(gpuxai.InputError, match="one segment at a time"):
        credit.ale([(RATE, DEBT)], bins=3, by="Housing").plot(ax=ax)
    with pytest.raises(gpuxai.InputError, match="needs 2 Matplotlib axes"):
        credit.ale([RATE, DEBT]).plot(ax=ax)
    with pytest.raises(gpuxai.InputError, match="max_features"):
        credit.impurity_importance().plot(ax=ax, max_features=0)


def test_without_axes_a_pyplot_figure_is_made_and_no_style_changes(credit):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    before = dict(matplotlib.rcParams)
    axes = credit.ale().plot(output="Bad")
    assert [own.get_xlabel() for own in axes] == FEATURES and axes[0].figure is pyplot.gcf()
    pyplot.close(axes[0].figure)
    assert dict(matplotlib.rcParams) == before


def draw_everything(explainer):
    """Renders every plot, and returns all the text on them."""
    first, last = explainer.feature_names[0], explainer.feature_names[-1]
    summary, interactions = explainer.shap_summary(), explainer.shap_interaction_summary()
    curves = [explainer.ice(), explainer.ale(), explainer.partial_dependence([last, (first, last)])]
    curves += [explainer.ale([(first, last)]), explainer.monotonicity()]
    plots = [result.plot for result in (explainer.impurity_importance(), explainer.permutation_importance())]
    plots += [summary.plot, summary.plot_importance, interactions.plot]
    plots += [curve.plot for effects in curves for curve in effects.values()]
    plots += [lambda ax, name=name: summary.plot_dependence(name, ax=ax, color=last) for name in summary.feature_names]
    plots += [lambda ax: interactions.plot_pair(first, last, ax=ax)]
    halves = np.array([r"$\odd$", "_even"])[np.arange(explainer.n_rows) % 2]
    plots += [explainer.shap_summary(by=halves).plot, lambda ax: explainer.ale(last, by=halves).plot(ax=ax)[0]]
    drawn = [plot(ax=Figure(dpi=30).add_subplot()) for plot in plots]
    drawn.append(explainer.h_statistic().plot(ax=row_of_axes(2))[0])
    drawn.append(interactions.plot_grid(ax=row_of_axes(2), max_features=2)[0])
    for ax in drawn:
        ax.figure.draw_without_rendering()
    return "\n".join(map(texts, drawn))


def test_names_stay_text():
    random = np.random.default_rng(0)
    X = pd.DataFrame({r"$\nope_$": random.normal(size=90), "_k": pd.Categorical(["_a", r"$\b$", "c"] * 30)})
    shown = draw_everything(explain(X, np.arange(90) % 3, class_names=["_low", "mid", r"$\hi$"]))
    assert {r"$\nope_$", "_k", "_a", r"$\b$", "_low", r"$\hi$"} <= set(shown.splitlines())


def test_long_names_that_differ_in_the_middle_stay_apart(ax):
    names = [f"{'balance_' * 5}{month}{'_of_account' * 4}" for month in ("may", "june")]
    explain(pd.DataFrame(np.eye(2).repeat(20, axis=0), columns=names), [0] * 20 + [1] * 20).shap_summary().plot(ax=ax)
    first, second = ticks(ax.yaxis)
    assert "may" in first and "june" in second and len(second) <= 32


def test_long_names_stay_apart_in_a_key(ax):
    names = [f"{'balance_' * 5}{month}{'_of_account' * 4}" for month in ("april", "june", "may")]
    summary = explain(np.arange(90.0)[:, None] % 3, np.arange(90) % 3, class_names=names).shap_summary()
    labels = [text.get_text() for text in summary.plot_importance(ax=ax).get_legend().get_texts()]
    assert all(month in label for month, label in zip(("april", "june", "may"), labels, strict=True))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 60])
def test_constant_and_empty_columns_and_a_model_without_a_split(rows):
    X = np.column_stack([np.ones(60), np.arange(60), np.full(60, np.nan)])
    y = np.arange(60.0)
    model = DecisionTreeRegressor(min_samples_split=100 if rows > 1 else 20).fit(X, y)
    explainer = gpuxai.Explainer(model, X[:rows], y[:rows])
    scored = explainer.permutation_importance("neg_mean_squared_error")
    explainer.permutation_importance = lambda: scored
    assert {"missing", "no values to draw"} <= set(draw_everything(explainer).splitlines())


def test_infinite_values_are_marked_at_the_edge(credit, ax):
    summary = credit.shap_summary()
    data = summary.data.copy()
    data[:200, 0], data[200:400, 0] = np.inf, -np.inf
    dataclasses.replace(summary, data=data).plot_dependence(RATE, ax=ax, color=RATE)
    ax.figure.draw_without_rendering()
    assert np.isfinite(dots(ax)).all() and "clipped: values reach −inf and inf" in texts(ax)


def test_many_classes_share_a_short_legend(ax):
    x = np.arange(400.0)
    explain(pd.DataFrame({"x": x}), x // 20).partial_dependence()["x"].plot(ax=ax)
    assert len(marked(ax, "")) == 20 and ax.get_legend().get_texts()[-1].get_text() == "14 others"


def test_a_notebook_shows_the_beginning_of_each_table_and_builds_no_more(credit, monkeypatch):
    results = [credit.shap_values(), credit.shap_interaction_values(), credit.ice(), credit.impurity_importance()]
    results += [credit.ale(by="Housing"), credit.shap_summary()]
    for result in results:
        frame, lengths = result.to_frame(), []
        with monkeypatch.context() as patch:
            to_frame = type(result).to_frame
            patch.setattr(
                type(result), "to_frame", lambda own, f=to_frame, seen=lengths: seen.append(len(f(own))) or f(own)
            )
            shown = result._repr_html_()
        assert frame.head(30).to_html(index=frame.index.nlevels > 1, border=0) in shown
        assert ("The first 30 rows" in shown) == (len(frame) > 30) and max(lengths) <= max(len(frame) / 20, 5000)


def test_a_notebook_shows_names_as_text():
    X = pd.DataFrame({"kind": pd.Categorical(["<b>", "&c"] * 20)})
    shown = explain(X, [0, 1] * 20, class_names=["no", "<i>"]).partial_dependence()._repr_html_()
    assert "&lt;b&gt;" in shown and "&lt;i&gt;" in shown and "<b>" not in shown and "<i>" not in shown
