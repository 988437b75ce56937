"""The report's page, tables and manifest, and the care that is taken of its folder."""

import csv
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.tree import DecisionTreeRegressor

import gpuxai
from gpuxai.datasets import CLASSES, TARGET, make_credit
from gpuxai.models.trees import TreeModel
from gpuxai.report import gathering, write
from gpuxai.report.sections import features, importance, material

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

    def check_links(self):
        """Each leads to the page itself, and to one place."""
        ids = [own["id"] for _, own in self.tags if "id" in own]
        links = {value for _, own in self.tags for name, value in own.items() if name in ("src", "href")}
        assert len(set(ids)) == len(ids) and links <= {"data:,", *(f"#{own}" for own in ids)}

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
        patch.setattr(gathering, "INTERACTION_ROWS", 900)
        patch.setattr(gathering, "PAIR_ROWS", 700)
        assert credit.report(out, scoring="neg_log_loss", n_repeats=2) == out / "report.html"
    return out


@pytest.fixture
def tiny():
    """Makes explainers of a small model."""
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
    every = dict.fromkeys(["permutation", "shap", "dependence", "ale", "monotonicity"], 1500)
    assert facts["rows"] == every | {"interactions": 900, "pair_dependence": 700, "h_statistic": 300}
    text = Page(folder / "report.html").text
    assert "900 of 1,500 rows" in text and "2-way PDP is of 700 of 1,500 rows" in text


def test_page_shows_every_class_and_asks_nothing_of_the_network(folder):
    page = Page(folder / "report.html")
    sections = ["findings", "model", "importance", "features", "interactions", "monotonicity", "provenance"]
    assert page.values("section", "id") == sections and page.text.count("How it can mislead.") == len(sections)
    views = {f"features-{feature}-for-{output}" for feature in range(len(FEATURES)) for output in range(len(CLASSES))}
    assert views < set(page.values("div", "id"))
    plots = {f"SHAP dependence: SHAP value (log-odds of {own}) against {name}" for own in CLASSES for name in FEATURES}
    assert plots < set(page.values("svg", "aria-label"))
    page.check_links()


def test_the_pages_numbers_are_those_of_the_tables(folder):
    text = (folder / "report.html").read_text(encoding="utf-8")
    rows = re.findall(r'<tr id="importance-(\d+)">(.*?)</tr>', text)
    ranked = pd.read_csv(folder / "tables/importance.csv")
    scored = pd.read_csv(folder / "tables/permutation_scorers.csv", index_col=["feature", "scoring"])
    assert [FEATURES[int(at)] for at, _ in rows] == ranked["feature"].tolist()
    for (_, cells), (name, shap, _, mdi) in zip(rows, ranked.to_numpy(), strict=True):
        expected = [shap, *scored.loc[name, ["mean", "low", "high"]].to_numpy().ravel(), mdi]
        shown = re.findall(r"(?<=[> ])-?\d+\.(?:\d+)(?=[< ])", cells.replace("−", "-"))
        assert shown == [f"{value:z.{len(own.partition('.')[2])}f}" for value, own in zip(expected, shown, strict=True)]
    assert set(re.findall(r"tables/\w+\.csv", text)) <= set(manifest(folder)["files"])


