"""The page's SVG is read back into places on the chart, and compared with what the chart holds."""

import dataclasses
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xgboost
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgba_array

import gpuxai
from gpuxai.plots import effects, interactions, shap
from gpuxai.plots.chart import Axis, Band, Cells, Chart, Dots, Entry, Line
from gpuxai.report.pictures import figure
from gpuxai.report.svg import Frame, drawn

FRAME = Frame((0, 10), (0, 4), 50, 20)
"""A step of 1 is 10 units of the drawing, either way, and 0 is at height 40."""


def parsed(markup):
    return ElementTree.fromstring(f"<all>{markup}</all>")


def strokes(path):
    """The points of each piece of a path."""
    pieces, here = [], np.zeros(2)
    for command, numbers in re.findall(r"([mlh])([^mlh]+)", path.get("d")):
        here = here + [*map(float, numbers.split()), 0][:2]
        pieces += [[]] * (command == "m")
        pieces[-1] += [tuple(here)] * (command != "h")
    return pieces


def test_a_line_breaks_at_a_gap_and_loses_only_the_points_inside_a_level_stretch():
    line = Line(np.arange(8.0), np.array([1, 1, 1, 3, np.nan, 2, 0, 0]), "red", 1)
    (path,) = parsed(drawn([line], FRAME)).iter("path")
    assert strokes(path) == [[(0, 30), (20, 30), (30, 10)], [(50, 20), (60, 40), (70, 40)]]


def test_a_band_is_filled_on_each_side_of_a_gap():
    low = np.array([1, 2, np.nan, 0, 1])
    paths = parsed(drawn([Band(np.arange(5.0), low, low + 2, "red")], FRAME)).iter("path")
    outlines = [piece for path in paths for piece in strokes(path)]
    assert outlines == [[(0, 30), (10, 20), (10, 0), (0, 10)], [(30, 40), (40, 30), (40, 10), (30, 20)]]


@pytest.mark.parametrize("lying", [False, True])
def test_each_pixel_has_the_colour_of_its_top_dot(lying):
    random = np.random.default_rng(0)
    x, y, colors = random.integers(11, size=90), random.integers(5, size=90), random.choice(["red", "blue"], 90)
    frame = dataclasses.replace(FRAME, width=20, height=50, lying=True) if lying else FRAME
    paths = parsed(drawn([Dots(x, y, to_rgba_array(colors), 3)], frame)).iter("path")
    found = [(place, path.get("stroke")) for path in paths for (place,) in strokes(path)]
    places = zip(10 * y, 10 * x, strict=True) if lying else zip(10 * x, 40 - 10 * y, strict=True)
    expected = {place: to_hex(color, keep_alpha=True) for place, color in zip(places, colors, strict=True)}
    assert sorted(found) == sorted(expected.items())


def test_a_map_has_each_cell_in_its_colour_and_leaves_a_blank():
    cells = Cells(np.array([0, 4, 10]), np.array([0, 1, 4]), np.array([[5, 7], [np.nan, 9]]), "viridis", (5, 9), "")
    found = {path.get("fill"): strokes(path)[0][::2] for path in parsed(drawn([cells], FRAME)).iter("path")}
    corners = [[(0, 40), (40, 30)], [(40, 40), (100, 30)], [(40, 30), (100, 0)]]
    assert found == dict(zip(map(to_hex, colormaps["viridis"]([0, 0.5, 1.0])), corners, strict=True))


@pytest.mark.parametrize("label", ["b", "a long category"])
def test_marks_stand_at_their_ticks_whether_categories_go_across_or_down_the_side(label):
    across = Axis("kind", (-0.5, 1.5), ticks=([0, 1], ["a", label]), slant=40 * (len(label) > 1))
    marks = [Line(np.array([0, 1]), np.array([-10, 30]), "red", marker="D", size=5)]
    picture = parsed(figure(Chart(across, Axis("effect"), marks), ""))
    _, diamond = sorted((own for own in picture.iter("svg") if own.get("x")), key=lambda own: float(own.get("x")[:-1]))
    ticks = {text.text: text for text in picture.iter("text")}
    below, beside = (ticks["20"], ticks[label]) if across.slant else (ticks[label], ticks["30"])
    if across.slant:
        zero, twenty, found = (float(own.get("x")[:-1]) for own in (ticks["0"], below, diamond))
        assert 20 * (found - zero) / (twenty - zero) == pytest.approx(30, abs=0.1)  # places have one decimal
    else:
        assert diamond.get("x") == below.get("x")
    assert int(beside.get("y")) - int(diamond.get("y")) == 4  # a label's baseline is below its middle


def test_long_names_stay_apart_in_a_key():
    key = [Entry(f"{'balance_' * 5}{month}{'_of_account' * 4}", "red") for month in ("may", "june")]
    first, second = ("".join(own.itertext()) for own in parsed(figure(Chart(key=key), "")).iter("span"))
    assert "may" in first and "june" in second


def test_a_picture_is_the_same_whichever_row_each_dot_or_curve_came_from():
    """So neither the order of the marks nor their jitter can join one plot's to another's."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=80), "kind": pd.Categorical(random.choice(list("abc"), 80))})
    y = X["x"] * X["kind"].cat.codes + random.normal(size=80)
    explainer = gpuxai.Explainer(xgboost.XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1).fit(X, y), X)
    values, pairs, curves = explainer.shap_values(), explainer.shap_interaction_values(), explainer.ice()

    def pictures(order):
        own, paired = (
            dataclasses.replace(one, values=one.values[order], data=one.data[order]) for one in (values, pairs)
        )
        charts = [shap.beeswarm(own, None, 2), interactions.pair(paired, "kind", "x", None)]
        for name, curve in curves.items():
            shuffled = dataclasses.replace(curve, individual=curve.individual[:, order])
            charts += [shap.dependence(own, name, None, "kind"), effects.individual_curves(shuffled, None, 80)]
        return [figure(chart, "") for chart in charts]

    assert pictures(np.arange(80)) == pictures(random.permutation(80))
