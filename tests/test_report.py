"""The report's page, tables and manifest, and the care that is taken of its folder."""

import csv
import json
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.tree import DecisionTreeRegressor

import gpuxai
from gpuxai.datasets import CLASSES, TARGET, make_credit
from gpuxai.models.trees import TreeModel
from gpuxai.report import evidence, sections, write
from gpuxai.report.pictures import PANEL, Easel, report_style

FEATURES = ["Interest_Rate", "Outstanding_Debt", "Payment_of_Min_Amount", "Credit_History_Age"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + "\n"

    def values(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.tags if name == tag and attribute in attributes]


def fit(X, y):
    return xgboost.XGBClassifier(n_estimators=8, max_depth=3, enable_categorical=True, n_jobs=1).fit(X, y)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def explain_credit(**options):
    records = make_credit(1500).assign(Secret="hidden-value")
    model = fit(records[FEATURES], records[TARGET].cat.codes)
    return gpuxai.Explainer(model, records, TARGET, random_state=3, **options)


@pytest.fixture(scope="module")
def credit():
    return explain_credit()


@pytest.fixture(scope="module")
def folder(credit, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "deep" / "review"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evidence, "INTERACTION_ROWS", 900)
        patch.setattr(evidence, "PAIR_ROWS", 700)
        assert credit.report(out, scoring="neg_log_loss", n_repeats=2) == out / "report.html"
    return out


@pytest.fixture
def tiny(monkeypatch):
    """Makes explainers of a small model. Their reports have no pictures, which take nearly all the time."""
    monkeypatch.setattr(Easel, "picture", lambda self, plot, description, *size, **layout: description)
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = X[:, 0] * X[:, 1]
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, y)
    return lambda target=True: gpuxai.Explainer(model, X, y if target else None)


def test_tables_hold_the_numbers_of_the_api(credit, folder):
    permutation = credit.permutation_importance("neg_log_loss", 2)
    interactions = explain_credit(max_rows=900).shap_interaction_summary()
    results = {
        "shap_interactions": interactions,
        "impurity_importance": credit.impurity_importance(),
        "permutation_importance": permutation,
        "shap_importance": credit.shap_summary(),
        "partial_dependence": credit.partial_dependence(),
        "ale": credit.ale(),
    }
    for name, result in results.items():
        written, expected = pd.read_csv(folder / f"tables/{name}.csv"), result.to_frame()
        assert list(written) == list(expected) and written["feature"].tolist() == expected["feature"].tolist()
        numbers = list(expected.select_dtypes("number"))
        # Batches may be cut differently, so sums come in another order.
        np.testing.assert_allclose(written[numbers], expected[numbers], atol=1e-6)
    for name in ("permutation_importance", "shap_importance", "partial_dependence", "ale"):
        assert {"low", "high"} < set(pd.read_csv(folder / f"tables/{name}.csv"))
    facts = pd.read_csv(folder / "tables/summary.csv", index_col="fact")["value"]
    assert float(facts["baseline neg_log_loss"]) == pytest.approx(permutation.baseline_score)
    missing = pd.read_csv(folder / "tables/features.csv")["missing"]
    assert missing.tolist() == make_credit(1500)[FEATURES].isna().sum().tolist()
    assert pd.read_csv(folder / "tables/classes.csv")["class"].tolist() == list(CLASSES)
    pairs = pd.read_csv(folder / "tables/strongest_pairs.csv")[["feature", "feature_2"]]
    assert list(pairs.itertuples(index=False, name=None)) == interactions.strongest_pairs()


def test_manifest_lists_the_files_and_the_rows_of_each_part(folder):
    facts = manifest(folder)
    assert facts["files"] == sorted(name for name, content in contents(folder).items() if content)
    assert (facts["format_version"], facts["seed"], facts["versions"]["gpuxai"]) == (1, 3, gpuxai.__version__)
    every = dict.fromkeys(["permutation", "shap", "dependence", "ale"], 1500)
    assert facts["rows"] == every | {"interactions": 900, "pair_dependence": 700}
    text = Page(folder / "report.html").text
    assert "900 of the 1,500 rows" in text and "2-way PDP is of 700 rows" in text


def test_page_shows_every_class_and_asks_nothing_of_the_network(folder):
    page = Page(folder / "report.html")
    assert page.values("section", "id") == ["model", "importance", "features", "interactions", "provenance"]
    views = [f"{plot} of {name}" for plot in ("PDP and ICE", "SHAP dependence") for name in FEATURES]
    wanted = {f"{view}, for {name}" for view in [*views, "SHAP beeswarm"] for name in CLASSES}
    assert wanted < set(page.values("img", "alt"))
    sources = page.values("img", "src")
    assert len(set(sources)) == len(sources) and len(page.values("input", "id")) == len(CLASSES)
    links = [value for _, own in page.tags for name, value in own.items() if name in ("src", "href")]
    anchors = {f"#{own['id']}" for _, own in page.tags if "id" in own}
    assert all(link.startswith("data:") or link in anchors for link in links)


def test_output_has_no_unused_column_no_row_numbers_and_normal_permissions(folder, tmp_path):
    assert not any(
        b"hidden-value" in content or b"Occupation" in content for content in contents(folder).values() if content
    )
    assert not any("row" in pd.read_csv(path) for path in folder.glob("tables/*"))
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    for path in [folder, *folder.rglob("*")]:
        assert path.stat().st_mode == (tmp_path / ("folder" if path.is_dir() else "file")).stat().st_mode