def test_the_manuals_report_has_its_segments_and_its_direction(credit, tmp_path, monkeypatch):
    manual = (Path(__file__).parent.parent / "docs/report.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(*re.findall(r"```python\n(.*?)```", manual, re.DOTALL), {"explainer": credit})
    page = Page(tmp_path / "review/report.html")
    assert "segments" in page.values("section", "id") and "decreasing as stated" in page.text
    assert {"Owned", "Mortgage", "Rented"} < set(page.text.splitlines())
    page.check_links()


def test_the_page_does_not_grow_with_the_rows(tmp_path):
    records = make_credit(30_000)
    model = fit(records[FEATURES][:1500], records[TARGET].cat.codes[:1500])
    few, many = (gpuxai.Explainer(model, records[:rows]).report(tmp_path).stat().st_size for rows in (6000, 30_000))
    assert many < 1.1 * few  # other rows fall on other pixels


def test_output_has_no_unused_column_no_row_numbers_and_normal_permissions(folder, tmp_path):
    assert not any(
        b"hidden-value" in content or b"Occupation" in content for content in contents(folder).values() if content
    )
    assert not any("row" in pd.read_csv(path) for path in folder.glob("tables/*"))
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    for path in [folder, *folder.rglob("*")]:
        assert path.stat().st_mode == (tmp_path / ("folder" if path.is_dir() else "file")).stat().st_mode


def test_names_stay_text(tmp_path):
    names, labels = ["=1+1", "</title><script>../x"], ["@cmd", "-1", '"><script>']
    X = pd.DataFrame({names[0]: np.arange(90.0) - 50, names[1]: pd.Categorical(["+x", "-y"] * 45)})
    # XGBoost refuses such column names, so they come from the table.
    model = fit(X.set_axis(["a", "b"], axis=1), np.arange(90) // 30)
    model.get_booster().feature_names = None
    page = Page(gpuxai.Explainer(model, X, class_names=labels).report(tmp_path))
    assert [name for name, _ in page.tags].count("script") == 1 and {*names, *labels} < set(page.text.splitlines())
    with open(tmp_path / "tables/partial_dependence.csv", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'@cmd", "'+x", "'-y", "-1", "-50.0", names[1]} < cells


def test_without_a_target_permutation_is_left_out_and_a_category_has_its_ale(tiny, tmp_path):
    X = pd.DataFrame({"kind": pd.Categorical(["a", "b"] * 20)})
    text = Page(gpuxai.Explainer(fit(X, [0, 1] * 20), X).report(tmp_path)).text
    assert "Permutation importance is left out" in text and "grey: rows at each level" in text
    assert "No two features interact" in text and "Not checked" in text
    assert all(why in text for why in manifest(tmp_path)["left_out"].values())
    assert pd.read_csv(tmp_path / "tables/ale.csv")[["value", "count"]].to_numpy().tolist() == [["a", 20], ["b", 20]]


def test_the_page_says_which_segment_a_part_lacks_and_counts_one_in_the_singular(tmp_path):
    X = pd.DataFrame({"a": np.arange(61.0)})
    y = np.append(np.arange(30) % 2, np.ones(31, int))
    by = ["mixed"] * 30 + ["all good"] * 31
    text = Page(gpuxai.Explainer(fit(X, y), X, y).report(tmp_path, scoring="roc_auc", by=np.array(by))).text
    assert "Permutation importance by segment is left out: for 'all good', this scorer needs" in text
    assert all(why in text for why in manifest(tmp_path)["left_out"].values())
    assert "A binary model of 1 feature, on 61 rows." in text


def test_a_model_that_is_not_trees_has_no_mdi_or_interactions(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(TreeModel, "engine", "predict")
    monkeypatch.setattr(gathering, "PREDICT_SHAP_ROWS", 25)
    text = Page(tiny().report(tmp_path)).text
    assert "MDI is left out" in text and "interactions is left out" in text and "The strongest pairs" in text
    assert manifest(tmp_path)["rows"] == {"shap": 25} | dict.fromkeys(
        ["permutation", "dependence", "ale", "monotonicity", "h_statistic"], 60
    )


def test_a_wide_model_shows_its_most_important_features_and_the_evidence_of_each_finding(tmp_path, monkeypatch):
    for name in ("LEAST_FEATURES", "MOST_FEATURES"):
        monkeypatch.setattr(features, name, 1)
    monkeypatch.setattr(importance, "MOST_TABLE_ROWS", 1)
    X = np.random.default_rng(0).uniform(size=(200, 4)).round(2)
    review = gpuxai.Explainer(lambda rows: 8 * rows[:, 0] + (rows[:, 1] > 0.5) + rows[:, 2], X).review(tmp_path)
    page = Page(review.page)
    assert [own.features for own in review.findings if own.section == "features"] == [(1,)]
    assert [own for own in page.values("article", "id") if "features" in own] == ["features-0", "features-1"]
    assert "2 of the 4 features" in page.text and set(review.tables["ale"]["feature"]) == {0, 1, 2, 3}
    page.check_links()


def test_with_many_classes_those_of_the_findings_can_still_be_chosen(credit, tmp_path, monkeypatch):
    monkeypatch.setattr(material, "MOST_OUTPUTS", 1)
    weakest = int(credit.shap_summary().mean_abs.sum(axis=0).argmin())
    directions = {name: {CLASSES[weakest]: "increasing"} for name in FEATURES[:2]}
    page = Page(credit.report(tmp_path, n_repeats=1, directions=directions))
    assert str(weakest) in page.values("input", "value")
    page.check_links()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("rows", "smallest_split"), [(1, 20), (60, 20), (60, 100)])
def test_constant_empty_and_huge_columns_and_a_model_without_a_split(tmp_path, rows, smallest_split):
    X = np.column_stack([np.ones(60), np.arange(60), np.full(60, np.nan), np.append(np.arange(59) % 7, 1e30)])
    y = X[:, 1] + 9 * (X[:, 3] > 3)
    model = DecisionTreeRegressor(min_samples_split=smallest_split, random_state=0).fit(X, y)
    page = Page(gpuxai.Explainer(model, X[:rows], y[:rows]).report(tmp_path, by=np.arange(rows) % 2))
    attributes = " ".join(value for _, own in page.tags for name, value in own.items() if name in ("d", "x", "y"))
    assert "missing" in page.text.splitlines() and not re.search(r"nan|inf|\d{7}", attributes)
    page.check_links()


def test_a_rerun_replaces_the_report_and_keeps_the_users_files(tiny, tmp_path):
    tiny().report(tmp_path)
    mine = ["notes.txt", "tables/mine.csv"]
    for name in mine:
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    tiny(target=False).report(tmp_path)
    after = contents(tmp_path)
    assert set(before) ^ set(after) == {
        f"tables/{name}.csv" for name in ("performance", "permutation_importance", "permutation_scorers")
    }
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