def test_a_shared_panel_keeps_nothing_of_the_plots_before(credit):
    long = pd.DataFrame({"kind": pd.Categorical([f"a long label {at}" for at in range(4)] * 20)})
    slanted = gpuxai.Explainer(fit(long, np.arange(80) % 2), long).ice()["kind"].plot
    summary, easel = credit.shap_summary(), Easel()
    plots = [slanted, *(curve.plot for curve in credit.ale(FEATURES[1:3]).values())]
    plots.append(lambda ax: summary.plot_dependence(FEATURES[3], ax=ax))
    with report_style():
        for plot in [*plots, credit.ice(FEATURES[0])[FEATURES[0]].plot]:
            assert easel.picture(plot, "") == Easel().picture(plot, "", PANEL)


def test_names_stay_text_and_the_users_style_is_kept(tmp_path):
    names, labels = ["=1+1", "</title><script>../x"], ["@cmd", "-1", '"><script>']
    X = pd.DataFrame({names[0]: np.arange(90.0) - 50, names[1]: pd.Categorical(["+x", "-y"] * 45)})
    # XGBoost refuses such column names, so they come from the table.
    model = fit(X.set_axis(["a", "b"], axis=1), np.arange(90) // 30)
    model.get_booster().feature_names = None
    with matplotlib.rc_context({"font.size": 17}):
        page = Page(gpuxai.Explainer(model, X, class_names=labels).report(tmp_path))
        assert matplotlib.rcParams["font.size"] == 17
    assert "script" not in {name for name, _ in page.tags} and {*names, *labels} < set(page.text.splitlines())
    with open(tmp_path / "tables/partial_dependence.csv", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'@cmd", "'+x", "'-y", "-1", "-50.0", names[1]} < cells


def test_without_a_target_permutation_is_left_out_and_a_category_has_its_ale(tiny, tmp_path):
    X = pd.DataFrame({"kind": pd.Categorical(["a", "b"] * 20)})
    text = Page(gpuxai.Explainer(fit(X, [0, 1] * 20), X).report(tmp_path)).text
    assert "Permutation importance is left out" in text and "ALE of kind" in text
    assert "No two features interact" in text and set(manifest(tmp_path)["left_out"]) == {"permutation"}
    assert pd.read_csv(tmp_path / "tables/ale.csv")[["value", "count"]].to_numpy().tolist() == [["a", 20], ["b", 20]]


def test_a_model_that_is_not_trees_has_no_mdi_or_interactions(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(TreeModel, "engine", "predict")
    monkeypatch.setattr(evidence, "PREDICT_SHAP_ROWS", 25)
    text = Page(tiny().report(tmp_path)).text
    assert "MDI is left out" in text and "interactions is left out" in text
    assert manifest(tmp_path)["rows"] == {"permutation": 60, "shap": 25, "dependence": 60, "ale": 60}


def test_a_wide_model_plots_its_most_important_features_and_tabulates_all(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(sections, "MOST_FEATURES", 2)
    page = Page(tiny().report(tmp_path))
    assert set(page.values("article", "id")) == {"feature-0", "feature-1"} and "2 most important of 3" in page.text
    assert set(pd.read_csv(tmp_path / "tables/ale.csv")["feature"]) == {0, 1, 2}


def test_a_rerun_replaces_the_report_and_keeps_the_users_files(tiny, tmp_path):
    tiny().report(tmp_path)
    mine = ["notes.txt", "tables/mine.csv"]
    for name in mine:
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    tiny(target=False).report(tmp_path)
    after = contents(tmp_path)
    assert set(before) ^ set(after) == {"tables/permutation_importance.csv"}
    assert all(after[name] == before[name] for name in [*mine, "tables/ale.csv"])
    assert after["report.html"] != before["report.html"]


def test_an_edited_manifest_cannot_have_other_files_deleted(tiny, tmp_path):
    out = tmp_path / "out"
    tiny().report(out)
    victims = [tmp_path / "outside.csv", out / "notes.txt"]
    for path in victims:
        path.write_text("mine")
    facts = manifest(out)
    facts["files"] += ["../outside.csv", "tables/../../outside.csv", str(victims[0]), "notes.txt", 7]
    (out / "manifest.json").write_text(json.dumps(facts))
    tiny().report(out)
    assert [path.read_text() for path in victims] == ["mine", "mine"]


@pytest.mark.parametrize(
    "taken", ["a", "a/out", "a/out/report.html", "a/out/manifest.json", "a/out/tables", "a/out/tables/ale.csv"]
)
def test_a_file_in_the_way_is_refused_before_the_work(tiny, tmp_path, monkeypatch, taken):
    monkeypatch.setattr(write, "gather", lambda *arguments: pytest.fail("the work began"))
    (tmp_path / taken).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / taken).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(gpuxai.InputError, match=f"{Path(taken).name} is (in the way|not a folder)"):
        tiny().report(tmp_path / "a/out")
    assert contents(tmp_path) == before


def test_a_linked_folder_of_tables_is_refused(tiny, tmp_path):
    tiny().report(tmp_path / "out")
    (tmp_path / "out/tables").rename(tmp_path / "archive")
    (tmp_path / "out/tables").symlink_to(tmp_path / "archive")
    with pytest.raises(gpuxai.InputError, match="tables is in the way"):
        tiny().report(tmp_path / "out")


def test_bad_input_leaves_no_folder(tiny, tmp_path):
    with pytest.raises(gpuxai.InputError, match="scoring"):
        tiny().report(tmp_path / "new/out", scoring="accuracy")
    assert not contents(tmp_path)
